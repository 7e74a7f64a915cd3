"""All that a verdict depends on, in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from knowledge.data.cases import Cases
from knowledge.language.book import RuleBook
from knowledge.models.applied_rules import AppliedRules
from knowledge.models.prediction import Predictor
from knowledge.models.problem import Problem
from knowledge.settings.schema import Settings


@dataclass(frozen=True, eq=False)
class Snapshot:
    settings: Settings
    settings_text: str
    cases: Cases
    books: dict[str, RuleBook] = field(default_factory=dict)
    predictors: tuple[Predictor, ...] = ()
    number: int = 0
    """The version; 0 until it is saved."""

    @cached_property
    def problems(self) -> dict[str, Problem]:
        return {name: Problem(self.settings, self.cases, name) for name in self.settings.decisions}

    @cached_property
    def rules(self) -> dict[str, AppliedRules]:
        return {
            name: AppliedRules(problem, self.books.get(name, RuleBook()))
            for name, problem in self.problems.items()
        }

    def with_books(self, books: dict[str, RuleBook]) -> "Snapshot":
        return replace(self, books=self.books | books, number=0)
