"""The panes of Rules: the list, the bands, one rule in full, its evidence, the checks, and the effect of edits."""

from collections.abc import Hashable
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from knowledge.analysis.evaluation.differences import Preview, VerdictChange
from knowledge.base.wording import exact, percent
from knowledge.learning.problem import Problem
from knowledge.reports.cycle_table import Field
from knowledge.reports.rules import BandChart, RuleDetail, RuleRow, arranged, curves
from knowledge.rules.book import RuleBook
from knowledge.study.audit import issues_of
from knowledge.study.draft import Draft
from tui.app.handlers import Guarded, flow
from tui.app.looks import QUIET, Part, both_names, labels, marked, so_many, text
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note, Panels, entitle
from tui.app.parts.spread import BandCurve, SpreadPlot, bands_in_words
from tui.app.view import CyclesPicked, InStudy


def _premise(row: RuleRow) -> Part:
    signs = [*row.entry.flags, *"✎" * bool(row.entry.note), *"!" * bool(row.entry.instruction)]
    flags = "".join(f"{sign} " for sign in signs)
    return text((flags, "italic magenta"), (row.premise, f"strike {QUIET}" if row.entry.disabled else ""))


def _conclusion(row: RuleRow) -> Part:
    return marked(row.conclusion, row.mark) if row.mark else f"  {row.conclusion}"


def _right(row: RuleRow) -> str:
    return percent(row.statistics.confidence if row.statistics.covered else None)


def _weight(row: RuleRow) -> str:
    rule = row.entry.rule
    return "hard" if rule.written else "" if rule.weight is None else exact(rule.weight)


_COLUMNS = [
    ListColumn("rule", lambda row: (row.entry.id, "bold"), order="id"),
    ListColumn("if", _premise, stretch=True, least=24),
    ListColumn("then", _conclusion, order="conclusion"),
    ListColumn("cycles", lambda row: f"{row.statistics.support:,}", right=True, order="cycles"),
    ListColumn("right", _right, right=True, order="right"),
]
_WEIGHT = ListColumn("weight", _weight, right=True, order="weight")


class RuleList(Listing):
    """The rules, filtered and sorted."""

    rows: list[RuleRow]
    decision = ""

    def turn_to(self, decision: str) -> None:
        """List nothing, until the rules of this decision come."""
        self.decision, self.rows = decision, []
        self.say("")

    def list_rules(self, query: str, rule_id: str) -> None:
        """Show the rules that have the query's words, with the cursor on `rule_id` or else where it was."""
        rows, rule_id = self.rows, rule_id or (self.item.entry.id if self.item else "")
        shown = arranged(rows, query, self.order, self.is_turned)
        index = next((k for k, row in enumerate(shown) if row.entry.id == rule_id), None)
        nothing = "No rule passes this filter." if rows else "There is no rule. Press n to write one."
        is_weighted = any(row.entry.rule.weight is not None for row in rows)
        self.show([*_COLUMNS, _WEIGHT] if is_weighted else _COLUMNS, shown, index, nothing)
        order = f", by {self.order}" if self.order else ""
        entitle(self, f"{so_many(len(shown), len(rows), 'rule')} for {self.decision}{order}")


class BandsPane(Guarded, Horizontal):
    """The attributes that the rules test, and the curve of the one under the cursor."""

    HELP = """
    ## Bands
    The verdict of these rules as one attribute changes, while all others are as in a usual good cycle. If that would
    hide a rule with several conditions, its other inputs are as in a cycle that it covers, and are named. Under the
    curve are the learning cycles of each class.

    Drag a limit `●`, or press `b` to move it by keys. Every rule that draws the limit moves with it. A limit for
    check may be the **margin** that the escape rate keeps; it can't be eased further than that rate allows.
    """

    book: RuleBook | None = None
    """The rules whose bands are on show."""

    def compose(self) -> ComposeResult:
        yield Listing(header=False)
        with Vertical():
            yield Note()
            yield BandCurve()

    @property
    def curve(self) -> BandChart | None:
        """The one on show."""
        return self.query_one(Listing).item

    async def load(self, draft: Draft, key: Hashable) -> None:
        """Work out a draft's bands, in a job with this key, and show them."""
        if draft.problem.decision.only_informs:
            self.clear("This decision only informs. It has no part in the verdict, and so no bands.")
            return
        found = await self.jobs.run(key, "Drawing the bands", lambda _: curves(draft), self.clear)
        if not found:
            self.clear("No rule tests an attribute.")
            return
        self.book, plain, listing = draft.book, labels(draft.base.settings), self.query_one(Listing)

        def title(curve: BandChart | None) -> str:
            return plain.get(curve.spread.attribute, curve.spread.attribute) if curve else ""

        column = ListColumn("", lambda c: (title(c), "" if c.bands.limits else QUIET), stretch=True, least=4)
        titles, shown = list(map(title, found)), title(self.curve)
        listing.styles.width = min(max(map(len, titles)) + 3, 22)
        listing.show([column], found, titles.index(shown) if shown in titles else 0)

    def clear(self, words: str = "") -> None:
        """Show some words in place of any bands."""
        self.jobs.drop(BandsPane)
        self.book = None
        self.query_one(Listing).say("")
        self.query_one(Listing).styles.width = 1
        self.query_one(Note).say((words, QUIET))
        self.query_one(BandCurve).display = False

    @on(Listing.Moved)
    def _show_curve(self) -> None:
        if self.curve:
            self.query_one(Note).say(bands_in_words(self.curve.bands, self.curve.held_text))
            self.query_one(BandCurve).display = True
            self.query_one(BandCurve).show_bands(self.curve.bands, self.curve.spread)


