"""The `[recordings]` table of study.toml: how recordings become one row per cycle."""

import graphlib
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from features.errors import InputError
from features.recordings.presets import PRESETS
from features.signals.channel import Channel, Span, Unavailable
from features.signals.formula import Formula, parse_formula
from features.signals.phases import CURVE_PHASES, phase_from_code, phases_from_curve
from features.signals.statistics import STATISTICS
from features.tables.names import did_you_mean
from features.tables.times import DateOrder
from features.tables.units import split_unit

CYCLE = "cycle"
Layout = Literal["file-per-cycle", "long-log", "file-per-sensor"]
BLANK: Final = "?"
Blank = Literal["?"]
Kind = Literal["signal", "counter", "setpoint", "phase", "time"]
Code = float | str
_MAX_FIELDS = 12
_SPECTRUM_SAMPLES = 256  # the fewest from which a preset takes a band


def _rising(span: Span) -> Span:
    if not 0 <= span[0] < span[1]:
        raise ValueError("write [from, to], with 0 <= from < to")
    return span


Rising = Annotated[Span, AfterValidator(_rising)]


def remarked(default: Any, remark: str) -> Any:
    """A key of study.toml, with the remark that `init` writes beside it."""
    return Field(default, description=remark)


class Spec(BaseModel):
    """A part of study.toml, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ChannelSpec(Spec):
    """A column of the recordings that is read.

    `column` is a name in the file or a place counted from 1; by default, the channel's own name. Only a
    channel of the kind "signal" comes from a sensor, and so can be dead or saturated.
    """

    kind: Kind = "signal"
    column: PositiveInt | str | None = None
    rate: Annotated[float, Field(gt=0)] | Blank = BLANK
    unit: str = ""
    samples: PositiveInt | None = None


class FeatureSpec(Spec):
    """A statistic of a channel. A window or points count from the start of the phase, if there is one."""

    channel: str
    statistic: str
    phase: str | None = None
    window: Rising | None = None
    points: tuple[PositiveInt, PositiveInt] | None = None
    band: Rising | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.statistic not in STATISTICS:
            raise ValueError(f"no statistic {self.statistic!r}; there are {', '.join(STATISTICS)}")
        if STATISTICS[self.statistic].banded != (self.band is not None):
            need = "takes no band" if self.band else "needs band = [from, to], in Hz"
            raise ValueError(f"{self.statistic} {need}")
        if self.points and (self.window or self.points[0] > self.points[1]):
            raise ValueError("write points = [first, last] or window = [from, to], and not both")
        return self

    def stretch(self, channel: Channel, phases: dict[str, Span]) -> Channel:
        """The part of its channel that it is a statistic of."""
        if self.phase:
            channel = channel.during(*phases[self.phase])
        if self.points:
            return channel.part(self.points[0] - 1, self.points[1])
        return channel.between(*self.window) if self.window else channel


class PhaseSpec(Spec):
    """Phases from the codes of a phase channel, from fixed windows, or from the shape of a curve."""

    channel: str | None = None
    codes: dict[str, Code | list[Code]] = {}
    windows: dict[str, Rising] = {}
    curve: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.channel) + bool(self.windows) + bool(self.curve) > 1:
            raise ValueError("give only one of channel, windows and curve")
        if bool(self.channel) != bool(self.codes):
            raise ValueError("channel and codes go together, as in codes = {rough = 1, fine = 2}")
        return self

    @property
    def places(self) -> dict[Code, int]:
        """By code, the place of its phase in the recipe, from 1."""
        lists = (codes if isinstance(codes, list) else [codes] for codes in self.codes.values())
        return {code: place for place, codes in enumerate(lists, 1) for code in codes}

    @property
    def names(self) -> list[str]:
        """The phases, in the recipe's order."""
        return list(CURVE_PHASES if self.curve else self.codes or self.windows)

    @property
    def source(self) -> str | None:
        """The channel that the phases are found in."""
        return self.channel or self.curve

    def find(self, channels: dict[str, Channel]) -> tuple[dict[str, Span], dict[str, str]]:
        """The phases that a cycle has, and why it lacks the others."""
        found, why = self.windows, f"{self.channel} never holds its code"
        if self.channel in channels:
            spans = (phase_from_code(channels[self.channel], place + 1) for place in range(len(self.codes)))
            found = {name: span for name, span in zip(self.codes, spans, strict=True) if span}
        elif self.curve in channels:
            try:
                found = phases_from_curve(channels[self.curve])
            except Unavailable as reason:
                why = f"in {self.curve}, {reason}"
        return found, {name: f"phase {name} is missing: {why}" for name in self.names if name not in found}


