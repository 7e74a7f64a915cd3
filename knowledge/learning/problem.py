"""One decision's learning problem: its labelled cycles as a decision table, in the study's own words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drsa_expert.attributes import Attribute
from drsa_expert.table import DecisionTable
from knowledge.data.attributes import quantity_attribute
from knowledge.data.cases import UNLABELLED, Cases
from knowledge.data.columns import bracketed_unit
from knowledge.learning.folds import Folds, folds_for, forward_times
from knowledge.rules.vocabulary import Vocabulary
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Decision


@dataclass(frozen=True, eq=False)
class Problem:
    """A decision of a study, with the cycles that it learns from."""

    settings: Settings
    cases: Cases
    name: str

    @property
    def decision(self) -> Decision:
        """The decision's settings."""
        return self.settings.decisions[self.name]

    @cached_property
    def all_ranks(self) -> np.ndarray:
        """The class of each of the cases, from 0 (the worst); UNLABELLED where it has none."""
        return self.cases.ranks(self.settings, self.name)

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions, among the cases, of the cycles that have a class."""
        return np.flatnonzero(self.all_ranks != UNLABELLED)

    @cached_property
    def ids(self) -> np.ndarray:
        """The ids of the cycles that have a class."""
        return self.cases.ids[self.rows]

    @cached_property
    def verdict_levels(self) -> np.ndarray:
        """For each class, the level of its verdict."""
        return np.array([verdict.level for verdict in self.decision.verdicts])

    @property
    def faults(self) -> int:
        """How many cycles have a class that is not ok."""
        return int(np.count_nonzero(self.verdict_levels[self.all_ranks[self.rows]]))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The names and values that the decision's rules may use."""
        settings, preferences = self.settings, self.decision.preferences
        attributes: dict[str, Attribute] = {}
        for name, column in settings.conditions.items():
            if self.decision.column in settings.sources_of(name):
                continue
            if name in settings.formulas:
                usual = quantity_attribute(name, attributes, settings.formulas[name])
            elif feature := settings.life_features.get(name):
                usual = Attribute(name, preferences.get(feature.source or name, "unknown"))
            else:
                categories = column.is_text and not column.order
                usual = Attribute(name, "nominal" if categories else "unknown", unit=bracketed_unit(name))
            levels, unit = self.cases.facts.levels.get(name, ()), column.unit or usual.unit
            attributes[name] = Attribute(name, preferences.get(name, usual.preference), levels, unit)
        return Vocabulary(
            self.name,
            self.decision.classes,
            self.decision.ordered,
            attributes,
            units={name: settings.unit(name) for name in attributes},
            categorical=frozenset(n for n, c in self.settings.inputs.items() if c.is_text and not c.order),
        )

    @cached_property
    def whole_table(self) -> DecisionTable:
        """On every input, since an expert's rule may use one that the learner was not given."""
        attributes = self.vocabulary.attributes
        groups = self.cases.related(self.settings)
        return DecisionTable(
            tuple(attributes.values()),
            self.cases.matrix(list(attributes))[self.rows],
            self.all_ranks[self.rows],
            len(self.decision.classes),
            self.decision.ordered,
            None if groups is None else groups[self.rows],
        )

    @cached_property
    def times(self) -> np.ndarray | None:
        """When each labelled cycle ran, where validation is to go forward in time."""
        times = forward_times(self.settings, self.cases)
        return None if times is None else times[self.rows]

    @cached_property
    def folds(self) -> Folds:
        """How the labelled cycles are held out while the decision is learned."""
        ranks = self.all_ranks[self.rows]
        return folds_for(self.settings, self.cases, self.rows, ranks, deserved=self.verdict_levels[ranks])

    @property
    def attributes(self) -> list[str]:
        """The attributes that the decision learns from."""
        return self.settings.attributes(self.name)

    @cached_property
    def table(self) -> DecisionTable:
        """On the attributes that the decision learns from."""
        return self.whole_table.project(self.attributes)

    def values_by_class(self, attribute: str) -> dict[str, np.ndarray]:
        """The known values of an attribute in each class, worst first. Text is coded by level."""
        values, ranks = self.cases.column(attribute)[self.rows], self.all_ranks[self.rows]
        known = ~np.isnan(values)
        return {name: values[known & (ranks == rank)] for rank, name in enumerate(self.decision.classes)}

    def changed(self, **changes: object) -> "Problem":
        """The same cycles under other settings of the decision."""
        return Problem(self.settings.with_decision(self.name, **changes), self.cases, self.name)

    def steered(
        self,
        attributes: Iterable[str] | None = None,
        pin: Iterable[str] = (),
        forbid: Iterable[str] = (),
        prefer: Mapping[str, str] | None = None,
    ) -> "Problem":
        """The problem with an expert's wishes, under names as they were typed, over those of study.toml."""

        def named(typed: Iterable[str]) -> list[str]:
            return [self.vocabulary.attribute(name) or name for name in typed]

        decision, pins, bans, prefer = self.decision, named(pin), named(forbid), prefer or {}
        return self.changed(
            attributes=decision.attributes if attributes is None else named(attributes),
            pinned=[name for name in decision.pinned if name not in (*pins, *bans)] + pins,
            forbidden=[name for name in decision.forbidden if name not in (*pins, *bans)] + bans,
            preferences=decision.preferences | dict(zip(named(prefer), prefer.values(), strict=True)),
        )
