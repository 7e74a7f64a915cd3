"""The kinds of page: plain, weighted and classic. All that differs between them is behind `PageKind`.

To add a kind, write a subclass, list it in `KINDS` and let `kind_of` return it.
"""

import base64
import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from drsa_expert.core.bits import pack
from drsa_expert.core.firing import Ruler
from drsa_expert.core.rules import Condition, Rule, RuleStatistics

if TYPE_CHECKING:
    from drsa_expert.core.rulebase import RuleBase

Kind = Literal["plain", "weighted", "classic"]
Scored = tuple[np.ndarray, np.ndarray]
"""The scores as cases × classes, and each case's class."""

_FIRST_WEIGHT = 1.0
_LEAST_CHANCE = 1e-12
_WORDS = 1 << 15
"""Words of one conclusion's bitsets held at once: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class CaseSummary:
    """All that a rule base needs of its learning cases in order to classify. It is fit for JSON."""

    statistics: tuple[RuleStatistics, ...] = ()
    rulers: tuple[Ruler, ...] = ()
    """How distances are measured along each attribute."""
    chances: tuple[tuple[float, ...], ...] = ()
    """Of a plain page: for each class given, the chance of each true class."""
    class_sizes: tuple[int, ...] = ()
    covers: str = ""
    """Of classic rules: a bit for each learned rule and case, with the cases sorted by class; compressed."""


@dataclass(frozen=True)
class PageTrial:
    """How one kind of page did on held-out cases."""

    accuracy: float
    rules: float
    """The mean length of the folds' pages."""


class PageKind(ABC):
    """How the learned rules of a page give a class and a risk. Written rules are bounds, applied afterwards."""

    name: Kind
    scheme: str
    """The name of its way to classify."""
    has_weights = False
    gives_chances = True
    """Whether its scores are chances. Only then does every case get a class."""
    can_outvote = True
    """Whether a fired rule's class may lose to other rules."""
    missing_fires = False
    """Whether, in a rule's record on the learning cases, a missing value meets a condition."""
    measures_nearness = False
    """Whether its risk is a distance from a rule, so that `margins` can state a threshold."""
    without_rule: str
    """Why a case has its class, where no fired rule names that class."""
    lost_elsewhere = ""
    """What a tool that knows only classic rules misses."""

    @abstractmethod
    def how_to_read(self, ordered: bool) -> list[str]:
        """How fired rules give a class, in a few sentences."""

    def fitted(self, rule: Rule, weight: float | None = None) -> Rule:
        """A rule in the form that this kind of page can hold. `weight` is for one that needs it and has none."""
        return replace(rule, weight=None)

    def summarise(self, base: "RuleBase") -> CaseSummary:
        """What `score` and `risk` need of the learning cases."""
        return CaseSummary()

    @abstractmethod
    def score(self, base: "RuleBase", fired: np.ndarray) -> Scored:
        """What the learned rules say. `fired` is cases × learned rules."""

    @abstractmethod
    def risk(
        self, base: "RuleBase", values: np.ndarray, scores: np.ndarray, feared: np.ndarray, good: np.ndarray
    ) -> np.ndarray:
        """How much each case looks like the `feared` classes and not the `good` ones. Both are masks of classes."""

    def margins(
        self, base: "RuleBase", good: np.ndarray, threshold: float
    ) -> dict[int, tuple[Condition, ...]]:
        """By rule, the wider conditions within which the risk reaches `threshold`, where that can be said."""
        return {}

    def threshold_text(self, threshold: float, decision: str, feared: str) -> str:
        """Where the risk reaches `threshold`, in words; empty where `margins` say it."""
        return ""


