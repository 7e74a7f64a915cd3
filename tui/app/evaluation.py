"""Evaluation: how the saved version does on cycles that it did not learn from, and the choice of escape rate."""

from functools import partial
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import ContentSwitcher, DataTable

from knowledge.analysis.evaluation.cross_validation import TRADE_OFF_RATES, Evaluation, evaluate
from knowledge.base.progress import Progress
from knowledge.base.wording import count, rate_text, some
from knowledge.learning.snapshot import Snapshot
from knowledge.reports import evaluation as report
from knowledge.reports.cycle_table import CycleTable
from knowledge.reports.document import Block, Span
from knowledge.reports.evaluation import Topic
from knowledge.reports.rules import used_attributes
from knowledge.reports.versions import promise_document
from knowledge.workflows.edit import own_rates, promise_at, set_escape_rate
from knowledge.workflows.learn import train
from tui.app.handlers import Guarded, flow
from tui.app.looks import KEY, QUIET, marked, text
from tui.app.parts.dialogs import DocumentDialog, confirm
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import DocumentPane, Note, entitle
from tui.app.view import NOT_LEARNED, CyclesPicked, InStudy, View

_MOST_GROUPS = 200


class MatrixPane(Guarded, Vertical):
    """The figures of the verdict or of one decision, its matrix, and the cycles of one cell."""

    HELP = """
    ## The matrix
    Each row is what cycles really were, and each column what they were called while held out: the
    *confusion matrix*. Right answers lie on the diagonal. In the verdict's matrix, `!` marks the **escapes**:
    bad cycles that got ok. The cursor starts there, and Enter opens a cell's cycles in Cycles.

    A decision's matrix is of its classes alone. A bad cycle that is given a good class may still get check or
    stop, from the margin of the escape rate or from another decision.

    **Right** is the share of a row that was called right (*sensitivity*).
    """

    def compose(self) -> ComposeResult:
        yield DocumentPane(can_focus=False)
        yield DataTable(id="counts", cursor_foreground_priority="renderable")
        yield Listing()

    def show(self, topic: Topic, snapshot: Snapshot, cycles: CycleTable) -> None:
        """The cursor starts on the escapes, or else on other cycles that were called wrong."""
        assert topic.confusion
        confusion = self._confusion = topic.confusion
        if decision := snapshot.settings.decisions.get(confusion.decision):
            marks = list(decision.shown_verdicts)
            telling = [decision.column, *used_attributes(snapshot.books[confusion.decision])]
        else:
            marks = list(confusion.labels)
            telling = [*snapshot.settings.targets, *used_attributes(*snapshot.books.values())]
        self._cycles = cycles
        self._fields = [cycles.id, *(cycles.others[name] for name in telling if name in cycles.others)]
        escapes = np.outer(np.equal(marks, "stop"), np.equal([*marks, ""], "ok")) & (confusion.counts > 0)

        def cell(row: int, column: int, figure: str) -> Text:
            if figure == "0" or not figure[-1].isdigit():
                return Text(figure, QUIET, justify="right")
            if escapes[row, column] and not decision:
                return Text(f"! {figure}", "bold red", justify="right")
            return Text(figure, "bold" if row == column else "yellow", justify="right")

        self.query_one(DocumentPane).show(topic.blocks)
        worded, table = report.confusion_table(confusion), self.query_one(DataTable).clear(columns=True)
        table.add_columns(*map(text, worded.headings[1:]))
        for row, (label, *figures) in enumerate(worded.rows):
            cells = (cell(row, column, str(figure)) for column, figure in enumerate(figures))
            table.add_row(*cells, label=marked(str(label), marks[row]))
        filled = map(tuple, np.argwhere(confusion.counts).tolist())
        row, column = min(filled, key=lambda at: (not escapes[at], at[0] == at[1]))
        table.move_cursor(row=row, column=column)
        self._list_cycles()

    def _under_cursor(self) -> tuple[str, list[str]]:
        """A title for the cell, and its cycles."""
        confusion, table = self._confusion, self.query_one(DataTable)
        row, column = table.cursor_coordinate
        if column == len(table.columns) - 1:
            return "", []
        called = [*confusion.labels, "no class"][column]
        return f"Is {confusion.labels[row]}, called {called}", confusion.cycles(row, column)

    @on(DataTable.CellHighlighted)
    def _list_cycles(self) -> None:
        (title, ids), listing = self._under_cursor(), self.query_one(Listing)
        columns = [ListColumn(field.heading, field.shown, right=field.is_number) for field in self._fields]
        listing.show(columns, self._cycles.positions(ids), 0, "No cycle.")
        entitle(listing, title and f"{title}: {count(len(ids), 'cycle')}")

    @on(DataTable.CellSelected)
    @on(Listing.Chosen)
    def _open(self) -> None:
        title, ids = self._under_cursor()
        if ids:
            first = ids[min(self.query_one(Listing).index, len(ids) - 1)]
            self.post_message(CyclesPicked(title, ids, self._confusion.decision, first))


