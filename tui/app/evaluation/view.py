"""Evaluation: how the saved version does on cycles that it did not learn from."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import ContentSwitcher

from knowledge.base.progress import Progress
from knowledge.base.verdict import OK, STOP
from knowledge.base.wording import brief, percent, some
from knowledge.views.cycle_table import CycleTable
from knowledge.workflows.evaluate import ClassFigures, Evaluation, cross_validate, evaluate
from knowledge.workflows.learn import train
from knowledge.workflows.types import Snapshot
from tui.app.evaluation.matrix import MatrixPane
from tui.app.evaluation.predictor import ConvergencePane, TargetPane
from tui.app.failures import explain, on
from tui.app.looks import QUIET, Part
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, entitle
from tui.app.view import NOT_LEARNED, ChangeOrdered, View

Subject = tuple[str, str]
"""A kind (decision, verdict, target or training), and a name."""


class EvaluationView(View):
    HELP = """
    ## Evaluation
    The saved version is learned again with some cycles held out, and tested on those, until every cycle has had
    its turn (*cross-validation*). Cycles of one group, such as a wheel's life, are held out together.

    The list has each decision with its **missed alarms**, the **verdict** that all models give together, each
    predicted size with its mean error, and the training of the predictor. Unsaved edits play no part.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "train", "Train the predictor", tooltip="Train the predictor anew, as a new version"),
        Binding("e", "evaluate", "Evaluate again", tooltip="Evaluate the saved version again"),
    ]

    _snapshot: Snapshot | None = None
    _whole: Evaluation | None = None
    _decision = ""
    _halted = ""
    """Why no more figures are coming."""

    def panes(self) -> ComposeResult:
        with Horizontal():
            yield Listing("subjects", header=False, classes="pane")
            with ContentSwitcher(initial="waiting", classes="pane"):
                yield Note(id="waiting")
                yield MatrixPane(id="matrix")
                yield TargetPane(id="target")
                yield ConvergencePane(id="training")

    def draw(self) -> None:
        saved = self.workspace.saved
        if saved is None:
            self.show_empty(*NOT_LEARNED)
            return
        self.show_content()
        if self._snapshot is None or self._snapshot.number != saved.number:
            self.action_evaluate()
        else:
            self._list()

    def action_evaluate(self) -> None:
        """The decision in view comes first, since the whole takes a while."""
        snapshot, in_view = self.workspace.saved, self.workspace.decision
        assert snapshot
        self._snapshot, self._whole, self._halted = snapshot, None, ""
        self._decisions: dict[str, ClassFigures] = {}
        self._list()

        def begin(progress: Progress) -> tuple[CycleTable, dict[str, ClassFigures]]:
            first = {
                name: cross_validate(snapshot.problems[name], book, progress=progress)
                for name, book in snapshot.books.items()
                if name == in_view
            }
            return CycleTable(snapshot), first

        def go_on(begun: tuple[CycleTable, dict[str, ClassFigures]]) -> None:
            self.query_one(MatrixPane).table, self._decisions = begun
            self._list()
            work = partial(evaluate, snapshot)
            self.jobs.start(self, "Evaluating", work, self._evaluated, self._failed)

        self.jobs.start(self, "Evaluating", begin, go_on, self._failed)

    def _evaluated(self, whole: Evaluation) -> None:
        self._whole, self._decisions = whole, whole.decisions
        self._list()

    def _failed(self, error: BaseException) -> None:
        self._halted = f"{explain(error)} Press e to evaluate again."
        self._list()

    def _list(self) -> None:
        snapshot, listing = self._snapshot, self.query_one("#subjects", Listing)
        assert snapshot
        subjects = [("decision", name) for name in snapshot.books] + [("verdict", "verdict")]
        subjects += [("target", name) for name in snapshot.settings.targets]
        subjects += [("training", "training")] * bool(snapshot.predictors)
        index = None
        if self._decision != self.workspace.decision and ("decision", self.workspace.decision) in subjects:
            self._decision = self.workspace.decision
            index = subjects.index(("decision", self._decision))
        columns = [
            Column("", lambda subject: subject[1], stretch=True, least=4),
            Column("", self._headline, True),
        ]
        listing.show(columns, subjects, index)
        entitle(listing, f"Version {snapshot.number}")

    def _headline(self, subject: Subject) -> Part:
        (kind, name), whole = subject, self._whole
        if kind == "decision" and (figures := self._decisions.get(name)):
            if figures.problem.decision.only_informs:
                return f"{percent(figures.accuracy)} right"
            missed = len(figures.missed_alarms)
        elif kind == "verdict" and whole:
            missed = int(whole.verdict.confusion[OK + 1 : STOP + 1, OK].sum())
        elif kind == "target" and whole:
            return f"±{brief(whole.targets[name].figures.mae, 2)}"
        else:
            return ("" if kind == "training" or self._halted else "…", QUIET)
        return (f"{missed:,} missed", "red" if missed else "green")

    @on(Listing.Moved, "#subjects")
    def _show_subject(self, event: Listing.Moved) -> None:
        (kind, name), whole, switcher = event.item, self._whole, self.query_one(ContentSwitcher)
        assert self._snapshot
        title, switcher.current = f"{name}, on held-out cycles", "waiting"
        self.query_one("#waiting", Note).say((self._halted or "Testing on held-out cycles…", QUIET))
        if kind == "decision" and name in self._decisions:
            switcher.current = "matrix"
            self.query_one(MatrixPane).show_decision(self._decisions[name], self._snapshot)
        elif kind == "verdict" and whole:
            switcher.current = "matrix"
            self.query_one(MatrixPane).show_verdict(whole)
        elif kind == "target" and whole:
            switcher.current = "target"
            self.query_one(TargetPane).show(name, whole)
        elif kind == "training":
            title, switcher.current = f"Training of {some(self._snapshot.settings.targets, 3)}", "training"
            self.query_one(ConvergencePane).show(self._snapshot.predictors)
        entitle(switcher, title)

    @on(Listing.Chosen, "#subjects")
    def _go_in(self) -> None:
        self.screen.focus_next()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and (
            action != "train" or bool(self.workspace.settings.targets)
        )

    def action_train(self) -> None:
        self.workspace.require_saved()
        study, listing = self.workspace.study, self.query_one("#subjects", Listing)
        changed = self.workspace.decision and not self.workspace.state.is_learned
        also = ", and learned the rules from the changed study" if changed else ""

        def work(progress: Progress) -> str:
            return f"Trained the predictor{also}: version {train(study, progress).number}."

        self.post_message(ChangeOrdered("Training the predictor", work, listing.action_last))