class PlainKind(PageKind):
    """Rules for "this class or worse". The worst fired one wins, and `otherwise` holds where none fires."""

    name, scheme, can_outvote, measures_nearness = "plain", "worst", False, True
    without_rule = "no rule fires, and that holds otherwise"
    lost_elsewhere = "OTHERWISE and that the worst rule wins, so another tool may classify differently"

    def how_to_read(self, ordered: bool) -> list[str]:
        return ["The worst class that a fired rule names wins."]

    def fitted(self, rule: Rule, weight: float | None = None) -> Rule:
        """A rule for good cases can only be a written one."""
        return replace(rule, weight=None, written=rule.written or rule.relation != "<=")

    def summarise(self, base: "RuleBase") -> CaseSummary:
        """One imagined case of the class given, and one spread over all classes, keep every chance above 0."""
        table = base.table
        given = self._worst(base, base.fire(table.values)[:, base.learned])
        counts = np.eye(table.n_classes) + 1 / table.n_classes
        np.add.at(counts, (given, table.ranks), table.counts)
        this_or_worse = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
        # A worse class given never has the better outlook. A class that is never given has no say in that.
        possible = sorted({base.otherwise or 0, *(rule.rank for rule in base.learned_rules)}, reverse=True)
        this_or_worse[possible] = np.maximum.accumulate(this_or_worse[possible], axis=0)
        return CaseSummary(chances=tuple(map(tuple, np.diff(this_or_worse, axis=1, prepend=0.0).tolist())))

    def score(self, base: "RuleBase", fired: np.ndarray) -> Scored:
        given = self._worst(base, fired)
        return base.chances[given], given

    @staticmethod
    def _worst(base: "RuleBase", fired: np.ndarray) -> np.ndarray:
        ranks, last = np.array([rule.rank for rule in base.learned_rules], np.int64), base.otherwise or 0
        return np.where(fired, ranks, last).min(axis=1, initial=last)

    def risk(
        self, base: "RuleBase", values: np.ndarray, scores: np.ndarray, feared: np.ndarray, good: np.ndarray
    ) -> np.ndarray:
        """The nearness to the nearest rule that warns."""
        return base.nearness(values)[:, base.warns(good) & base.learned].max(axis=1, initial=-np.inf)

    def margins(
        self, base: "RuleBase", good: np.ndarray, threshold: float
    ) -> dict[int, tuple[Condition, ...]]:
        warning = np.flatnonzero(base.warns(good) & base.learned).tolist() if threshold < 0 else []
        wider = {index: base.widened(base.rules[index], -threshold) for index in warning}
        return {index: each for index, each in wider.items() if each != base.rules[index].conditions}


class WeightedKind(PageKind):
    """A fired rule gives its weight to every class that it allows, and the most points win.

    A better case fires more "at least" rules and fewer "at most" rules, so of any two classes the better one gains
    on the worse. That keeps the dominance principle, whatever the weights (>= 0) and intercepts.
    """

    name, scheme, has_weights = "weighted", "weights", True
    without_rule = "that class has the most points"
    lost_elsewhere = "weights, so another tool will classify differently"

    def how_to_read(self, ordered: bool) -> list[str]:
        first = "worse class" if ordered else "class listed first"
        return [
            "Each starting value counts for its class and all better ones; the worst class starts at 0."
            if ordered
            else "Each class begins with its starting value.",
            "Each rule that fires adds its weight to every class that it allows.",
            f"The class with the most points wins; a tie goes to the {first}.",
            "A class's chance is exp(its points) divided by the sum of exp(points) over all classes.",
        ]

    def fitted(self, rule: Rule, weight: float | None = None) -> Rule:
        if rule.written:
            return replace(rule, weight=None)
        return replace(rule, weight=weight or _FIRST_WEIGHT) if rule.weight is None else rule

    def score(self, base: "RuleBase", fired: np.ndarray) -> Scored:
        # Rounding makes a tie on paper a tie here, whatever the order of the additions.
        total = (fired @ base.rule_points[base.learned] + base.start_points).round(9)
        odds = np.exp(total - total.max(axis=1, keepdims=True))
        chances = odds / odds.sum(axis=1, keepdims=True)
        return chances, chances.argmax(axis=1)

    def risk(
        self, base: "RuleBase", values: np.ndarray, scores: np.ndarray, feared: np.ndarray, good: np.ndarray
    ) -> np.ndarray:
        """The log-odds of a feared class."""
        return log_odds(scores[:, feared].sum(axis=1))

    def threshold_text(self, threshold: float, decision: str, feared: str) -> str:
        return f"from a chance of {100 / (1 + math.exp(-threshold)):.3g} % that {decision} is {feared}"


class ClassicKind(PageKind):
    """VC-DomLEM's rules. The class score compares the learning cases that the fired rules cover with each class."""

    name, scheme, gives_chances, missing_fires = "classic", "score", False, True
    without_rule = "the fired rules match that class best"

    def how_to_read(self, ordered: bool) -> list[str]:
        return ["The class whose learning cycles best match those of the fired rules wins (the class score)."]

    def summarise(self, base: "RuleBase") -> CaseSummary:
        by_class = base.table.values[np.argsort(base.table.ranks, kind="stable")]
        bits = np.packbits(base.fire(by_class).T[base.learned], axis=1)
        covers = base64.b64encode(zlib.compress(bits.tobytes())).decode()
        return CaseSummary(class_sizes=tuple(np.bincount(base.table.ranks).tolist()), covers=covers)

    def score(self, base: "RuleBase", fired: np.ndarray) -> Scored:
        return base.class_scorer(fired)

    def risk(
        self, base: "RuleBase", values: np.ndarray, scores: np.ndarray, feared: np.ndarray, good: np.ndarray
    ) -> np.ndarray:
        """By how much a feared class outscores the good ones."""
        return scores[:, feared].max(axis=1, initial=-1.0) - scores[:, good].max(axis=1, initial=-1.0)

    def threshold_text(self, threshold: float, decision: str, feared: str) -> str:
        return f"unless the class score of an ok class is more than {-threshold + 0.0:.4g} above that of {feared}"


