"""A first recipe from a look at some recordings."""
