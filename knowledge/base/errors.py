"""The family of errors that a user can put right. Each message names the place and the remedy."""

from features.errors import InputError

__all__ = ["ConflictError", "DamagedError", "InputError", "RuleError"]


class RuleError(InputError):
    """A mistake in rule text. Line and column count from 1."""

    def __init__(self, problem: str, column: int = 1, line: int = 1, source: str = "") -> None:
        super().__init__(problem, column, line, source)
        self.problem, self.column, self.line, self.source = problem, column, line, source

    def __str__(self) -> str:
        place = f"{self.source}, line {self.line}, " if self.source else ""
        return f"{place}column {self.column}: {self.problem}"


class ConflictError(InputError):
    """Someone else saved first."""


class DamagedError(InputError):
    """A file that the study stored is missing, or no longer what was written."""
