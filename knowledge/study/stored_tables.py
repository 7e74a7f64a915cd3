"""Tables that a study keeps because they are slow, or impossible, to read again."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
from pydantic import Field

from features.recordings import Baseline, Recipe, learning_table
from features.tables import Table
from features.tables.cells import Marks
from knowledge.base.files import Record, digest, next_numbered, numbered_files
from knowledge.base.frames import read_frame, write_frame
from knowledge.base.progress import Progress
from knowledge.data.columns import number_columns, typed_addition
from knowledge.settings.schema import Settings


class Origin(Record):
    """Where a stored table came from, and how its cells are to be read."""

    source: str
    marks: Marks = Marks()
    units: dict[str, str] = Field(default_factory=dict)
    recipe: str = ""
    """For features of recordings: a digest of how they were computed."""
    recordings: tuple[str, ...] = ()
    sheet: str | None = None
    baseline: Baseline | None = None
    remarks: tuple[str, ...] = ()
    measured: tuple[int, ...] = ()
    """The rows that were added as measurements of known cycles. Only these replace what a data file says."""


@dataclass(frozen=True, eq=False)
class StoredTable:
    """A table with its origin, as one Parquet file holds them."""

    frame: pd.DataFrame
    origin: Origin

    @classmethod
    def of(cls, table: Table, settings: Settings, origin: Origin) -> "StoredTable":
        """A table's readable rows with all its columns, since a later study.toml may want more of them."""
        typed_addition(table, settings)  # Checked now, an error still names its place in the file.
        numbers = {table.find(name) for name in number_columns(settings)}
        frame = pd.DataFrame({c: table.numbers(c) if c in numbers else table.text(c) for c in table.columns})
        origin = origin.model_copy(update={"marks": table.marks, "units": table.units})
        return cls(frame.drop(index=list(table.errors)), origin)

    @classmethod
    def read(cls, path: Path) -> "StoredTable":
        """The table in a file of the study."""
        return cls(*read_frame(path, Origin))

    @property
    def layout(self) -> object:
        """Equal for two tables whose rows can be read as one table."""
        return list(self.frame.dtypes.items()), self.origin.marks, self.origin.units

    def write(self, path: Path) -> None:
        """Store the table, whole or not at all."""
        write_frame(path, self.frame, self.origin)

    def table(self, source: str = "") -> Table:
        """The cells as a table that was just read. Messages call it `source`."""
        table = Table.from_frame(self.frame, source or self.origin.source, self.origin.units)
        return replace(table, marks=self.origin.marks)


def additions(folder: Path) -> list[Path]:
    """The files that `add` has written, oldest first."""
    return numbered_files(folder / "added", ".parquet")


def next_addition(folder: Path, kept: StoredTable) -> Path:
    """The file for the next addition. Hold the study's lock until it is written."""
    content = pd.util.hash_pandas_object(kept.frame).to_numpy().tobytes()
    return next_numbered(folder / "added", ".parquet", digest(content + kept.origin.encode())[:8])


def recipe_digest(recipe: Recipe) -> str:
    """Of what decides the values of features, wherever the recordings lie."""
    fields = recipe.model_dump(mode="json", exclude={"paths", "sheet"}, exclude_defaults=True)
    return digest(json.dumps(fields, sort_keys=True).encode())


def extract(
    folder: Path, settings: Settings, origin: Origin, baseline: Baseline | None, progress: Progress
) -> StoredTable:
    """The features of the recordings that `origin` names; by default, of the recipe's own."""
    assert settings.recordings is not None
    extraction = learning_table(
        settings.recordings,
        folder,
        settings.data.options,
        paths=[folder / path for path in origin.recordings] or None,
        sheet=None if origin.sheet is None else folder / origin.sheet,
        baseline=baseline,
        progress=partial(progress, "Reading recordings"),
    )
    facts = {
        "baseline": extraction.baseline,
        "remarks": tuple(extraction.remarks),
        "recipe": recipe_digest(settings.recordings),
    }
    return StoredTable.of(extraction.table, settings, origin.model_copy(update=facts))
