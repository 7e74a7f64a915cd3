"""A cache of the cycles after all additions, so that a command merges only those that are new since."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from knowledge.base.errors import InputError
from knowledge.base.files import Record, digest
from knowledge.base.frames import read_frame, write_frame
from knowledge.data.columns import number_columns
from knowledge.settings.schema import Settings

_IDS = ""
"""The heading of the ids in the file. No column of a study has an empty name."""


class _Contents(Record):
    start: str
    """A digest of the cycles before any addition, and of all that decides how an addition is read."""
    additions: tuple[str, ...]
    """The digest of each file that has been merged."""


class MergedAdditions:
    """Keeps what comes of merging some addition files into a frame. Losing it costs only time."""

    def __init__(
        self, folder: Path, settings: Settings, start: pd.DataFrame, additions: Sequence[Path]
    ) -> None:
        self._path, self._start = folder / ".cache" / "additions" / "merged.parquet", start
        self._has_ids = bool(settings.id_column)
        self._contents = _Contents(
            start=_start_digest(start, settings),
            additions=tuple(digest(path.read_bytes()) for path in additions),
        )

    def recall(self) -> tuple[pd.DataFrame, int]:
        """The cycles after the first few additions, and how many those are: 0 if nothing kept applies."""
        try:
            frame, kept = read_frame(self._path, _Contents)
        except (InputError, OSError):
            return self._start, 0
        number = len(kept.additions)
        if kept.start != self._contents.start or kept.additions != self._contents.additions[:number]:
            return self._start, 0
        if self._has_ids:
            frame = frame.set_index(_IDS).rename_axis(None)
        return frame, number

    def keep(self, merged: pd.DataFrame) -> None:
        """Remember the cycles after all the additions, unless the study is read-only."""
        with suppress(OSError):
            write_frame(
                self._path, merged.reset_index(names=_IDS) if self._has_ids else merged, self._contents
            )


def _start_digest(start: pd.DataFrame, settings: Settings) -> str:
    reading = [
        version("drsa-expert"),
        settings.model_dump(mode="json", include={"data", "recordings", "columns"}),
        [(decision.column, decision.classes) for decision in settings.decisions.values()],
        settings.outcomes,
        sorted(number_columns(settings)),
        list(start),
    ]
    return digest(json.dumps(reading).encode() + pd.util.hash_pandas_object(start).to_numpy().tobytes())
