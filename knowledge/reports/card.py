"""The operator's card: what the screen at the machine will say and when, on one sheet to print."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from drsa_expert.core.rules import Condition, Operator
from knowledge.base.verdict import CHECK, OK, STOP
from knowledge.base.wording import brief, count, exact, listed, printable
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.past import Past
from knowledge.policy.model import Model
from knowledge.policy.pages import Page
from knowledge.policy.policy import Policy
from knowledge.policy.promise import NO_LIMIT
from knowledge.policy.run import run
from knowledge.reports.document import Block, Document, Figure, Figures, Section, Span, Table, filled, plain
from knowledge.reports.plain_words import WHAT_TO_DO, in_plain_words, plain_names
from knowledge.rules.printing import bounds

_COMPARISONS = {">=": "is at least", ">": "is above", "<=": "is at most", "<": "is below", "=": "is"}
_OTHER_SIDE = {">=": "below", ">": "up to", "<=": "above", "<": "from"}
_HEADINGS = {"stop": "■ STOP", "check": "▲ CHECK", "ok": "✓ OK"}
_MOST_MARGINS, _MOST_BANDS, _STEPS = 2, 12, 400


@dataclass(frozen=True)
class CardLine:
    """Where `conditions` hold, or else where `words` are true, the screen says check or stop."""

    level: int
    meaning: str
    conditions: tuple[Condition, ...] = ()
    words: str = ""
    instruction: str = ""
    waits: bool = False
    """Whether it is a stop for wear, which further cycles have to confirm."""
    origin: Literal["written", "learned", "tried"] = "learned"
    """A limit that was `tried` holds where the other inputs are as usual."""

    def replaces(self, other: "CardLine") -> bool:
        """Whether it holds wherever the other does, and asks as much of the operator."""
        return (
            bool(self.conditions)
            and all(any(_implies(its, own) for its in other.conditions) for own in self.conditions)
            and (self.level, not self.waits) >= (other.level, not other.waits)
            and other.instruction in ("", self.instruction)
            and (self.origin != "tried" or (other.origin != "written" and len(other.conditions) == 1))
        )


def _implies(strict: Condition, wide: Condition) -> bool:
    if (strict.attribute, strict.operator[0]) != (wide.attribute, wide.operator[0]):
        return False
    if strict.value == wide.value:
        return "=" in wide.operator or "=" not in strict.operator
    if isinstance(strict.value, str) or isinstance(wide.value, str) or wide.operator == "=":
        return False
    return (strict.value > wide.value) == (wide.operator[0] == ">")


def card_document(policy: Policy, facts: str = "", decision: str | None = None) -> Document:
    """The card of all that has a part in the verdict, or of one decision."""
    chosen = [policy.pages[policy.settings.decision(decision)]] if decision else policy.pages.values()
    card = _Card(policy, pages := [page for page in chosen if not page.decision.only_informs])
    found = [line for page in pages for line in _page_lines(policy, page)]
    found += [] if decision else [*_normal_lines(policy, card.units), *_size_lines(policy)]
    found += [line for page in pages for line in card.tried_lines(page)]
    lines: list[CardLine] = []
    for line in found:
        if not any(kept.replaces(line) for kept in lines):
            lines = [*(kept for kept in lines if not line.replaces(kept)), line]
    needed, among = policy.settings.lives.confirm
    once = f", once {needed} of the last {among} cycles show it (until then, CHECK)" if needed > 1 else ""
    at_once, for_wear = [x for x in lines if x.level == STOP and not x.waits], [x for x in lines if x.waits]
    tables: dict[str, list[Block]] = {
        "stop": [
            card.table(at_once, "At once" if for_wear else ""),
            card.table(for_wear, f"For wear{once}. It holds until the wheel is dressed."),
        ],
        "check": [
            card.table(line for line in lines if line.level == CHECK),
            card.table(_loose_instructions(pages), "At CHECK or STOP, do also what fits here"),
        ],
        "ok": [
            f"When nothing above fits. {policy.promise}",
            card.table(_exceptions(pages), "The expert's exceptions"),
        ],
    }
    blocks: list[Block] = [Figures([*_dressing(policy), *card.margins(lines)])]
    blocks += [Section(f"{_HEADINGS[each]}: {WHAT_TO_DO[each]}", tables[each], tone=each) for each in tables]
    title = f"Operator's card, {decision} only" if decision else "Operator's card"
    return Document(title, blocks, facts, policy.settings.simulated)


def card_text(card: Document) -> str:
    """The card as plain text, with a line for each limit, however long."""

    def lines(blocks: Iterable[Block]) -> Iterator[str]:
        for block in filled(blocks):
            if isinstance(block, Section):
                yield from ("", block.title, *(f"  {line}" for line in lines(block.blocks)))
            elif isinstance(block, Figures):
                yield from (f"{each.label} {each.value} ({each.note})" for each in block.figures)
            elif isinstance(block, Table):
                yield from filter(None, [block.title])
                for row in block.rows:
                    yield "- " + ": ".join(plain(cell) for cell in row if isinstance(cell, tuple))
            else:
                yield str(block)

    title = f"{card.title}: {card.facts}" + (", learned from simulated data" if card.simulated else "")
    return "".join(printable(line.replace("\n", " ")) + "\n" for line in (title, *lines(card.blocks)))


def _page_lines(policy: Policy, page: Page) -> Iterator[CardLine]:
    """The rules that give a verdict by themselves, their margins, and words for what no rule states."""
    promise, classes = policy.promises.get(page.name), page.decision.classes
    is_informed, wears = promise is None or promise.informed, page.name in policy.lives.wearing
    can_outvote = page.base.form.can_outvote
    for entry, warns in zip(page.book.entries, page.warns, strict=True):
        rule = entry.rule
        if rule.relation in ("<=", "=") and warns and (entry.by_expert or (is_informed and not can_outvote)):
            is_sure = rule.written or not can_outvote
            level = int(page.verdict_levels[rule.rank]) if is_sure else CHECK
            meaning = f"{page.name} {'is' if is_sure else 'may be'} {classes[rule.rank]}"
            line = CardLine(level, meaning, rule.conditions, "always", entry.instruction)
            waits = level == STOP and wears
            yield replace(line, origin="written") if rule.written else replace(line, waits=waits)
    if promise is None:
        return
    if not is_informed or promise.threshold == -NO_LIMIT:
        yield CardLine(CHECK, f"too little was learned about {page.name}", words="always")
        return
    doubt = f"{page.name} may be {page.feared_text}"
    yield from (CardLine(CHECK, doubt, wider) for wider in page.margins(promise).values())
    for rank in np.flatnonzero(page.verdict_levels).tolist():
        level, meaning = int(page.verdict_levels[rank]), f"{page.name} is {classes[rank]}"
        if can_outvote or rank == page.book.otherwise:
            words = "several values together show it" if can_outvote else f"no line for {page.name} fits"
            yield CardLine(level, meaning, words=words, waits=level == STOP and wears)
    if can_outvote or promise.predictor_threshold is not None:
        yield CardLine(CHECK, doubt, words="the values together look like a bad part's")


def _exceptions(pages: Sequence[Page]) -> Iterator[CardLine]:
    for page in pages:
        for entry, conclusion in zip(page.book.entries, page.conclusions, strict=True):
            if entry.rule.written and entry.rule.relation in (">=", "!="):
                meaning = f"{page.name} counts as {conclusion}; a learned STOP becomes CHECK"
                yield CardLine(OK, meaning, entry.rule.conditions, instruction=entry.instruction)


def _loose_instructions(pages: Sequence[Page]) -> Iterator[CardLine]:
    """Those of learned rules that can be outvoted, and so have no line."""
    for page in pages:
        for entry, warns in zip(page.book.entries, page.warns, strict=True):
            if page.base.form.can_outvote and warns and entry.instruction and not entry.by_expert:
                yield CardLine(CHECK, page.name, entry.rule.conditions, instruction=entry.instruction)


def _normal_lines(policy: Policy, units: Mapping[str, str]) -> Iterator[CardLine]:
    """A person's limits; and the first learned bands, where nothing else judges a cycle."""
    for band in (band for band in policy.bands if band.rule):
        for side, end in (("<", band.low), (">", band.high)):
            # A limit that belongs to the bad side is stored as the nearest number inside the band.
            limit, level = float(f"{end:.12g}"), STOP if band.stops else CHECK
            test = Condition(band.attribute, cast(Operator, side if limit == end else f"{side}="), limit)
            if np.isfinite(end):
                yield CardLine(level, "the expert's limit", (test,), "", band.instruction, origin="written")
    learned = [band for band in policy.bands if not band.rule and band.attribute in policy.settings.inputs]
    for band in learned[:_MOST_BANDS] if policy.normal.is_alone else ():
        sides = (("below", band.low), ("above", band.high))
        ends = " or ".join(f"{side} {exact(end)}" for side, end in sides if np.isfinite(end))
        words = f"{band.attribute} is {ends}{units[band.attribute]}"
        yield CardLine(CHECK, "unusual", words=words, instruction=band.instruction)
    yield from _page_lines(policy, policy.own_rules) if policy.own_rules else ()
    yield CardLine(CHECK, "look at the sensor too", words="a value that matters is missing, stuck or unusual")
    if policy.lives.wearing and (calm := policy.settings.lives.calm):
        yield CardLine(CHECK, "it may come back", words=f"one of the last {calm} cycles showed wear")
    if policy.settings.data.per:
        yield CardLine(CHECK, "it is being run in", words=f"the {listed(policy.settings.data.per)} is new")


