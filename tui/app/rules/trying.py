"""A dialog that shows what an edit would do while it is being made."""

from typing import TypeVar

from knowledge.base.wording import count
from knowledge.views.rule_list import effect_of
from knowledge.workflows.edit import Draft, Preview
from knowledge.workflows.types import RuleStatistics
from tui.app.jobs import Jobs
from tui.app.looks import QUIET, text
from tui.app.parts.dialogs import Dialog
from tui.app.parts.panes import Note
from tui.app.rules.effect import effect_lines

T = TypeVar("T")


class TryingDialog(Dialog[T]):
    """Its body has a Note called `tried`."""

    ACCEPT = "Apply"

    def __init__(self, heading: str, jobs: Jobs, draft: Draft) -> None:
        super().__init__(heading)
        self.jobs, self.draft = jobs, draft

    def try_out(self, tried: Draft, rule_id: str) -> None:
        def show(result: tuple[Preview, RuleStatistics]) -> None:
            preview, record = result
            support = text((count(record.support, "cycle"), "bold"), " for this rule, ")
            against = text((f"{record.covered - record.support:,}", "bold"), " against")
            self.query_one("#tried", Note).say(
                text(support, against), *effect_lines(("All rules", QUIET), preview)
            )

        before = self.draft.fork()
        self.jobs.start(self, "Trying the edit", lambda _: effect_of(before, tried, rule_id), show)

    def forget_trial(self) -> None:
        self.jobs.drop(self)
        self.query_one("#tried", Note).say()

    def close(self, answer: T | None) -> None:
        self.jobs.drop(self)
        super().close(answer)
