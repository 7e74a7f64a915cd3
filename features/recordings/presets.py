"""Ready-made sets of features. Each leaves out what the recipe's channels can't give."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from features.signals.statistics import SHAPE

if TYPE_CHECKING:
    from features.recordings.recipe import Catalogue

# By a channel's kind, the general preset's statistics of the whole cycle, and those of each phase.
_GENERAL = {
    "signal": (
        ("mean", "median", "std", "min", "max", "slope", "skewness", "kurtosis"),
        ("mean", "std", "slope"),
    ),
    "setpoint": (("mean", "min", "max"), ("mean",)),
    "counter": (("mean",), ()),
}


@dataclass(frozen=True)
class Preset:
    """A set of features, what it needs of a recipe, and which of its inputs are better low or high."""

    fill: Callable[["Catalogue"], None]
    channels: dict[str, str] = field(default_factory=dict)  # name: what it is
    settings: dict[str, str] = field(default_factory=dict)  # name: unit
    constants: dict[str, str] = field(default_factory=dict)  # name: what it is
    cost: tuple[str, ...] = ()
    gain: tuple[str, ...] = ()


def identifier(name: str) -> str:
    """A name that a formula or a rule can hold without quotes."""
    word = re.sub(r"\W+", "_", name).strip("_")
    return f"ch{word}" if not word or word[0].isdigit() else word


def _band_edges(nyquist: float) -> list[float]:
    """The upper edges of four bands about an octave apart, in round numbers."""
    decade = math.floor(math.log10(nyquist))
    rounds = [float(f"{digit}e{power}") for power in range(decade - 2, decade + 1) for digit in (1, 2, 5)]
    top = math.floor(nyquist) if nyquist >= 10 else nyquist
    return [*[edge for edge in rounds if edge <= nyquist / 1.5][-3:], top]


def _general(catalogue: "Catalogue") -> None:
    for channel, spec in catalogue.recipe.channels.items():
        name, kind = identifier(channel), catalogue.recipe.kind(channel)
        of_cycle, of_phase = _GENERAL.get(kind, ((), ()))
        for statistic in of_cycle:
            catalogue.offer(f"{name}_{statistic}", channel, statistic)
        if kind == "signal" and not isinstance(spec.rate, str):
            for band in pairwise([0.0, *_band_edges(spec.rate / 2)]):
                label = "_".join(f"{hertz:g}".replace(".", "p") for hertz in band)
                catalogue.offer(identifier(f"{name}_{label}Hz"), channel, "band_power", band=band)
        for phase in catalogue.recipe.phases.names:
            for statistic in of_phase:
                catalogue.offer(identifier(f"{name}_{phase}_{statistic}"), channel, statistic, phase=phase)


def _shapes(catalogue: "Catalogue") -> None:
    for channel in catalogue.recipe.channels:
        if catalogue.recipe.kind(channel) == "signal":
            catalogue.offer(f"{identifier(channel)}_{SHAPE}", channel, SHAPE)


def _plunge_grinding(catalogue: "Catalogue") -> None:
    offer = partial(catalogue.offer, phase="rough" if "rough" in catalogue.recipe.phases.names else None)
    offer("Fn", "Fn", "mean")
    offer("Ft", "Ft", "mean")
    offer("vib_600_1000", "vib", "band_mean", band=(600, 1000))
    offer("vib_1200_2000", "vib", "band_mean", band=(1200, 2000))
    offer("vib_entropy_1875_2500", "vib", "packet_entropy", band=(1875, 2500))
    for statistic in ("mean", "range", "cv"):
        offer(f"ae_rms_{statistic}", "ae_rms", statistic)
    offer("ae_rms_entropy_625_1250", "ae_rms", "packet_entropy", band=(625, 1250))
    offer("ae_kurtosis", "ae", "kurtosis")
    offer("ae_band_kurtosis", "ae", "strongest_packet_kurtosis")
    catalogue.derive("force_ratio", "Ft / Fn", ["Ft", "Fn"])
    catalogue.derive("Kz", "Qw * width / Fn", ["Fn"], "mm³/(N·s)")
    work_speed = "(1000 * vs / q)"  # mm/s
    burn_index = f"Ft * vs / width * sqrt(Qw / {work_speed} * deq) / {work_speed}"
    catalogue.derive("Bp", burn_index, ["Ft"], "J/mm")


def _power_curve(catalogue: "Catalogue") -> None:
    def offer(prefix: str, words: str, **where: Any) -> None:
        for word in words.split():
            catalogue.offer(f"{prefix}_{word}", "power", "max" if word == "peak" else word, **where)

    offer("fine", "mean area slope std", phase="fine")
    offer("sparkout", "mean area slope std peak mode median skewness kurtosis min end", phase="sparkout")
    offer("power", "peak")
    offer("power_1_20", "sum peak std", points=(1, 20))
    offer("power_40_128", "sum", points=(40, 128))
    catalogue.derive("sparkout_end_to_fine", "sparkout_end / fine_mean", ["sparkout_end"])
    catalogue.derive("sparkout_end_to_peak", "sparkout_end / power_peak", ["sparkout_end"])


PRESETS = {
    "general": Preset(_general),
    SHAPE: Preset(_shapes),
    "plunge-grinding": Preset(
        _plunge_grinding,
        channels={
            "Fn": "normal force",
            "Ft": "tangential force",
            "vib": "vibration",
            "ae_rms": "RMS of acoustic emission",
            "ae": "raw acoustic emission",
        },
        settings={"Qw": "mm³/(mm·s)", "q": "", "Vw": "mm³/mm"},
        constants={
            "vs": "wheel speed in m/s",
            "width": "grinding width in mm",
            "deq": "equivalent wheel diameter in mm",
        },
        cost=("Qw", "Vw", "Fn", "Ft", "Bp", "vib_600_1000", "vib_1200_2000", "ae_rms_mean", "ae_rms_range"),
        gain=("Kz",),
    ),
    "power-curve": Preset(
        _power_curve,
        channels={"power": "grinding power"},
        cost=(
            *("power_peak", "fine_mean", "fine_area"),
            *(f"sparkout_{word}" for word in ("mean", "area", "peak", "mode", "median", "min", "end")),
        ),
    ),
}