def _size_lines(policy: Policy) -> Iterator[CardLine]:
    for name, target in policy.settings.targets.items():
        promise, unit = policy.promises.get(name), f" {policy.settings.unit(name)}".rstrip()
        band = f"{target.band}{unit}" if target.band and not target.by else "see the drawing"
        if promise and not promise.informed:
            yield CardLine(CHECK, f"{name} can't be predicted", words="always")
        elif promise:
            near = f"within {brief(-promise.threshold, 2)}{unit} of" if promise.threshold < 0 else "near"
            waits = name in policy.lives.wearing
            yield CardLine(STOP, band, words=f"{name} is predicted out of tolerance", waits=waits)
            yield CardLine(CHECK, band, words=f"{name} is predicted {near} a limit")
    if policy.settings.lives.run_to_end and policy.lives.countdown:
        yield CardLine(STOP, "the wheel is used up", words="the screen says to dress now")


def _dressing(policy: Policy) -> Iterator[Figure]:
    if countdown := policy.lives.countdown:
        interval = f"every {count(countdown.fixed_count, 'cycle')}"
        yield Figure("Dress the wheel", interval, "or, while the screen is on, when it says so")
    elif policy.settings.data.life:
        yield Figure("Dress the wheel", "at a STOP", "too few wheels have worn out to give an interval")


