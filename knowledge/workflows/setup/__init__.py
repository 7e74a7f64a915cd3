"""Changing the roles, class verdicts, tolerances and formulas of a study that exists."""