class RatesPane(InStudy):
    """The rates to choose from, above what the one under the cursor would promise."""

    HELP = """
    ## The escape rate
    Of the cycles that deserve stop, at most this share gets ok. A lower rate sends more good cycles to check.
    Each row shows what that rate would have done to the held-out cycles; `●` marks the one in force.

    Below is what each decision and size could promise at that rate. Few bad cycles can't show a low rate, and
    then the lowest rates all give the same. Enter saves a version with the rate, and leaves the rules alone.
    """

    _snapshot: Snapshot | None = None
    _remark = ""
    _present: float | None = None
    """The rate in force; None where some decision or target has its own."""

    def compose(self) -> ComposeResult:
        yield Note("How many bad cycles may get ok? Enter chooses.")
        yield Listing()
        yield DocumentPane()

    def show(self, snapshot: Snapshot, evaluation: Evaluation | None) -> None:
        """List the rates, with their held-out figures once there is an evaluation."""
        settings, listing = snapshot.settings, self.query_one(Listing)
        rates = sorted({*TRADE_OFF_RATES, settings.verdict.escape_rate})
        tallies = evaluation.verdict.trade_off if evaluation else {}
        present = self._present = None if own_rates(settings) else settings.verdict.escape_rate
        index = None if snapshot is self._snapshot else rates.index(settings.verdict.escape_rate)
        self._snapshot = snapshot
        self._remark = report.rates_remark(evaluation) if evaluation else ""

        def figure(column: int, rate: float) -> str:
            return report.tally_cells(tallies[rate])[column] if rate in tallies else ""

        columns = [
            ListColumn(
                "rate", lambda r: (f"● {rate_text(r)}", KEY) if r == present else rate_text(r), right=True
            ),
            *(
                ListColumn(name, partial(figure, k), right=True)
                for k, name in enumerate(report.TALLY_HEADINGS)
            ),
        ]
        listing.styles.height = len(rates) + 1
        listing.show(columns, rates, index)

    @on(Listing.Moved)
    @flow
    async def _show_promises(self, event: Listing.Moved) -> None:
        snapshot, rate = self._snapshot, event.item
        assert snapshot
        promise = await self.jobs.run(self, "Working out the promise", lambda _: promise_at(snapshot, rate))
        own = own_rates(snapshot.settings).items()
        notes = [self._remark, *(f"{name} now has a rate of its own: {rate_text(x)}" for name, x in own)]
        quiet = (Span(note, "quiet") for note in notes if note)
        self.query_one(DocumentPane).show([f"At {rate_text(rate)}:", Span(promise, "strong"), *quiet])

    @on(Listing.Chosen)
    @flow
    async def _set_rate(self, event: Listing.Chosen) -> None:
        if event.item == self._present:
            return
        self.workspace.require_saved()
        words = "It goes into study.toml and a new version. The rules stay, and their margins move."
        if own := own_rates(self.workspace.settings):
            words += f" It also replaces the separate rate of {some(own)}."
        await confirm(f"Set the escape rate to {rate_text(event.item)}?", words, "Set it")
        work = partial(set_escape_rate, self.workspace.study, event.item)
        saved = await self.change("Setting the escape rate", work)
        self.announce(f"Saved version {saved.number}, with an escape rate of {rate_text(event.item)}.")


