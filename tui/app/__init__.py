"""The Textual app. It shows what `knowledge` gives it, and holds no logic of its own."""
