"""A seeded simulator of plunge grinding. Its data serves demonstrations and tests, and proves nothing.

A hidden `State` drives both what the sensors `record` and what an inspector finds. `simulate` writes those as
the files that a plant would have.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from tomlkit.items import Table

from features.errors import InputError
from features.recordings import CYCLE
from features.recordings.drafting.draft import draft_recipe
from features.recordings.presets import PRESETS
from features.signals.channel import Values

WHEEL_SPEED = 40.0  # m/s
WIDTH = 20.0  # mm
EQUIVALENT_DIAMETER = 100.0  # mm
REMOVAL = 100.0  # mm³/mm in each cycle
FINE_SHARE = 0.45  # of the roughing infeed
RUBBING_SHARE = 0.12  # of the roughing force: friction that lasts until the wheel leaves the part
# Removal rate Q′w, speed ratio q, cycles until dressing. Harsh and mild lives alternate, so that even
# a short run has both.
LIVES = (
    (3, 100, 8),
    (1, 60, 12),
    (2, 400, 8),
    (1, 100, 11),
    (3, 60, 9),
    (2, 100, 10),
    (1, 400, 10),
    (2, 60, 10),
)

# Rate in Hz, unit, and the converter's step.
SENSORS = {
    "Fn": (200, "N", 0.05),
    "Ft": (200, "N", 0.05),
    "power": (20, "W", 1.0),
    "vib": (10_000, "m/s²", 0.02),
    "ae_rms": (10_000, "V", 0.002),
    "ae": (20_000, "V", 0.01),
}
_IDLE_POWER = 600.0  # W
_RUN_OUT = 0.4  # s logged after the wheel has left the part
# Natural frequencies of the workpiece and the wheel head, and a harmonic: Hz, share of the chatter.
_MODES = ((780, 1.0), (1560, 0.6), (2340, 0.3))

GROUP = "wheel_life"
DECISIONS: dict[str, dict[str, Any]] = {
    "wear": {"column": "wear", "classes": ["dulling", "fracture", "steady"], "ordered": False},
    "waviness": {"column": "wheel_waviness", "classes": ["lobed", "wavy", "round"], "limits": [1.0, 2.1]},
    "sharpness": {"column": "Rpk_loss", "classes": ["blunt", "worn", "sharp"], "limits": [19.0, 42.0]},
    "burn": {"column": "burn", "classes": ["severe", "slight", "none"], "ordered": True},
    "roughness": {"column": "Ra", "classes": ["rough", "fair", "fine"], "limits": [0.6, 0.8]},
}
TARGETS = {"diameter_1": (-0.025, 0.0), "diameter_2": (-0.025, 0.0)}
UNITS = {"wheel_waviness": "µm", "Rpk_loss": "%", "Ra": "µm", "diameter_1": "mm", "diameter_2": "mm"}


@dataclass(frozen=True)
class State:
    """One cycle. Wear measures are 0 on a freshly dressed wheel and about 1 on a spent one."""

    life: int
    Qw: float
    q: float
    Vw: float
    dullness: float
    fracture: float
    lobing: float
    normal_force: float  # N, in steady roughing
    tangential_force: float  # N
    time_constant: float  # s, of the machine's deflection
    temperature: float  # °C, in the contact zone
    rough_start: float  # s
    fine_start: float
    sparkout_start: float
    sparkout_end: float

    def load(self, time: np.ndarray) -> np.ndarray:
        """The force as a share of steady roughing: a first-order lag behind each change of infeed."""
        cutting = np.zeros_like(time)
        steps = ((self.rough_start, 1), (self.fine_start, FINE_SHARE - 1), (self.sparkout_start, -FINE_SHARE))
        for start, change in steps:
            cutting -= change * np.expm1(-np.maximum(time - start, 0) / self.time_constant)
        rubbing = np.clip((time - self.rough_start) / 0.1, 0, 1)
        return ((1 - RUBBING_SHARE) * cutting + RUBBING_SHARE * rubbing) * (time <= self.sparkout_end)


def states(rng: np.random.Generator) -> Iterator[State]:
    """Cycle after cycle, through the eight settings of the experiment and round again."""
    for life, (rate, ratio, cycles) in enumerate(itertools.cycle(LIVES), 1):
        dressing = rng.normal(1, 0.03)
        for number in range(1, cycles + 1):
            yield state_at(rng, life, rate, ratio, number, dressing * number / cycles)


def wheel(rng: np.random.Generator) -> Iterator[State]:
    """The cycles of one wheel at the harshest setting, for as long as nobody dresses it."""
    rate, ratio, _ = LIVES[0]
    cycles = rng.normal(36, 4)
    return (state_at(rng, 1, rate, ratio, number, number / cycles) for number in itertools.count(1))


def state_at(
    rng: np.random.Generator, life: int, rate: float, ratio: float, number: int, age: float
) -> State:
    """The `number`th cycle of a life, when the share `age` of that life is over."""
    work_speed = 1000 * WHEEL_SPEED / ratio  # mm/s
    contact_length = math.sqrt(rate / work_speed * EQUIVALENT_DIAMETER)
    # Wear flats grow slowly until friction heats the grains, and from then on they feed themselves.
    collapse = 1 / (1 + math.exp(-(age - 0.98 + 0.09 * rate) / 0.045))
    dullness = (0.1 * age + (0.14 + 0.29 * rate) * collapse) * rng.normal(1, 0.04)
    # Thick chips, from a fast workpiece, break grains out. Regenerative chatter grows with the force too.
    fracture = age * rate / 3 * (60 / ratio) ** 0.5 * rng.normal(1, 0.04)
    lobing = (0.08 * age + (0.1 + 0.27 * rate) * (100 / ratio) ** 0.2 * collapse * age) * rng.normal(1, 0.05)
    # Thin chips cost more energy per volume: the size effect.
    energy = 45 * rate**-0.3 * (1 + 0.6 * dullness) * rng.normal(1, 0.015)  # J/mm³
    tangential = energy * rate * WIDTH / WHEEL_SPEED
    # A band of heat moving over the part (Jaeger); a fast workpiece also meets the coolant sooner.
    heating = energy * rate / math.sqrt(contact_length * work_speed) * (60 / ratio) ** 0.14
    rough_start = rng.uniform(0.45, 0.6)
    fine_start = rough_start + 7.5 / rate
    return State(
        life=life,
        Qw=rate,
        q=ratio,
        Vw=REMOVAL * number,
        dullness=dullness,
        fracture=fracture,
        lobing=lobing,
        normal_force=tangential * (1.8 + 0.7 * dullness),
        tangential_force=tangential,
        time_constant=0.3 * (1 + 0.8 * dullness),
        temperature=20 + 88 * heating * rng.normal(1, 0.015),
        rough_start=rough_start,
        fine_start=fine_start,
        sparkout_start=fine_start + 1.8,
        sparkout_end=fine_start + 3.6,
    )


def inspect(state: State, rng: np.random.Generator) -> dict[str, float | str]:
    """What is measured on the wheel and the part afterwards, each with its own error."""
    # What the machine is still deflected by when the wheel leaves stays on the part, on both sides.
    force = state.normal_force * float(state.load(np.array([state.sparkout_end]))[0])
    oversize = 2 * force / 3000 + 0.002 * state.fracture  # mm, at a stiffness of 3,000 N/mm
    etched = state.temperature + rng.normal(0, 6)
    roughness = 0.36 + 0.03 * state.Qw + 0.08 * state.fracture + 0.45 * state.lobing
    wear = "fracture" if state.fracture + rng.normal(0, 0.01) > 0.36 else "steady"
    return {
        "wear": "dulling" if state.dullness + rng.normal(0, 0.01) > 0.3 else wear,
        "burn": "severe" if etched > 620 else "slight" if etched > 545 else "none",
        "wheel_waviness": round(0.3 + 2.5 * state.lobing + rng.normal(0, 0.03), 2),
        "Rpk_loss": round(2 + 55 * state.dullness + rng.normal(0, 0.7), 1),
        "Ra": round(roughness + rng.normal(0, 0.01), 3),
        "diameter_1": round(-0.0195 + oversize + rng.normal(0, 0.0005), 4),
        "diameter_2": round(-0.0205 + 1.1 * oversize + rng.normal(0, 0.0006), 4),
    }


def record(state: State, rng: np.random.Generator) -> dict[str, Values]:
    """Each sensor's samples, with noise and rounded to its converter's step."""
    duration = round(state.sparkout_end + _RUN_OUT, 1)
    coarse = np.arange(0, duration, 0.002)
    curve = state.load(coarse)
    time = {rate: np.arange(round(duration * rate)) / rate for rate, _, _ in SENSORS.values()}
    loads = {rate: np.interp(instants, coarse, curve) for rate, instants in time.items()}
    load = {name: loads[rate] for name, (rate, _, _) in SENSORS.items()}

    def noise(name: str) -> Values:
        return rng.standard_normal(len(load[name]))

    turns = 2 * np.pi * time[SENSORS["vib"][0]] * rng.normal(1, 0.01)
    tones = sum(share * np.sin(hertz * turns + rng.uniform(0, 2 * np.pi)) for hertz, share in _MODES)
    chatter = tones * (0.05 + state.lobing) * rng.normal(1, 0.04)
    emission = 0.25 * state.Qw**0.5 * (1 + 0.5 * state.dullness) * rng.normal(1, 0.03)
    # Sharp and breaking grains emit bursts; flats only rub, which is closer to Gaussian noise.
    bursts = 1 + (rng.random(len(load["ae"])) < 0.01) * (3 + 2 * state.fracture) / (1 + state.dullness)
    signals = {
        "Fn": state.normal_force * load["Fn"] + 1.5 * noise("Fn"),
        "Ft": state.tangential_force * load["Ft"] + 0.8 * noise("Ft"),
        "power": _IDLE_POWER + state.tangential_force * WHEEL_SPEED * load["power"] + 8 * noise("power"),
        "vib": 3 * chatter * load["vib"] + (0.1 + 0.3 * state.Qw**0.5 * load["vib"]) * noise("vib"),
        "ae_rms": 0.05 + emission * load["ae_rms"] * (1 + 0.15 * chatter) + 0.008 * noise("ae_rms"),
        "ae": (0.02 + emission * load["ae"] * bursts) * noise("ae"),
    }
    return {name: np.round(signals[name] / step) * step for name, (_, _, step) in SENSORS.items()}


def summary(state: State, rng: np.random.Generator) -> dict[str, float]:
    """The mean forces and power in roughing, as a PLC would work them out."""
    return {
        "Fn": round(state.normal_force + rng.normal(0, 0.5), 1),
        "Ft": round(state.tangential_force + rng.normal(0, 0.3), 1),
        "power": round(_IDLE_POWER + state.tangential_force * WHEEL_SPEED + rng.normal(0, 8), 0),
    }


@dataclass(frozen=True)
class Simulation:
    """`truth` has each cycle's hidden state, its true phase boundaries, and what would be measured."""

    sheet: Path
    recordings: Path
    truth: pd.DataFrame

    @property
    def recipe_options(self) -> dict[str, Any]:
        """What a user would tell `draft_recipe`, to get the features of both papers."""
        return {
            "sheet": self.sheet,
            "sheet_id": CYCLE,
            "rates": {name: rate for name, (rate, _, _) in SENSORS.items()},
            "presets": ["plunge-grinding", "power-curve"],
            "constants": {"vs": WHEEL_SPEED, "width": WIDTH, "deq": EQUIVALENT_DIAMETER},
        }

    def recipe(self, root: Path) -> Table:
        """The `[recordings]` table for a study at `root`."""
        return draft_recipe(self.recordings, root, **self.recipe_options)


