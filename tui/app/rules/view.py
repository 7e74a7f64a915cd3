"""Rules: the editor."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, TabPane

from knowledge.analysis.evaluation.differences import Preview
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.reports import rules as report
from knowledge.reports.document import Block
from knowledge.reports.versions import effect_sentences, promise_document
from knowledge.rules.book import Entry
from knowledge.study.draft import Draft
from tui.app.handlers import OPENING, flow
from tui.app.parts.dialogs import Choice, DocumentDialog, ask, ask_text, confirm_loss
from tui.app.parts.listing import Listing
from tui.app.parts.panes import DocumentPane, Filter, Note, Panels
from tui.app.parts.paths import export_rules
from tui.app.parts.spread import BandCurve, SpreadPlot
from tui.app.rules.dialogs import LimitDialog, RuleDialog, ThresholdDialog, ValuesDialog
from tui.app.rules.panels import BandsPane, Changes, Checks, EvidenceList, RuleList, RulePane
from tui.app.view import NOT_LEARNED, View, WorkEdited

_NOTHING_TO_UNDO = "No edit is left to undo. To take back a save, restore an earlier version in History (6)."


class RulesView(View):
    """A decision's page of rules, with the figures of the draft above it and the panels below."""

    HELP = """
    ## Rules
    On a **plain** page the worst rule that fires gives the class, and where none fires the OTHERWISE line does.
    On a **weighted** page each class has its starting points, each rule that fires adds its weight to the
    classes that it allows, and the most points win. Classic rules vote by their cycles.

    A cycle near a rule gets check though its class is good. This **margin** is what keeps the escape rate: the
    share of bad cycles that may get ok. Evaluation lets you choose that rate.

    **Cycles** is how many learning cycles bear a rule out (its *support*), and **right** their share of
    those that it covers (its *confidence*).

    The page called **cycle** says what is normal: a cycle outside one of its bands gets check. Write
    `THEN cycle is bad` for a limit that stops the machine. `Fn_to_usual` is Fn divided by its usual value.

    A rule that you write is a **hard bound**: it holds whatever the learned rules say. Learning again keeps
    the rules that you wrote, edited, locked or switched off, and does not bring back a deleted one.

    Edits are a draft until you save them. The figures above the list are of the learning cycles, which flatter
    the rules; Evaluation has the held-out ones.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "move_limit", "Bands", tooltip="Move a limit of the bands, in all rules that draw it"),
        Binding("t", "threshold", "Threshold", tooltip="Move a threshold of this rule, on a plot"),
        Binding("e", "edit", "Edit", tooltip="Edit this rule as text"),
        Binding("n", "new", "New", tooltip="Write a new rule"),
        Binding("i", "try_values", "Try", tooltip="Type in the values of a cycle, and try the rules on it"),
        Binding("ctrl+s", "save", "Save", tooltip="Save the edits as a new version"),
        Binding("u,ctrl+z", "undo", "Undo", tooltip="Undo the last edit"),
        Binding("r,ctrl+y", "redo", "Redo", tooltip="Redo the edit that was undone"),
        Binding("slash", "filter", "Filter", tooltip="Filter the rules"),
        Binding("x", "export", "Export", tooltip="Export the operator's card, or the saved rules"),
        Binding("delete", "delete", "Delete", tooltip="Delete this rule"),
        Binding("s", "sort", "Sort", tooltip="Sort the rules"),
        Binding("space", "switch", "Tick", tooltip="Switch this rule off, or on again"),
        Binding("k", "lock", "Keep", tooltip="Lock this rule against learning, or unlock it"),
        Binding("exclamation_mark", "instruct", "Instruct", tooltip="Tell the operator what to do on it"),
        Binding("number_sign", "annotate", "Note", tooltip="Put a note on this rule"),
        Binding("ctrl+r", "discard", "Discard", show=False, tooltip="Discard all unsaved edits to this page"),
        Binding("y", "explain", "Why", show=False, tooltip="Show how the promise was found"),
        Binding("v", "turn_panel", "Panel", show=False, tooltip="Show the next of the lower panels"),
    ]

    _margins: dict[str, str]
    """Of the rules that are listed."""

    def panes(self) -> ComposeResult:
        yield Note(id="promise")
        yield Note(id="effect")
        yield Filter("Fn severe")
        yield RuleList(fixed=2, classes="pane")
        yield DocumentPane(id="ending")
        with Panels():
            yield TabPane("Bands", BandsPane(), id="bands")
            yield TabPane("Rule", RulePane(), id="rule")
            yield TabPane("For and against", EvidenceList(), id="evidence")
            yield TabPane("Changes", Changes(header=False), id="changes")
            yield TabPane("Checks", Checks(header=False), id="checks")

    @property
    def draft(self) -> Draft:
        """The rules in view."""
        assert self.workspace.draft
        return self.workspace.draft

    @property
    def entry(self) -> Entry:
        """The rule to act on. No edit may begin while a new version is on its way, as it would undo that."""
        self.jobs.require_not_writing()
        if (row := self.query_one(RuleList).item) is None:
            raise InputError("no rule is under the cursor")
        return self.draft.book.entry(row.entry.id)

    @flow
    async def draw(self, rule_id: str = "") -> None:
        if not self.workspace.draft:
            self.show_empty(*NOT_LEARNED)
            return
        self.show_content()
        draft, listing = self.draft.fork(), self.query_one(RuleList)
        if draft.decision != listing.decision:
            # Another page has rules with the same ids, so the old ones must not be acted on.
            listing.turn_to(draft.decision)
            self.query_one(BandsPane).clear()
            if draft.problem.decision.only_informs:
                self.query_one(Panels).open("rule")

        def work(_: Progress) -> tuple[list[report.RuleRow], Preview, list[Block], dict[str, str]]:
            rows, page = report.rule_rows(draft.applied), (draft.snapshot, draft.decision)
            return rows, draft.preview(), report.page_ending(*page), report.margin_texts(*page)

        rows, preview, ending, self._margins = await self.jobs.run(self, "Trying the rules", work)
        self.query_one("#effect", Note).show(effect_sentences(preview))
        self.query_one("#promise", Note).say((draft.snapshot.promise, "bold"))
        self.query_one("#ending", DocumentPane).show(ending)
        self.query_one(Changes).list_changes(preview)
        listing.rows = rows
        self._list_rules(rule_id)
        self.query_one(Checks).check(draft)
        await self.query_one(BandsPane).load(draft, BandsPane)

    @on(Listing.Moved, "RuleList")
    @flow
    async def _show_rule(self, event: Listing.Moved) -> None:
        draft, entry, pane = self.workspace.draft, event.item.entry, self.query_one(RulePane)
        if draft and entry in draft.book.entries:
            applied = draft.applied
            detail = await self.jobs.run(pane, "Plotting", lambda _: report.rule_detail(applied, entry.id))
            pane.show(applied.problem, detail, self._margins.get(entry.id, ""))
            self.query_one(EvidenceList).list_cycles(applied.problem, detail)

    @on(Input.Changed)
    @on(Listing.Sorted)
    def _arrange(self) -> None:
        self._list_rules()

    def _list_rules(self, rule_id: str = "") -> None:
        listing = self.query_one(RuleList)
        listing.list_rules(self.query_one(Filter).value, rule_id)
        if listing.item is None:
            self.query_one(RulePane).clear()
            self.query_one(EvidenceList).say("")

    @flow
    async def action_sort(self) -> None:
        self.query_one(RuleList).sort_by(await ask(Choice("Sort by", dict.fromkeys(report.ORDERS, ""))))

    @on(Listing.Chosen, "Checks")
    def _show_issue(self, event: Listing.Chosen) -> None:
        self.announce(event.item.message)
        if event.item.rules:
            self._list_rules(event.item.rules[0])
            self.query_one(RuleList).focus()

    def _edit(self, change: Callable[[Draft], object]) -> None:
        """Make one edit. A change that gives a rule's id moves the cursor there."""
        self.jobs.require_not_writing()
        rule_id = change(self.draft)
        self.post_message(WorkEdited())
        self.draw(rule_id if isinstance(rule_id, str) else "")
        self.workspace.keep(self.draft.decision)

    @on(Listing.Chosen, "BandsPane Listing")
    @flow
    async def action_move_limit(self) -> None:
        self.jobs.require_not_writing()
        self.query_one(Panels).open("bands")
        pane = self.query_one(BandsPane)
        if pane.book is not self.draft.book:  # The key came sooner than the bands of the last edit.
            await pane.load(self.draft.fork(), OPENING)
        if (curve := pane.curve) is None or not curve.bands.limits:
            raise InputError("these bands have no limit to move. Move a rule's threshold, or write a rule.")
        book = await ask(LimitDialog(self.draft.fork(), curve))
        self._edit(lambda draft: draft.apply(book))

    @flow
    async def on_band_curve_dropped(self, event: BandCurve.Dropped) -> None:
        draft, before, tried = self.draft, self.draft.book, self.draft.fork()
        curve = self.query_one(BandsPane).curve
        assert curve
        move = partial(tried.move_limit, curve.bands.attribute.name, event.limit, event.value, curve.held)
        await self.jobs.run(BandCurve, "Moving the limit", lambda _: move())
        if self.workspace.draft is not draft or draft.book is not before:
            raise InputError("the rules have changed meanwhile. Drag the limit again.")
        self._edit(lambda draft: draft.apply(tried.book))

    def action_explain(self) -> None:
        self.app.push_screen(DocumentDialog(promise_document(self.draft.snapshot)))

    @flow
    async def action_try_values(self) -> None:
        draft = self.draft.fork()
        usual = await self.jobs.run(OPENING, "Finding usual values", lambda _: report.usual_values(draft))
        if not usual:
            raise InputError("no rule tests an attribute, so there is no value to try")
        await ask(ValuesDialog(draft, usual))

    @flow
    async def action_threshold(self, position: int = 0) -> None:
        if not self.entry.rule.conditions:
            raise InputError(f"{self.entry.id} has no condition")
        book = await ask(ThresholdDialog(self.draft.fork(), self.entry.id, position))
        self._edit(lambda draft: draft.apply(book))

    def on_spread_plot_clicked(self, event: SpreadPlot.Clicked) -> None:
        self.action_threshold(list(self.query_one(RulePane).query(SpreadPlot)).index(event.plot))

    @on(Listing.Chosen, "RuleList")
    @flow
    async def action_edit(self) -> None:
        rule_id = self.entry.id
        typed = await ask(RuleDialog(self.draft.fork(), rule_id))
        self._edit(lambda draft: draft.change(rule_id, typed))

    @flow
    async def action_new(self) -> None:
        self.jobs.require_not_writing()
        typed = await ask(RuleDialog(self.draft.fork()))
        self._edit(lambda draft: draft.add(typed))

    def action_switch(self) -> None:
        self._edit(lambda draft: draft.disable(self.entry.id, not self.entry.disabled))

    def action_lock(self) -> None:
        self._edit(lambda draft: draft.lock(self.entry.id, not self.entry.locked))

    def action_delete(self) -> None:
        self._edit(lambda draft: draft.delete(self.entry.id))

    @flow
    async def action_annotate(self) -> None:
        entry = self.entry
        note = await ask_text(f"A note on {entry.id}", "It stays with the rule", " ".join(entry.note.split()))
        self._edit(lambda draft: draft.annotate(entry.id, note))

    @flow
    async def action_instruct(self) -> None:
        entry, label = self.entry, "The operator reads this when the rule fires"
        words = await ask_text(f"What to do on {entry.id}", label, entry.instruction, "Dress the wheel")
        self._edit(lambda draft: draft.instruct(entry.id, words))

    def action_undo(self) -> None:
        self._edit(lambda draft: None if draft.undo() else self.announce(_NOTHING_TO_UNDO))

    def action_redo(self) -> None:
        self._edit(lambda draft: None if draft.redo() else self.announce("There is nothing to redo."))

    @flow
    async def action_discard(self) -> None:
        if self.draft.dirty:
            name = self.draft.decision
            words = f"The rules of {name} go back to the saved ones."
            await confirm_loss("Discard the edits?", words, "Discard")
            self.jobs.require_not_writing()
            self.workspace.discard(name)
            self.post_message(WorkEdited())
            self.draw()
            await self.run_action("screen.reload")  # The edits may be given up for someone else's.

    @flow
    async def action_save(self) -> None:
        if not self.draft.dirty:
            raise InputError("there is nothing to save")
        draft, label = self.draft.fork(), "Why? It is kept in the history"
        message = await ask_text(f"Save the rules of {draft.decision}", label, "", "or leave it empty")
        saved = await self.change("Saving", lambda _: draft.save(message))
        self.announce(f"Saved version {saved.number}.")

    @flow
    async def action_export(self) -> None:
        self.workspace.require_saved()
        await export_rules(self, self.workspace.study, self.draft.base, self.draft.decision)