PLAIN, WEIGHTED, CLASSIC = PlainKind(), WeightedKind(), ClassicKind()
KINDS: dict[Kind, PageKind] = {each.name: each for each in (PLAIN, WEIGHTED, CLASSIC)}


def kind_of(intercepts: Sequence[float] | None, otherwise: int | None) -> PageKind:
    """The kind of a page that has these starting values, or this class where no rule fires."""
    if otherwise is not None:
        return PLAIN
    return CLASSIC if intercepts is None else WEIGHTED


def log_odds(chance: np.ndarray | float) -> np.ndarray:
    """log(p / (1 - p)), kept finite, and rounded so that equal points give equal risks in any batch."""
    chance = np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return np.log(chance / (1 - chance)).round(9)


def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that are lower. A tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (2 * len(others))


class ClassScorer:
    """The class score of Błaszczyński, Greco and Słowiński (2007), on bitsets of the learning cases."""

    def __init__(self, base: "RuleBase") -> None:
        unions, summary = base.unions[base.learned], base.summary
        if summary is None:
            covers, ranks = base.fire(base.table.values).T[base.learned], base.table.ranks
        else:
            ranks = np.repeat(np.arange(len(summary.class_sizes)), summary.class_sizes)
            bits = np.frombuffer(zlib.decompress(base64.b64decode(summary.covers)), np.uint8)
            covers = np.unpackbits(bits.reshape(len(unions), (len(ranks) + 7) // 8), axis=1, count=len(ranks))
        # Rules with one conclusion act as one, so a case costs one OR per fired rule.
        self._unions, conclusion = np.unique(unions, axis=0, return_inverse=True)
        self._rules = [np.flatnonzero(conclusion == each) for each in range(len(self._unions))]
        self._covers = pack(covers)
        self._members = pack(self._unions[:, ranks])
        self._classes = pack(np.arange(unions.shape[1])[:, None] == ranks)
        self._class_sizes = np.bincount(ranks, minlength=unions.shape[1])

    def __call__(self, fired: np.ndarray) -> Scored:
        """Every class's score, and the winner among the classes that a fired rule allows (else -1)."""
        scores = np.empty((len(fired), len(self._classes)))
        active = np.zeros((len(fired), len(self._unions)), bool)  # whether a conclusion has a fired rule
        # Each fired rule takes a bitset, and a case far out may fire thousands.
        step = _WORDS // (self._classes.shape[1] + 1) // (fired.sum(axis=1).max(initial=0) // 128 + 1) + 1
        for rows in (slice(start, start + step) for start in range(0, len(fired), step)):
            # Conclusions × cases × words: the learning cases that the fired rules cover.
            covered = np.zeros((len(self._unions), len(fired[rows]), self._classes.shape[1]), np.uint64)
            for conclusion, rules in enumerate(self._rules):
                cases, places = np.nonzero(fired[rows, rules])
                cases, starts = np.unique(cases, return_index=True)
                covered[conclusion, cases] = np.bitwise_or.reduceat(self._covers[rules[places]], starts)
                active[rows][cases, conclusion] = True
            scores[rows] = self._scores(covered, active[rows])
        candidates = active @ self._unions
        best = np.where(candidates, scores, -np.inf).argmax(axis=1)
        return scores, np.where(candidates.any(axis=1), best, -1)

    def _scores(self, covered: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Cases × classes: the score for each class, less the score against it."""
        scores = np.empty((len(active), len(self._classes)))
        rightly_covered = covered & self._members[:, None]
        for rank, allows in enumerate(self._unions.T):
            pro = np.bitwise_or.reduce(covered[allows])
            contra = np.bitwise_or.reduce(covered[~allows])
            contra_right = np.bitwise_or.reduce(rightly_covered[~allows])
            contra_members = (active[:, ~allows] @ self._unions[~allows]) @ self._class_sizes
            in_favour = _score(_count(pro & self._classes[rank]), _count(pro), self._class_sizes[rank])
            scores[:, rank] = in_favour - _score(_count(contra_right), _count(contra), contra_members)
        return scores


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)


def _score(hits: np.ndarray, covered: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Confidence times coverage; 0 without a hit."""
    return hits * hits / np.maximum(covered * members, 1)
