"""Each cycle's tolerance, which may depend on its part number, or on one of its inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from features.tables import ReadOptions, Table, read_tolerances, table_path
from features.tables.qdas import PART_NUMBER
from features.tables.units import split_unit
from knowledge.base import limits
from knowledge.base.errors import InputError
from knowledge.base.wording import some
from knowledge.data.labels import as_number, combinations, label_codes
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Target, Tolerance


class _Revised(Tolerance):
    """New limits for a part number that a version has learned from. Its parts still come out where they did."""

    middle: float


def tolerances_of(
    target: Target, by: np.ndarray, levels: Sequence[str] = ()
) -> tuple[list[Tolerance], np.ndarray]:
    """The target's tolerances, and for each cycle the position of its own; -1 where it has none.

    `by` has the cycles' values of the column that the tolerance depends on, coded by `levels` if it is text.
    """
    tolerances: list[Tolerance] = [*target.tolerances.values(), target]
    if not target.by:
        return tolerances, np.zeros(len(by), int)
    general = len(target.tolerances) if target.band else -1
    positions = np.where(np.isnan(by), -1, general)
    for position, name in enumerate(target.tolerances):
        value = label_codes(np.array([name], dtype=object), levels)[0] if levels else as_number(name)
        if value is not None and not (levels and value < 0):
            positions[by == value] = position
    return tolerances, positions


def limits_of(tolerances: Sequence[Tolerance], positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's low and high limit, infinite where there is none."""
    ends = np.array([*(each.tolerance for each in tolerances), (-np.inf, np.inf)])[positions]
    return ends[:, 0], ends[:, 1]


def drawn_tolerances(target: Target, columns: Sequence[np.ndarray]) -> tuple[list[Tolerance], np.ndarray]:
    """As `tolerances_of`, from the drawings. `columns` have the cycles' cells of `Target.drawn_by`."""
    codes, keys = combinations(columns, len(columns[0]))
    drawn = {key: place for place, key in enumerate(key for key in keys if key in target.drawings)}
    positions = np.array([*(drawn.get(key, -1) for key in keys), -1])[codes]
    return [target.drawings[key] for key in drawn], positions


def middles_of(target: Target, tolerances: Sequence[Tolerance], positions: np.ndarray) -> np.ndarray:
    """The size from which the predictor counts: the middle of a drawing's tolerance, or its only limit.

    It is NaN for a part without a drawing, and 0 for a target without any.
    """
    if not target.drawn_by:
        return np.zeros(len(positions))
    return np.array([*map(_middle, tolerances), np.nan])[positions]


def _middle(tolerance: Tolerance) -> float:
    ends = [end for end in (tolerance.low, tolerance.high) if end is not None]
    return tolerance.middle if isinstance(tolerance, _Revised) else sum(ends) / len(ends)


def with_learned_middles(todays: Settings, learned: Settings) -> Settings:
    """Today's settings, in which a tightened or widened tolerance does not move the predictions along.

    Limits that don't overlap the learned ones are those of another size, to which the machine is set anew.
    """
    targets = {}
    for name, target in todays.targets.items():
        drawings = dict(target.drawings)
        for key, old in learned.targets[name].drawings.items():
            new = drawings.get(key, old)
            lows, highs = zip(new.tolerance, old.tolerance, strict=True)
            if (np.isinf(new.tolerance) & np.isfinite(old.tolerance)).any():
                del drawings[key]  # An emptied cell lifts no limit: the part gets check.
            elif new != old and max(lows) <= min(highs):
                drawings[key] = _Revised(low=new.low, high=new.high, middle=_middle(old))
        targets[name] = target.model_copy(update={"drawings": drawings})
    return todays.model_copy(update={"targets": targets})


def with_drawings(settings: Settings, folder: Path, saved: Settings | None = None) -> Settings:
    """The settings with the limits in the file `data.tolerances`. If that is gone, the `saved` ones stand in."""
    name = settings.data.tolerances
    if name is None:
        return settings
    path = table_path(name, base=folder.resolve())  # Resolved, since a new study's folder is not there yet.
    path = Path(os.path.normpath(path)) if isinstance(path, Path) else path
    if isinstance(path, Path) and not path.exists() and saved and saved.data.tolerances == name:
        found = {each: (old.drawn_by, old.drawings) for each, old in saved.targets.items()}
    else:
        options = ReadOptions(code_page=settings.data.code_page, decimal=settings.data.decimal)
        found = _read_drawings(read_tolerances(path, options), settings)
    targets = dict(settings.targets)
    for each in targets.keys() & found:
        by, drawings = found[each]
        targets[each] = targets[each].model_copy(update={"drawn_by": by, "drawings": drawings})
    return settings.model_copy(update={"targets": targets})


def _read_drawings(table: Table, settings: Settings) -> dict[str, tuple]:
    """By target, its `drawn_by` and `drawings`."""
    by = {name: column for name in settings.data.per if (column := table.find(name))}
    parts = [name for name in settings.data.per if name != settings.data.machine]
    if not by and len(parts) == 1 and table.find(PART_NUMBER):
        by = {parts[0]: table.require(PART_NUMBER)}
    if not by:
        raise InputError(
            f"{table.source} has none of the columns that `per` names ({some(settings.data.per)}), "
            f"so its rows fit no cycle. Its columns are {some(table.columns)}."
        )
    codes, keys = combinations([table.text(column) for column in by.values()], len(table))
    if len(keys) > limits.COMBINATIONS:
        raise InputError(f"{table.source} has {len(keys):,} drawings; the limit is {limits.COMBINATIONS:,}")
    found = {}
    for target in settings.targets:
        low, high = (_limit_column(table, settings, target, side) for side in ("low", "high"))
        if low or high:
            found[target] = tuple(by), _drawings(table, codes, keys, low, high)
    if not found:
        wanted = [f"{split_unit(name)[0]}_{side}" for name in settings.targets for side in ("low", "high")]
        raise InputError(
            f"{table.source} has the limits of no target. Give it the columns {some(wanted) or 'of a --target'}."
        )
    return found


def _limit_column(table: Table, settings: Settings, target: str, side: str) -> str | None:
    stem, in_name = split_unit(target)
    if column := table.find(f"{target}_{side}") or table.find(f"{stem}_{side}"):
        table.require_unit(column, settings.unit(target) or in_name, target)
    return column


def _drawings(
    table: Table, codes: np.ndarray, keys: list[str], low: str | None, high: str | None
) -> dict[str, Tolerance]:
    """One target's limits by key. A row with no limit is no drawing."""
    lows, highs = (table.numbers(name) if name else np.full(len(table), np.nan) for name in (low, high))
    drawings: dict[str, Tolerance] = {}
    for row in np.flatnonzero(~np.isnan(np.fmax(lows, highs))).tolist():
        place = table.place(row, low or high or "")
        if codes[row] < 0:
            raise InputError(f"{place}: these limits are for no part number. Fill it in on every row.")
        if lows[row] >= highs[row]:
            raise InputError(f"{place}: the low limit must be below the high limit")
        least, most = (None if np.isnan(end) else float(end) for end in (lows[row], highs[row]))
        own = Tolerance(low=least, high=most)
        if drawings.setdefault(keys[codes[row]], own) != own:
            raise InputError(f"{place}: an earlier row has other limits for the same part number. Keep one.")
    return drawings
