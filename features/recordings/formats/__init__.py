"""The formats that loggers write, each read into the same kind of table."""
