"""Reducts: the minimal sets of attributes that keep the quality of approximation."""
