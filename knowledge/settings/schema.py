"""A whole `study.toml`: what follows from it, and the checks across its sections."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from features.lives.history import KINDS
from features.lives.usual import USUAL_KINDS
from features.recordings import Recipe
from features.signals.formula import Formula, parse_formula
from features.signals.statistics import SHAPE
from features.tables import ReadOptions, did_you_mean, fold
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.files import FORMAT
from knowledge.settings.sections import (
    NORMAL_PAGE,
    Column,
    Correction,
    Data,
    Decision,
    LifeSettings,
    Section,
    Target,
    Tolerance,
    VerdictSettings,
    WindowSettings,
    require_among,
    require_distinct,
)

UNMEASURED = "verdict_unmeasured"
"""The column of a diagnosis that has each verdict as it was before the cycle's own part was measured."""
_Model = TypeVar("_Model", bound=BaseModel)
AGE = "age"
CYCLES_LEFT = "cycles_left"
LIFE_COLUMNS = ("life", AGE, CYCLES_LEFT, f"{CYCLES_LEFT}_low", f"{CYCLES_LEFT}_high")
"""The columns that a diagnosis gains in a study with lives."""


@dataclass(frozen=True)
class LifeFeature:
    """The age; an input's smoothed value, rise or trend; or its usual value, and its distance from that."""

    kind: str
    source: str | None
    """The input; None for the age."""
    unit: str

    @property
    def is_usual(self) -> bool:
        """Whether it comes from the usual value, and so needs no life."""
        return self.kind in USUAL_KINDS

    @property
    def meaning(self) -> str:
        """What it is, for someone who meets its name in a rule."""
        return {
            AGE: "the cycle's number in its life",
            "smoothed": f"the mean of {self.source} over the last cycles",
            "rise": f"how far {self.source} has risen since the life began",
            "trend": f"how much {self.source} has lately changed per cycle",
            "usual": f"the usual value of {self.source}, from the last hundred cycles or so",
            "minus_usual": f"how far {self.source} lies above its usual value",
            "to_usual": f"{self.source} divided by its usual value: 1.2 is 20 % above it",
        }[self.kind]


