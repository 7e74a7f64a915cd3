"""Subsets to try with one key: reducts, proposals, and the log of trials."""

from dataclasses import dataclass
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget
from textual.widgets import TabPane

from knowledge.base.wording import count, percent, some
from knowledge.workflows.select import choices, search
from knowledge.workflows.select.search import Reducts
from knowledge.workflows.select.trials import Trial
from knowledge.workflows.types import Problem
from knowledge.workflows.workspace import Workspace
from tui.app.failures import Guarded, explain
from tui.app.jobs import Jobs
from tui.app.looks import QUIET, dotted, text
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, Panels
from tui.app.view import View

_MOST_REDUCTS = 500
_FLATTERED = "Enter tries one. The best of these figures is flattered by the choosing."
_HONEST = "The first is the choice, with the figure to expect. The others are flattered."
_TRIAL_COLUMNS = [
    Column("right", lambda t: (percent(t.accuracy, 1), "bold"), right=True),
    Column("missed", lambda t: (str(t.missed_alarms), "red" if t.missed_alarms else ""), right=True),
    Column("quality", lambda t: f"{t.quality:.2f}", right=True),
    Column("rules", lambda t: f"{t.rules:,}", right=True),
    Column("sensors", lambda t: str(t.sensors), right=True),
    Column(
        "attributes",
        lambda t: text((f"{len(t.attributes)}: ", QUIET), ", ".join(t.attributes)),
        stretch=True,
        least=26,
    ),
    Column("from", lambda t: (t.origin, QUIET)),
    Column("method", lambda t: (t.method, QUIET)),
]


class Subsets(Guarded, Widget):
    HELP = """
    ## Subsets to try
    Enter tries the subset under the cursor, and `a` then adopts it.

    - A **reduct** is a smallest set of the ticked attributes that tells the classes apart as well as they all do.
      The **core** is what every reduct has.
    - **Proposed** subsets are reducts, their supersets and the attributes that the rules lean on most, ranked
      by their held-out result. Picking the best of many flatters its figure; the figure of an *unattended*
      search is honest, as the whole search is repeated without the cycles that it is tested on.
    - **Trials** are all that has been tried for this decision, the newest first.
    """

    @dataclass
    class Chosen(Message):
        problem: Problem
        origin: str

    @dataclass
    class ReductsFound(Message):
        reducts: Reducts | None

    def __init__(self, workspace: Workspace, jobs: Jobs) -> None:
        super().__init__()
        self.workspace, self.jobs = workspace, jobs
        self._decision, self._wants_reducts = "", False
        self._unlogged: list[Trial] = []
        self._logging = False

    def compose(self) -> ComposeResult:
        with Panels():
            yield TabPane("Reducts", Note(), Listing(header=False), id="reducts")
            yield TabPane("Proposed", Note(), Listing(), id="proposed")
            yield TabPane("Trials", Listing(fixed=2), id="trials")

    def _listing(self, name: str) -> Listing:
        return self.query_one(f"#{name} Listing", Listing)

    def follow_decision(self) -> None:
        if self._decision != self.workspace.decision:
            self._decision = self.workspace.decision
            self.jobs.drop("proposing")
            self.query_one("#proposed Note", Note).say(
                ("Press g for subsets worth trying next, or u for an unattended search.", QUIET)
            )
            self._listing("proposed").say("")
            self._listing("trials").say("Nothing has been tried yet.")
            self.log_trials()

    def forget_reducts(self) -> None:
        self._wants_reducts = True
        self.jobs.drop("reducts")
        self._say_of_reducts("Searching…")
        self.post_message(self.ReductsFound(None))

    def give_up_reducts(self) -> None:
        if self._wants_reducts:
            self._say_of_reducts("Reducts follow the next change.")

    def _say_of_reducts(self, words: str) -> None:
        self.query_one("#reducts Note", Note).say((words, QUIET))
        self._listing("reducts").say("")

    def find_reducts(self, problem: Problem) -> None:
        if self._wants_reducts:
            self._wants_reducts = False
            work = partial(search.reducts_of, problem, limit=_MOST_REDUCTS)
            self.jobs.start(
                "reducts",
                "Searching for reducts",
                work,
                self._list_reducts,
                lambda e: self._say_of_reducts(explain(e)),
            )

    def _list_reducts(self, found: Reducts) -> None:
        listed = count(len(found.reducts), "smallest set") + ("" if found.complete else " (a partial list)")
        self.query_one("#reducts Note", Note).say(
            dotted(listed, f"core: {some(found.core) or 'none'}", ("Enter tries one", QUIET))
        )
        columns = [
            Column("", lambda names: (str(len(names)), QUIET), True),
            Column("", ", ".join, stretch=True),
        ]
        self._listing("reducts").show(columns, found.reducts, 0)
        self.post_message(self.ReductsFound(found))

    def log_trials(self, *trials: Trial) -> None:
        """Trials queue up, since a job that replaced another could lose some."""
        self._unlogged += trials
        if self._logging:
            return
        study, decision, waiting = self.workspace.study, self._decision, self._unlogged
        self._logging, self._unlogged = True, []

        def logged(log: list[Trial]) -> None:
            self._logging = False
            if self._unlogged or decision != self._decision:
                self.log_trials()
            else:
                columns = [Column("no.", lambda trial: str(trial.number), right=True), *_TRIAL_COLUMNS]
                columns.append(Column("tested by", lambda trial: (trial.scheme, QUIET)))
                self._listing("trials").show(columns, log, nothing="Nothing has been tried yet.")

        def failed(error: BaseException) -> None:
            self._logging = False
            self._listing("trials").say(explain(error))

        self.jobs.start("log", "Logging", lambda _: choices.log_new(study, decision, waiting), logged, failed)

    def propose(self) -> None:
        work = partial(search.propose, self.workspace.problem)
        self.jobs.start("proposing", "Trying subsets", work, partial(self._list_proposed, _FLATTERED))

    def search(self) -> None:
        work = partial(search.select_unattended, self.workspace.problem)
        self.jobs.start(
            "proposing",
            "Selecting attributes",
            work,
            lambda s: self._list_proposed(_HONEST, [s.trial, *s.tried]),
        )

    def _list_proposed(self, remark: str, trials: list[Trial]) -> None:
        self.query_one("#proposed Note", Note).say((remark, QUIET))
        self._listing("proposed").show(_TRIAL_COLUMNS, trials, 0)
        self.query_one(Panels).open("proposed", focus=self.query_ancestor(View).has_focus_within)
        self.log_trials(*trials)

    @on(Listing.Chosen)
    def _try(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, Trial):
            self.post_message(self.Chosen(choices.as_in(self.workspace.problem, event.item), "tried again"))
        else:
            self.post_message(self.Chosen(choices.using(self.workspace.problem, event.item), "reduct"))
