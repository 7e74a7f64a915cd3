"""What an operator types about a part: whether it can be believed, and whether the part is bad."""

import math
from collections.abc import Mapping

import numpy as np

from knowledge.base.errors import InputError
from knowledge.base.wording import exact
from knowledge.batch.runner import Line
from knowledge.data.cases import cut
from knowledge.data.labels import as_number
from knowledge.data.tolerances import drawn_tolerances, tolerances_of
from knowledge.settings.schema import Settings
from knowledge.settings.sections import Tolerance

_SURPRISING, _WILD = 2, 20
"""Distances from the expected value: in widths of its interval, and in widths of that or of the tolerance."""


class SurprisingReadingError(InputError):
    """A reading that is stored only if the operator stands by it."""


def fields_of(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The columns that can be entered, each with its classes; with none, if it takes a number."""
    classes = {each.column: each.classes for each in settings.decisions.values() if not each.limits}
    return {name: classes.get(name, ()) for name in [*settings.targets, *settings.outcomes] if name}


def tolerance_of(line: Line, name: str, settings: Settings) -> Tolerance:
    """The limits that hold for one cycle's size."""
    target, cells = settings.targets.get(name), {**line.get("inputs", {}), **line}
    if target is None:
        return Tolerance()
    if target.drawn_by:
        keys = [np.array([cells.get(each) or ""], object) for each in target.drawn_by]
        found = drawn_tolerances(target, keys)
    elif isinstance(by := cells.get(target.by or "", 0.0), str):
        found = tolerances_of(target, np.zeros(1), [by])
    else:
        found = tolerances_of(target, np.array([by], float))
    return [*found[0], Tolerance()][found[1][0]]


def checked_values(typed: Mapping[str, str], line: Line, settings: Settings, is_confirmed: bool) -> Line:
    """The filled fields as the log keeps them. An `InputError` says why one is queried."""
    fields, values = fields_of(settings), Line()
    for name, text in ((name, text.strip()) for name, text in typed.items() if text.strip()):
        if name not in fields or (fields[name] and text not in fields[name]):
            raise InputError(f"This study has no {name} “{text}”.")
        values[name] = text if fields[name] else _size(name, text, line, settings, is_confirmed)
    if not values:
        raise InputError("Type a size, or choose a class.")
    return values


def _size(name: str, text: str, line: Line, settings: Settings, is_confirmed: bool) -> float:
    """A bad part must be able to get in, so only a reading that no part could give is refused for good."""
    value = as_number(text.replace("−", "-"))
    if value is None or not math.isfinite(value) or "_" in text:
        raise InputError(f"{name}: “{text}” is no number. Type it again.")
    low, high = (tolerance := tolerance_of(line, name, settings)).tolerance
    limits = [each for each in (low, high) if math.isfinite(each)]
    limits += [limit for each in settings.decisions.values() if each.column == name for limit in each.limits]
    is_predicted = name in settings.targets and line.get(f"{name}_low") is not None
    likely = [line[f"{name}_low"], line[f"{name}_high"]] if is_predicted else limits
    if not likely or (tolerance.band and len(limits) > 1 and low <= value <= high):
        return value
    expected, width = float(np.mean(likely)), float(np.ptp(likely)) or abs(likely[0]) or 1.0
    unit = f" {settings.unit(name)}".rstrip()
    rounded = round(expected, 1 - math.floor(math.log10(width)))
    doubt = f"{name}: {exact(value)}{unit} is far from the {exact(rounded)}{unit} that was expected."
    if abs(value - expected) > _WILD * max(width, np.ptp([expected, *limits])):
        raise InputError(f"{doubt} Look at the unit and the decimal point.")
    if abs(value - expected) > _SURPRISING * width and not is_confirmed:
        raise SurprisingReadingError(f"{doubt} Measure the part again.")
    return value


def faults_of(line: Line, measured: Mapping[str, float | str], settings: Settings) -> list[str]:
    """What makes a measured part a bad one, in words."""
    faults = []
    for name, value in measured.items():
        low, high = (tolerance := tolerance_of(line, name, settings)).tolerance
        if not isinstance(value, str) and not low <= value <= high:
            faults.append(f"{name} was measured at {exact(value)}, out of tolerance ({tolerance.band})")
    for name, decision in settings.decisions.items():
        found = measured.get(decision.column)
        if isinstance(found, float) and decision.limits:
            found = decision.classes[int(cut(np.array([found]), decision)[0])]
        if dict(zip(decision.classes, decision.strict_verdicts, strict=True)).get(str(found)) == "stop":
            faults.append(f"{name} was found to be {found}")
    return faults
