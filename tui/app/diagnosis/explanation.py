"""Why one cycle got its verdict."""

import math
from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from knowledge.base.verdict import GRAVEST_FIRST
from knowledge.base.wording import brief, exact, percent
from knowledge.workflows.diagnosed_batch import Advice
from knowledge.workflows.types import (
    Decision,
    DecisionResult,
    Diagnosis,
    Settings,
    TargetResult,
    Tolerance,
)
from tui.app.failures import Guarded
from tui.app.looks import COLOURS, KEY, QUIET, Part, bar, dotted, drawn, marked, text, verdict
from tui.app.parts.panes import Note, entitle

_GRAVEST_FIRST = (*GRAVEST_FIRST, "")
_MOST_RULES = 12


class Explanation(Guarded, VerticalScroll):
    HELP = """
    ## Why this verdict
    For each decision: its class, the chance of every class (with classic rules, its *class score*), and the rules
    that fired, with this cycle's own values.

    For each size: `●` is the prediction and `━` the interval that should hold the measured value, against the
    tolerance `┃`. The **remedy** is the smallest change of values that the rules would pass. It tells how far
    off the cycle is; it does not promise that the machine can be set so.
    """
    DEFAULT_CLASSES = "pane"

    advice: Advice | None = None
    _subject: tuple[Settings, Diagnosis, Diagnosis] | None = None

    def compose(self) -> ComposeResult:
        yield Note()

    def show(self, settings: Settings, logged: Diagnosis, shown: Diagnosis) -> None:
        self._subject, self.advice = (settings, logged, shown), None
        entitle(self, f"Cycle {shown.cycle}" + ": what if" * (shown is not logged))
        self.scroll_home(animate=False)
        self.on_resize()

    def advise(self, advice: Advice) -> None:
        self.advice = advice
        self.on_resize()

    def on_resize(self) -> None:
        if self._subject:
            rows = self._rows(*self._subject)
            self.query_one(Note).say(*(line for row in rows for line in self._hanging(text(row))))

    def _hanging(self, row: Text) -> list[Text]:
        """An indented row, wrapped so that its further lines stand in deeper."""
        if not row.plain.startswith("  ") or row.cell_len < self.size.width:
            return [row]
        first, *others = row.wrap(self.app.console, max(self.size.width - 6, 20))
        return [first, *(text("     ", line) for line in others)]

    def _rows(self, settings: Settings, logged: Diagnosis, shown: Diagnosis) -> Iterator[Part]:
        width = min(max(self.size.width - 4, 20), 72)
        was = text(verdict(logged.verdict), " → ") if shown is not logged else ""
        yield text(was, verdict(shown.verdict), "  ", shown.reason.removeprefix(f"{shown.verdict}: "))
        if shown.verdict in ("stop", "check") and shown.decisions:
            yield from ("", *self._remedy())
        sections = [_target(name, settings, found, width) for name, found in shown.targets.items()]
        sections += [
            _decision(name, settings.decisions[name], found, width) for name, found in shown.decisions.items()
        ]
        for _, rows in sorted(sections, key=lambda section: _GRAVEST_FIRST.index(section[0])):
            yield from ("", *rows)
        if self.advice and self.advice.similar:
            yield from ("", ("The most similar learning cycles", "bold"))
            for neighbour in self.advice.similar:
                outcomes = (
                    f"{k} {v if isinstance(v, str) else brief(v)}" for k, v in neighbour.outcomes.items()
                )
                yield text(f"{neighbour.cycle}  ", (", ".join(outcomes), QUIET))

    def _remedy(self) -> Iterator[Part]:
        if self.advice is None:
            yield "Looking for what would clear it…", QUIET
        elif not (clearing := self.advice.clearing):
            yield "No change of values was found that the rules would pass.", QUIET
        elif not clearing.changes:
            yield "The rules have no objection; the verdict is the predictor's.", QUIET
        else:
            yield text(("What would clear it  ", "bold"), ("c", KEY), (" tries it", QUIET))
            yield from (f"  {change.text}" for change in clearing.changes)
            if clearing.verdict != "ok":
                yield text(("  The predictor would still say ", QUIET), verdict(clearing.verdict))


def _decision(name: str, decision: Decision, result: DecisionResult, width: int) -> tuple[str, list[Part]]:
    marks = dict(zip(decision.classes, decision.shown_verdicts, strict=True))
    mark, widest = marks.get(result.label, "check"), min(max(map(len, marks)), 14)
    label = text(marked(result.label, mark), (" (only informs)" * decision.only_informs, QUIET))
    rows: list[Part] = [text((f"{name}  ", "bold"), label)]
    figures = {each: percent(s) if result.are_chances else f"{s:.2f}" for each, s in result.scores.items()}
    bars = [(each, bar(score, 8, COLOURS[marks[each]])) for each, score in result.scores.items()]
    one_line = text(*(text(f"  {each} ", drawing, f" {figures[each]}") for each, drawing in bars))
    if one_line.cell_len <= width + 2:
        rows.append(one_line)
    else:
        rows += [text(f"  {each:<{widest}} ", drawing, f" {figures[each]:>5}") for each, drawing in bars]
    for rule in result.fired[:_MOST_RULES]:
        rows.append(text((f"  {rule.id} ", "blue"), rule.evidence, (f" → {rule.conclusion}", QUIET)))
    if len(result.fired) > _MOST_RULES or not result.fired:
        more = f"and {len(result.fired) - _MOST_RULES:,} more rules" if result.fired else "no rule fired"
        rows.append((f"  {more}", QUIET))
    return mark, rows


def _target(name: str, settings: Settings, result: TargetResult, width: int) -> tuple[str, list[Part]]:
    target, mark, unit = result.tolerance, result.verdict, f" {settings.unit(name)}".rstrip()
    interval = (
        f"{percent(settings.verdict.interval)} within {brief(result.low, 3)} to {brief(result.high, 3)}"
    )
    risk = f"{percent(result.chance_outside)} chance out of tolerance" if target.band else ""
    heading = text((f"{name}  ", "bold"), marked(brief(result.value) + unit, mark))
    return mark, [
        heading,
        *_band(target, result, width, COLOURS[mark]),
        text("  ", dotted((interval, QUIET), (risk, QUIET))),
    ]


def _band(target: Tolerance, result: TargetResult, width: int, colour: str) -> list[Text]:
    """The interval on the tolerance band, with the limits written below."""
    limits = [limit for limit in target.tolerance if math.isfinite(limit)]
    points = [x for x in (*limits, result.low, result.value, result.high) if math.isfinite(x)]
    if not limits or not math.isfinite(result.value):
        return []
    least, span = min(points), max(points) - min(points) or 1.0

    def column(value: float) -> int:
        return round(min(max(0.08 + 0.84 * (value - least) / span, 0), 1) * (width - 1))

    cells, below = [("·", QUIET)] * width, ""
    for start, end, cell in ((*target.tolerance, ("─", "green")), (result.low, result.high, ("━", colour))):
        cells[column(start) : column(end) + 1] = [cell] * (column(end) + 1 - column(start))
    for limit in limits:
        cells[column(limit)] = ("┃", "bold")
        below = (below + " " * bool(below)).ljust(
            min(column(limit) - len(exact(limit)) // 2, width - len(exact(limit)))
        )
        below += exact(limit)
    cells[column(result.value)] = ("●", f"bold {colour}")
    return [text("  ", drawn(cells)), text("  ", (below, QUIET))]