_MOST_PLOTS = 3


class RulePane(Guarded, Widget, can_focus=True):
    """One rule in full, with a plot for each condition."""

    HELP = """
    ## The rule
    For each condition, where the learning cycles of each class lie. Those that the whole rule covers are in
    colour, and the others grey. `t`, or a click on a plot, moves the threshold.
    """

    def compose(self) -> ComposeResult:
        yield Note()
        yield Horizontal(*(SpreadPlot() for _ in range(_MOST_PLOTS)))

    def clear(self) -> None:
        """Show no rule."""
        self.jobs.drop(self)
        self.query_one(Note).say()
        for plot in self.query(SpreadPlot):
            plot.display = False

    def show(self, problem: Problem, detail: RuleDetail, margin: str) -> None:
        """Show a rule, with the conditions of its `margin` if it has one."""
        entry = detail.entry
        note = f"  ✎ {' '.join(entry.note.split())}" if entry.note else ""
        rows = [text((f"{entry.id}  ", "bold"), detail.text, (note, "italic"))]
        if entry.instruction:
            rows.append(text(("The operator is told: ", QUIET), entry.instruction))
        if margin:
            rows.append(text(marked("check", "check"), f" in its margin: IF {margin}"))
        self.query_one(Note).say(*rows)
        for position, plot in enumerate(self.query(SpreadPlot)):
            plot.display = position < len(detail.spreads)
            if plot.display:
                condition = entry.rule.conditions[position]
                plot.show(detail.spreads[position], condition)
                entitle(plot, both_names(problem.settings, condition.attribute))


class EvidenceList(Listing):
    """The cycles that a rule covers."""

    HELP = """
    ## For and against
    The learning cycles that meet the rule's conditions. One is **against** the rule if its class is not what
    the rule concludes; those come first. Enter opens them in Cycles.
    """

    def list_cycles(self, problem: Problem, detail: RuleDetail) -> None:
        """Show the cycles of one rule, with their values."""
        self._problem, self._detail = problem, detail
        cases, decision, against = problem.cases, problem.decision, set(detail.cycles[: detail.opposing])
        classes = list(map(marked, decision.classes, decision.shown_verdicts))
        heading = f"{detail.opposing:,} against, {len(detail.cycles) - detail.opposing:,} for"
        columns = [
            ListColumn(heading, lambda row: ("✗ against", "bold red") if row in against else ("for", QUIET)),
            ListColumn("cycle", lambda row: cases.ids[row]),
            ListColumn(problem.name, lambda row: classes[problem.all_ranks[row]]),
        ]
        for name, spread in {spread.attribute: spread for spread in detail.spreads}.items():
            field = Field(name, cases.column(name), spread.unit, spread.levels)
            columns.append(ListColumn(field.heading, field.shown, right=field.is_number))
        self.show(columns, detail.cycles, 0, f"No learning cycle meets the conditions of {detail.entry.id}.")

    @on(Listing.Chosen)
    def _open(self, event: Listing.Chosen) -> None:
        ids, title = self._problem.cases.ids, f"Covered by {self._detail.entry.id}"
        self.post_message(CyclesPicked(title, ids[self._detail.cycles].tolist(), first=ids[event.item]))


_ISSUE_COLUMNS = [
    ListColumn("", lambda issue: marked("problem", "stop") if issue.serious else ("  note", QUIET)),
    ListColumn("", lambda issue: issue.message, stretch=True),
]


class Checks(Listing, InStudy):
    """The problems of the rules, and then the notes on them."""

    HELP = """
    ## Checks
    Rules that contradict each other, can never fire, go against a direction, add nothing to a wider
    rule, or rest on few cycles; and cycles that no rule covers. A **problem** should be put right;
    a **note** is ordinary. Enter shows the whole text, and goes to the rule.
    """

    @flow
    async def check(self, draft: Draft) -> None:
        """Check a draft, list what is found, and put the number of problems on the panel's tab."""
        find = partial(issues_of, self.workspace.study, draft.base, self.workspace.today, [draft.applied])
        self.say("Checking…")
        issues = await self.jobs.run(self, "Checking the rules", lambda _: find())
        self.show(_ISSUE_COLUMNS, issues, 0, "Nothing is amiss.")
        problems = sum(issue.serious for issue in issues)
        self.query_ancestor(Panels).get_tab("checks").label = f"Checks ■ {problems}" if problems else "Checks"


def _change(change: str | VerdictChange) -> Part:
    if isinstance(change, str):
        return change
    outcome = (f"it deserves {change.deserved}", "red") if change.deserved else ("not measured", QUIET)
    if change.after == change.deserved:
        outcome = ("now right", "green")
    return text(f"  cycle {change.cycle}: {change.before} → {change.after}, ", outcome)


class Changes(Listing):
    """The unsaved edits, and the cycles that they judge otherwise."""

    HELP = """
    ## Changes
    The edits since the last save, then the learning cycles whose verdict they change. Enter opens those in Cycles,
    and shows any other line in full.
    """

    def list_changes(self, preview: Preview) -> None:
        """Show a preview of all unsaved edits."""
        self._moved = [change.cycle for change in preview.cycles]
        promise = [preview.promise] if preview.rules and preview.promise else []
        items = [*preview.rules, *promise, *preview.notes, *preview.cycles]
        self.show([ListColumn("", _change, stretch=True)], items, 0, "The rules are as they were saved.")

    @on(Listing.Chosen)
    def _open(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, VerdictChange):
            self.post_message(CyclesPicked("Changing verdict", self._moved, first=event.item.cycle))
        else:
            self.announce(event.item)
