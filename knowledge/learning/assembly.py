"""Putting together the policy of a snapshot. This is the last step that sees the learning cycles."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from drsa_expert.core.rules import Rule
from features.signals.formula import Formula, parse_formula
from features.tables.times import date_order
from knowledge.base.verdict import OK
from knowledge.learning.applied_rules import AppliedRules, attributes_in
from knowledge.learning.life_models import usual_start
from knowledge.learning.normal import learn_normal
from knowledge.learning.normal_page import bands_and_other_rules, with_learned_bands
from knowledge.learning.prediction import measured_rows
from knowledge.policy.normal import Band
from knowledge.policy.policy import Input, Policy
from knowledge.settings.schema import Settings
from knowledge.settings.sections import NORMAL_PAGE

if TYPE_CHECKING:
    from knowledge.learning.snapshot import Snapshot

_QUANTILES = 200
_MOST_COMPARED = 4_000


def assemble(snapshot: "Snapshot") -> Policy:
    """The policy that the snapshot's rules, predictors and promises make."""
    settings, cases, normal = snapshot.settings, snapshot.cases, snapshot.normal
    bands, others = bands_and_other_rules(snapshot.normal_book, settings, normal)
    persons = _persons_rules(snapshot)
    binding = attributes_in([*persons, *(entry.rule for entry in others.entries)])
    used = [*(name for name, _ in _uses(snapshot)), *binding]
    used = [name for name in used if name not in settings.against_expected]
    quantities = _quantities(settings, used)
    counting = snapshot.life_predictor.ensemble.inputs if snapshot.life_predictor else ()

    # Nobody can try on one cycle what another value would do to a person's rule, a count or a tolerance.
    vital = _sources(settings, [*binding, *settings.tolerance_columns, *counting * settings.lives.run_to_end])
    required = {*used, *_sources(settings, used), *vital}.union(*(each.names for each in quantities.values()))
    if normal.is_alone:
        required |= normal.sensors.keys() - set(normal.often_missing)
        vital |= normal.sensors.keys()
    vital |= {name for name in normal.sensors if settings.inputs[name].role == "setting"}
    vital |= required & normal.seen.keys()
    # An edit may bring in a feature of a recording that learning left unwatched.
    unwatched = required - normal.sensors.keys()
    bands += [Band(name, *ends) for name, ends in normal.accepted.items() if name in unwatched]

    features = settings.life_features.keys() & {*required, *counting}
    wanted = {*required, *normal.sensors, *features, *_sources(settings, features)}
    wanted.update((band.attribute for band in bands), *(each.columns for each in normal.relations.values()))
    if snapshot.lives.freshness and any(not settings.life_features[name].is_usual for name in features):
        wanted |= snapshot.lives.freshness.weights.keys()
    compared = {each.source for n, each in settings.life_features.items() if each.is_usual and n in wanted}
    # Even where raw values are judged, a new machine whose sensors read otherwise must be noticed.
    compared |= required if settings.data.per else set()
    followed = [name for name in settings.sensors if name in compared]
    wanted |= {*followed, *(settings.feature_of(name, "usual") for name in followed)}

    def described(name: str) -> Input:
        values, levels = np.sort(cases.column(name)), cases.facts.levels.get(name, ())
        places = np.linspace(0, len(values) - 1, min(len(values), _QUANTILES)).round().astype(int)
        quantiles = tuple(values[places].tolist())
        return Input(name, settings.unit(name), levels, name in required, name in vital, quantiles)

    pages = {name: rules.page for name, rules in snapshot.rules.items()}
    units = {each.name: each.unit for page in pages.values() for each in page.attributes}
    return Policy(
        settings=settings,
        version=snapshot.number,
        digest=snapshot.digest,
        inputs=tuple(
            described(name) for name in (*settings.inputs, *settings.life_features) if name in wanted
        ),
        quantities=tuple(Input(name, units.get(name, settings.unit(name))) for name in quantities),
        sample_size=min(len(cases), _MOST_COMPARED),
        date_order=date_order(cases.frame[settings.data.time].to_numpy()) if settings.data.time else "",
        baseline=cases.facts.baseline,
        normal=normal,
        bands=tuple(bands),
        own_rules=AppliedRules(snapshot.pages[NORMAL_PAGE].problem, others).page if others.entries else None,
        pages=pages,
        predictors=snapshot.predictors,
        promises=snapshot.promises,
        risk_predictors=snapshot.risk_predictors,
        lives=snapshot.lives,
        usual=usual_start(settings, cases, followed, [each for rule in persons for each in rule.conditions]),
        life_predictor=snapshot.life_predictor,
    )


