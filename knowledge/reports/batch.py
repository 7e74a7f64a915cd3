"""A batch as one report. What is kept while its cycles pass stays small for any number of them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from features.tables.names import natural_key
from knowledge.analysis.advice import influences
from knowledge.base.files import replacing, write_through
from knowledge.base.verdict import VERDICTS
from knowledge.base.wording import count, percent, some
from knowledge.policy.inputs import InputValues
from knowledge.policy.model import Model
from knowledge.policy.result import Diagnosis, FiredRule
from knowledge.reports import document as doc
from knowledge.reports.cycle import curve_plots
from knowledge.reports.document import Block, Cells, Section, Span, Table
from knowledge.reports.drift import Sample, drift_section
from knowledge.reports.html import html_report
from knowledge.reports.lives import LifeTraces, life_section
from knowledge.reports.plain_words import in_plain_words, plain_names
from knowledge.reports.summary import Chunk, Summary, common_limits, gravity, middles
from knowledge.settings.schema import Settings

BINS, MOST_CYCLES = 256, 100
_MOST_LIVES, _MOST_CURVES, _OF_EACH_CAUSE, _RULES_OF_A_CYCLE = 4, 8, 3, 6
_MOST_EXPLAINED = 30  # Each takes about 20 ms.
_NOTICES = "A notice is for whoever looks after the sensors. It is given when its cause begins."


def write_report(model: Model, chunks: Iterable[Chunk], summary: Summary, output: Path, title: str) -> None:
    """Write the report, whole or not at all. The chunks are counted into `summary`."""
    timeline, flagged, sample = Timeline(model.settings), Flagged(model), Sample(model.inputs)
    traces, names, ends = LifeTraces(model), plain_names(model.settings), list[str]()
    with replacing(output) as temporary:
        for chunk in summary.counting(chunks):
            for gatherer in (timeline, flagged, traces):
                gatherer.add(chunk)
            sample.add(chunk.readings)
            ends = [*(ends[:1] or chunk.rows["cycle"].iloc[:1]), chunk.rows["cycle"].iloc[-1]]
        not_ok = summary.cycles - summary.verdicts["ok"]
        tiles = [
            doc.Figure(verdict, f"{cycles:,}", _share(cycles, summary), verdict if cycles else "quiet")
            for verdict, cycles in summary.verdicts.items()
        ]
        notices = [[some(at, 3), in_plain_words(text, names)] for text, at in summary.notices.items()]
        over_time, predictions = timeline.sections()
        blocks: list[Block] = [
            doc.Figures(tiles),
            over_time,
            _causes_table(summary, names),
            *summary.place_tables(),
            Section("The latest lives", [life_section(life) for life in traces.latest(_MOST_LIVES)]),
            predictions,
            Table(["from cycle", ""], notices, title="Notices", note=_NOTICES),
            drift_section(model.inputs, sample.values, names),
            *flagged.blocks(not_ok, names),
            _versions_table(model),
        ]
        heading = f"{count(summary.cycles, 'cycle')}, {f'{not_ok:,}' if not_ok else 'none'} flagged"
        facts = f"Cycles {' to '.join(dict.fromkeys(ends))} · version {model.version}"
        document = doc.Document(heading, blocks, facts, model.settings.simulated)
        write_through(temporary, html_report(document, title))


def _share(cycles: int, summary: Summary) -> str:
    share = cycles / (summary.cycles or 1)
    return f"{'< ' if 0 < share < 0.001 else ''}{percent(share, 1)}"


def _causes_table(summary: Summary, names: Mapping[str, str]) -> Table:
    causes, rows = summary.causes, list[Cells]()
    for verdict, cause, n in causes:
        bar = doc.Meter(0, n / causes[0][2], tone=verdict)
        rows.append([Span(verdict, verdict), in_plain_words(cause, names), f"{n:,}", _share(n, summary), bar])
    note = "Each flagged cycle counts once, under the first of its reasons."
    return Table(["verdict", "cause", "cycles", "share", ""], rows, [2, 3], "Causes", note)


def _versions_table(model: Model) -> Table:
    rows = [["study", f"version {model.version}, digest {model.digest}"]]
    for name, decision in model.decisions.items():
        rows.append([name, f"{count(len(decision.ids), 'rule')}, as of version {decision.book.since}"])
    for predictor in model.predictors:
        words = f"predictor {predictor.fingerprint}; intervals {predictor.ensemble.calibration}"
        rows.append([", ".join(predictor.targets), words])
    return Table(["", ""], rows, title="Versions used")


class Timeline:
    """Verdicts and predictions in at most BINS bins, each of `width` consecutive cycles."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.cycles, self.width = settings, 0, 1
        self.bins: dict[str, pd.DataFrame] = {}
        """The `sum`, `min` and `max` of each bin, by its first cycle. A mean alone would hide the one bad part."""

    def add(self, chunk: Chunk) -> None:
        """Take in the next diagnoses of the batch."""
        verdicts, first = chunk.rows["verdict"].to_numpy(), self.cycles
        columns = {(verdict.value, ""): verdicts == verdict for verdict in VERDICTS}
        for name, target in self._settings.targets.items():
            middle = middles(target, chunk)
            columns |= {
                (end, name): chunk.rows[name + end].to_numpy() - middle for end in ("", "_low", "_high")
            }
            columns["count", name] = ~np.isnan(columns["", name])
        self.cycles += len(verdicts)
        while self.cycles > BINS * self.width:
            self.width *= 2
        new = pd.DataFrame(np.column_stack([*columns.values()]), range(first, self.cycles), [*columns], float)
        for how in ("sum", "min", "max"):
            both = pd.concat([self.bins.get(how), new])
            self.bins[how] = both.groupby(both.index // self.width * self.width).agg(how)

    def sections(self) -> tuple[Section, Section]:
        """The verdicts, and each predicted size against its tolerance."""
        order, drawn = "In the order in which the cycles came in", "Line: the prediction"
        if self.width > 1:
            order += f", {self.width:,} to a column. A rare verdict is drawn larger than its share"
            drawn = "Line: the mean prediction. Dark band: its extremes"
        interval = percent(self._settings.verdict.interval)
        key = f"{drawn}. Light band: the {interval} interval. Red dots: out of tolerance."
        strip, *sizes = self._plots() if self.cycles else [None]
        over_time = Section("Verdicts over time", [strip], f"{order}.")
        return over_time, Section("Predicted dimensions", sizes, key)

    def _plots(self) -> Iterator[doc.Plot]:
        sums, least, most = self.bins.values()
        edges, x_range = np.append(sums.index, self.cycles) + 0.5, (0.5, self.cycles + 0.5)
        yield doc.Plot("", [doc.VerdictStrip(edges, sums.to_numpy()[:, : len(VERDICTS)])], x_range=x_range)
        for name, target in self._settings.targets.items():
            x, (floor, ceiling) = (edges[1:] + edges[:-1]) / 2, common_limits(target)
            low, high = least["", name], most["", name]
            bands = doc.Band(x, least["_low", name], most["_high", name]), doc.Band(x, low, high)
            outside = doc.Line(x, high.where(high > ceiling, low.where(low < floor)), "stop", dots=True)
            mean = doc.Line(x, sums["", name] / sums["count", name])
            note = f"tolerance by {target.by}" if target.by else target.band and f"tolerance {target.band}"
            note = "counted from the middle of each part's own tolerance" if target.drawn_by else note
            layers = (*bands, mean, outside, doc.Limit(floor), doc.Limit(ceiling))
            yield doc.Plot(f"{name} {self._settings.unit(name)}".rstrip(), layers, note, x_range=x_range)


class Flagged:
    """The gravest cycles, and the first few of each cause, so that a common cause hides no rare one."""

    def __init__(self, model: Model) -> None:
        self._model, self._seen, self._kept = model, 0, pd.DataFrame(columns=["cycle", "verdict", "cause"])
        self._readings: dict[int, InputValues] = {}
        self._fired = Counter[tuple[str, str]]()

    def add(self, chunk: Chunk) -> None:
        """Take in the next diagnoses of the batch."""
        first, self._seen = self._seen + 1, self._seen + len(chunk.rows)
        for name in self._model.decisions:
            for ids, cycles in chunk.rows[f"{name}_rules"].value_counts().items():
                self._fired.update({(name, rule): cycles for rule in ids.split()})
        rows = chunk.rows[self._kept.columns].set_axis(range(first, self._seen + 1))
        kept = pd.concat([self._kept, rows[rows["verdict"] != "ok"]])
        repeats = kept.groupby(["verdict", "cause"]).cumcount() >= _OF_EACH_CAUSE
        self._kept = kept.iloc[np.sort(np.lexsort((gravity(kept), repeats))[:MOST_CYCLES])]
        self._readings = {
            at: self._readings.get(at) or chunk.readings.row(at - first) for at in self._kept.index
        }

    def blocks(self, flagged: int, names: Mapping[str, str]) -> Iterator[Block]:
        """The cycles, the rules that speak against them, and their curves. `flagged` counts all there were."""
        rows, curves, cited, explained = list[Cells](), list[Section](), dict[tuple[str, str], FiredRule](), 0
        for at, cycle in self._kept["cycle"].iloc[np.argsort(gravity(self._kept), kind="stable")].items():
            diagnosis, moved_by = self._model.explain(self._readings[at]), []
            subject = diagnosis.objections[0].subject if diagnosis.objections else ""
            if subject in diagnosis.targets and explained < _MOST_EXPLAINED:
                moved_by, explained = influences(self._model, self._readings[at])[subject], explained + 1
            against = _objecting_rules(diagnosis, self._model)
            cited |= {(name, each.id): each for name in against for each in against[name][:_RULES_OF_A_CYCLE]}
            ids = [f"{name} {some((x.id for x in against[name]), _RULES_OF_A_CYCLE)}" for name in against]
            verdict = Span(diagnosis.verdict, diagnosis.verdict)
            rows.append([f"{at:,}", cycle, verdict, _reason(diagnosis, moved_by, names), "\n".join(ids)])
            if left := [each for each in diagnosis.curves if each.has_left]:
                curves.append(Section(f"Cycle {cycle}", curve_plots(left[:2])))
        note = "The gravest first. No. is the cycle's place in the plots."
        if len(rows) < flagged:
            note += f" These are {len(rows)} of {flagged:,}, with the first of each cause. A .csv has all."
        headings = ["no.", "cycle", "verdict", "reason", "rules" if cited else ""]
        yield Table(headings, rows, [0], "Flagged cycles", note)
        rows = []
        for key, rule in sorted(cited.items(), key=lambda each: natural_key(" ".join(each[0]))):
            figures = percent(rule.confidence), f"{self._fired[key]:,}"
            rows.append([" ".join(key), _with_glossary(rule.text, names), *figures])
        yield Table(["rule", "", "right in learning", "fired here"], rows, [2, 3], "Their rules")
        yield Section("Curves that left their band", curves[:_MOST_CURVES])


def _reason(diagnosis: Diagnosis, moved_by: list[str], names: Mapping[str, str]) -> doc.Words:
    """The first reason; the others and what moved the prediction, more quietly; and what to do."""
    words = "\n".join([diagnosis.reason.removeprefix(f"{diagnosis.verdict}: "), *moved_by])
    first, *rest = re.split(r"(?=; |\n)", in_plain_words(words, names), maxsplit=1)
    to_do = "".join(f"\nDo: {instruction}" for instruction in diagnosis.instructions)
    return first, Span("".join(rest), "quiet"), Span(to_do, "strong")


def _with_glossary(rule: str, names: Mapping[str, str]) -> doc.Words:
    """A rule, and the plain names of its attributes, a line each."""
    used = (name for name in names if in_plain_words(rule, {name: ""}) != rule)
    return Span(rule, "code"), Span("".join(f"\n{name}: {names[name]}" for name in used), "quiet")


def _objecting_rules(diagnosis: Diagnosis, model: Model) -> dict[str, list[FiredRule]]:
    """By decision that objects: its fired rules. Classic ones fire by the dozen, so those for a bad class lead."""
    against = {}
    for name, result in diagnosis.decisions.items():
        if result.verdict != "ok" and result.fired:
            decision = model.decisions[name]
            accusing = {decision.ids[index]: place for place, index in enumerate(decision.witnesses)}
            against[name] = sorted(result.fired, key=lambda rule: accusing.get(rule.id, len(accusing)))
    return against
