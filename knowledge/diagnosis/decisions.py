"""One decision's part in a diagnosis: its class, and what its rules give reason to say."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from drsa_expert.core.rulebase import Classification
from drsa_expert.core.rules import Condition
from knowledge.base.verdict import CHECK, OK
from knowledge.base.wording import exact, percent
from knowledge.diagnosis.findings import Finding, Words
from knowledge.diagnosis.inputs import ModelInputs
from knowledge.language.printing import bounds, classes_text, rule_text
from knowledge.models.applied_rules import AppliedRules
from knowledge.settings.sections import UNCLASSIFIED

_SIGNS = {">=": "≥", "<=": "≤", "=": "="}


class DecisionModel:
    def __init__(self, applied: AppliedRules, inputs: ModelInputs) -> None:
        problem, rules = applied.problem, applied.base.rules
        self.name, self.decision, self.limits = problem.name, problem.decision, problem.settings.verdict
        self.base, self.inputs, self.since = applied.base, inputs, applied.book.since
        self.columns = inputs.columns([attribute.name for attribute in self.base.table.attributes])
        self.ids = [entry.id for entry in applied.book.active]
        self.texts = [rule_text(rule, problem.vocabulary) for rule in rules]
        self.conclusions = [classes_text(rule, problem.vocabulary) for rule in rules]
        self.labels = np.array([*self.decision.classes, UNCLASSIFIED], dtype=object)
        self.verdict_levels = np.array([*problem.verdict_levels, OK])
        self.grave = np.array([mark == "stop" for mark in self.decision.strict_verdicts])
        self.unions = self.base.unions
        self.confidence = np.array([record.confidence for record in self.base.statistics])
        # An edited or imported rule that no learning cycle has tried is taken at its word.
        self.trust = np.array(
            [record.confidence if record.covered else 1.0 for record in self.base.statistics]
        )
        self.written = np.array([rule.written for rule in rules], bool)
        self.sure = np.flatnonzero((self.confidence >= self.limits.contradiction) & ~self.written)
        self.accusing = np.flatnonzero(~(self.unions & ~self.grave).any(axis=1) & ~self.written)
        self.warning = np.flatnonzero(
            ~(self.unions & (problem.verdict_levels == OK)).any(axis=1) & ~self.written
        )
        strength = [(not r.written, self.unions[i].sum(), -(r.weight or 0)) for i, r in enumerate(rules)]
        order = sorted(range(len(rules)), key=lambda i: (*strength[i], -self.base.statistics[i].support))
        self.witnesses = np.array([i for i in order if rules[i].relation in ("<=", "=")], int)

    def classify(self, values: np.ndarray) -> Classification:
        """A missing value silences the rules for good cycles, and that alone is no evidence of a fault."""
        own = values[:, self.columns]
        result = self.base.classify(own, missing_fires=False)
        rows = np.flatnonzero(np.isnan(own).any(axis=1) & (self.verdict_levels[result.ranks] > OK))
        if not len(rows):
            return result
        ranks = result.ranks.copy()
        speaks = result.fired[rows][:, self.witnesses] & self.unions[self.witnesses][:, ranks[rows]].T
        ranks[rows[~speaks.any(axis=1)]] = -1
        return replace(result, ranks=ranks)

    def score(self, result: Classification) -> np.ndarray:
        """The chance, or the class score, of each cycle's class."""
        scores = result.scores[np.arange(len(result.ranks)), result.ranks]
        return np.where(result.ranks < 0, np.nan, scores)

    def stop_chance(self, result: Classification) -> np.ndarray:
        """Without weights there are no chances, and the most confident rule for a stop class stands in."""
        if self.base.weighted:
            return result.scores @ self.grave
        return (result.fired[:, self.accusing] * self.trust[self.accusing]).max(axis=1, initial=0.0)

    def fired_ids(self, result: Classification) -> tuple[list[str], np.ndarray]:
        """The ids in each pattern of fired rules, of which few occur, and each cycle's pattern."""
        if not self.ids:
            return [""], np.zeros(len(result.ranks), int)
        packed = np.ascontiguousarray(np.packbits(result.fired, axis=1))
        keys = pa.Array.from_buffers(pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)])
        coded, ids = keys.dictionary_encode(), np.array(self.ids, dtype=object)
        patterns = (np.frombuffer(key, np.uint8) for key in coded.dictionary.to_pylist())
        fired = (np.unpackbits(pattern, count=len(ids)).view(bool) for pattern in patterns)
        return [" ".join(ids[each]) for each in fired], coded.indices.to_numpy()

    def findings(self, values: np.ndarray, result: Classification) -> Iterator[Finding]:
        if self.decision.only_informs:
            return
        found = partial(Finding, subject=self.name)
        name, ranks = self.name, result.ranks
        for rank in np.flatnonzero(self.verdict_levels).tolist():
            words = partial(self._class_words, values, result, rank)
            yield found(self.verdict_levels[rank], f"{name} is {self.labels[rank]}", ranks == rank, words)
        silent = ~result.fired.any(axis=1) | (ranks < 0)
        yield found(CHECK, f"no rule for {name}", silent, lambda _: f"no rule for {name} covers this cycle")
        if self.written.any():
            classified = (result.scored >= 0) & (ranks >= 0)
            overruled = classified & self.grave[result.scored] & ~self.grave[ranks]
            yield found(CHECK, f"{name}: a stop is overruled", overruled, partial(self._overruled, result))
        chance = self.stop_chance(result)
        grave = " or ".join(self.labels[:-1][self.grave])
        yield found(
            CHECK,
            f"{name} may be {grave}",
            chance >= self.limits.chance,
            lambda rows: [f"{percent(p)} chance that {name} is {grave}" for p in chance[rows].tolist()],
        )
        if len(self.sure) > 1:
            excluded = result.fired[:, self.sure].astype(np.float32) @ ~self.unions[self.sure]
            torn = (excluded > 0).all(axis=1)
            yield found(CHECK, f"{name}: rules contradict", torn, partial(self._contradiction, result))
        if not self.base.weighted:
            yield found(CHECK, f"{name}: a bad class is not ruled out", *self._left_open(result))
        if len(self.warning):
            yield found(CHECK, f"{name}: a rule warns", *self._unheeded(result))

    def all_clear(self, result: Classification, level: np.ndarray) -> Finding:
        return Finding(
            OK, "", level == OK, lambda rows: (f"{self.name} is " + self.labels)[result.ranks[rows]]
        )

    def evidence(self, index: int, values: np.ndarray) -> list[str]:
        """For cycles on which a rule fires: its conditions with their own values, `Fn 161 N ≥ 142 N`."""
        parts = [self._test(part, values) for part in bounds(self.base.rules[index].conditions)]
        return [", ".join(tests) for tests in zip(*parts, strict=True)] if parts else ["always"] * len(values)

    def _test(self, part: tuple[Condition, ...], values: np.ndarray) -> list[str]:
        name = part[0].attribute
        column = self.inputs.names.index(name)
        limits = [c.value if isinstance(c.value, str) else exact(c.value) for c in part]
        unit = self.inputs.units[column]
        test = f"in {limits[0]} to {limits[1]}" if part[1:] else f"{_SIGNS[part[0].operator]} {limits[0]}"
        if part[0].operator == "=":
            return [f"{name} {test} {unit}".rstrip()] * len(values)
        # With as many digits as the threshold has, a rounded value can't seem to be on its wrong side.
        digits = max(4, *(len(limit.split("e")[0].replace(".", "").strip("-0")) for limit in limits))
        ending = f" {test} {unit}".rstrip()
        return [f"{name} {each}{ending}" for each in self.inputs.all_shown(column, values[:, column], digits)]

    def _class_words(
        self, values: np.ndarray, result: Classification, rank: int, rows: np.ndarray
    ) -> np.ndarray:
        claim = f"{self.name} is {self.labels[rank]}"
        words = np.full(len(rows), f"{claim} (no rule speaks for a better class)", dtype=object)
        witnesses = self.witnesses[self.unions[self.witnesses, rank]]
        fired = result.fired[rows][:, witnesses]
        chosen = (
            np.where(fired.any(axis=1), fired.argmax(axis=1), -1) if len(witnesses) else np.array([], int)
        )
        for position in np.unique(chosen[chosen >= 0]).tolist():
            index, these = witnesses[position], chosen == position
            tests = self.evidence(index, values[rows[these]])
            words[these] = [f"{claim} ({self.ids[index]}: {test})" for test in tests]
        return words

    def _left_open(self, result: Classification) -> tuple[np.ndarray, Words]:
        """Where every fired rule allows a bad class too. A class score picks the commoner class all the same."""
        bad = np.flatnonzero(self.verdict_levels)
        left = result.fired.astype(np.float32) @ ~self.unions[:, bad] == 0
        said = np.array([f"no fired rule excludes that {self.name} is {self.labels[rank]}" for rank in bad])
        return left.any(axis=1), lambda rows: said[left[rows].argmax(axis=1)].tolist()

    def _unheeded(self, result: Classification) -> tuple[np.ndarray, Words]:
        """Where a rule for a bad class is outvoted though it is sure, or by the starting values alone."""
        unopposed = ~(result.fired & self.unions.T[result.ranks]).any(axis=1)
        sure = self.trust[self.warning] >= self.limits.contradiction
        warns = result.fired[:, self.warning] & (sure | unopposed[:, None])
        if self.written.any():
            # The expert has the last word on a check class, though not on a stop.
            clashes = ~(self.unions[self.written] @ self.unions[self.warning].T)
            warns &= ~(result.fired[:, self.written] @ (clashes & ~np.isin(self.warning, self.accusing)))
        said = [
            f"{self.ids[i]} says {self.name} is {self.conclusions[i]}, but is outvoted" for i in self.warning
        ]
        return warns.any(axis=1), lambda rows: np.array(said, dtype=object)[warns[rows].argmax(axis=1)]

    def _overruled(self, result: Classification, rows: np.ndarray) -> list[str]:
        ids = np.array(self.ids, dtype=object)
        return [
            f"the learned rules say {self.name} is {self.labels[result.scored[row]]}, "
            f"and the written {', '.join(ids[result.fired[row] & self.written])} overrules them"
            for row in rows
        ]

    def _contradiction(self, result: Classification, rows: np.ndarray) -> list[str]:
        words = []
        for row in rows:
            fired = self.sure[result.fired[row, self.sure]]
            apart = np.argwhere(~(self.unions[fired] @ self.unions[fired].T))
            named = fired[apart[0]] if len(apart) else fired
            words.append(f"{' and '.join(self.ids[i] for i in named)} contradict each other on {self.name}")
        return words
