"""The learning cycles of a study, typed and ready for any of its models."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import Field

from features.recordings import Baseline
from features.tables import fold
from knowledge.base.errors import InputError
from knowledge.base.files import Record, digest
from knowledge.data.labels import label_codes
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Correction, Decision

UNLABELLED = -1


class CasesFacts(Record):
    levels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The values of each text input, in the order of their codes."""
    baseline: Baseline | None = None


@dataclass(frozen=True, eq=False)
class Cases:
    ids: np.ndarray
    frame: pd.DataFrame
    """A row per cycle, under the study's column names: numbers (NaN is missing) and text ("" is)."""
    facts: CasesFacts
    _coded: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def fingerprint(self) -> str:
        parts = [json.dumps([self.ids.tolist(), list(self.frame)]).encode(), self.facts.encode()]
        for _, column in self.frame.items():
            if column.dtype == float:
                parts.append(np.nan_to_num(column.to_numpy(), nan=np.inf).astype("<f8").tobytes())
            else:
                parts.append(json.dumps(column.tolist()).encode())
        return digest(b"".join(parts))

    def with_ids(self, heading: str = "cycle") -> pd.DataFrame:
        """The frame with the ids as its first column."""
        while heading in self.frame:
            heading += "_"
        return pd.concat([pd.Series(self.ids, name=heading, dtype=str), self.frame], axis=1)

    def row(self, cycle: str) -> int:
        found = np.flatnonzero(self.ids == cycle)
        if not len(found):
            raise InputError(f"the study has no cycle `{cycle}`")
        return int(found[0])

    def take(self, rows: np.ndarray | list[int]) -> "Cases":
        return Cases(self.ids[rows], self.frame.iloc[rows].reset_index(drop=True), self.facts)

    def column(self, name: str) -> np.ndarray:
        """An input or a measured quantity as numbers; text is coded by its level."""
        if name not in self._coded:
            values, levels = self.frame[name].to_numpy(), self.facts.levels.get(name)
            self._coded[name] = values if levels is None else label_codes(values, levels)
        return self._coded[name]

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        values = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            values[:, position] = self.column(name)
        return values

    def groups(self, settings: Settings) -> np.ndarray | None:
        """A code per cycle, equal for cycles that validation must keep together."""
        if not settings.data.group:
            return None
        keys = np.zeros(len(self), np.int64)
        for name in settings.data.group:
            positions, distinct = pd.factorize(self.frame[name], use_na_sentinel=False)
            codes, _ = pd.factorize(np.array([fold(str(cell)) for cell in distinct], dtype=object))
            keys, _ = pd.factorize(keys * len(distinct) + codes[positions])
        return np.cumsum(np.diff(keys, prepend=keys[0]) != 0) if settings.data.group_runs else keys

    def ranks(self, settings: Settings, decision: str) -> np.ndarray:
        """Each cycle's class from 0 (the worst), with the expert's corrections; else UNLABELLED."""
        spec = settings.decisions[decision]
        values = self.frame[spec.column].to_numpy()
        codes = cut(values, spec) if spec.limits else label_codes(values, spec.classes)
        ranks = np.nan_to_num(codes, nan=UNLABELLED).astype(np.int64)
        for correction in settings.corrections:
            if correction.decision == decision:
                label = correction.label
                ranks[self.ids == correction.cycle] = (
                    UNLABELLED if label is None else spec.classes.index(label)
                )
        return ranks

    def require_in_place(self, correction: Correction) -> None:
        """Refuse a correction that would land on no cycle, or on another than it was made for."""
        rows = self.frame[self.ids == correction.cycle]
        moved = any((rows[name] != value).any() for name, value in correction.witness.items() if name in rows)
        if rows.empty or moved:
            raise InputError(
                f"study.toml corrects cycle `{correction.cycle}`, but the data no longer has that cycle "
                "there. Change or remove its [[corrections]] entry."
            )


def cut(values: np.ndarray, decision: Decision) -> np.ndarray:
    """The class of each measured value, NaN where it is missing. A value on a limit has the better class."""
    limits = np.array(decision.limits)
    good_side = values[:, None] <= limits if decision.worse == "above" else values[:, None] >= limits
    return np.where(np.isnan(values), np.nan, good_side.sum(axis=1))
