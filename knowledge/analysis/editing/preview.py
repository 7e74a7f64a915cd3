"""What an edit does before it is saved: to the verdicts of some cycles, and to the escape rate."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from knowledge.analysis.evaluation.differences import VerdictChange, rule_changes, verdict_changes
from knowledge.base.verdict import OK
from knowledge.base.wording import count, rate_text, some
from knowledge.data.tally import UNKNOWN, Tally
from knowledge.learning.page_text import promise_change
from knowledge.learning.snapshot import Snapshot
from knowledge.policy.model import Model
from knowledge.policy.run import Assessment, replay


@dataclass(frozen=True)
class Preview:
    """What edits to one decision's rules do. The verdicts are the whole ones, of all rules and predictors."""

    title: str
    """The cycles that were tried: `the 120 learning cycles (not held out)`."""
    rules: list[str]
    """A line for each change of the rules."""
    before: Tally
    after: Tally
    cycles: list[VerdictChange]
    promise: str
    """In words: what the edit does to the escape rate and to its price. Empty where there is no promise."""
    notes: list[str]
    """Why a rule for good cycles leaves some of its cycles flagged."""


class PreviewCycles:
    """Cycles on which edits of one decision are tried. `judge` runs a model on them, chunk by chunk."""

    def __init__(
        self,
        decision: str,
        title: str,
        ids: np.ndarray,
        judge: Callable[[Model], list[Assessment]],
        deserved: np.ndarray | None = None,
    ) -> None:
        self.decision, self.title, self.ids = decision, title, ids
        self.deserved = np.full(len(ids), UNKNOWN) if deserved is None else deserved
        # The state before an edit is the same for many previews.
        self._judge = lru_cache(maxsize=3)(judge)

    @classmethod
    def learning(cls, snapshot: Snapshot, decision: str) -> "PreviewCycles":
        """The cycles that a version was learned from."""
        cases = snapshot.cases
        title = f"the {count(len(cases), 'learning cycle')} (not held out)"
        return cls(decision, title, cases.ids, lambda model: [replay(model, cases)], snapshot.deserved)

    def preview(self, old: Snapshot, new: Snapshot) -> Preview:
        """The effect of going from one state of the decision's rules to another."""
        name = self.decision
        before, after = (np.hstack([chunk.level for chunk in self._judge(s.model)]) for s in (old, new))
        return Preview(
            self.title,
            rule_changes(old.pages[name], new.pages[name]),
            Tally(before, self.deserved),
            Tally(after, self.deserved),
            verdict_changes(self.ids, self.deserved, before, after),
            promise_change(old, new),
            list(self._notes(old, new)),
        )

    def _notes(self, old: Snapshot, new: Snapshot) -> Iterator[str]:
        page, promise = new.policy.pages.get(self.decision), new.promises.get(self.decision)
        if page is None or page.decision.only_informs:
            return
        earlier = {entry.id: entry.rule for entry in old.pages[self.decision].book.active}
        for index, entry in enumerate(page.book.active):
            if not entry.by_expert or not page.for_good_cycles[index] or earlier.get(entry.id) == entry.rule:
                continue
            causes = Counter[str]()
            for chunk in self._judge(new.model):
                flagged = chunk.classes[self.decision].result.fired[:, index] & (chunk.level > OK)
                causes.update(chunk.sentences()[1][flagged] if flagged.any() else ())
            if causes:
                named = some((f"{cause} ({cycles:,})" for cause, cycles in causes.items()), 4)
                yield f"{entry.id} fires on {count(causes.total(), 'cycle')} without giving ok: {named}."
            if not entry.rule.written and causes:
                yield f"Other rules can outvote {entry.id}. Mark it WRITTEN to overrule them."
            elif entry.rule.written and promise and promise.informed and not promise.written_rules_clear:
                yield (
                    f"{entry.id} does not lift the check that the escape rate asks for: the written rules for "
                    f"good cycles cover more of the bad ones than {rate_text(promise.rate)} allows."
                )