def simulate(
    folder: Path | str,
    *,
    cycles: int = 78,
    seed: int = 0,
    measured: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Simulation:
    """Write `folder`/recordings, a file for each cycle, and `folder`/sheet.csv."""
    if cycles < 1 or seed < 0:
        raise InputError("A simulation needs at least one cycle, and a seed of 0 or more.")
    recordings, sheet = Path(folder, "recordings"), Path(folder, "sheet.csv")
    recordings.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, state in enumerate(itertools.islice(states(np.random.default_rng([seed, 0])), cycles), 1):
        rng = np.random.default_rng([seed, number])
        name, outcome = f"simulated-{seed}-{number:04}", inspect(state, rng)
        _write(recordings / f"{name}.parquet", record(state, rng))
        rows.append({CYCLE: name, GROUP: f"life-{seed}-{state.life:02}"} | asdict(state) | outcome)
        if progress:
            progress(number, cycles)
    truth = pd.DataFrame(rows).drop(columns="life")
    columns = [CYCLE, GROUP, *PRESETS["plunge-grinding"].settings, *(outcome if measured else ())]
    truth[columns].to_csv(sheet, index=False, encoding="utf-8", lineterminator="\n")
    return Simulation(sheet, recordings, truth)


def _write(path: Path, signals: dict[str, Values]) -> None:
    """A column for each sensor. The slower ones end early."""
    rows, names = max(map(len, signals.values())), [f"{name} [{SENSORS[name][1]}]" for name in signals]
    columns = [pa.chunked_array([own, pa.nulls(rows - len(own), pa.float64())]) for own in signals.values()]
    parquet.write_table(pa.table(columns, names), path, write_statistics=False)
