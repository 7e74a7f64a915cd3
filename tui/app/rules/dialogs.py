"""Dialogs that show what an edit would do while it is being made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input

from drsa_expert.core.rules import Condition
from knowledge.analysis.editing.bands import Bands, Limit
from knowledge.analysis.evaluation.differences import Preview
from knowledge.base.errors import InputError, RuleError
from knowledge.base.progress import Progress
from knowledge.base.wording import count, exact
from knowledge.policy.result import Diagnosis
from knowledge.reports.distributions import Distribution
from knowledge.reports.document import Span
from knowledge.reports.rules import BandChart, try_values
from knowledge.reports.versions import effect_sentences
from knowledge.rules.book import RuleBook
from knowledge.rules.parsing import Completion, completions
from knowledge.rules.printing import rule_text
from knowledge.study.draft import Draft
from knowledge.workflows.roles import typed_number
from tui.app.handlers import T, flow
from tui.app.looks import QUIET, Part, both_names, marked, text, verdict
from tui.app.parts.dialogs import Dialog, ListDialog
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Note, TextField
from tui.app.parts.spread import BandCurve, SpreadPlot, bands_in_words


class TryingDialog(Dialog[T]):
    """Its body has a Note called `tried`."""

    def __init__(self, heading: str, draft: Draft) -> None:
        super().__init__(heading)
        self.draft, self.buttons = draft, {"Apply": "accept", "Cancel": "leave"}

    @flow
    async def try_out(self, tried: Draft, rule_id: str) -> None:
        """Show what a fork with one edited rule does."""
        before = self.draft.fork()
        preview = await self.jobs.run(self, "Trying the edit", lambda _: tried.preview(before))
        rule = tried.applied.statistics[rule_id]
        support = f"{count(rule.support, 'cycle')} for this rule, {rule.covered - rule.support:,} against"
        self.query_one("#tried", Note).show([support, *effect_sentences(preview)])


class MovingDialog(TryingDialog[RuleBook]):
    """A value that is typed, or moved along a plot. It gives the rules as they are then."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1)", priority=True),
        Binding("right", "move(1)", priority=True),
        Binding("shift+left", "move(-10)", priority=True),
        Binding("shift+right", "move(10)", priority=True),
        Binding("up", "turn(-1)", priority=True),
        Binding("down", "turn(1)", priority=True),
    ]
    PLOT = SpreadPlot

    def body(self) -> ComposeResult:
        yield Note(id="text")
        yield Horizontal(Note(id="attribute"), TextField(), Note(id="unit"), id="limit")
        yield self.PLOT()
        yield Note(id="tried")

    async def on_mount(self) -> None:
        await self.run_action("turn(0)")

    def put(self, value: float | str) -> None:
        """Put a value in the line as if it were typed, and select it so that typing replaces it."""
        line = self.query_one(Input)
        with line.prevent(Input.Changed):
            line.value = exact(value)
        line.select_all()
        self.post_message(Input.Changed(line, line.value))


