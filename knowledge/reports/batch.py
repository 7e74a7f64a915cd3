"""A batch as one report. What is kept while its cycles pass stays small for any number of them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from knowledge.analysis.advice import influences
from knowledge.base.files import replacing, write_through
from knowledge.base.verdict import VERDICTS
from knowledge.base.wording import count, percent, some
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.policy.pages import Page
from knowledge.reports.document import (
    Band,
    Block,
    Cells,
    Document,
    Figure,
    Figures,
    Limit,
    Line,
    Plot,
    Section,
    Span,
    Table,
    VerdictStrip,
)
from knowledge.reports.drift import Sample, drift_section
from knowledge.reports.html import html_report
from knowledge.reports.lives import LifeTraces, life_section
from knowledge.reports.normal import curve_plots
from knowledge.reports.plain_words import in_plain_words, instructions_for, plain_names
from knowledge.reports.summary import (
    Judged,
    Summary,
    causes_table,
    common_limits,
    gravity,
    middles,
    place_tables,
    share_of,
)
from knowledge.settings.schema import Settings

BINS = 256


class Timeline:
    """Counts and extremes for at most BINS bins, each of `width` consecutive cycles."""

    def __init__(self, targets: Sequence[str]) -> None:
        self.targets, self.cycles, self.width = list(targets), 0, 1
        self._counts = np.zeros((BINS, len(VERDICTS)))
        self._sums = np.zeros((BINS, len(self.targets), 2))  # of the predictions, and their number
        # By bin and target: prediction and interval. Extremes are kept, as a mean would hide the one bad part.
        self._least = np.full((BINS, len(self.targets), 2), np.nan)
        self._most = self._least.copy()

    def add(self, rows: pd.DataFrame) -> None:
        """Take in the next diagnoses of the batch."""
        positions = np.arange(self.cycles, self.cycles + len(rows))
        self.cycles += len(rows)
        while self.cycles > BINS * self.width:
            self._widen()
        bins = positions // self.width
        np.add.at(self._counts, (bins, pd.Index(VERDICTS).get_indexer(rows["verdict"])), 1)
        for at, name in enumerate(self.targets):
            value = rows[name].to_numpy()
            np.add.at(self._sums[:, at], bins, np.column_stack([np.nan_to_num(value), ~np.isnan(value)]))
            np.fmin.at(self._least[:, at], bins, rows[[name, f"{name}_low"]].to_numpy())
            np.fmax.at(self._most[:, at], bins, rows[[name, f"{name}_high"]].to_numpy())

    @property
    def edges(self) -> np.ndarray:
        """Of the bins in use, on an axis where the first cycle stands at 1."""
        return np.append(np.arange(0, self.cycles, self.width), self.cycles) + 0.5

    @property
    def counts(self) -> np.ndarray:
        """Bins × verdicts."""
        return self._counts[: len(self.edges) - 1]

    def extremes(self, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each bin: the lowest interval end, the lowest and highest prediction, and the highest end."""
        used, at = len(self.edges) - 1, self.targets.index(target)
        (least, low), (most, high) = self._least[:used, at].T, self._most[:used, at].T
        return low, least, most, high

    def means(self, target: str) -> np.ndarray:
        """The mean prediction in each bin; NaN where there is none."""
        total, number = self._sums[: len(self.counts), self.targets.index(target)].T
        return total / np.where(number > 0, number, np.nan)

    def sections(self, settings: Settings) -> list[Section]:
        """The verdicts, and each predicted size against its tolerance."""
        order = "In the order in which the cycles came in"
        if self.width > 1:
            order += f", {self.width:,} to a column. A rare verdict is drawn larger than its share"
        strip = Plot("", [VerdictStrip(self.edges, self.counts)], x_range=(0.5, max(self.cycles, 1) + 0.5))
        drawn = (
            "Line: the prediction"
            if self.width == 1
            else "Line: the mean prediction. Dark band: its extremes"
        )
        key = f"{drawn}. Light band: the {percent(settings.verdict.interval)} interval. Red dots: out of tolerance."
        return [
            Section("Verdicts over time", [strip], f"{order}."),
            Section("Predicted dimensions", [self._plot(settings, name) for name in self.targets], key),
        ]

    def _plot(self, settings: Settings, name: str) -> Plot:
        target, x = settings.targets[name], (self.edges[1:] + self.edges[:-1]) / 2
        floor, ceiling = common_limits(target)
        low, least, most, high = self.extremes(name)
        outside = np.where(most > ceiling, most, np.where(least < floor, least, np.nan))
        layers: list[Band | Line] = [Band(x, low, high), Band(x, least, most), Line(x, self.means(name))]
        band = f"by {target.by}" if target.by else target.band
        note = (
            "counted from the middle of each part's own tolerance"
            if target.drawn_by
            else band and f"tolerance {band}"
        )
        return Plot(
            f"{name} {settings.unit(name)}".rstrip(),
            [*layers, Line(x, outside, "stop", dots=True), Limit(floor), Limit(ceiling)],
            note,
            x_range=(0.5, max(self.cycles, 1) + 0.5),
        )

    def _widen(self) -> None:
        self.width *= 2
        for held, merge, empty in (
            (self._counts, np.add, 0),
            (self._sums, np.add, 0),
            (self._least, np.fmin, np.nan),
            (self._most, np.fmax, np.nan),
        ):
            held[: BINS // 2] = merge(held[::2], held[1::2])
            held[BINS // 2 :] = empty


MOST_CYCLES = 100
_MOST_CURVES = 8
_OF_EACH_CAUSE = 3
_RULES_OF_A_CYCLE = 6
_MOST_EXPLAINED = 30  # Each takes about 20 ms.


class Flagged:
    """The gravest cycles, and the first few of each cause, so that a common cause hides no rare one."""

    def __init__(self, model: Model) -> None:
        self._model, self._seen = model, 0
        self._readings: dict[int, InputValues] = {}
        self._kept: pd.DataFrame | None = None
        self._fired = {name: Counter[str]() for name in self._model.decisions}

    def add(self, rows: pd.DataFrame, readings: InputValues) -> None:
        """Take in the next diagnoses of the batch, with the values that were judged."""
        first = self._seen + 1
        rows = rows.set_axis(range(first, first + len(rows)))
        self._seen += len(rows)
        for name, fired in self._fired.items():
            for ids, cycles in rows[f"{name}_rules"].value_counts().items():
                fired.update(dict.fromkeys(ids.split(), cycles))
        kept = pd.concat([self._kept, rows[rows["verdict"] != "ok"]])
        if len(kept) > MOST_CYCLES:
            repeats = kept.groupby(["verdict", "cause"]).cumcount() >= _OF_EACH_CAUSE
            kept = kept.iloc[np.sort(np.lexsort((gravity(kept), repeats))[:MOST_CYCLES])]
        self._kept = kept
        self._readings = {
            position: self._readings[position] if position < first else readings.row(position - first)
            for position in kept.index
        }

    def tables(self, flagged: int, names: Mapping[str, str]) -> list[Table]:
        """The cycles, the gravest first, and the rules that speak against them. `flagged` counts all there were."""
        if self._kept is None:
            return []
        rows, cited, explained = list[Cells](), set[tuple[str, str]](), 0
        for position, row in self._kept.iloc[np.argsort(gravity(self._kept), kind="stable")].iterrows():
            lines = self._influences(position, row["cause"]) if explained < _MOST_EXPLAINED else []
            explained += bool(lines)
            against = {name: _objecting_rules(each, row) for name, each in self._model.decisions.items()}
            cited |= {(name, rule) for name, ids in against.items() for rule in ids[:_RULES_OF_A_CYCLE]}
            words = in_plain_words(
                "\n".join([row["reason"].removeprefix(f"{row['verdict']}: "), *lines]), names
            )
            first, *rest = re.split(r"(?=; |\n)", words, maxsplit=1)
            todo = "".join(f"\nDo: {instruction}" for instruction in instructions_for(row, self._model))
            reason = (first, Span("".join(rest), "quiet"), Span(todo, "strong"))
            rules = "\n".join(
                f"{name} {some(ids, _RULES_OF_A_CYCLE)}" for name, ids in against.items() if ids
            )
            rows.append([f"{position:,}", row["cycle"], Span(row["verdict"], row["verdict"]), reason, rules])
        note = "The gravest first. No. is the cycle's place in the plots."
        if len(rows) < flagged:
            note += (
                f" These are {len(rows)} of {flagged:,}, with the first of each cause. A .csv output has all."
            )
        rule_rows: list[Cells] = [
            [
                f"{name} {rule}",
                (Span(text, "code"), _glossary(text, names)),
                percent(record.confidence),
                f"{self._fired[name][rule]:,}",
            ]
            for name, page in self._model.decisions.items()
            for rule, text, record in zip(page.ids, page.texts, page.base.statistics, strict=True)
            if (name, rule) in cited
        ]
        return [
            Table(["no.", "cycle", "verdict", "reason", "rules"], rows, [0], "Flagged cycles", note),
            Table(["rule", "", "right in learning", "fired here"], rule_rows, [2, 3], "Their rules"),
        ]

    def curves(self) -> Section:
        """The first few curves that left their band, each under its cycle."""
        sections: list[Section] = []
        for position, name in () if self._kept is None else self._kept["cycle"].items():
            curves = self._model.normal.curves(self._readings[position], 0)
            if len(sections) < _MOST_CURVES and (left := [each for each in curves if each.has_left]):
                sections.append(Section(f"Cycle {name}", curve_plots(left[:2])))
        return Section("Curves that left their band", sections)

    def _influences(self, position: int, cause: str) -> list[str]:
        """What moved the prediction, for a cycle that is flagged first for a target."""
        for target in self._model.settings.targets:
            if cause in (f"{target} out of tolerance", f"{target} near its tolerance"):
                return influences(self._model, self._readings[position])[target]
        return []


def _glossary(rule: str, names: Mapping[str, str]) -> Span:
    """The plain names of a rule's attributes, a line each."""
    used = (name for name in names if in_plain_words(rule, {name: ""}) != rule)
    return Span("".join(f"\n{name}: {names[name]}" for name in used), "quiet")


def _objecting_rules(decision: Page, row: pd.Series) -> list[str]:
    name, fired = decision.name, row[f"{decision.name}_rules"].split()
    marked = decision.verdict_levels[decision.labels[:-1] == row[name]].any()
    if not fired or not (marked or row["cause"].startswith((f"{name} may be", f"{name}:"))):
        return []
    # Classic rules fire by the dozen. Those that speak for a worse class come first.
    accusing = {decision.ids[index]: place for place, index in enumerate(decision.witnesses)}
    return sorted(fired, key=lambda rule: accusing.get(rule, len(accusing)))


_MOST_LIVES = 4
_NOTICES = "A notice is for whoever looks after the sensors. It is given once, when its cause begins."


def write_report(model: Model, chunks: Iterable[Judged], summary: Summary, output: Path, title: str) -> None:
    """Write the page, whole or not at all. `summary` is counted by the caller while the chunks pass."""
    targets = model.settings.targets
    timeline, flagged, sample = Timeline(list(targets)), Flagged(model), Sample(model.inputs)
    traces, ends = LifeTraces(model), list[str]()
    with replacing(output) as temporary:
        for chunk in chunks:
            centred = {
                name + end: chunk.rows[name + end] - middles(target, chunk)
                for name, target in targets.items()
                for end in ("", "_low", "_high")
            }
            timeline.add(chunk.rows.assign(**centred))
            flagged.add(chunk.rows, chunk.readings)
            sample.add(chunk.readings)
            traces.add(chunk)
            ends = [*(ends[:1] or chunk.rows["cycle"].iloc[:1]), chunk.rows["cycle"].iloc[-1]]
        not_ok = summary.cycles - summary.verdicts["ok"]
        tiles = [
            Figure(verdict, f"{cycles:,}", share_of(cycles, summary), verdict if cycles else "quiet")
            for verdict, cycles in summary.verdicts.items()
        ]
        names = plain_names(model.settings)
        over_time, predictions = timeline.sections(model.settings)
        blocks: list[Block] = [
            Figures(tiles),
            over_time,
            causes_table(summary, names),
            *place_tables(summary),
            Section("The latest lives", [life_section(life) for life in traces.latest(_MOST_LIVES)]),
            predictions,
            Table(
                ["from cycle", ""],
                [[cycle, in_plain_words(text, names)] for cycle, text in summary.notices],
                title="Notices",
                note=_NOTICES,
            ),
            drift_section(model.inputs, sample.values, names),
            *flagged.tables(not_ok, names),
            flagged.curves(),
            _versions_table(model),
        ]
        heading = f"{count(summary.cycles, 'cycle')}, {f'{not_ok:,}' if not_ok else 'none'} flagged"
        facts = f"Cycles {' to '.join(dict.fromkeys(ends))} · version {model.version}"
        write_through(temporary, html_report(Document(heading, blocks, facts, summary.simulated), title))


def _versions_table(model: Model) -> Table:
    rows = [["study", f"version {model.version}, digest {model.digest}"]]
    for name, decision in model.decisions.items():
        rows.append([name, f"{count(len(decision.ids), 'rule')}, as of version {decision.book.since}"])
    for predictor in model.predictors:
        words = f"predictor {predictor.fingerprint}; intervals {predictor.ensemble.calibration}"
        rows.append([", ".join(predictor.targets), words])
    return Table(["", ""], rows, title="Versions used")
