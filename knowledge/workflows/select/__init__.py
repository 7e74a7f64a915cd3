"""Choosing the attributes of a decision, with the expert or unattended."""
