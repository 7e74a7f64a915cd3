"""Reducts: the minimal sets of attributes that keep the quality of approximation."""

from drsa_expert.reducts.search import Reducts, search_reducts

__all__ = ["Reducts", "search_reducts"]
