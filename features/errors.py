"""The error that every piece of bad input becomes."""


class InputError(ValueError):
    """Something the user gave can't be used. The message names the file, the place and the remedy."""


class NoRowsError(InputError):
    """A table has no rows of data, or none yet. Its one argument is the file's name."""

    def __str__(self) -> str:
        return f"{self.args[0]} has no rows of data. Add one row for each cycle, below a header."