class ThresholdDialog(MovingDialog):
    """Moves the thresholds of one rule."""

    hint = "← → move · shift faster · ↑ ↓ other condition · or click, or type"

    def __init__(self, draft: Draft, rule_id: str, position: int) -> None:
        super().__init__(f"Thresholds of {rule_id}", draft)
        self.rule_id, self.position, self.tried = rule_id, position, draft.fork()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Those of the rule, as moved so far."""
        return self.tried.book.entry(self.rule_id).rule.conditions

    def action_turn(self, by: int) -> None:
        self.position = (self.position + by) % len(self.conditions)
        condition = self.conditions[self.position]
        self.spread = Distribution.of_condition(self.draft.problem, self.conditions, self.position)
        was = self.draft.book.entry(self.rule_id).rule.conditions[self.position].value
        self.query_one("#attribute", Note).say((f"{condition.attribute} {condition.operator} ", "bold"))
        self.query_one("#unit", Note).say(text(f" {self.spread.unit}", (f"  was {exact(was)}", QUIET)))
        self.put(condition.value)

    def action_move(self, steps: int) -> None:
        self.put(self.spread.moved(self.conditions[self.position].value, steps))

    def on_spread_plot_clicked(self, event: SpreadPlot.Clicked) -> None:
        self.put(event.value)

    def on_input_changed(self) -> None:
        try:
            self.answer()
        except InputError as error:
            self.object(str(error))
            return
        self.object()
        rule = self.tried.book.entry(self.rule_id).rule
        self.query_one("#text", Note).say(rule_text(rule, self.draft.problem.vocabulary))
        self.query_one(SpreadPlot).show(self.spread, self.conditions[self.position])
        self.try_out(self.tried.fork(), self.rule_id)

    def answer(self) -> RuleBook:
        typed = self.query_one(Input).value
        values = [condition.value for condition in self.conditions]
        values[self.position] = typed if self.spread.levels else typed_number(typed)
        # Made afresh, so that the values passed on the way leave no trace in the draft.
        tried = self.draft.fork()
        for position, value in enumerate(values):
            tried.move_threshold(self.rule_id, position, value)
        self.tried = tried
        return tried.book


class LimitDialog(MovingDialog):
    """Moves the limits of one attribute, in all rules that draw them."""

    PLOT = BandCurve

    hint = "← → move · shift faster · ↑ ↓ other limit · or drag, or type"

    def __init__(self, draft: Draft, curve: BandChart) -> None:
        super().__init__(f"Limits of {both_names(draft.base.settings, curve.bands.attribute.name)}", draft)
        self.curve, self.limit, self._goal = curve, curve.bands.limits[0], curve.bands.limits[0].value
        self._start, self.bands = draft, curve.bands
        """The rules before the present limit was moved, and their bands."""
        self._moved: tuple[Draft, Bands] | None = None
        """What has come of the typed value; None while it is worked out, or if it is refused."""

    def action_turn(self, by: int) -> None:
        position = self.bands.limits.index(self.limit) + by
        if self._moved and self._moved[1].limits:
            self._start, self.bands = self._moved  # The move that was made so far stays.
        limit = self.bands.limits[position % len(self.bands.limits)]
        self._move(limit, limit.value)

    def action_move(self, steps: int) -> None:
        self._move(self.limit, self.curve.spread.moved(self._goal, steps))

    def on_band_curve_dropped(self, event: BandCurve.Dropped) -> None:
        if self._moved and event.limit in self._moved[1].limits:
            self._start, self.bands = self._moved
        self._move(event.limit if event.limit in self.bands.limits else self.limit, event.value)

    def _move(self, limit: Limit, goal: float | str) -> None:
        self.limit, self._goal, self._moved = limit, goal, None
        drawn_by = "the escape rate's margin" if limit.is_margin else ", ".join(limit.rules)
        self.query_one("#attribute", Note).say(text(verdict(limit.verdict), " limit "))
        was = f"was {limit.shown} · {drawn_by}", QUIET
        self.query_one("#unit", Note).say(text(f" {self.bands.unit}  ", was))
        plot = self.query_one(BandCurve)
        plot.show_bands(plot.bands or self.bands, self.curve.spread, goal)
        self.put(goal)

    def on_input_changed(self) -> None:
        self._try(then_accept=False)

    def action_accept(self) -> None:
        """Enter may come before the move is worked out, and then waits for it."""
        if self._moved:
            self.action_leave(self._moved[0].book)
        else:
            self._try(then_accept=True)

    @flow
    async def _try(self, then_accept: bool) -> None:
        typed, limit, name = self.query_one(Input).value, self.limit, self.bands.attribute.name
        tried, before, self._moved = self._start.fork(), self.draft.fork(), None

        def work(_: Progress) -> tuple[Bands, Preview]:
            if typed != exact(limit.value):
                tried.move_limit(name, limit, typed, self.curve.held)
            return tried.bands(name, self.curve.held)[0], tried.preview(before)

        bands, preview = await self.jobs.run(self, "Moving the limit", work, self._refuse)
        self._moved = tried, bands
        moved = (each for each in bands.limits if each not in self.bands.limits)
        new = [each.value for each in moved if each.verdict == limit.verdict]
        if new and self._goal not in new:
            self._goal = new[0]  # It was typed, and the arrow keys go on from there.
        self.object()
        self.query_one("#text", Note).say(bands_in_words(bands, self.curve.held_text))
        self.query_one(BandCurve).show_bands(bands, self.curve.spread)
        self.query_one("#tried").display = True
        self.query_one("#tried", Note).show([*effect_sentences(preview), Span(preview.promise, "quiet")])
        if then_accept:
            self.action_accept()

    def _refuse(self, words: str) -> None:
        self.query_one("#tried").display = False
        self.object(words)


def _mistake(typed: str, error: RuleError, has_offers: bool) -> tuple[Part, Part]:
    """The typed text with its wrong word marked, and what is wrong. A rule that is only unfinished is not."""
    at = error.column - 1
    word, space, rest = typed[at:].partition(" ")
    if not word or (has_offers and not space):
        advice = "Go on: choose a word below, or type one." if has_offers else error.problem
        return (typed, QUIET), (advice, QUIET)
    shown = text((typed[:at], QUIET), (f"▸{word}", "bold underline red"), (space + rest, QUIET))
    return shown, (error.problem, "red")


class RuleDialog(TryingDialog[str], ListDialog[str]):
    """Gives the text of a new or a changed rule."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete", priority=True)]

    hint = "↑ ↓ choose a word · tab takes it · enter applies"

    def __init__(self, draft: Draft, rule_id: str = "") -> None:
        super().__init__(f"Edit {rule_id}" if rule_id else f"A new rule for {draft.decision}", draft)
        self.rule_id = rule_id

    def body(self) -> ComposeResult:
        start = "IF "
        if self.rule_id:
            rule = replace(self.draft.book.entry(self.rule_id).rule, weight=None)
            start = rule_text(rule, self.draft.problem.vocabulary)
        else:
            yield Note("A rule that you write holds whatever the learned rules say.", classes="lead")
        yield TextField(start, select=False)
        yield Note(id="mistake")
        yield Listing(header=False)
        yield Note(id="tried")

    def on_mount(self) -> None:
        self.query_one(Listing).can_focus = False
        self.call_after_refresh(self.query_one(Input).action_end)

    def on_input_changed(self, event: Input.Changed) -> None:
        typed, mistake = event.value, self.query_one("#mistake", Note)
        self.object()
        offers = completions(typed, self.draft.problem.vocabulary)
        self.query_one(Listing).show([ListColumn("", lambda offer: offer.word, stretch=True)], offers, 0)
        try:
            tried, rule_id = self._tried(typed)
        except RuleError as error:
            self.jobs.drop(self)
            self.query_one("#tried", Note).say()
            mistake.say(*_mistake(typed, error, bool(offers)))
        else:
            written = rule_text(tried.book.entry(rule_id).rule, tried.problem.vocabulary)
            mistake.say(text(("✓ ", "green"), written))
            self.try_out(tried, rule_id)

    def _tried(self, typed: str) -> tuple[Draft, str]:
        tried = self.draft.fork()
        if self.rule_id:
            tried.change(self.rule_id, typed)
        return tried, self.rule_id or tried.add(typed)

    @on(Listing.Chosen)
    def action_complete(self) -> None:
        offer: Completion | None = self.query_one(Listing).item
        line = self.query_one(Input)
        if offer and line.has_focus:
            line.value = offer.text
            line.action_end()
        else:
            self.focus_next()

    def answer(self) -> str:
        typed = self.query_one(Input).value
        self._tried(typed)
        return typed