class TagSpec(Spec):
    """The columns of an export that has a row for each tag and time. A tag is a sensor's name.

    `good` lists the values of the `quality` column that mark a usable row. `series` are further columns that
    tell sensors apart, such as the machine; their cells go before the tag, as in `G4.Fn`.
    """

    name: str
    series: list[str] = []
    value: str
    quality: str | None = None
    good: list[Code] = ["good"]
    unit: str | None = None

    @property
    def columns(self) -> list[str]:
        """All the columns that it names."""
        return [name for name in (self.name, *self.series, self.value, self.quality, self.unit) if name]


@dataclass(frozen=True)
class Needs:
    """All that some inputs rest on. Formulas come in an order in which they can be evaluated."""

    features: dict[str, FeatureSpec]
    formulas: dict[str, Formula]
    channels: list[str]


class Recipe(Spec):
    """Where the recordings are, how they are laid out, and which features they give. See docs/reference/features.md."""

    layout: Layout = remarked("file-per-cycle", "file-per-cycle, long-log or file-per-sensor")
    paths: list[str] = remarked([], "to learn from; relative to this folder, or absolute")
    sheet: str | None = remarked(None, "settings and measurements; without sheet_id, joined by row order")
    sheet_id: str | list[str] | None = remarked(None, "the sheet's column that names the cycle")
    sheet_columns: list[str] = remarked([], "the sheet has no header")
    cycle_key: list[str] = remarked([], "the log's columns that name a cycle")
    cycle_columns: list[str] = remarked([], "the log's columns with one value for each cycle")
    column_count: PositiveInt | None = remarked(None, "the files have no header; another width is refused")
    column_places: dict[str, PositiveInt] = remarked({}, "where those columns stand, counted from 1")
    folder_columns: list[str] = remarked([], "columns for the folders around a recording, outermost first")
    name_pattern: str | None = remarked(None, "columns taken from the file's name")
    time: PositiveInt | str | None = remarked(None, "checked for gaps; with a time_unit, against the rates")
    time_unit: Literal["min", "s", "ms", "us", "ns"] | Blank | None = remarked(None, "min, s, ms, us or ns")
    date_order: DateOrder = remarked("", "of day, month and year: dmy, mdy or ymd")
    stamp: str | None = remarked(None, "the column for when each cycle began; files are taken in this order")
    tags: TagSpec | None = remarked(None, "a row counts if its quality is in good, or begins with Good")
    on_change: bool = remarked(False, "rows come only when a value changes, and it holds until the next")
    left_out: dict[str, str] = remarked({}, "columns that are not read, and why; to use one, add a channel")
    min_duration: PositiveFloat | None = None
    settings: list[str] = remarked([], "known before the cycle, so inputs; other columns count as measured")
    presets: list[str] = remarked([], f"sets of features: {', '.join(PRESETS)}")
    channels: dict[str, ChannelSpec]
    phases: PhaseSpec = PhaseSpec()
    features: dict[str, FeatureSpec] = {}
    formulas: dict[str, str] = {}
    constants: dict[str, float | Blank] = {}
    units: dict[str, str] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        texts, fields = split_pattern(self.name_pattern)
        if self.name_pattern and (not 0 < len(fields) <= _MAX_FIELDS or set("".join(texts)) & set("{}")):
            raise InputError(f'name_pattern needs 1 to {_MAX_FIELDS} names in braces: "{{part}}_Q{{Qw}}"')
        if not all(texts[1:-1]):
            raise InputError("name_pattern needs some text between two names, to tell where the first ends")
        if (self.layout == "long-log") != bool(self.cycle_key):
            raise InputError('layout = "long-log" and cycle_key, the columns that name a cycle, go together')
        if (self.tags or self.on_change) and not self.clock:
            raise InputError("tags and on_change need time, the column that says when each row was written")
        for preset in self.presets:
            require_known("presets", "preset", preset, PRESETS)
        if self.phases.source:
            require_known("phases", "channel", self.phases.source, self.channels)
        catalogue = Catalogue(self)
        if not catalogue.features:
            raise InputError("no feature can be computed: name a preset and its channels, or add features")
        for name, feature in catalogue.features.items():
            require_known(f"features.{name}", "channel", feature.channel, self.channels)
            if self.kind(feature.channel) == "time":
                raise InputError(f"features.{name}: the channel {feature.channel} is a time, and so no input")
            if feature.phase:
                require_known(f"features.{name}", "phase", feature.phase, self.phases.names)
        computed = [*catalogue.features, *catalogue.formulas]
        others = {CYCLE, *self.settings, *self.constants, *self.own_columns()}
        for name in computed:
            if name in others or (name in catalogue.features and name in catalogue.formulas):
                raise InputError(f"{name!r} names a feature and something else too; rename one of them")
        for taken in {CYCLE, self.stamp} & set(self.settings):
            raise InputError(f"settings: {taken!r} is the cycle's id or time stamp, and can't be a setting")
        self.needs(computed)
        return self

    def blanks(self) -> list[str]:
        """A sentence for each "?" that is still to be filled in."""
        meanings = {name: text for preset in PRESETS.values() for name, text in preset.constants.items()}
        wanted = {}
        for name, channel in self.channels.items():
            if channel.column == BLANK:
                wanted[f"channels.{name}.column"] = "its name in the recordings, or delete the channel"
        if unrated := self.unrated:
            others = f" of this channel and {len(unrated) - 1} more" if unrated[1:] else ""
            rate = f"the sample rate in Hz{others}, which init takes as --rate HZ"
            wanted[f"channels.{unrated[0]}.rate"] = rate
        for name, value in self.constants.items():
            if value == BLANK:
                wanted[f"constants.{name}"] = f"the {meanings.get(name, 'value')}"
        if self.time_unit == BLANK:
            wanted["time_unit"] = f"min, s, ms, us or ns, which init takes as --unit {self.clock}=s"
        if self.sheet_id == BLANK:
            wanted["sheet_id"] = "the sheet's column that names each cycle, or delete it to join by row order"
        if BLANK in self.cycle_key:
            wanted["cycle_key"] = "the log's columns that name a cycle"
        return [f'recordings.{key} is still "{BLANK}": fill in {what}.' for key, what in wanted.items()]

    def require_complete(self) -> None:
        """Refuse a recipe in which something is still "?"."""
        if blanks := self.blanks():
            raise InputError("study.toml has blanks. " + " ".join(blanks))

    def inputs(self) -> dict[str, str]:
        """Name and unit of every setting and feature: all that is known when a new cycle is judged."""
        catalogue = Catalogue(self)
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
        from_path = [*self.folder_columns, *split_pattern(self.name_pattern)[1]]
        names = [*from_path, *self.cycle_key, *self.cycle_columns, self.stamp]
        return [name for name in dict.fromkeys(names) if name and name not in (CYCLE, BLANK)]

    def sheet_ids(self) -> list[str]:
        """The sheet's columns that together name a cycle."""
        return [self.sheet_id] if isinstance(self.sheet_id, str) else self.sheet_id or []

    def column(self, channel: str) -> str | int:
        """Where a channel is in the files: a column's name or place, a tag, or a sensor's file."""
        return self.channels[channel].column or channel

    def kind(self, channel: str) -> Kind:
        """A channel's kind. The one that holds the phases' codes need not say so itself."""
        return "phase" if channel == self.phases.channel else self.channels[channel].kind

    @property
    def sampled(self) -> list[str]:
        """The channels that have samples: all but times."""
        return [name for name in self.channels if self.kind(name) != "time"]

    @property
    def unrated(self) -> list[str]:
        """The channels whose rate is still to be filled in."""
        return [name for name in self.sampled if self.channels[name].rate == BLANK]

    @property
    def clock(self) -> str | int | None:
        """The time column: `time`, or else the first channel of that kind."""
        times = (self.column(name) for name in self.channels if self.kind(name) == "time")
        return self.time or next(times, None)

    @property
    def clock_unit(self) -> str:
        """The unit of the time column; "" if it is unknown."""
        return "" if self.time_unit in (None, BLANK) else str(self.time_unit)

    def is_held(self, channel: str) -> bool:
        """Whether a channel is written only when it changes, so that each value holds until the next."""
        return self.on_change or (self.tags is not None and self.kind(channel) != "signal")

    def summary(self) -> list[str]:
        """How the recordings are understood, in a few lines for the user to check."""
        kinds = [f"{'column ' if isinstance(self.time, int) else ''}{self.time} (time)"] if self.time else []
        for name, channel in self.channels.items():
            rate = "" if channel.rate == BLANK else f", {channel.rate:g} Hz"
            kinds.append(f"{name} ({self.kind(name)}{rate})")
        lines = [f"Channels: {', '.join(kinds)}"]
        if self.phases.source:
            lines.append(f"Phases, from {self.phases.source}: {', '.join(self.phases.names)}")
        if self.tags:
            quality = f", checked by {self.tags.quality}" if self.tags.quality else ""
            lines.append(f"Each row is one {self.tags.name} with its {self.tags.value}{quality}")
        if self.on_change:
            lines.append("Rows seem to be written on change, so each value holds until the next (on_change)")
        return lines

    def why_unused(self, column: str) -> str | None:
        """Why a column of the recordings gives no input, if it doesn't: "time", or what `left_out` says."""
        reasons = self.left_out | {str(self.clock): "time"}
        return {split_unit(name)[0]: why for name, why in reasons.items()}.get(split_unit(column)[0])

    def needs(self, wanted: Collection[str]) -> Needs:
        """The features, formulas and channels that the wanted inputs rest on."""
        catalogue = Catalogue(self)
        names = [*catalogue.features, *catalogue.formulas, *self.settings, *self.constants]
        formulas: dict[str, Formula] = {}
        reached: dict[str, list[str]] = {}
        pending = [(name, "inputs") for name in wanted]
        while pending:
            name, key = pending.pop()
            require_known(key, "feature, setting or constant", name, names)
            if name in catalogue.formulas and name not in formulas:
                try:
                    formulas[name] = parse_formula(catalogue.formulas[name])
                except InputError as error:
                    raise InputError(f"formulas.{name}: {error}") from None
                pending += [(source, f"formulas.{name}") for source in formulas[name].names]
            reached[name] = formulas[name].names if name in formulas else []
        try:
            order = list(graphlib.TopologicalSorter(reached).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"formulas: {' → '.join(error.args[1])} go round in a circle") from None
        features = {name: spec for name, spec in catalogue.features.items() if name in reached}
        channels = {spec.channel for spec in features.values()}
        channels |= {self.phases.source or "" for spec in features.values() if spec.phase}
        formulas = {name: formulas[name] for name in order if name in formulas}
        return Needs(features, formulas, [name for name in self.channels if name in channels])