class Settings(Section):
    """All that study.toml says."""

    format: int = FORMAT
    simulated: bool = False
    require_approver: bool = False
    """Whether a release must name who approved it. It counts at once, with no new version."""
    data: Data = Data()
    recordings: Recipe | None = None
    columns: dict[str, Column] = Field(default_factory=dict)
    decisions: dict[str, Decision] = Field(default_factory=dict)
    targets: dict[str, Target] = Field(default_factory=dict)
    verdict: VerdictSettings = VerdictSettings()
    lives: LifeSettings = LifeSettings()
    window: WindowSettings = WindowSettings()
    corrections: tuple[Correction, ...] = ()

    @cached_property
    def inputs(self) -> dict[str, Column]:
        """The columns that are read, or measured from recordings, when a new cycle is judged."""
        units = self.recordings.inputs() if self.recordings else {}
        columns = {name: Column(unit=unit) for name, unit in units.items()}
        for name, column in self.columns.items():
            if name in units:
                columns[name] = column.model_copy(update={"unit": column.unit or units[name]})
            elif not self.recordings and not column.formula:
                columns[name] = column
        return {name: column for name, column in columns.items() if column.role in ("setting", "feature")}

    @cached_property
    def sensors(self) -> dict[str, Column]:
        """The inputs that are measured numbers: no settings, text, outcomes or counter."""
        others = {*self.outcomes, self.data.counter}
        features = ((name, column) for name, column in self.inputs.items() if column.role == "feature")
        return {name: column for name, column in features if not column.is_text and name not in others}

    @cached_property
    def shapes(self) -> list[str]:
        """The inputs that tell how far a recorded curve lies from the learning curves."""
        features = self.recordings.needs(self.inputs).features if self.recordings else {}
        return [name for name, each in features.items() if each.statistic == SHAPE and name in self.inputs]

    @cached_property
    def life_features(self) -> dict[str, LifeFeature]:
        """What a cycle brings from earlier ones: from those of its life, and its inputs' usual values."""
        taken = {*self.columns, *self.inputs, *self.outcomes, *self.data.bookkeeping, self.id_column or ""}
        features: dict[str, LifeFeature] = {}

        def add(stem: str, ending: str, feature: LifeFeature) -> None:
            while stem + ending in taken or stem + ending in features:
                stem += "_now" if feature.is_usual else "_in_life"
            features[stem + ending] = feature

        if self.data.life:
            add(AGE, "", LifeFeature(AGE, None, "cycles"))
        for name, kind in product(self.sensors, KINDS * bool(self.data.life) + USUAL_KINDS * self.has_usual):
            stem, in_name = _without_unit(name)
            unit = in_name or self.sensors[name].unit
            unit = {"trend": unit and f"{unit}/cycle", "to_usual": ""}.get(kind, unit)
            ending = f" [{unit}]" if name != stem and kind != "to_usual" else ""
            add(f"{stem}_{kind}", ending, LifeFeature(kind, name, unit))
        return features

    @property
    def has_usual(self) -> bool:
        """Whether cycles come in an order, in which the earlier ones show what is usual."""
        return bool(self.data.per or self.data.time not in (None, self.data.counter))

    def feature_of(self, sensor: str, kind: str) -> str:
        """The name of one of a sensor's `life_features`."""
        return self._feature_names[sensor, kind]

    def against_usual(self, name: str) -> tuple[str, bool] | None:
        """If an attribute compares a sensor with its usual value: the sensor, and whether it is by ratio."""
        return self._against_usual.get(name)

    @cached_property
    def _against_usual(self) -> dict[str, tuple[str, bool]]:
        found = {}
        for sensor in self.sensors if self.has_usual else ():
            for kind, sign in (("minus_usual", "-"), ("to_usual", "/")):
                typed = f"{sensor} {sign} {self.feature_of(sensor, 'usual')}"
                found[typed] = found[self.feature_of(sensor, kind)] = sensor, sign == "/"
        return found

    @cached_property
    def _feature_names(self) -> dict[tuple[str | None, str], str]:
        return {(each.source, each.kind): name for name, each in self.life_features.items()}

    @cached_property
    def against_expected(self) -> dict[str, tuple[str, bool]]:
        """The attributes that compare a sensor with what others make one expect: the sensor, and whether by ratio."""
        names = {expected_name(*meaning): meaning for meaning in product(self.sensors, (False, True))}
        return {name: meaning for name, meaning in names.items() if name not in self.columns}

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The named quantities. Each may use the inputs, and the quantities above it."""
        formulas: dict[str, Formula] = {}
        numbers = [name for name, column in self.inputs.items() if not column.is_text]
        for name, column in self.columns.items():
            if column.formula and column.role != "ignored":
                key, known = f"columns.{name}.formula", [*numbers, *self.life_features, *formulas]
                try:
                    formulas[name] = parse_formula(column.formula, known)
                except InputError as error:
                    raise ValueError(f"`{key}`, {error}") from None
                require_among(formulas[name].names, known, key, "an input that is a number")
                if not formulas[name].names or name in self.inputs or name in self.outcomes:
                    raise ValueError(f"`{key}` needs an input to work on, and a name of its own")
        return formulas

    @cached_property
    def conditions(self) -> dict[str, Column]:
        """All that a rule or a predictor may use by name: inputs, life features and named quantities."""
        of_life = {name: Column(unit=feature.unit) for name, feature in self.life_features.items()}
        return self.inputs | of_life | {name: self.columns[name] for name in self.formulas}

    def sources_of(self, name: str) -> set[str]:
        """The inputs that an attribute rests on: itself, or those in its formula."""
        if name in self.inputs:
            return {name}
        if feature := self.life_features.get(name):
            return {feature.source} if feature.source else set()
        if name in self.against_expected:
            return {self.against_expected[name][0]}
        formula = self.formulas.get(name) or parse_formula(name, self.conditions)
        return {source for part in formula.names for source in self.sources_of(part)}

    def escape_rate(self, name: str) -> float:
        """The share of a decision's or a target's bad cycles that may pass as ok."""
        own = self.decisions[name] if name in self.decisions else self.targets[name]
        return own.escape_rate or self.verdict.escape_rate

    @cached_property
    def outcomes(self) -> list[str]:
        """The columns that define a decision or a target."""
        return list(dict.fromkeys([*(d.column for d in self.decisions.values()), *self.targets]))

    @property
    def id_column(self) -> str | None:
        """The column that names each cycle; None where the row number does."""
        return "cycle" if self.recordings else self.data.id

    @property
    def sources(self) -> tuple[str, ...]:
        """The files and folders to learn from, absolute or relative to the study."""
        recipe = self.recordings
        return (*recipe.paths, *filter(None, [recipe.sheet])) if recipe else self.data.files

    def unit(self, name: str) -> str:
        """A column's unit; empty where none is stated."""
        return (self.conditions.get(name) or self.columns.get(name) or Column()).unit

    def decision(self, name: str | None = None) -> str:
        """The decision that a user means: by name, or the only one."""
        match = [known for known in self.decisions if name is None or fold(known) == fold(name)]
        if len(match) == 1:
            return match[0]
        known = ", ".join(self.decisions)
        if not known:
            raise InputError("this study has no decision; add one to study.toml")
        problem = "which decision?" if name is None else f"no decision `{name}`."
        raise InputError(f"{problem} Name one of these with --decision: {known}")

    def page(self, name: str | None = None) -> str:
        """The page that a user means: a decision's, or that of what is normal."""
        is_normal = not self.decisions if name is None else fold(name) == NORMAL_PAGE
        return NORMAL_PAGE if is_normal else self.decision(name)

    def candidates(self, decision: str) -> list[str]:
        """The inputs that a decision learns from unless its attributes are listed."""
        spec = self.decisions[decision]
        asked = {*(spec.attributes or ()), *spec.pinned}
        offered = (name for name in self.conditions if name in asked or self._is_offered(name, decision))
        return [name for name in offered if spec.column not in self.sources_of(name)]

    def attributes(self, decision: str) -> list[str]:
        """The inputs that a decision learns from."""
        spec = self.decisions[decision]
        wanted = self.conditions if spec.attributes is None else {*spec.attributes, *spec.pinned}
        return [name for name in self.candidates(decision) if name in wanted and name not in spec.forbidden]

    def target_attributes(self, target: str) -> list[str]:
        """The inputs that a target's predictor learns from."""
        listed = self.targets[target].attributes
        if listed is None:
            return [name for name in self.conditions if self._is_offered(name, target)]
        return [name for name in self.conditions if name in listed]

    def _is_offered(self, name: str, learner: str) -> bool:
        """Whether a decision or target may learn from an attribute that the user has not asked for."""
        if name in self.life_features:
            return name in self.lives.chosen.get(learner, ())
        is_replaced = name in self.lives.replaced.get(learner, ()) or name in self.shapes
        return not is_replaced and self.sources_of(name).isdisjoint(self.outcomes)

    @property
    def has_feedback(self) -> bool:
        """Whether cycles have an order in which measured parts can correct later predictions."""
        return bool(self.targets and (self.data.life or self.data.time or self.data.per))

    def output_columns(self) -> list[str]:
        """The columns of a diagnosis, in order."""
        names = ["cycle", "verdict", "reason"]
        names += [name + suffix for name in self.decisions for suffix in ("", "_score", "_rules")]
        names += [name + suffix for name in self.targets for suffix in ("", "_low", "_high")]
        names += LIFE_COLUMNS if self.data.life else ()
        names += [*self.tolerance_columns, "cause", "version", "version_digest", *self.place_columns]
        return [*names, *([UNMEASURED] if self.has_tolerances else []), "notice"]

    @property
    def drawings(self) -> dict[str, dict[str, Tolerance]]:
        """By target: the limits that were read from the file `data.tolerances`."""
        return {name: target.drawings for name, target in self.targets.items() if target.drawn_by}

    @property
    def has_tolerances(self) -> bool:
        """Whether a measured part can be out of tolerance."""
        return any(target.has_tolerance for target in self.targets.values())

    @cached_property
    def place_columns(self) -> list[str]:
        """The columns of `per` and `group`, and the time. A diagnosis repeats those whose names are free."""
        own = ("cycle", "verdict", "reason", "cause", "version", "notice", *LIFE_COLUMNS)
        taken = set(map(fold, (*own, *self.decisions, *self.targets, *self.tolerance_columns)))
        names = dict.fromkeys((*self.data.per, *self.data.group, self.data.time))
        return [name for name in names if name and fold(name) not in taken]

    @property
    def tolerance_columns(self) -> list[str]:
        """The inputs on which a tolerance depends. A diagnosis repeats them, so that it can be scored."""
        return list(dict.fromkeys(target.by for target in self.targets.values() if target.by))

    def with_decision(self, name: str, **changes: object) -> "Settings":
        """These settings with some of one decision's changed, and checked again."""
        fields = self.model_dump()
        fields["decisions"][name].update(changes)
        return validated(fields)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lives.run_to_end and not self.data.life:
            raise ValueError("`run_to_end` needs the column that names each life: give `life` under [data]")
        if bool(self.data.files) == bool(self.recordings):
            raise ValueError("a study learns from either `data.files` or `[recordings]`; give one of them")
        if (count := len(self.inputs) + len(self.formulas)) > limits.ATTRIBUTES:
            raise ValueError(f"{count:,} inputs are over the limit of {limits.ATTRIBUTES:,}; ignore some")
        require_distinct(self.output_columns(), "the columns of a diagnosis (decisions and targets)")
        for name, decision in self.decisions.items():
            self._check_decision(name, decision)
        for name, target in self.targets.items():
            others = [other for other in self.conditions if name not in self.sources_of(other)]
            require_among(target.attributes or (), others, f"targets.{name}.attributes", "another input")
            require_among([target.by] if target.by else [], self.inputs, f"targets.{name}.by", "an input")
        for correction in self.corrections:
            require_among([correction.decision], self.decisions, "corrections.decision", "a decision")
            if correction.label is not None:
                classes = self.decisions[correction.decision].classes
                require_among([correction.label], classes, "corrections.label", "one of the classes")
        return self

    def _check_decision(self, name: str, decision: Decision) -> None:
        if decision.limits and (fold(name) == fold(decision.column) or name in self.inputs):
            raise ValueError(f"the decision cut from `{decision.column}` needs a name of its own")
        if decision.column in (*(decision.attributes or ()), *decision.pinned):
            raise ValueError(f"`{decision.column}` defines the decision `{name}`, so it can't be a condition")
        for key in ("attributes", "pinned", "forbidden", "preferences"):
            known = self.conditions | ({} if key in ("attributes", "pinned") else self.columns)
            require_among(getattr(decision, key) or (), known, f"decisions.{name}.{key}", "an input")
        for attribute, preference in decision.preferences.items():
            column = self.inputs.get(attribute, Column())
            if column.is_text and not column.order and preference != "nominal":
                raise ValueError(
                    f"`{attribute}` is text, so `{preference}` needs its values from low to high: "
                    f"give `order` for it under [columns]"
                )