class ValuesDialog(TryingDialog[None]):
    """A line for each input of the rules, and the verdict that follows each key."""

    hint = "tab next value · esc close"

    def __init__(self, draft: Draft, usual: Mapping[str, str]) -> None:
        super().__init__("Try a cycle", draft)
        self.usual, self.buttons = usual, {"Close": "leave"}

    def body(self) -> ComposeResult:
        yield Note("A value that you leave empty is that of a usual good cycle.", classes="lead")
        with VerticalScroll(can_focus=False):
            for name, value in self.usual.items():
                yield Horizontal(Note(both_names(self.draft.base.settings, name)), TextField("", value))
        yield Note(id="tried")

    @on(events.Mount)
    @on(Input.Changed)
    @flow
    async def _judge(self) -> None:
        typed = {name: line.value for name, line in zip(self.usual, self.query(Input), strict=True)}
        draft = self.draft

        def work(_: Progress) -> list[Diagnosis]:
            return [try_values(snapshot, typed) for snapshot in (draft.snapshot, draft.unedited)]

        edited, saved = await self.jobs.run(self, "Trying the values", work)
        before = text(("  The saved rules say ", QUIET), verdict(saved.verdict)) if draft.dirty else ""
        objections = (marked(each.text, each.verdict) for each in edited.objections)
        self.query_one("#tried", Note).say(text(verdict(edited.verdict), before), *objections)

    def action_accept(self) -> None:
        self.focus_next()