class EvaluationView(View):
    """The escapes and what flatters them, above a list of topics and the pane of the one under the cursor."""

    HELP = """
    ## Evaluation
    The saved version is learned again with some cycles held out, and tested on those, until every cycle has had
    its turn (*cross-validation*). Cycles of one group, such as a wheel's life, are held out together.

    The **verdict** is what all models give together, and the **escape rate** trades bad cycles that pass against
    good ones that go to check. Below them are the models one by one. Unsaved edits play no part.

    In a size's plot each dot is a held-out part. A perfect prediction lies on the diagonal, and the green lines are
    the tolerance. A red part was out of tolerance and predicted within; its verdict may still be check.
    **Training** is the error of the predictor's networks after each generation of their genetic search.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("L", "train", "Train the predictor", tooltip="Train the predictor anew, as a new version"),
        Binding("E", "evaluate", "Evaluate again", tooltip="Evaluate the saved version again"),
        Binding("y", "explain", "Why", tooltip="Show how the promise was found"),
    ]

    _number = 0
    """Of the version on show, which is `_snapshot`."""
    _evaluation: Evaluation | None = None
    _rates: Topic | None = None

    def panes(self) -> ComposeResult:
        yield DocumentPane(id="headline", can_focus=False)
        with Horizontal():
            yield Listing("subjects", header=False, classes="pane")
            with ContentSwitcher(initial="figures", classes="pane"):
                yield DocumentPane(id="figures")
                yield MatrixPane(id="matrix")
                yield RatesPane(id="rates")

    def action_explain(self) -> None:
        doubt = report.doubt_sentence(self._evaluation) if self._evaluation else None
        self.app.push_screen(DocumentDialog(promise_document(self._snapshot, doubt)))

    def draw(self) -> None:
        saved = self.workspace.saved
        if saved is None:
            self.show_empty(*NOT_LEARNED)
        elif not saved.settings.outcomes and not saved.life_predictor:
            self.show_empty(f"{saved.promise} There is nothing to test until bad cycles are added.")
        else:
            self.show_content()
            if self._number != saved.number:
                self.action_evaluate()

    @flow
    async def action_evaluate(self) -> None:
        snapshot = self.workspace.saved
        assert snapshot
        self._snapshot, self._number, self._evaluation = snapshot, snapshot.number, None
        self._show([Span("Testing on held-out cycles…", "quiet")], Topic("verdict"))

        def work(progress: Progress) -> tuple[Evaluation, CycleTable]:
            return evaluate(snapshot, progress), CycleTable(snapshot)

        def failed(words: str) -> None:
            why = Span(f"{words} Press E to evaluate again.", "quiet")
            self._show([Span("Not evaluated", "quiet")], Topic("verdict", [why]))

        self._evaluation, self._cycles = await self.jobs.run(self, "Evaluating", work, failed)
        test = "In the test: ", *report.escapes_sentence(self._evaluation)
        caveats = (Span(caveat, "check") for caveat in self._evaluation.caveats)
        topics = report.topics(self._evaluation, most_groups=_MOST_GROUPS)
        self._show([Span(snapshot.promise, "strong"), test, *caveats], *topics)

    def _show(self, headline: list[Block], *tested: Topic) -> None:
        """List the topics, with the two that need no test. The cursor stays on its topic."""
        snapshot, listing, topics = self._snapshot, self.query_one("#subjects", Listing), list(tested)
        self.query_one("#headline", DocumentPane).show(headline)
        if snapshot.promises:
            self._rates = Topic("escape rate", figure=rate_text(snapshot.settings.verdict.escape_rate))
            topics.insert(1, self._rates)
        if snapshot.predictors:
            topics.append(Topic("training", plots=list(map(report.training_plot, snapshot.predictors))))
        columns = [
            ListColumn("", lambda topic: topic.name, stretch=True, least=4),
            ListColumn("", lambda topic: topic.figure, right=True),
        ]
        same = (k for k, topic in enumerate(topics) if listing.item and topic.name == listing.item.name)
        listing.show(columns, topics, next(same, 0))
        entitle(listing, f"Version {snapshot.number}")

    @on(Listing.Moved, "#subjects")
    def _show_topic(self, event: Listing.Moved) -> None:
        topic, switcher = event.listing.item, self.query_one(ContentSwitcher)
        training = f"Training of {some(self._snapshot.settings.targets, 3)}"
        entitle(switcher, training if topic.name == "training" else f"{topic.name}, on held-out cycles")
        if topic is self._rates:
            switcher.current = "rates"
            self.query_one(RatesPane).show(self._snapshot, self._evaluation)
        elif topic.confusion:
            switcher.current = "matrix"
            self.query_one(MatrixPane).show(topic, self._snapshot, self._cycles)
        else:
            switcher.current = "figures"
            self.query_one("#figures", DocumentPane).show([*topic.blocks, *topic.plots])

    @on(Listing.Chosen, "#subjects")
    def _go_in(self) -> None:
        self.screen.focus_next()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and (
            action != "train" or bool(self.workspace.settings.targets)
        )

    @flow
    async def action_train(self) -> None:
        self.workspace.require_saved()
        changed = self.workspace.decision and not self.workspace.state.is_learned
        also = ", and learned the rules from the changed study" if changed else ""
        trained = await self.change("Training the predictor", partial(train, self.workspace.study))
        self.announce(f"Trained the predictor{also}: version {trained.number}.")
        self.query_one("#subjects", Listing).action_last()
