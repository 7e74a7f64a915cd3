"""What a user can say about a file, and the limits past which it is refused."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from features.errors import InputError

MAX_COLUMNS = 5_000
MAX_SAMPLES_IN_ROW = 100_000  # a recording may hold a whole cycle in each row
MAX_LINE = 4_000_000
MAX_WHOLE_FILE_MB = 200
MAX_SHEET_CELLS = 20_000_000


class ReadOptions(BaseModel):
    """The keys of `[data]` in study.toml that settle what a file leaves open."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    code_page: str = "cp1252"
    decimal: Literal[".", ","] | None = None
    worksheet: str | None = None
    header_row: int | None = Field(default=None, ge=0)
    columns: tuple[str, ...] = ()
    metadata: str | None = None

    @field_validator("code_page")
    @classmethod
    def _known(cls, code_page: str) -> str:
        try:
            "a".encode(code_page)
        except LookupError:
            raise ValueError(f"`{code_page}` is no code page; use one like cp1252, cp1250 or gbk") from None
        return code_page


DEFAULTS = ReadOptions()


def check_size(path: Path, size: int) -> None:
    """Refuse a file that is too large, at `size` bytes, to be read whole."""
    if size > MAX_WHOLE_FILE_MB * 1e6:
        raise InputError(
            f"{path} is larger than {MAX_WHOLE_FILE_MB} MB, the limit for this kind of file. "
            "Split it, or save a table as CSV or Parquet, which may have any length."
        )


def check_width(source: str, width: int, limit: int = MAX_COLUMNS) -> None:
    """Refuse a table with too many columns."""
    if width > limit:
        raise InputError(f"{source} has {width:,} columns; the limit is {limit:,}. Keep those that matter.")
