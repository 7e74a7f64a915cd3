"""Figures of held-out predictions, and the paper's noise test."""