class Catalogue:
    """All of a recipe's features and formulas, with their units: those that its presets offer, and its own."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.features: dict[str, FeatureSpec] = {}
        self.formulas: dict[str, str] = {}
        self.units: dict[str, str] = {}
        for name in recipe.presets:
            PRESETS[name].fill(self)
            self.units |= PRESETS[name].settings
        # The user's own definition replaces a preset's of the same name.
        for name in [*recipe.features, *recipe.formulas]:
            for presets_own in (self.features, self.formulas, self.units):
                presets_own.pop(name, None)
        self.features |= recipe.features
        self.formulas |= recipe.formulas
        for name, feature in self.features.items():
            if channel := recipe.channels.get(feature.channel):
                self.units[name] = STATISTICS[feature.statistic].unit_for(channel.unit)
        self.units |= recipe.units

    def offer(self, name: str, channel: str, statistic: str, **where: Any) -> None:
        """Add a feature, if its channel is there and long enough. `where` is its phase, points or band."""
        needed = _SPECTRUM_SAMPLES if "band" in where else STATISTICS[statistic].samples
        needed = where["points"][1] if "points" in where else needed
        if (spec := self.recipe.channels.get(channel)) and needed <= (spec.samples or math.inf):
            self.features[name] = FeatureSpec(channel=channel, statistic=statistic, **where)

    def derive(self, name: str, formula: str, sources: list[str], unit: str = "") -> None:
        """Add a formula, if the features that it rests on are there. Its unit holds for forces in newtons."""
        if all(source in self.features for source in sources):
            units = {self.recipe.channels[self.features[source].channel].unit for source in sources}
            self.formulas[name], self.units[name] = formula, unit if units == {"N"} else ""


def require_known(key: str, kind: str, name: str, names: Iterable[str]) -> None:
    """Refuse a name that is not among `names`. `key` is the setting or option in which it stands."""
    if name not in names:
        hint = did_you_mean(name, list(names)) or f"; there are: {', '.join(names) or 'none'}"
        raise InputError(f"{key}: no {kind} {name!r}{hint}")


def split_pattern(pattern: str | None) -> tuple[list[str], list[str]]:
    """A pattern of file names as the texts around its fields, and the fields' names."""
    pieces = re.split(r"\{([^{}]+)\}", pattern or "")
    return pieces[::2], pieces[1::2]