def with_normal(snapshot: "Snapshot") -> "Snapshot":
    """The snapshot with what is normal learned for its models. The expert's edits of that page stay."""
    settings, cases, learned_rows = snapshot.settings, snapshot.cases, dict[str, list[np.ndarray]]()
    uses = _uses(snapshot)
    for name, rows in uses:
        for source in sorted(settings.sources_of(name)):
            learned_rows.setdefault(source, []).append(rows)
    counting = snapshot.life_predictor.ensemble.inputs if snapshot.life_predictor else ()
    raw = (name for name in (*dict(uses), *counting) if not settings.against_usual(name))
    judged = _sources(settings, raw) & learned_rows.keys()
    tested = attributes_in(entry.rule for entry in snapshot.normal_book.entries if entry.by_expert)
    wanted = _sources(settings, settings.against_expected.keys() & tested)
    is_good = snapshot.deserved <= OK
    is_alone = _is_alone(snapshot, int((~is_good).sum()))
    if is_alone and is_good.mean() > 0.5:  # The few bad cycles must not count as normal.
        cases = cases.take(np.flatnonzero(is_good))
        learned_rows = {name: [np.arange(len(cases))] for name in learned_rows}
    normal = learn_normal(settings, cases, learned_rows, judged, wanted, is_alone)
    return snapshot.replaced(normal=normal, normal_book=with_learned_bands(snapshot.normal_book, normal))


def _is_alone(snapshot: "Snapshot", faults: int) -> bool:
    """Whether what is normal has to do the judging. A study of good cycles keeps it so until it can show its rate."""
    settings = snapshot.settings
    deciding = [name for name, decision in settings.decisions.items() if not decision.only_informs]
    if settings.data.all_good and (faults + 1) * settings.verdict.escape_rate < 1:
        return True
    has_models = bool(deciding or settings.has_tolerances or settings.lives.run_to_end)
    is_untaught = any(known.is_blank for name, known in snapshot.held_out.items() if name in deciding)
    return is_untaught or not has_models


def _uses(snapshot: "Snapshot") -> list[tuple[str, np.ndarray]]:
    """Each attribute that a model uses, with the rows that this model learned from."""
    settings, everything = snapshot.settings, np.arange(len(snapshot.cases))
    models = [(tuple(rules.base.table.position), rules.problem.rows) for rules in snapshot.rules.values()]
    for each in snapshot.predictors:
        models.append((each.ensemble.inputs, measured_rows(snapshot.cases, each.targets[0])))
    for name, each in snapshot.risk_predictors.items():
        models.append((each.ensemble.inputs, snapshot.problems[name].rows))
    if snapshot.life_predictor and settings.lives.run_to_end:
        models.append((snapshot.life_predictor.ensemble.inputs, everything))
    models.append((tuple(settings.tolerance_columns), everything))
    return [(name, rows) for names, rows in models for name in names]


def _persons_rules(snapshot: "Snapshot") -> list[Rule]:
    """The rules for bad classes that a person wrote, changed or locked."""
    pages = (rules.page for rules in snapshot.rules.values())
    rules = [rule for page in pages for rule in compress(page.base.rules, page.binding)]
    on_normal = (entry.rule for entry in snapshot.normal_book.active if entry.by_expert)
    return rules + [rule for rule in on_normal if rule.relation == "<="]


def _sources(settings: Settings, attributes: Iterable[str]) -> set[str]:
    return {source for name in attributes for source in settings.sources_of(name)}


def _quantities(settings: Settings, used: Sequence[str]) -> dict[str, Formula]:
    """The formulas of the derived quantities in use, each after those that it needs."""
    formulas: dict[str, Formula] = {}

    def include(name: str) -> None:
        if name not in settings.inputs and name not in settings.life_features and name not in formulas:
            formula = settings.formulas.get(name) or parse_formula(name, settings.conditions)
            for part in formula.names:
                include(part)
            formulas[name] = formula

    for name in used:
        include(name)
    return formulas
