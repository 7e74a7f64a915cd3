"""The operating window of a version: its ranges, the best setting, the runs, and what to try next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from features.signals.formula import Formula
from features.tables import fold
from knowledge.analysis.window.chances import ChanceModel, Grid
from knowledge.analysis.window.experience import Axis, positions, read_experience, setting_named
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress, quiet
from knowledge.base.wording import some
from knowledge.data.attributes import quantity_values
from knowledge.data.labels import as_number, label_codes
from knowledge.data.tally import Estimate, share
from knowledge.learning.snapshot import Snapshot
from knowledge.rules.vocabulary import read_formula

Box = list[list[int]]
"""For each dimension of a grid, the levels that are in."""
_SEEDS = 40
_AS_GOOD = 0.001
_TRIALS = 3
_TRIALS_APART = 0.25
"""Of a setting's range."""
_MODELS: WeakKeyDictionary[Snapshot, dict[object, ChanceModel]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SettingChoice:
    """A value for each chosen setting, and what to expect there in the worst case of all that merely varies."""

    values: tuple[float, ...]
    chance: float
    chance_high: float
    """With lives, both chances are those of the worst part among the first `parts`, or of the first part."""
    tested: bool
    recommended: bool
    parts: int | None
    """With lives, how many parts may be made between dressings."""


@dataclass(frozen=True)
class SettingRun:
    """The parts made with one choice of settings. In a log of very many choices, neighbours count as one."""

    values: tuple[float, ...]
    parts: int
    bad: int
    scrap: Estimate
    expected: float
    """The share of bad parts that the model expects of these same cycles."""
    commonest_fault: str
    between_dressings: int | None
    early_parts: int
    early_bad: int
    """With lives: of the parts that were made no later than `between_dressings` after dressing."""


class Window:
    """All that is known about what to set. `operating_window` makes it."""

    def __init__(
        self, snapshot: Snapshot, model: ChanceModel, fixed: Mapping[str, float | str], maximise: str | None
    ) -> None:
        self.version, self.simulated = snapshot.number, snapshot.settings.simulated
        self.model, self.experience, self.limit = model, model.experience, model.limit
        self.settings = self.experience.chosen
        """The settings that can be chosen, in the order of every `values` and `index`."""
        self._axes = {axis.name: axis for axis in (*self.settings, *self.experience.varying)}
        self.fixed = {self._axis(name).name: _coded(self._axis(name), fixed[name]) for name in fixed}
        self.maximised = self._formula(maximise, snapshot.settings.formulas) if maximise else None
        self.grid = Grid(model, self.fixed)

    @cached_property
    def box(self) -> Box | None:
        """The plain ranges: levels of each setting, and of the age, that may be combined freely. None if none."""
        seeds = np.argwhere(self.grid.recommended[..., :1])
        if not len(seeds):
            return None
        gains = self.gain(self.grid.values(seeds[:, :-1]))
        seeds = seeds[gains == gains.max()]
        seeds = seeds[np.argsort(self.grid.high.max(axis=-1)[tuple(seeds.T)], kind="stable")]
        return largest_box(self.grid.recommended, [*(axis.ordered for axis in self.settings), True], seeds)

    @cached_property
    def best_index(self) -> tuple[int, ...] | None:
        """The best point in the box. Without one, the tested point with the lowest bound; None if there is none."""
        grid, allowed = self.grid, self.grid.tested[..., 0, 0]
        if self.box:
            allowed = np.zeros_like(allowed)
            allowed[np.ix_(*self.box[:-1])] = True
        indices = np.argwhere(allowed)
        if not len(indices):
            return None
        gains = self.gain(grid.values(indices)) if self.box else np.zeros(len(indices))
        lasting = grid.recommended[allowed].sum(axis=-1)
        high_so_far = np.maximum.accumulate(grid.high[allowed].max(axis=-1), axis=-1)
        bound = high_so_far[np.arange(len(indices)), np.maximum(lasting - 1, 0)]
        leading = gains == gains.max()
        leading &= lasting == lasting[leading].max()
        leading &= bound <= bound[leading].min() + _AS_GOOD
        # Among points that are as good as each other, the middle leaves most room for error.
        places = positions(self.settings, grid.values(indices))
        from_middle = ((places - places.mean(axis=0)) ** 2).sum(axis=1)
        return tuple(indices[leading][from_middle[leading].argmin()].tolist())

    @property
    def best(self) -> SettingChoice | None:
        """The choice at `best_index`."""
        return None if self.best_index is None else self.choice(self.best_index)

    def choice(self, index: tuple[int, ...]) -> SettingChoice:
        """The choice at a level of each chosen setting."""
        grid = self.grid
        lasting = int(grid.recommended[index].sum())
        ages = slice(max(lasting, 1))
        return SettingChoice(
            values=tuple(grid.values(np.array([index]))[0].tolist()),
            chance=float(grid.expected[index][ages].max()),
            chance_high=float(grid.high[index][ages].max()),
            tested=bool(grid.tested[index][0, 0]),
            recommended=lasting > 0,
            parts=grid.parts(lasting),
        )

    def trials(self) -> list[SettingChoice]:
        """Where nothing is recommended: a few choices, well apart, that may well prove to be under the limit."""
        grid = self.grid
        # Halfway from the expected chance to its lower bound favours what is both promising and little known.
        hope = np.sqrt(grid.low * grid.expected)[..., 0, :].max(axis=-1)
        indices = np.argwhere(grid.tested[..., 0, 0] & (grid.low[..., 0, :].max(axis=-1) < self.limit))
        indices = indices[np.argsort(hope[tuple(indices.T)], kind="stable")]
        places, trials = positions(self.settings, grid.values(indices)), list[SettingChoice]()
        while len(indices) and len(trials) < _TRIALS:
            trials.append(self.choice(tuple(indices[0])))
            apart = np.abs(places - places[0]).max(axis=1) >= _TRIALS_APART
            indices, places = indices[apart], places[apart]
        return trials

    @cached_property
    def runs(self) -> list[SettingRun]:
        """The settings that were run, least scrap first; among equals, the one that the model trusts most."""
        setups, expected = self.model.cells.setup_of_cycle, self.model.expected_of_cycles()
        runs = [self._run(np.flatnonzero(setups == setup), expected) for setup in np.unique(setups)]
        return sorted(runs, key=lambda run: (run.bad / run.parts, run.expected))

    def _run(self, rows: np.ndarray, expected: np.ndarray) -> SettingRun:
        points, bad, chosen = self.experience.points[rows], self.experience.bad[rows], len(self.settings)
        values = tuple(np.quantile(points[:, :chosen], 0.5, axis=0, method="lower").tolist())
        fault = max(self.experience.outcomes, key=lambda outcome: outcome.spoiled[rows].sum())
        lasting, early = None, bad[:0]
        if self.experience.age:
            here = {axis.name: value for axis, value in zip(self.settings, values, strict=True)}
            grid = Grid(self.model, self.fixed | here)
            lasting = grid.parts(int(grid.recommended.sum()))
            early = bad[points[:, chosen] <= lasting]
        return SettingRun(
            values=values,
            parts=len(rows),
            bad=int(bad.sum()),
            scrap=share(bad),
            expected=float(expected[rows].mean()),
            commonest_fault=fault.name if bad.any() else "",
            between_dressings=lasting,
            early_parts=len(early),
            early_bad=int(early.sum()),
        )

    def gain(self, values: np.ndarray) -> np.ndarray:
        """What is maximised, for rows of the chosen settings; 0 if nothing is, and -inf where it has no value."""
        if self.maximised is None:
            return np.zeros(len(values))
        columns = {axis.name: column for axis, column in zip(self.settings, values.T, strict=True)}
        return np.nan_to_num(quantity_values(self.maximised, columns.__getitem__), nan=-np.inf)

    def _axis(self, typed: str) -> Axis:
        return self._axes[setting_named(typed, self._axes)]

    def _formula(self, typed: str, named: Mapping[str, Formula]) -> Formula:
        """A setting, a formula of settings, or the name that study.toml gives to such a formula."""
        formula = {fold(name): each for name, each in named.items()}.get(fold(typed))
        formula = formula or read_formula(typed, self._axes, lambda name: self._axis(name).name)
        used = [self._axis(name) for name in formula.names]
        if all(axis.name in self.fixed for axis in used) or any(axis.part == "varies" for axis in used):
            raise InputError(f"`{typed}` can't be maximised: that takes settings that are free to choose.")
        for axis in used:
            if axis.labels and not (axis.ordered and len(formula.program) == 1):
                raise InputError(
                    f"`{axis.name}` is text. To maximise it, give its `order` in study.toml, and name it alone."
                )
        return formula


def operating_window(
    snapshot: Snapshot,
    *,
    varies: Sequence[str] = (),
    fixed: Mapping[str, float | str] | None = None,
    maximise: Sequence[str] = (),
    limit: float | None = None,
    progress: Progress = quiet,
) -> Window:
    """The window of a version. What is given here adds to `[window]` in its study.toml, or takes its place."""
    if len(maximise) > 1:
        # Two aims pull different ways, and only the user can say how they combine.
        formula = " * ".join(maximise)
        raise InputError(f'only one thing can be maximised. Join them in a formula, such as "{formula}".')
    if limit is not None and not 0 < limit < 1:
        raise InputError(f"the limit is a share between 0 and 1, such as 0.05 for 5 %, and not {limit:g}.")
    usual, models = snapshot.settings.window, _MODELS.setdefault(snapshot, {})
    varies, limit = (*usual.varies, *varies), limit or usual.limit
    if (varies, limit) not in models:
        models[varies, limit] = ChanceModel(read_experience(snapshot, varies), limit, progress)
    progress("Judging the grid of settings", 0, 0)
    aim = maximise[0] if maximise else usual.maximise
    return Window(snapshot, models[varies, limit], {**usual.fixed, **(fixed or {})}, aim)


def _coded(axis: Axis, typed: float | str) -> float:
    """The value at which a user has fixed a setting."""
    if axis.labels:
        code = label_codes(np.array([str(typed)]), axis.labels)[0]
        if code not in axis.run:
            run = some(map(axis.text, axis.run))
            raise InputError(f"`{axis.name}` was never run at `{typed}`; only at {run}.")
        return float(code)
    value = as_number(str(typed).replace("−", "-"))
    if value is None or not axis.run[0] <= value <= axis.run[-1]:
        raise InputError(
            f"`{axis.name}` can't be fixed at `{typed}`. Give a number within what was run: "
            f"{axis.text(axis.run[0])} to {axis.with_unit(axis.run[-1])}."
        )
    return value


def largest_box(allowed: np.ndarray, ordered: Sequence[bool], seeds: np.ndarray) -> Box:
    """Grow a box from some of `seeds`, each an index into `allowed`, and keep the one with most points.

    Along an ordered dimension a box has neighbouring levels; along another, any.
    """

    def wider(box: Box) -> Iterator[Box]:
        for dimension, levels in enumerate(box):
            for level in range(allowed.shape[dimension]):
                is_next = level in (levels[0] - 1, levels[-1] + 1)
                if level not in levels and (is_next or not ordered[dimension]):
                    yield [*box[:dimension], sorted([*levels, level]), *box[dimension + 1 :]]

    def grown(box: Box) -> Box:
        while fitting := [each for each in wider(box) if allowed[np.ix_(*each)].all()]:
            box = max(fitting, key=_size)
        return box

    spaced = np.unique(np.linspace(0, len(seeds) - 1, _SEEDS).astype(int))
    return max((grown(seed[:, None].tolist()) for seed in seeds[spaced]), key=_size)


def _size(box: Box) -> int:
    return math.prod(map(len, box))
