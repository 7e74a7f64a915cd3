"""Diagnosing many cycles: batches, a watched folder, and the files and reports that they write."""
