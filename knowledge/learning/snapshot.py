"""A version in memory: the learning cycles, what was learned from them, and the policy that follows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from knowledge.base.verdict import OK
from knowledge.data.cases import Cases
from knowledge.data.tally import UNKNOWN, deserved_levels
from knowledge.learning.applied_rules import AppliedRules, HeldOutRisks
from knowledge.learning.assembly import assemble
from knowledge.learning.induction import held_out_risks
from knowledge.learning.normal_page import NormalProblem
from knowledge.learning.problem import Problem
from knowledge.learning.promises import decision_promise, price_of, target_promise
from knowledge.policy.model import Model
from knowledge.policy.normal import Normal
from knowledge.policy.policy import LifeModels, Policy, Predictor
from knowledge.policy.promise import Promise
from knowledge.rules.book import RuleBook
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The settings, the learning cycles and what was learned from them. Stored, it is a version."""

    settings: Settings
    settings_text: str
    cases: Cases
    books: dict[str, RuleBook] = field(default_factory=dict)
    predictors: tuple[Predictor, ...] = ()
    number: int = 0
    """The version; 0 until it is saved."""
    held_out: dict[str, HeldOutRisks] = field(default_factory=dict)
    """By decision: the evidence for its promise, which is worked out again after an edit."""
    promises: dict[str, Promise] = field(default_factory=dict)
    """By decision and target. One that only informs has none."""
    risk_predictors: dict[str, Predictor] = field(default_factory=dict)
    """By decision, where a predictor gives a finer risk than the page."""
    lives: LifeModels = field(default_factory=LifeModels)
    life_predictor: Predictor | None = None
    """Of the cycles left; None without lives, or where too few have ended."""
    digest: str = ""
    """Of all that the saved version depends on; empty until it is saved."""
    normal: Normal = field(default_factory=Normal)
    normal_book: RuleBook = field(default_factory=RuleBook)
    """The page of what is normal."""

    @property
    def all_books(self) -> dict[str, RuleBook]:
        """The decisions' books, and then that of what is normal."""
        return self.books | {NORMAL_PAGE: self.normal_book}

    @property
    def reusable_predictors(self) -> list[Predictor]:
        """Those that need no new training while their cycles stay the same."""
        return [*self.predictors, *filter(None, [self.life_predictor])]

    @cached_property
    def pages(self) -> dict[str, AppliedRules]:
        """All that the expert can edit: each decision's rules, and then the page of what is normal."""
        problem = NormalProblem.of(self.settings, self.cases, self.normal)
        return self.rules | {NORMAL_PAGE: AppliedRules(problem, self.normal_book)}

    @cached_property
    def problems(self) -> dict[str, Problem]:
        """Each decision with its labelled cycles."""
        return {name: Problem(self.settings, self.cases, name) for name in self.settings.decisions}

    @cached_property
    def rules(self) -> dict[str, AppliedRules]:
        """Each decision's rules applied to its learning cycles."""
        return {n: AppliedRules(each, self.books.get(n, RuleBook())) for n, each in self.problems.items()}

    @property
    def deserved_by_name(self) -> dict[str, np.ndarray]:
        """By decision and target: the level of the verdict that each cycle deserves, or UNKNOWN."""
        return deserved_levels(self.settings, self.cases)

    @property
    def deserved(self) -> np.ndarray:
        """The level of the gravest verdict that each cycle deserves; UNKNOWN where it has no outcome."""
        unlabelled = OK if self.settings.data.all_good and not self.settings.outcomes else UNKNOWN
        return np.max([np.full(len(self.cases), unlabelled), *self.deserved_by_name.values()], axis=0)

    @cached_property
    def policy(self) -> Policy:
        """All that a verdict depends on. A saved version has the one that it stored."""
        return assemble(self)

    @cached_property
    def model(self) -> Model:
        """The policy, ready to judge cycles."""
        return Model(self.policy)

    @cached_property
    def price(self) -> float | None:
        """The share of good cycles that don't get ok, for whatever reason; None where none was held out."""
        return price_of(self) if self.policy.price is None else self.policy.price

    @property
    def priced_policy(self) -> Policy:
        """The policy with its price, which takes a run over the learning cycles."""
        return self.policy.model_copy(update={"price": self.price})

    @property
    def promise(self) -> str:
        """The version's promise and its price, in one sentence."""
        return self.priced_policy.promise

    def with_stored(self, policy: Policy) -> "Snapshot":
        """The snapshot as a saved version, whose policy is never put together again."""
        saved = self.replaced(number=policy.version, digest=policy.digest)
        vars(saved)["policy"] = policy
        return saved

    def promises_at(self, rate: float | None = None) -> dict[str, Promise]:
        """The promises worked out from the held-out cycles: at the rates of the settings, or all at `rate`."""
        settings, promises = self.settings, {}
        for name, rules in self.rules.items():
            if not settings.decisions[name].only_informs:
                known, predictor = self.held_out.get(name), self.risk_predictors.get(name)
                promises[name] = decision_promise(rules, known, rate or settings.escape_rate(name), predictor)
        for predictor in self.predictors:
            for name in (name for name in predictor.targets if settings.targets[name].has_tolerance):
                own_rate = rate or settings.escape_rate(name)
                promises[name] = target_promise(settings, self.cases, predictor, name, own_rate)
        return promises

    def promise_after(self, edited: AppliedRules, rate: float | None = None) -> Promise:
        """The promise that a decision could keep with edited rules of the same kind."""
        name = edited.problem.name
        known, rate = self.held_out.get(name), rate or self.settings.escape_rate(name)
        return decision_promise(edited, known, rate, self.risk_predictors.get(name), self.promises.get(name))

    def calibrated(self) -> "Snapshot":
        """The snapshot with its promises worked out anew."""
        return self.replaced(promises=self.promises_at())

    def with_books(self, books: dict[str, RuleBook]) -> "Snapshot":
        """An unsaved snapshot with other rules on some pages, and the promises that those can keep."""
        books = dict(books)
        normal_book = books.pop(NORMAL_PAGE, self.normal_book)
        changed = [name for name in books if not books[name].reads_like(self.books.get(name, RuleBook()))]
        held_out, promises = dict(self.held_out), dict(self.promises)
        for name in changed:
            if name not in held_out or held_out[name].kind != books[name].kind:
                held_out[name] = held_out_risks(self.problems[name], books[name].kind)
                promises.pop(name, None)
        unsaved = self.replaced(books=self.books | books, normal_book=normal_book, number=0, digest="")
        edited = unsaved.replaced(held_out=held_out, promises=promises)
        deciding = [name for name in changed if not self.settings.decisions[name].only_informs]
        anew = {name: edited.promise_after(edited.rules[name]) for name in deciding}
        return edited.replaced(promises=self.promises | anew)

    def replaced(self, **changes: object) -> "Snapshot":
        """A copy on the same settings and cycles, which shares the work already done on them."""
        copy = replace(self, **changes)  # type: ignore[arg-type]
        books = copy.all_books

        def with_its_book(rules: AppliedRules) -> AppliedRules:
            book = books.get(rules.problem.name, RuleBook())
            return rules if rules.book is book else AppliedRules(rules.problem, book)

        vars(copy).update(problems=self.problems, rules={n: with_its_book(r) for n, r in self.rules.items()})
        if "pages" in vars(self) and copy.normal is self.normal:
            vars(copy)["pages"] = copy.rules | {NORMAL_PAGE: with_its_book(self.pages[NORMAL_PAGE])}
        return copy
