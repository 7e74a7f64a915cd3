"""Help for the expert who edits rules: bands of the verdict, and moving their limits."""
