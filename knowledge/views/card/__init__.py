"""The operator's card: one printable page that says what stops the machine, and what calls for a look."""
