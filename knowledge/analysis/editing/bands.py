"""Bands, as in `Fn: ok below 92 N, check from 92, stop from 113`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition
from knowledge.base.verdict import Verdict
from knowledge.base.wording import brief, exact


class Edge(NamedTuple):
    """A cut through an attribute's values. Edges compare by their place, from low to high."""

    code: float
    """A number; for text, half way between the positions of two levels."""
    closes_lower: bool = False
    """Whether the number itself lies below the cut, as in `x > 5` and `x <= 5`."""

    @classmethod
    def of(cls, condition: Condition, attribute: Attribute) -> "Edge":
        """Where a comparison changes between true and false."""
        code, closes_lower = attribute.code(condition.value), condition.operator in (">", "<=")
        if attribute.levels:
            return cls(code + 0.5 if closes_lower else code - 0.5)
        return cls(code, closes_lower)

    def is_at(self, other: "Edge") -> bool:
        """Whether two edges are the same, but for the rounding of a threshold on a formula."""
        return self.closes_lower == other.closes_lower and math.isclose(self.code, other.code, rel_tol=1e-6)


class Threshold(NamedTuple):
    """A condition of a rule, or of its margin, on which the verdict may turn."""

    rule: str
    attribute: str
    is_margin: bool = False


@dataclass(frozen=True)
class Limit:
    """A place where the verdict changes."""

    edge: Edge
    below: Verdict
    above: Verdict
    value: float | str
    """The number at the edge; for text, the first level on the graver side."""
    rules: tuple[str, ...]
    """The ids of the rules that have a threshold here, or whose margin ends here."""
    is_margin: bool
    """Whether the escape rate draws it, at a distance from the rules' own thresholds."""
    through: str
    """The derived quantity whose threshold draws it, if no rule on the attribute itself does."""

    @property
    def rises(self) -> bool:
        """Whether the graver verdict is that of the higher values."""
        return self.above.level > self.below.level

    @property
    def verdict(self) -> Verdict:
        """The graver of the two verdicts, by which people call the limit."""
        return self.above if self.rises else self.below

    @property
    def shown(self) -> str:
        """The value as text. A threshold is never rounded."""
        if isinstance(self.value, str):
            return self.value
        return brief(self.value, 6) if self.through else exact(self.value)


@dataclass(frozen=True)
class Bands:
    """The verdict of some rules along one attribute, while all other values are held."""

    attribute: Attribute
    unit: str
    lowest: Verdict
    """The verdict below all limits."""
    limits: list[Limit]
    """The places where the verdict changes, from low to high. For text, in the order of its levels."""
    familiar: tuple[float, float] = (-math.inf, math.inf)
    """Outside this range a value gets check even where the rules allow ok."""
    causes: tuple[str, str] = ("", "")
    """Why, below and above that range: the value is unusual, or a decision's predictor objects."""

    @classmethod
    def of(
        cls,
        attribute: Attribute,
        unit: str,
        verdicts: Sequence[Verdict],
        edges: Mapping[Edge, Sequence[Threshold]],
    ) -> "Bands":
        """From some edges, low to high with the thresholds on each, and the verdicts below, between and above them."""
        limits = []
        for (edge, thresholds), (below, above) in zip(edges.items(), pairwise(verdicts), strict=True):
            if below != above:
                graver_side = 0.5 if above.level > below.level else -0.5
                value = attribute.value(edge.code + graver_side) if attribute.levels else edge.code
                drawing = [each for each in thresholds if each.attribute == attribute.name] or thresholds
                rules = tuple(dict.fromkeys(each.rule for each in drawing))
                is_margin = bool(drawing) and all(each.is_margin for each in drawing)
                through = drawing[0].attribute if drawing and drawing[0].attribute != attribute.name else ""
                limits.append(Limit(edge, below, above, value, rules, is_margin, through))
        return cls(attribute, unit, verdicts[0], limits)

    def verdict_at(self, value: float | str) -> Verdict:
        """The verdict for one value of the attribute."""
        code = self.attribute.code(value)
        verdict = next((each.above for each in self.limits[::-1] if each.edge <= Edge(code)), self.lowest)
        is_familiar = self.familiar[0] < code < self.familiar[1]
        return Verdict.CHECK if verdict == Verdict.OK and not is_familiar else verdict

    @property
    def text(self) -> str:
        """The bands in one line."""
        words = self._level_words() if self.attribute.levels else self._number_words()
        return f"{self.attribute.name}: {words}"

    @property
    def unfamiliar_text(self) -> str:
        """Where an ok band gets check all the same: `check also below about 41 N: Fn is unusual`. Else empty."""
        sides = [
            f"{side} about {brief(end, 3)} {self.unit}".rstrip() + f": {cause}"
            for side, end, cause in zip(("below", "above"), self.familiar, self.causes, strict=True)
            if math.isfinite(end)
        ]
        return f"check also {'; '.join(sides)}" if sides else ""

    def _level_words(self) -> str:
        by_verdict: dict[Verdict, list[str]] = {}
        for level in self.attribute.levels:
            by_verdict.setdefault(self.verdict_at(level), []).append(level)
        return "; ".join(f"{verdict} for {', '.join(levels)}" for verdict, levels in by_verdict.items())

    def _number_words(self) -> str:
        limits = self.limits
        if not limits:
            return f"{self.lowest} at any value"
        # While the verdict gets milder from the low end, each band is told by its end: `stop up to 3`.
        by_end = max(len(list(takewhile(lambda limit: not limit.rises, limits))), 1)
        parts = [
            f"{limit.below} {'up to' if limit.edge.closes_lower else 'below'} {limit.shown}"
            for limit in limits[:by_end]
        ]
        parts[0] = f"{parts[0]} {self.unit}".rstrip()
        for limit, following in zip_longest(limits[by_end - 1 :], limits[by_end:]):
            side = "above" if limit.edge.closes_lower else "from"
            is_one_value = following and following.edge.code == limit.edge.code
            parts.append(f"{limit.above} {'at' if is_one_value else side} {limit.shown}")
        return ", ".join(parts)
