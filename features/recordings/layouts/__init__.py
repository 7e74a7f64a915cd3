"""How cycles lie in files: one in each, many in a long log, or a row of each sensor's file."""
