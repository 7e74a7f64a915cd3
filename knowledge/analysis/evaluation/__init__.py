"""Judging a version: figures on held-out cycles, checks, and how it differs from another."""