class _Card:
    """Words for the lines, and what trying some pages on made-up cycles shows."""

    def __init__(self, policy: Policy, pages: Sequence[Page]) -> None:
        self._model, self._names = Model(policy), plain_names(policy.settings)
        inputs = self._inputs = self._model.inputs
        units = {name: f" {inputs.units[column]}".rstrip() for name, column in inputs.column.items()}
        self.units, sample = defaultdict(str, units), inputs.sample[:: len(inputs.sample) // _STEPS + 1]
        # Each input is spread as it was in learning, and none is missing.
        cycles = self._cycles = pd.DataFrame(sample).ffill().to_numpy()
        passed = cycles[self._levels(pages, cycles) == OK]
        self._usual = passed[len(passed) // 2] if len(passed) else None

    def table(self, lines: Iterable[CardLine], title: str = "") -> Table:
        """When each line holds; then what it means, the inputs' names in the study, and what to do."""
        rows = []
        for line in sorted(lines, key=lambda line: not line.conditions):
            tests = " and ".join(map(self._test, bounds(line.conditions)))
            when = Span(tests, "strong") if tests else in_plain_words(line.words, self._names)
            names = dict.fromkeys(each.attribute for each in line.conditions)
            logged = ", ".join(name for name in names if in_plain_words(name, self._names) != name)
            to_do = Span(line.instruction and f"\n→ {line.instruction}", "strong")
            proviso = ", with all else as usual" if line.origin == "tried" else ""
            rows.append([(when, proviso), (line.meaning, Span(logged and f" ({logged})", "quiet"), to_do)])
        return Table(["", ""], rows, title=title, most=len(rows))

    def tried_lines(self, page: Page) -> Iterator[CardLine]:
        """Where no rule states the verdict's limits: where it changes as one input moves away from a usual cycle."""
        model, usual, can_outvote = self._model, self._usual, page.base.form.can_outvote
        if usual is None or not (can_outvote or page.name in model.risk_predictors):
            return
        conditions = [each for rule in page.base.rules for each in rule.conditions]
        for name in (each.name for each in page.attributes if each.name in self._inputs.names):
            known = np.array(model.policy.inputs[column := self._inputs.column[name]].quantiles)
            if self._inputs.levels[column] or np.isnan(known).all():
                continue
            steps = np.linspace(np.nanmin(known), np.nanmax(known), _STEPS)
            limits = [each.value for each in conditions if each.attribute == name]
            steps = np.union1d(steps.round(2 - int(np.floor(np.log10(np.ptp(steps) or 1)))), limits)
            levels = self._levels([page], np.where(np.arange(len(usual)) == column, steps[:, None], usual))
            for level in (STOP, CHECK) if can_outvote else (CHECK,):
                meaning = f"{page.name} {'is' if level == STOP else 'may be'} {page.feared_text}"
                waits, flagged = level == STOP and page.name in model.lives.wearing, steps[levels >= level]
                above = [Condition(name, ">=", each) for each in flagged[flagged > usual[column]].tolist()]
                below = [Condition(name, "<=", each) for each in flagged[flagged < usual[column]].tolist()]
                for nearest in above[:1] + below[-1:]:
                    yield CardLine(level, meaning, (nearest,), waits=waits, origin="tried")

    def margins(self, lines: Sequence[CardLine]) -> list[Figure]:
        """How far a usual cycle is from the first limit on an input, for the inputs with the least room."""
        if self._usual is None:
            return []
        inputs, nearest = self._inputs, dict[str, tuple[float, Figure]]()
        spread, usual = inputs.with_quantities(self._cycles), inputs.with_quantities(self._usual[None])[0]
        for (limit,) in (line.conditions for line in lines if len(line.conditions) == 1):
            name, column = limit.attribute, inputs.column.get(limit.attribute)
            if column is None or isinstance(limit.value, str) or limit.operator == "=":
                continue
            margin, unit = abs(limit.value - usual[column]), self.units[name]
            room = margin / (np.std(spread[:, column]) or 1)
            if name not in nearest or room < nearest[name][0]:
                side = f"{_OTHER_SIDE[limit.operator]} {exact(limit.value)}{unit}"
                note = f"usually {brief(usual[column])}{unit}: a margin of {brief(margin, 2)}{unit}"
                nearest[name] = room, Figure(f"Keep {in_plain_words(name, self._names)}", side, note)
        return [figure for _, figure in sorted(nearest.values(), key=lambda each: each[0])[:_MOST_MARGINS]]

    def _levels(self, pages: Sequence[Page], values: np.ndarray) -> np.ndarray:
        said = run(self._model, InputValues(values, past=Past()), rules_only=True, what_if=True)
        return said.level_of(*(page.name for page in pages))

    def _test(self, ends: Sequence[Condition]) -> str:
        """One condition in words, or the two ends of a range."""
        name, comparison = ends[0].attribute, "is from" if ends[1:] else _COMPARISONS[ends[0].operator]
        values = " to ".join(exact(each.value) for each in ends)
        return f"{in_plain_words(name, self._names)} {comparison} {values}{self.units[name]}"
