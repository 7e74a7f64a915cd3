"""Why one cycle got its verdict: the cause first, then what to do, then the evidence."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from knowledge.analysis.advice import Clearing, influences, similar_cycles, what_would_clear
from knowledge.base.verdict import GRAVEST_FIRST
from knowledge.base.wording import brief, percent
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.doubts import CurveInBand
from knowledge.policy.result import DecisionResult, Diagnosis, TargetResult
from knowledge.reports.document import Band, Block, Document, Limit, Line, Meter, Plot, Section, Span, Table
from knowledge.reports.lives import LifeTrace, life_section
from knowledge.reports.rules import points_table
from knowledge.settings.schema import Settings

_MOST_RULES = 12
"""Of a page without points. With points, every rule is needed for the sum."""


@dataclass(frozen=True)
class Background:
    """What takes a moment to find out about a cycle."""

    clearing: Clearing | None = None
    similar: Mapping[str, Mapping[str, str | float]] = field(default_factory=dict)
    influences: Mapping[str, list[str]] = field(default_factory=dict)
    """By target: the inputs that moved its prediction most."""
    at_the_machine: Sequence[str] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, diagnosis: Diagnosis) -> "Background":
        """All but the advice at the machine, which takes longest."""
        model = snapshot.model
        if diagnosis.verdict == "error":
            return cls()
        is_flagged = diagnosis.verdict != "ok" and diagnosis.decisions
        return cls(
            what_would_clear(snapshot, diagnosis) if is_flagged else None,
            similar_cycles(snapshot, diagnosis),
            influences(model, model.inputs.read_one(diagnosis.values)),
        )


def cycle_document(
    snapshot: Snapshot,
    diagnosis: Diagnosis,
    background: Background,
    life: LifeTrace | None = None,
    measured: Mapping[str, str | float] | None = None,
) -> Document:
    """One cycle in full. The decisions and sizes that have no objection are folded."""
    settings = snapshot.settings
    sections = [(each.verdict, _decision(snapshot, name, each)) for name, each in diagnosis.decisions.items()]
    sections += [
        (each.verdict, _target(settings, name, each, background.influences.get(name, ())))
        for name, each in diagnosis.targets.items()
    ]
    sections.sort(key=lambda each: GRAVEST_FIRST.index(each[0]))
    fine = [section for verdict, section in sections if verdict == "ok"]
    fine_title = f"No objection: {', '.join(each.title for each in fine)}"
    similar = [[cycle, _outcomes(outcomes)] for cycle, outcomes in background.similar.items()]
    within = [each for each in diagnosis.curves if not each.has_left]
    blocks: list[Block] = [
        *_causes(diagnosis),
        (Span("Measured: ", "strong"), _outcomes(measured)) if measured else None,
        *curve_plots(each for each in diagnosis.curves if each.has_left),
        Section("At the machine", background.at_the_machine),
        _clearing(background.clearing),
        life_section(life, diagnosis) if life and len(life.ages) > 1 else None,
        *(section for verdict, section in sections if verdict != "ok"),
        Section(fine_title, fine, folded=True),
        Section("The other curves", curve_plots(within), folded=True),
        Section("The most similar learning cycles", [Table(["", ""], similar)], folded=True),
    ]
    facts = f"version {diagnosis.version}, digest {diagnosis.version_digest}"
    return Document(f"Cycle {diagnosis.cycle}", blocks, facts, settings.simulated)


def _outcomes(outcomes: Mapping[str, str | float]) -> str:
    return ", ".join(f"{name} {brief(x, 6)}" for name, x in outcomes.items())


def _causes(diagnosis: Diagnosis) -> Iterator[Block]:
    causes = [(each.verdict, each.text) for each in diagnosis.objections]
    causes = causes or [(diagnosis.verdict, diagnosis.reason.removeprefix(f"{diagnosis.verdict}: "))]
    yield from ((Span(verdict, verdict), f": {text}") for verdict, text in causes)
    yield from ((Span("Do: ", "strong"), instruction) for instruction in diagnosis.instructions)
    if diagnosis.notice not in "; ".join(text for _, text in causes):
        yield Span("Notice: ", "check"), diagnosis.notice
    if diagnosis.outlook and not any(diagnosis.outlook in text for _, text in causes):
        yield Span("Forecast: ", "strong"), diagnosis.outlook


def _clearing(clearing: Clearing | None) -> Section | None:
    if clearing is None or not clearing.changes:
        return None
    rest = (Span("The verdict would still be ", "quiet"), Span(clearing.verdict, clearing.verdict))
    blocks: list[Block] = [*clearing.changes, None if clearing.verdict == "ok" else rest]
    return Section("Readings that the rules would pass", blocks)


def _decision(snapshot: Snapshot, name: str, result: DecisionResult) -> Section:
    """The class, the rules that fired, and how they lead to it."""
    decision, book = snapshot.settings.decisions[name], snapshot.books[name]
    fired = result.fired if book.form.has_weights else result.fired[:_MOST_RULES]
    blocks: list[Block] = []
    for rule in fired:
        text = Span(f"{rule.text} ({percent(rule.confidence)} right)", "quiet")
        blocks += [(Span(f"{rule.id} ", "code"), text), f"  here: {rule.evidence}"]
    if len(fired) < len(result.fired):
        blocks.append(Span(f"and {len(result.fired) - len(fired):,} more rules", "quiet"))
    if not fired:
        otherwise = ", so the OTHERWISE line holds" if book.otherwise is not None else ""
        blocks.append(Span(f"No rule fired{otherwise}.", "quiet"))
    rows = points_table(snapshot, name, [rule.id for rule in fired]) if book.form.has_weights else []
    scores = [percent(score) if result.are_chances else f"{score:.2f}" for score in result.scores.values()]
    rows.append(["chance" if result.are_chances else "score", *scores])
    is_overruled = len(rows) > 1 and any(book.entry(rule.id).rule.written for rule in fired)
    note = "A written rule holds whatever the points say." if is_overruled else ""
    headings = ["points" if len(rows) > 1 else "", *decision.classes]
    blocks.append(Table(headings, rows, range(1, len(headings)), note=note, most=len(rows)))
    return Section(f"{name} {result.label}{' (only informs)' if decision.only_informs else ''}", blocks)


def _target(settings: Settings, name: str, result: TargetResult, moved_by: Sequence[str]) -> Section:
    """The prediction against its tolerance, and the inputs that moved it most."""
    digits = _digits(result)
    interval = f"{brief(result.low, digits)} to {brief(result.high, digits)}"
    words = f"{percent(settings.verdict.interval)} interval {interval}"
    if result.tolerance.band:
        words += f"; tolerance {result.tolerance.band}; {percent(result.chance_outside)} chance outside it"
    blocks: list[Block] = [Table([""], [[meter]]) if (meter := _meter(result)) else None, words]
    if moved_by:
        blocks += [Span(f"What moved {name} from a usual cycle's:", "quiet"), *moved_by]
    return Section(f"{name} {brief(result.value, digits)} {settings.unit(name)}".rstrip(), blocks)


def _digits(result: TargetResult) -> int:
    """Enough to tell the ends of the interval apart, as of a diameter of 119.99 mm."""
    ratio = abs(result.value) / (result.high - result.low) if result.high > result.low else 1
    return max(4, 2 + math.ceil(math.log10(ratio))) if 1 < ratio < 1e9 else 4


def _meter(result: TargetResult) -> Meter | None:
    limits = [limit for limit in result.tolerance.tolerance if math.isfinite(limit)]
    points = [x for x in (*limits, result.low, result.value, result.high) if math.isfinite(x)]
    if not limits or not math.isfinite(result.value):
        return None

    def place(value: float) -> float:
        return min(max(0.05 + 0.9 * (value - min(points)) / (max(points) - min(points) or 1), 0), 1)

    low, high, dot = map(place, (result.low, result.high, result.value))
    return Meter(low, high, dot, tuple(map(place, limits)), result.verdict)


def curve_plots(curves: Iterable[CurveInBand]) -> list[Plot]:
    """Each curve with its band, and a mark where it has left it."""
    return [
        Plot(
            f"{each.channel}{each.unit and f' ({each.unit})'} over the cycle's seconds",
            [
                Band(each.seconds, each.low, each.high, "ok"),
                Line(each.seconds, each.values, "check" if each.has_left else ""),
                *([Limit(each.seconds[each.worst], tone="check", upright=True)] if each.has_left else []),
            ],
            each.text if each.has_left else "within its band",
        )
        for each in curves
    ]
