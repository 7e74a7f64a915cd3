"""Making a study from a table or from recordings."""
