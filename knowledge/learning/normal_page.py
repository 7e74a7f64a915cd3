"""What is normal as a page of rules, which the expert reads and edits like that of a decision.

Each end of a band is a rule: `IF Fn > 130 N THEN cycle is "unusual" or worse`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from drsa_expert.attributes import Attribute
from drsa_expert.core.rules import Condition, Rule
from knowledge.base.errors import InputError
from knowledge.base.wording import brief, rate_text, some
from knowledge.data.cases import Cases
from knowledge.data.columns import bracketed_unit
from knowledge.learning.applied_rules import attributes_in
from knowledge.learning.problem import Problem
from knowledge.policy.normal import Band, Normal, Relation, Relations
from knowledge.rules.book import Entry, RuleBook
from knowledge.rules.vocabulary import Vocabulary
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE, Decision

BAD, UNUSUAL, NORMAL = range(3)
_DECISION = Decision(column="", classes=("bad", "unusual", "normal"))


@dataclass(frozen=True, eq=False)
class NormalProblem(Problem):
    """The learning cycles as this page sees them: those outside a learned band are unusual."""

    normal: Normal = field(default_factory=Normal)

    @classmethod
    def of(cls, settings: Settings, cases: Cases, normal: Normal) -> "NormalProblem":
        """With each input's distance from what is expected of it among the columns."""
        names = list({name for each in normal.relations.values() for name in (*each.columns, *each.raw)})
        estimates = Relations(normal.relations, names).estimates(cases.matrix(names))
        expected, columns = dict(zip(normal.relations, estimates.T, strict=True)), {}
        with np.errstate(all="ignore"):
            for attribute, (name, is_ratio) in settings.against_expected.items():
                own, estimate = cases.column(name), expected.get(name, np.nan)
                columns[attribute] = np.nan_to_num(own / estimate if is_ratio else own - estimate, nan=np.nan)
        frame = pd.concat([cases.frame, pd.DataFrame(columns, index=cases.frame.index)], axis=1)
        return cls(settings, Cases(cases.ids, frame, cases.facts), NORMAL_PAGE, normal)

    @property
    def decision(self) -> Decision:
        """The classes of the page: a bad cycle stops the machine, and an unusual one is checked."""
        return _DECISION

    @property
    def attributes(self) -> list[str]:
        """Those that have a learned band."""
        return [band.attribute for band in self.normal.bands]

    @cached_property
    def oddness(self) -> np.ndarray:
        """How far each cycle lies outside a learned band, in widths of it; 0 inside all."""
        values, oddness = self.cases.matrix(self.attributes), np.zeros(len(self.cases))
        for own, band in zip(values.T, self.normal.bands, strict=True):
            width = band.high - band.low if band.low > -np.inf else band.high
            oddness = np.fmax(oddness, np.maximum(band.low - own, own - band.high) / (width or 1.0))
        return oddness

    @cached_property
    def all_ranks(self) -> np.ndarray:
        """Each cycle's class."""
        return np.where(self.oddness > 0, UNUSUAL, NORMAL)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """A decision's words, and each measured input against what is expected of it."""
        words = super().vocabulary
        units = {
            attribute: "" if is_ratio else self.settings.unit(name) or bracketed_unit(name)
            for attribute, (name, is_ratio) in self.settings.against_expected.items()
        }
        attributes = {name: Attribute(name, "unknown", unit=unit) for name, unit in units.items()}
        return replace(words, attributes={**words.attributes, **attributes}, units={**words.units, **units})


def with_learned_bands(book: RuleBook, normal: Normal) -> RuleBook:
    """The page with these bands in place of the learned ones. An end keeps its id, its note and its instruction.

    One that the expert has changed, locked, switched off or deleted stays as they left it.
    """
    own = [entry for entry in book.entries if entry.by_expert]
    taken = {band_end(entry.rule) for entry in (*own, *book.retired) if not entry.rule.written}
    earlier = {band_end(entry.rule): entry for entry in book.entries if not entry.by_expert}
    entries, next_id = [], book.next_id
    for band in normal.bands:
        for end in (Condition(band.attribute, "<", band.low), Condition(band.attribute, ">", band.high)):
            rule = Rule((end,), "<=", UNUSUAL)
            if math.isfinite(float(end.value)) and band_end(rule) not in taken:
                entries.append(replace(earlier.get(band_end(rule)) or Entry(f"R{next_id}", rule), rule=rule))
                next_id += band_end(rule) not in earlier
    return replace(book, entries=(*own, *entries), otherwise=NORMAL, next_id=next_id)


