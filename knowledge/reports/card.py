"""The operator's card: what the screen at the machine will say and when, on one sheet to print."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, cast

import numpy as np
import pandas as pd

from drsa_expert.core.rules import Condition, Operator
from knowledge.base.verdict import CHECK, OK, STOP
from knowledge.base.wording import brief, count, exact, listed, printable
from knowledge.policy.inputs import InputValues
from knowledge.policy.lives.past import Past
from knowledge.policy.model import Model
from knowledge.policy.pages import Page, feared
from knowledge.policy.policy import Policy
from knowledge.policy.promise import NO_LIMIT
from knowledge.policy.run import run
from knowledge.reports.document import (
    Block,
    Cells,
    Document,
    Figure,
    Figures,
    Section,
    Span,
    Table,
    filled,
    plain,
)
from knowledge.reports.plain_words import WHAT_TO_DO, in_plain_words, plain_names
from knowledge.rules.printing import bounds

_COMPARISONS = {">=": "is at least", ">": "is above", "<=": "is at most", "<": "is below", "=": "is"}
_OTHER_SIDE = {">=": "below", ">": "up to", "<=": "above", "<": "from"}
_SIGNS = {"stop": "■", "check": "▲", "ok": "✓"}
_MOST_MARGINS, _MOST_BANDS = 2, 12
_STEPS = 400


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
    model, settings, names = Model(policy), policy.settings, plain_names(policy.settings)
    chosen = [settings.decision(decision)] if decision else policy.pages
    pages = [policy.pages[name] for name in chosen if not policy.pages[name].decision.only_informs]
    usual = _usual_cycle(model, pages)
    found = [line for page in pages for line in _page_lines(policy, page)]
    found += [] if decision else [*_normal_lines(model), *_size_lines(policy)]
    found += [line for page in pages for line in _tried_lines(model, page, usual)]
    lines: list[CardLine] = []
    for line in found:
        if not any(kept.replaces(line) for kept in lines):
            lines = [*(kept for kept in lines if not line.replaces(kept)), line]

    def table(shown: Iterable[CardLine], title: str = "") -> Table:
        rows = [_row(model, line, names) for line in sorted(shown, key=lambda line: not line.conditions)]
        return Table(["", ""], rows, title=title, most=len(rows))

    def section(verdict: str, *blocks: Block) -> Section:
        return Section(f"{_SIGNS[verdict]} {verdict.upper()}: {WHAT_TO_DO[verdict]}", blocks, tone=verdict)

    needed, among = settings.lives.confirm
    wear = "For wear" + f", once {needed} of the last {among} cycles show it (until then, CHECK)" * (
        needed > 1
    )
    stops, checks = ([line for line in lines if line.level == level] for level in (STOP, CHECK))
    blocks: list[Block] = [
        Figures(figures)
        if (figures := [*_dressing(policy), *_margins(model, lines, usual, names)])
        else None,
        section(
            "stop",
            table((line for line in stops if not line.waits), "At once" * any(line.waits for line in stops)),
            table((line for line in stops if line.waits), f"{wear}. It holds until the wheel is dressed."),
        ),
        section(
            "check",
            table(checks),
            table(chain(*map(_loose_instructions, pages)), "At CHECK or STOP, do also what fits here"),
        ),
        section(
            "ok",
            f"When nothing above fits. {policy.promise}",
            table(chain(*map(_exceptions, pages)), "The expert's exceptions"),
        ),
    ]
    return Document(
        "Operator's card" + f", {decision} only" * bool(decision), blocks, facts, settings.simulated
    )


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
                yield from (
                    "- " + ": ".join(plain(cell) for cell in row if isinstance(cell, tuple))
                    for row in block.rows
                )
            else:
                yield str(block)

    title = f"{card.title}: {card.facts}" + ", learned from simulated data" * card.simulated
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
            yield CardLine(
                level,
                f"{page.name} {'is' if is_sure else 'may be'} {classes[rule.rank]}",
                rule.conditions,
                "" if rule.conditions else "always",
                entry.instruction,
                waits=level == STOP and wears and not rule.written,
                origin="written" if rule.written else "learned",
            )
    if promise is None:
        return
    if not is_informed or promise.threshold == -NO_LIMIT:
        yield CardLine(CHECK, f"too little was learned about {page.name}", words="always")
        return
    doubt = f"{page.name} may be {_feared_text(page)}"
    yield from (CardLine(CHECK, doubt, wider) for wider in page.margins(promise).values())
    for rank in np.flatnonzero(page.verdict_levels).tolist():
        level, meaning = int(page.verdict_levels[rank]), f"{page.name} is {classes[rank]}"
        if can_outvote or rank == page.book.otherwise:
            words = "several values together show it" if can_outvote else f"no line for {page.name} fits"
            yield CardLine(level, meaning, words=words, waits=level == STOP and wears)
    if can_outvote or promise.predictor_threshold is not None:
        yield CardLine(CHECK, doubt, words="the values together look like a bad part's")


def _feared_text(page: Page) -> str:
    return " or ".join(np.array(page.decision.classes)[feared(page.decision)])


def _exceptions(page: Page) -> Iterator[CardLine]:
    for entry, conclusion in zip(page.book.entries, page.conclusions, strict=True):
        if entry.rule.written and entry.rule.relation in (">=", "!="):
            meaning = f"{page.name} counts as {conclusion}; a learned STOP becomes CHECK"
            yield CardLine(OK, meaning, entry.rule.conditions, instruction=entry.instruction)


def _loose_instructions(page: Page) -> Iterator[CardLine]:
    """Those of learned rules that can be outvoted, and so have no line."""
    for entry, warns in zip(page.book.entries, page.warns, strict=True):
        if page.base.form.can_outvote and warns and entry.instruction and not entry.by_expert:
            yield CardLine(CHECK, page.name, entry.rule.conditions, instruction=entry.instruction)


def _normal_lines(model: Model) -> Iterator[CardLine]:
    """A person's limits; and the first learned bands, where nothing else judges a cycle."""
    policy = model.policy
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
        words = f"{band.attribute} is {ends}{_unit(model, band.attribute)}"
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


