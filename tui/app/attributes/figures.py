"""How the attributes that are ticked do."""

from knowledge.base.wording import count, percent
from knowledge.workflows.select.trials import Trial
from knowledge.workflows.types import Problem
from tui.app.failures import explain
from tui.app.looks import QUIET, Part, dotted, text
from tui.app.parts.panes import Note


class TrialFigures(Note):
    """No figure stays on show once the attributes that it belongs to have changed."""

    _subject: tuple[Part, ...] = ()
    _trial: Trial | None = None

    def begin(self, problem: Problem) -> None:
        used = f"{len(problem.attributes)} of {count(len(problem.vocabulary.attributes), 'attribute')}"
        self._subject, self._decision = ((problem.name, "bold"), used), problem.decision
        self.say(dotted(*self._subject, ("learning…", QUIET)), "")

    def show_first(self, quality: float, rules: int) -> None:
        self._subject += (
            text("quality ", (f"{quality:.2f}", "bold")),
            count(rules, f"{self._decision.method} rule"),
        )
        self.say(dotted(*self._subject), ("Testing on held-out cycles…", QUIET))

    def show_trial(self, trial: Trial) -> None:
        before, self._trial, was = self._trial, trial, ""
        if before and before.decision == trial.decision and before.right != trial.right:
            was = f" (was {percent(before.accuracy, 1)})"
        alarms = dotted(
            (count(trial.missed_alarms, "missed alarm"), "red" if trial.missed_alarms else ""),
            count(trial.false_alarms, "false alarm"),
        )
        held_out = dotted(
            text("Held out: ", (f"{percent(trial.accuracy, 1)} right", "bold"), (was, QUIET)),
            "" if self._decision.only_informs else alarms,
            f"{trial.unclassified:,} unclassified" if trial.unclassified else "",
            (trial.scheme, QUIET),
        )
        self.say(dotted(*self._subject, count(trial.sensors, "sensor")), held_out)

    def show_failure(self, error: BaseException) -> None:
        self.say(dotted(*self._subject), (explain(error), "yellow"))
