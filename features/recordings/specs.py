"""The parts of a recipe: a channel, a feature, the phases, and the columns of an export."""

from typing import Annotated, Final, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, model_validator

from features.signals.channel import Channel, Span, Unavailable
from features.signals.phases import CURVE_PHASES, phase_from_code, phases_from_curve
from features.signals.statistics import STATISTICS

BLANK: Final = "?"
Blank = Literal["?"]
Kind = Literal["signal", "counter", "setpoint", "phase", "time"]
Code = float | str


def _rising(span: Span) -> Span:
    if not 0 <= span[0] < span[1]:
        raise ValueError("write [from, to], with 0 <= from < to")
    return span


Rising = Annotated[Span, AfterValidator(_rising)]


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
