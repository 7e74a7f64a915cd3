"""The `[recordings]` table of study.toml: how recordings become one row per cycle."""

import graphlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, PositiveFloat, PositiveInt, model_validator

from features.errors import InputError
from features.recordings.pattern import pattern_fields
from features.recordings.presets import PRESETS, Catalogue
from features.recordings.specs import BLANK, Blank, ChannelSpec, FeatureSpec, PhaseSpec, Spec
from features.signals.formula import Formula, parse_formula
from features.signals.statistics import STATISTICS
from features.tables.names import did_you_mean

CYCLE = "cycle"
Layout = Literal["file-per-cycle", "long-log", "file-per-sensor"]


@dataclass(frozen=True)
class Needs:
    """All that some inputs rest on. Formulas come in an order in which they can be evaluated."""

    features: dict[str, FeatureSpec]
    formulas: dict[str, Formula]
    channels: list[str]


class Recipe(BaseModel):
    model_config = Spec.model_config

    layout: Layout = "file-per-cycle"
    paths: list[str] = []
    sheet: str | None = None
    sheet_id: str | list[str] | None = None
    sheet_columns: list[str] = []
    cycle_key: list[str] = []
    cycle_columns: list[str] = []
    folder_columns: list[str] = []
    name_pattern: str | None = None
    column_count: PositiveInt | None = None
    column_places: dict[str, PositiveInt] = {}
    time: PositiveInt | str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    min_duration: PositiveFloat | None = None
    settings: list[str] = []
    presets: list[str] = []
    channels: dict[str, ChannelSpec]
    phases: PhaseSpec = PhaseSpec()
    features: dict[str, FeatureSpec] = {}
    formulas: dict[str, str] = {}
    constants: dict[str, float | Blank] = {}
    units: dict[str, str] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        pattern_fields(self.name_pattern)
        if (self.layout == "long-log") != bool(self.cycle_key):
            raise InputError('layout = "long-log" and cycle_key, the columns that name a cycle, go together')
        for preset in self.presets:
            require_known("presets", "preset", preset, PRESETS)
        if self.phases.source:
            require_known("phases", "channel", self.phases.source, self.channels)
        catalogue = self._catalogue()
        if not catalogue.features:
            raise InputError("no feature can be computed: name a preset and its channels, or add features")
        for name, feature in catalogue.features.items():
            require_known(f"features.{name}", "channel", feature.channel, self.channels)
            if feature.phase:
                require_known(f"features.{name}", "phase", feature.phase, self.phases.names)
        computed = [*catalogue.features, *catalogue.formulas]
        others = {CYCLE, *self.settings, *self.constants, *self.own_columns()}
        for name in computed:
            if name in others or (name in catalogue.features and name in catalogue.formulas):
                raise InputError(f"{name!r} names a feature and something else too; rename one of them")
        if CYCLE in self.settings:
            raise InputError(f"settings: {CYCLE!r} is the cycle's id, and can't be a setting")
        self.needs(computed)
        return self

    def blanks(self) -> list[str]:
        """A sentence for each "?" that is still to be filled in."""
        meanings = {name: text for preset in PRESETS.values() for name, text in preset.constants.items()}
        wanted = {}
        for name, channel in self.channels.items():
            if channel.column == BLANK:
                wanted[f"channels.{name}.column"] = "its name in the recordings, or delete the channel"
            if channel.rate == BLANK:
                wanted[f"channels.{name}.rate"] = "the sample rate in Hz"
        for name, value in self.constants.items():
            if value == BLANK:
                wanted[f"constants.{name}"] = f"the {meanings.get(name, 'value')}"
        if self.sheet_id == BLANK:
            wanted["sheet_id"] = "the sheet's column that names each cycle, or delete it to join by row order"
        if BLANK in self.cycle_key:
            wanted["cycle_key"] = "the log's columns that name a cycle"
        return [f'recordings.{key} is still "{BLANK}": fill in {what}.' for key, what in wanted.items()]

    def inputs(self) -> dict[str, str]:
        """Name and unit of every setting and feature: all that is known when a new cycle is judged."""
        catalogue = self._catalogue()
        names = [*self.settings, *catalogue.features, *catalogue.formulas]
        return {name: catalogue.units.get(name, "") for name in names}

    def preferences(self) -> dict[str, str]:
        """The direction, gain or cost, of those of the presets' inputs that physics gives a direction."""
        presets = [PRESETS[name] for name in self.presets]
        known = {name: "cost" for preset in presets for name in preset.cost}
        known |= {name: "gain" for preset in presets for name in preset.gain}
        theirs = self.inputs().keys() - self.features.keys() - self.formulas.keys()
        return {name: direction for name, direction in known.items() if name in theirs}

    def own_columns(self) -> list[str]:
        """The columns that come with a recording: from its folders, its name, and the log itself."""
        names = [
            *self.folder_columns,
            *pattern_fields(self.name_pattern),
            *self.cycle_key,
            *self.cycle_columns,
        ]
        return [name for name in dict.fromkeys(names) if name not in (CYCLE, BLANK)]

    def sheet_ids(self) -> list[str]:
        return [self.sheet_id] if isinstance(self.sheet_id, str) else self.sheet_id or []

    def column(self, channel: str) -> str | int:
        return self.channels[channel].column or channel

    def needs(self, wanted: Collection[str]) -> Needs:
        catalogue = self._catalogue()
        names = [*catalogue.features, *catalogue.formulas, *self.settings, *self.constants]
        formulas: dict[str, Formula] = {}
        reached: dict[str, list[str]] = {}
        pending = [(name, "inputs") for name in wanted]
        while pending:
            name, key = pending.pop()
            require_known(key, "feature, setting or constant", name, names)
            if name in catalogue.formulas and name not in formulas:
                formulas[name] = _parsed(name, catalogue.formulas[name])
                pending += [(source, f"formulas.{name}") for source in formulas[name].names]
            reached[name] = formulas[name].names if name in formulas else []
        try:
            order = list(graphlib.TopologicalSorter(reached).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"formulas: {' → '.join(error.args[1])} go round in a circle") from None
        features = {name: spec for name, spec in catalogue.features.items() if name in reached}
        channels = {spec.channel for spec in features.values()}
        channels |= {self.phases.source or "" for spec in features.values() if spec.phase}
        return Needs(
            features,
            {name: formulas[name] for name in order if name in formulas},
            [name for name in self.channels if name in channels],
        )

    def _catalogue(self) -> Catalogue:
        catalogue = Catalogue(self.channels)
        for name in self.presets:
            PRESETS[name].fill(catalogue, self.phases)
            catalogue.units |= PRESETS[name].settings
        # The user's own definition replaces a preset's of the same name.
        for name in [*self.features, *self.formulas]:
            for presets_own in (catalogue.features, catalogue.formulas, catalogue.units):
                presets_own.pop(name, None)
        catalogue.features |= self.features
        catalogue.formulas |= self.formulas
        for name, feature in catalogue.features.items():
            if feature.channel in self.channels:
                unit = self.channels[feature.channel].unit
                catalogue.units[name] = STATISTICS[feature.statistic].unit_for(unit)
        catalogue.units |= self.units
        return catalogue


def require_known(key: str, kind: str, name: str, names: Iterable[str]) -> None:
    if name not in names:
        hint = did_you_mean(name, list(names)) or f"; there are: {', '.join(names) or 'none'}"
        raise InputError(f"{key}: no {kind} {name!r}{hint}")


def _parsed(name: str, text: str) -> Formula:
    try:
        return parse_formula(text)
    except InputError as error:
        raise InputError(f"formulas.{name}: {error}") from None