def validated(fields: dict[str, Any], source: object = "") -> Settings:
    """Settings from their fields, or an error that names the first wrong key."""
    return checked(Settings, fields, source)


def read_options(base: ReadOptions | None = None, **given: object) -> ReadOptions:
    """`base` with the options that the user gave."""
    chosen = {key: value for key, value in given.items() if value not in (None, ())}
    return checked(ReadOptions, dict(base or ()) | chosen)


def checked(kind: type[_Model], fields: object, source: object = "") -> _Model:
    """A model from its fields. Of several mistakes a misspelt key is told, as it also causes a missing one."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        sections: list[type[Section]] = [Target, *Section.__subclasses__()]
        known = [name for section in sections for name in section.model_fields]
        why = f"`{key}` is not a setting{did_you_mean(str(first['loc'][-1]), known)}"
    elif first["type"] == "missing":
        why = f"`{key}` is missing; add it"
    else:
        why = first["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list in [brackets]")
        why = f"`{key}`: {why}" if key else why
    raise InputError(f"{source}: {why}" if source else why)


def expected_name(name: str, by_ratio: bool) -> str:
    """The attribute for an input's ratio to what the others make one expect, or for its difference from that."""
    stem, unit = _without_unit(name)
    ending = f" [{unit}]" if unit else ""
    return f"{stem}_to_expected" if by_ratio else f"{stem}_minus_expected{ending}"


def _without_unit(name: str) -> tuple[str, str]:
    """`Fn [N]` as `Fn` and `N`."""
    stem, bracket, unit = name[:-1].rpartition("[")
    return (stem.rstrip(), unit) if bracket and name.endswith("]") else (name, "")
