"""A batch in a few lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from knowledge.base.verdict import GRAVEST_FIRST, VERDICTS
from knowledge.base.wording import count, percent, some
from knowledge.data.labels import key_of
from knowledge.data.tolerances import drawn_tolerances, middles_of
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.reports.document import Block, Cells, Meter, Span, Table
from knowledge.settings.sections import Target

_MOST_NOTICES, _MOST_PLACES, _SCREEN_ROWS = 50, 10_000, 200


@dataclass(frozen=True)
class Chunk:
    """Consecutive cycles: their diagnoses, and the values that were judged."""

    rows: pd.DataFrame
    readings: InputValues
    instructions: Mapping[int, list[str]] = field(default_factory=dict)
    """In a watch, by row: what the expert wants the operator to do."""


def middles(target: Target, cycles: Chunk) -> np.ndarray:
    """The size that each cycle's drawing asks for, or else 0. Plots count from it, so that all parts fit on one."""
    if not target.drawn_by:
        return np.zeros(len(cycles.rows))
    cells = [cycles.readings.places.text(name, len(cycles.rows)) for name in target.drawn_by]
    return middles_of(target, *drawn_tolerances(target, cells))


def common_limits(target: Target) -> tuple[float, float]:
    """The tolerance, counted from `middles`, if it is the same for all parts; else no limit."""
    widths = {round(high - low, 9) for low, high in (each.tolerance for each in target.drawings.values())}
    if len(widths) == 1:
        return -min(widths) / 2, min(widths) / 2
    return (-np.inf, np.inf) if target.by or target.drawn_by else target.tolerance


def gravity(rows: pd.DataFrame) -> np.ndarray:
    """For each cycle, its verdict's place in GRAVEST_FIRST."""
    return pd.Index(GRAVEST_FIRST).get_indexer(rows["verdict"])


def version_in_use(model: Model) -> str:
    """The version in words."""
    origin = ", learned from simulated data" if model.settings.simulated else ""
    return f"version {model.version}, digest {model.digest}{origin}"


class Summary:
    """How many cycles of a batch got each verdict, and for what causes."""

    def __init__(self, model: Model) -> None:
        self.cycles, self.verdicts = 0, dict.fromkeys(map(str, VERDICTS), 0)
        self.notices: dict[str, list[str]] = {}
        """The first few, each with the cycles at which it was given."""
        self._version, self._causes = version_in_use(model), Counter[tuple[str, str]]()
        per = (name for name in model.settings.data.per if name in model.settings.output_columns())
        self._places = {name: Counter[tuple[str, str]]() for name in per}

    @property
    def worst(self) -> str:
        """The gravest verdict. A stop is graver than an error, so that one unreadable file can't hide it."""
        return next((verdict for verdict in GRAVEST_FIRST if self.verdicts[verdict]), "ok")

    @property
    def causes(self) -> list[tuple[str, str, int]]:
        """Verdict, cause and number of the flagged cycles, the commonest first."""
        found = [(verdict, cause, n) for (verdict, cause), n in self._causes.items() if verdict != "ok"]
        return sorted(found, key=lambda each: (-each[2], GRAVEST_FIRST.index(each[0]), each[1]))

    def counting(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The chunks, counted as they pass."""
        for chunk in chunks:
            self.cycles += len(rows := chunk.rows)
            for (verdict, cause), cycles in rows.value_counts(["verdict", "cause"], sort=False).items():
                self.verdicts[verdict] += cycles
                self._causes[verdict, cause] += cycles
            for name, counts in self._places.items():
                if len(counts) < _MOST_PLACES * len(VERDICTS):
                    counts.update(rows.value_counts([name, "verdict"], sort=False).to_dict())
            room = _MOST_NOTICES - sum(map(len, self.notices.values()))
            for row in np.flatnonzero(rows["notice"] != "")[:room]:
                self.notices.setdefault(rows["notice"].iat[row], []).append(rows["cycle"].iat[row])
            yield chunk

    def gravest_table(self, chunks: Iterable[Chunk]) -> Table:
        """Count the chunks, and give as many of their gravest cycles as suit a screen, in their order."""
        kept = pd.DataFrame()
        for chunk in self.counting(chunks):
            kept = pd.concat([kept, chunk.rows[["cycle", "verdict", "reason"]]])
            kept = kept.iloc[np.sort(np.argsort(gravity(kept), kind="stable")[:_SCREEN_ROWS])]
        rows: list[Cells] = [
            [cycle, Span(verdict, verdict), reason.removeprefix(f"{verdict}: ")]
            for cycle, verdict, reason in kept.itertuples(index=False)
        ]
        note = f"These are the {len(rows)} gravest of {self.cycles:,} cycles. For all of them, add -o FILE."
        return Table(list(kept), rows, note=note if len(rows) < self.cycles else "", most=len(rows))

    def blocks(self) -> list[Block]:
        """How many cycles got each verdict, and the commonest causes."""
        counts = ", ".join(f"{cycles:,} {verdict}" for verdict, cycles in self.verdicts.items())
        rows: list[Cells] = [[f"  {n:,}", Span(verdict, verdict), cause] for verdict, cause, n in self.causes]
        return [
            f"{count(self.cycles, 'cycle')}: {counts} ({self._version})",
            Table(["", "", ""], rows, [0], most=10),
            *(f"Notice, from cycle {some(at, 2)}: {text}" for text, at in list(self.notices.items())[:3]),
            "More notices are in the report, or in the column `notice`." if len(self.notices) > 3 else None,
            *(replace(table, most=5) for table in self.place_tables()),
        ]

    def place_tables(self) -> Iterator[Table]:
        """The verdicts of each machine and each part number, the worst first."""
        for name, counts in self._places.items():
            spellings: dict[str, str] = {}
            by_place: dict[str, list[int]] = {}
            for (spelled, verdict), cycles in counts.items():
                place = spellings.setdefault(key_of([str(spelled)]), spelled)
                by_place.setdefault(place, [0] * len(VERDICTS))[GRAVEST_FIRST.index(verdict)] += cycles
            flagged = {place: 1 - own[-1] / sum(own) for place, own in by_place.items()}
            rows: list[Cells] = []
            for place in sorted(by_place, key=lambda place: (-flagged[place], -by_place[place][0])):
                figures = (f"{cycles:,}" for cycles in (sum(by_place[place]), *by_place[place]))
                bar = Meter(0, flagged[place], tone="check") if flagged[place] else ""
                rows.append([str(place) or "(empty)", *figures, percent(flagged[place]), bar])
            headings = [name, "cycles", *GRAVEST_FIRST, "flagged", ""]
            yield Table(headings, rows if rows[1:] else [], range(1, 7), f"By {name}, the worst first")