def band_end(rule: Rule) -> tuple[str, str] | None:
    """The attribute of a rule that is one end of a band, and `<` or `>`; None for any other rule."""
    if len(rule.conditions) != 1 or rule.relation != "<=":
        return None
    (condition,) = rule.conditions
    is_number = condition.operator != "=" and not isinstance(condition.value, str)
    return (condition.attribute, condition.operator[0]) if is_number else None


def bands_and_other_rules(book: RuleBook, settings: Settings, normal: Normal) -> tuple[list[Band], RuleBook]:
    """A page as it runs: its bands, and those of a person's rules that are no end of a band."""
    expected, bands, others = settings.against_expected, dict[tuple[str, str], Band](), []
    if book.entries and (book.intercepts is not None or book.otherwise != NORMAL):
        ending = f'OTHERWISE {NORMAL_PAGE} is "normal"'
        raise InputError(f"the page of what is normal has no weights, and ends in {ending}")
    for entry in book.active:
        name, side = band_end(entry.rule) or ("", "")
        if name in expected and (sensor := expected[name][0]) not in normal.relations:
            raise InputError(f"{entry.id}: nothing is expected of `{sensor}`, as no other input tells of it")
        is_against_usual = name in settings.life_features and settings.against_usual(name)
        if name in settings.inputs or name in expected or is_against_usual:
            condition, rule = entry.rule.conditions[0], entry.id if entry.by_expert else ""
            limit = float(condition.value)
            if condition.operator != side:  # A band includes its ends, and this rule fires on its own.
                limit = math.nextafter(limit, math.inf if side == "<" else -math.inf)
            band = bands.get((name, rule)) or Band(name, -math.inf, math.inf, rule, entry.rule.rank == BAD)
            band = replace(band, instruction=entry.instruction or band.instruction)
            bands[name, rule] = replace(band, low=limit) if side == "<" else replace(band, high=limit)
        elif used := [each for each in expected for tested in attributes_in([entry.rule]) if each in tested]:
            raise InputError(f"{entry.id}: `{used[0]}` can only stand alone, in a rule with one limit")
        else:
            others.append(entry)
    return list(bands.values()), RuleBook(tuple(others), otherwise=NORMAL)


def remarks(settings: Settings, normal: Normal, book: RuleBook) -> Iterator[str]:
    """The lines of the rule file's header: how the page gives a verdict, and what its names mean."""
    rate = rate_text(settings.verdict.false_alarm_rate)
    yield f"What is normal. The limits were set so that about {rate} of the held-out cycles break one or more."
    yield 'An "unusual" cycle gets check. Only your own rule for a "bad" one stops the machine.'
    if not normal.is_alone:
        yield "A learned limit gives only a notice if the verdict can't depend on its input. Yours always bind."
    tested = attributes_in(entry.rule for entry in book.entries)
    if any(map(settings.against_usual, tested)):
        yield "X_minus_usual is how far X lies above its usual value, which follows the recent cycles."
    if normal.relations:
        yield "X_to_expected is X divided by what other inputs make one expect; X_minus_expected is X less that:"
        yield from (f"  {_relation_text(each)}" for each in normal.relations.values())
        if any(each.raw for each in normal.relations.values()):
            yield "The inputs themselves may keep such a relation instead, as they did in learning; the nearer counts."
    if settings.recordings and any(name.endswith(("_shape", "_shape_minus_usual")) for name in tested):
        yield "X_shape is how wide the band round the curve of X must be to hold the cycle."
    if categories := [name for name in normal.seen if name in settings.inputs]:
        yield f"Unusual too: a value of {some(categories)} that no learning cycle had."


def _relation_text(relation: Relation) -> str:
    """`Fn ≈ 3 + 2.4 * Ft`, or `log(Fn) ≈ 0.9 + 0.98 * log(Ft)`"""
    columns = zip(relation.columns, relation.by_ratio, strict=True)
    name, *others = (f"log({each})" if by_ratio else each for each, by_ratio in columns)
    *factors, constant = map(brief, relation.coefficients)
    terms = [constant, *(f"{factor} * {other}" for factor, other in zip(factors, others, strict=True))]
    return f"{name} ≈ {' + '.join(terms).replace('+ -', '- ')}"