def _levels(model: Model, pages: Sequence[Page], values: np.ndarray) -> np.ndarray:
    assessment = run(model, InputValues(values, past=Past()), rules_only=True, what_if=True)
    return np.asarray(np.max([assessment.level_of(page.name) for page in pages], axis=0))


def _made_up_cycles(model: Model) -> np.ndarray:
    """Rows in which each input is spread as it was in learning, and none is missing."""
    cycles = model.inputs.sample[:: len(model.inputs.sample) // _STEPS + 1]
    return pd.DataFrame(cycles).ffill().to_numpy()


def _usual_cycle(model: Model, pages: Sequence[Page]) -> np.ndarray | None:
    """The middle one of the made-up cycles that the pages pass; None if they pass none."""
    cycles = _made_up_cycles(model)
    passed = cycles[_levels(model, pages, cycles) == OK] if pages else cycles
    return passed[len(passed) // 2] if len(passed) else None


def _tried_lines(model: Model, page: Page, usual: np.ndarray | None) -> Iterator[CardLine]:
    """Where no rule states the verdict's limits: where it changes as one input moves away from a usual cycle."""
    if usual is None or not (page.base.form.can_outvote or page.name in model.risk_predictors):
        return
    inputs, limits = model.inputs, [each for rule in page.base.rules for each in rule.conditions]
    for name in (each.name for each in page.attributes if each.name in inputs.names):
        (column,) = inputs.columns([name])
        known = np.array(model.policy.inputs[column].quantiles)
        if inputs.levels[column] or np.isnan(known).all():
            continue
        steps = np.linspace(np.nanmin(known), np.nanmax(known), _STEPS)
        decimals = 2 - int(np.floor(np.log10(np.ptp(steps) or 1)))
        steps = np.union1d(steps.round(decimals), [each.value for each in limits if each.attribute == name])
        cycles = np.where(np.arange(len(usual)) == column, steps[:, None], usual)
        levels = _levels(model, [page], cycles)
        for level in (STOP, CHECK) if page.base.form.can_outvote else (CHECK,):
            meaning = f"{page.name} {'is' if level == STOP else 'may be'} {_feared_text(page)}"
            waits = level == STOP and page.name in model.lives.wearing
            above, below = (
                steps[(levels >= level) & side] for side in (steps > usual[column], steps < usual[column])
            )
            found = [Condition(name, ">=", float(each)) for each in above[:1]]
            for each in found + [Condition(name, "<=", float(each)) for each in below[-1:]]:
                yield CardLine(level, meaning, (each,), waits=waits, origin="tried")


def _row(model: Model, line: CardLine, names: dict[str, str]) -> Cells:
    """When the line holds; then what it means, the inputs' names in the study, and what to do."""
    tests, logged = [], []
    for part in bounds(line.conditions):
        name, comparison = part[0].attribute, "is from" if part[1:] else _COMPARISONS[part[0].operator]
        values = " to ".join(
            each.value if isinstance(each.value, str) else exact(each.value) for each in part
        )
        tests.append(f"{in_plain_words(name, names)} {comparison} {values}{_unit(model, name)}")
        logged += [name] if in_plain_words(name, names) != name else []
    when = (
        Span(" and ".join(tests), "strong") if tests else in_plain_words(line.words, names),
        ", with all else as usual" * (line.origin == "tried"),
    )
    names_as_logged = Span(f" ({', '.join(logged)})" if logged else "", "quiet")
    return [
        when,
        (line.meaning, names_as_logged, Span(line.instruction and f"\n→ {line.instruction}", "strong")),
    ]


def _unit(model: Model, name: str) -> str:
    """With a space before it, if there is one."""
    units = dict(zip(model.inputs.attributes, model.inputs.units, strict=True))
    return f" {units.get(name, '')}".rstrip()


def _dressing(policy: Policy) -> Iterator[Figure]:
    if countdown := policy.lives.countdown:
        interval = f"every {count(countdown.fixed_count, 'cycle')}"
        yield Figure("Dress the wheel", interval, "or, while the screen is on, when it says so")
    elif policy.settings.data.life:
        yield Figure("Dress the wheel", "at a STOP", "too few wheels have worn out to give an interval")


def _margins(
    model: Model, lines: Sequence[CardLine], usual: np.ndarray | None, names: dict[str, str]
) -> list[Figure]:
    """How far a usual cycle is from the first limit on an input, for the inputs with the least room."""
    if usual is None:
        return []
    inputs, found = model.inputs, []
    spread, values = inputs.with_quantities(_made_up_cycles(model)), inputs.with_quantities(usual[None])[0]
    for (limit,) in (line.conditions for line in lines if len(line.conditions) == 1):
        if (
            limit.attribute in inputs.attributes
            and not isinstance(limit.value, str)
            and limit.operator != "="
        ):
            (column,), unit = inputs.columns([limit.attribute]), _unit(model, limit.attribute)
            margin = abs(limit.value - values[column])
            figure = Figure(
                f"Keep {in_plain_words(limit.attribute, names)}",
                f"{_OTHER_SIDE[limit.operator]} {exact(limit.value)}{unit}",
                f"usually {brief(values[column])}{unit}: a margin of {brief(margin, 2)}{unit}",
            )
            found.append((margin / (np.std(spread[:, column]) or 1), figure))
    nearest: dict[str, Figure] = {}
    for _, figure in sorted(found, key=lambda each: each[0]):
        nearest.setdefault(figure.label, figure)
    return list(nearest.values())[:_MOST_MARGINS]
