"""Giving columns their roles: what Start and an open study's Setup share, and Setup itself."""
