"""The latest lives in a batch, each from its first cycle to its foreseen end, in little memory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.tables import fold
from knowledge.base.verdict import VERDICTS
from knowledge.policy.model import Model
from knowledge.policy.result import Diagnosis
from knowledge.reports.document import Band, Limit, Line, Plot, Section, VerdictStrip
from knowledge.reports.summary import Chunk, common_limits, middles
from knowledge.settings.schema import CYCLES_LEFT, Settings

_MOST_LIVES = 200
_MOST_POINTS = 500
_KEY_INPUTS = 3


@dataclass(frozen=True, eq=False)
class LifeTrace:
    """A life up to its latest cycle. A long one is thinned out."""

    settings: Settings
    cycles: pd.DataFrame
    """Their diagnoses by age, with `input NAME` for each of `inputs`, and `measured NAME` for a gauge's readings."""
    inputs: list[str]
    """The few that show wear most."""

    @property
    def ages(self) -> np.ndarray:
        """Each cycle's number within the life."""
        return self.cycles["age"].to_numpy(float)


class LifeTraces:
    """Gathers the traces while chunks pass. In a study without lives it gathers nothing."""

    def __init__(self, model: Model) -> None:
        self._model, self._key_inputs = model, _key_inputs(model)
        self._frames: dict[str, pd.DataFrame] = {}

    def add(self, chunk: Chunk, part: slice = slice(None)) -> None:
        """Take in the next diagnoses of the batch, or a part of them."""
        readings, inputs = chunk.readings, self._model.inputs
        if readings.past is None or readings.past.life is None:
            return
        measured = readings.places.measured if readings.places else {}
        columns = {f"input {name}": readings.values[:, inputs.names.index(name)] for name in self._key_inputs}
        columns |= {f"measured {name}": cells for name, cells in measured.items()}
        own = pd.DataFrame(columns | {"age": readings.past.life.ages})
        rows = pd.concat([chunk.rows.drop(columns="age"), own], axis=1)
        for name, target in self._model.settings.targets.items():
            sizes = rows.columns.intersection([name, f"{name}_low", f"{name}_high", f"measured {name}"])
            rows[sizes] = rows[sizes].sub(middles(target, chunk), axis=0)
        rows = rows.iloc[part]
        rows = rows[rows["verdict"] != "error"]
        latest = rows["life"].drop_duplicates(keep="last").iloc[-_MOST_LIVES:]
        by_life = rows[rows["life"].isin(latest)].groupby("life")
        for life in latest:
            frame = pd.concat([self._frames.pop(fold(life), None), by_life.get_group(life)])
            self._frames[fold(life)] = _thinned(frame.sort_values("age", kind="stable"))
        self._frames = dict(list(self._frames.items())[-_MOST_LIVES:])

    def of(self, life: str) -> LifeTrace | None:
        """The trace of one life, if it is among the latest."""
        frame = self._frames.get(fold(life))
        return None if frame is None else LifeTrace(self._model.settings, frame, self._key_inputs)

    def latest(self, most: int) -> list[LifeTrace]:
        """The traces of the lives that were seen last, the very last first."""
        return list(filter(None, map(self.of, list(self._frames)[::-1][:most])))


def _key_inputs(model: Model) -> list[str]:
    """The sensors in use that say most about a cycle's age."""
    inputs, freshness = model.inputs, model.lives.freshness
    weights = freshness.weights if freshness else {}

    def importance(name: str) -> tuple[bool, float]:
        column = inputs.names.index(name)
        spread = inputs.most[column] - inputs.least[column]
        return bool(inputs.required[column]), abs(weights[name]) * spread if name in weights else 0.0

    sensors = [name for name in inputs.read_names if name in model.settings.sensors]
    return sorted(sensors, key=importance, reverse=True)[:_KEY_INPUTS]


def _thinned(frame: pd.DataFrame) -> pd.DataFrame:
    """One cycle for each span of age: a measured one if there is any, and always the latest."""
    if len(frame) <= _MOST_POINTS:
        return frame
    spans = (frame["age"] * _MOST_POINTS // (2 * frame["age"].max())).to_numpy()
    is_measured = frame.filter(regex="^measured ").notna().any(axis=1).to_numpy()
    order = np.lexsort((~is_measured, spans))
    kept = order[np.unique(spans[order], return_index=True)[1]]
    return frame.iloc[np.union1d(kept, [len(frame) - 1])]


def life_section(life: LifeTrace, cycle: Diagnosis | None = None) -> Section:
    """The verdicts and each curve, with the end that was foreseen at `cycle`, or else at the latest one."""
    ages, cycles, settings = life.ages, life.cycles, life.settings
    now = min(int(ages.searchsorted(cycle.age)), len(ages) - 1) if cycle and cycle.age else len(ages) - 1
    end = ages[now] + np.nan_to_num(cycles[CYCLES_LEFT].to_numpy(float)[now])
    x_range = (ages[0] - 0.5, max(ages[-1], end) + 0.5)

    def plot(title: str, column: str, *marks: Line | Limit) -> Plot | None:
        """A column of the diagnoses, in its interval if it has one."""
        columns = [column, f"{column}_low", f"{column}_high"]
        values, low, high = cycles.reindex(columns=columns).to_numpy(float).T
        if not np.isfinite(values).any():
            return None
        band = [Band(ages, low, high)] if np.isfinite(low).any() else []
        return Plot(title.rstrip(), [*band, Line(ages, values), *marks], small=True, x_range=x_range)

    edges = np.append(x_range[0], ages + 0.5)
    strip = VerdictStrip(edges, np.equal.outer(cycles["verdict"].tolist(), VERDICTS))
    here = [Limit(ages[now], "this cycle", "strong", upright=True)] if cycle else []
    verdicts = Plot("verdict", [strip, *here], small=True, x_range=x_range)
    curves = [plot(f"{name} {settings.unit(name)}", f"input {name}") for name in life.inputs]
    for name, target in settings.targets.items():
        marks: list[Line | Limit] = list(map(Limit, common_limits(target)))
        if (readings := cycles.get(f"measured {name}")) is not None:
            marks.append(Line(ages, readings.to_numpy(float), "strong", dots=True, label="measured"))
        label = f"{name} − drawing" if target.drawn_by else name
        curves.append(plot(f"{label} {settings.unit(name)}", name, *marks))
    foreseen = [Limit(end, "foreseen end", "check", upright=True)] if end > ages[now] else []
    curves.append(plot("cycles left", CYCLES_LEFT, *foreseen))
    title = f"The life {cycles['life'].iloc[-1]}, cycles {ages[0]:,.0f} to {ages[-1]:,.0f}"
    return Section(title, [verdicts, *curves], "" if cycle else cycles["reason"].iloc[-1])
