"""What a recording's columns are: signals, counters, setpoints, steps or times; and their rates, if they show."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from features.errors import InputError
from features.recordings import clocks
from features.recordings.clocks import SECONDS, TIME_NAME, Clock
from features.recordings.files import ID_NAME
from features.recordings.formats.stretch import Stretch
from features.recordings.formats.tags import BAD
from features.recordings.recipe import Code, Kind
from features.recordings.samples import clock_of_rows, filled_rows, is_sparse
from features.signals.channel import RATE_TOLERANCE, Unavailable, Values
from features.tables import Table, fold
from features.tables.units import split_unit

STEP_WORDS = {"phase", "step", "stage", "state", "mode", "segment", "schritt", "operation"}
USAGE_WORDS = {"usage", "used", "count", "counter", "cnt", "total", "life", "age", "since", "hours", "zähler"}
USAGE_WORDS |= {"dresser", "parts", "odometer"}
SETPOINT_WORDS = {"setpoint", "sp", "set", "target", "cmd", "command", "commanded", "override"}
SETPOINT_WORDS |= {"soll", "sollwert"}
_REMARKS = {"good", "bad", "ok", "nok", "uncertain", "warning", "error", "true", "false"}  # and no steps
_MAX_PHASES = 12
_MOST_STEPS = 30  # changes of phase in a cycle
_MOST_SETTINGS = 8  # changes of a setpoint in a cycle
_HELD_FOR = 10  # samples, the least for which a setpoint stands on average
_ROW_NUMBER = re.compile(
    r"(?:sample|row|record|scan|point|frame|tick|seq(?:uence)?)s?[ _]?(?:#|no\.?|nr\.?|num(?:ber)?|index|count(?:er)?)?"
    r"|index|idx|c1|x_value"
)
_TIME_WORDS = {"time", "timestamp", "stamp", "date", "datetime", "clock", "elapsed", "zeit", "datum", "epoch"}
_CALENDAR = re.compile("date|datum|year|month|day|hour|minute|second|ms|msec|millis|millitm")
_FEWEST_GAPS = 3


@dataclass
class FoundColumn:
    """A column of the recordings, a tag, or a sensor's file. `source` is how the recipe finds it."""

    name: str
    source: str | int
    heading: str = ""
    """Its name in the tables that were read."""
    unit: str = ""
    kind: Kind = "signal"
    rate: float | None = None
    samples: int | None = None
    """How many there are in a usual cycle."""
    codes: list[Code] = field(default_factory=list)
    """Of a phase channel, the values that every cycle goes through."""

    @property
    def is_text(self) -> bool:
        """Whether it holds the names of steps."""
        return any(isinstance(code, str) for code in self.codes)

    @property
    def words(self) -> set[str]:
        """The words in its name, folded: `Line1.FeedSP` has line, 1, feed and sp."""
        parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        return set(re.findall(r"[^\W\d_]+|\d+", fold(parted)))


def named_columns(table: Table, names: Sequence[str]) -> list[FoundColumn]:
    """A table's columns. `names` are for a file without a header."""
    if not table.has_header:
        if names and len(names) != len(table.columns):
            raise InputError(
                f"{table.source} has {len(table.columns)} columns and no header, but {len(names)} channel "
                "names are given. Give one name for each column."
            )
        places = enumerate(table.columns, 1)
        return [FoundColumn(names[at - 1] if names else f"ch{at}", at, heading) for at, heading in places]
    columns, tagged = [], [name.split(",") for name in table.columns if "=" in name]
    for heading in table.columns:
        in_name, in_units_row = split_unit(heading)[1], table.units.get(heading, "")
        source = heading
        # With its unit in the name, a later file in another unit is refused.
        if in_units_row and not in_name and "[" not in in_units_row:
            source = f"{heading} [{in_units_row}]"
        bare = heading[: heading.rindex(in_name) - 1].strip() if in_name else heading
        # Of a tag such as `machine=G4,sensor=Fn`, the name keeps what sets it apart from the others.
        pairs = re.findall(r"[^,=]+=[^,=]+", bare)
        own = [pair.partition("=")[2] for pair in pairs if not all(pair in each for each in tagged)]
        columns.append(FoundColumn(".".join(own) or bare, source, heading, in_units_row or in_name))
    return columns


def is_id(name: str) -> bool:
    """Whether a column is called like an id. A tag's name may begin with its place in the plant: `Line1.PartID`."""
    return any(map(ID_NAME.fullmatch, (fold(name), fold(name).rpartition(".")[2])))


def examine(column: FoundColumn, cycles: list[Stretch]) -> str | None:
    """Set a column's kind by its cells in some cycles. Gives why it can't be a channel, if it can't."""
    heading = column.heading
    if cycles[0].tags and not any(heading in cycle.tags for cycle in cycles):
        return "no tag"
    tables = [cycle for cycle in cycles if heading in cycle.columns and not cycle.fault(heading)]
    if not tables:
        return next(filter(None, (cycle.fault(heading) for cycle in cycles)))
    readings = [table.numbers_and_faults(heading) for table in tables]
    numbers = [known for values, _ in readings if len(known := values[np.isfinite(values)])]
    if sum(len(faults) for _, faults in readings) > sum(map(len, numbers)):
        words = [[cell for cell in table.text(heading) if cell not in ("", BAD)] for table in tables]
        column.kind, column.codes = "phase", _phase_codes(column, list(filter(None, words)))
        return None if column.codes else "text"
    if not numbers:
        return "empty"
    if is_id(column.name) and all(np.ptp(values) == 0 for values in numbers):
        return "an id"
    column.kind = kind_of_numbers(column, numbers, int(np.median([len(table) for table in tables])))
    return None


def kind_of_numbers(column: FoundColumn, cycles: Sequence[Values], rows: int) -> Kind:
    """From a column's values in some cycles of about so many rows, in order. A phase channel gets its codes.

    In doubt it is a signal, since only signals are checked for a dead sensor.
    """
    if column.words & STEP_WORDS and not column.unit and all((values % 1 == 0).all() for values in cycles):
        column.codes = _phase_codes(column, [values.astype(int).tolist() for values in cycles])
        if column.codes:
            return "phase"
    rises = all(_only_rises(values) for values in cycles)
    if rises and column.words & USAGE_WORDS:
        return "counter"
    if column.words & SETPOINT_WORDS:
        return "setpoint"
    if rises and len(cycles) > 2:
        # In a counter, cycles begin where earlier ones left off or higher, but for a few resets.
        advances = np.array([later[0] - earlier[-1] for earlier, later in pairwise(cycles)])
        moves_within = any(values[-1] > values[0] for values in cycles)
        if (advances >= 0).mean() >= 0.6 if moves_within else (advances > 0).mean() >= 0.8:
            return "counter"
    changes = max(np.count_nonzero(np.diff(values)) for values in cycles)
    is_stepwise = changes <= _MOST_SETTINGS and (changes + 1) * _HELD_FOR <= rows
    # What never changes at all may be a dead sensor.
    return "setpoint" if is_stepwise and np.ptp(np.concatenate(cycles)) > 0 else "signal"


def _only_rises(values: Values) -> bool:
    """A counter may be reset once, as when the wheel is dressed, and then falls below where it began."""
    falls = np.flatnonzero(np.diff(values) < 0)
    return len(falls) == 0 or (len(falls) == 1 and values[falls[0] + 1] < 0.5 * values[0])


def _phase_codes(column: FoundColumn, cycles: Sequence[Sequence[Code]]) -> list[Code]:
    """The steps that every cycle goes through, in their order. None if the column holds no steps."""
    visits = [[(fold(str(code)), code) for code, _ in groupby(cells)] for cells in cycles]
    uses = Counter(name for steps in visits for name in dict(steps))
    if not 0 < len(uses) <= 2 * _MAX_PHASES or max(map(len, visits)) > _MOST_STEPS:
        return []
    if _REMARKS & set(uses) and not column.words & STEP_WORDS:
        return []
    # A phase that some cycles lack would leave them without its features. One of many may be damaged.
    needed = len(cycles) - 1 if len(cycles) >= 5 else len(cycles)
    spellings: dict[str, Code] = {}
    for name, code in (step for steps in visits for step in steps):
        spellings.setdefault(name, code)
    codes = [code for name, code in spellings.items() if uses[name] >= needed]
    fewest = 1 if fold(column.name) == "phase" and isinstance(cycles[0][0], str) else 2
    return codes if fewest <= len(codes) <= _MAX_PHASES else []


def mark_times(cycle: Table, columns: list[FoundColumn], named_by_user: bool) -> FoundColumn | None:
    """Give the kind "time" to all columns that count time or samples, and find the one that is the best clock.

    The unit of each becomes a key of `SECONDS`, or "" if it is unknown.
    """
    ticking = []
    for column in columns if len(columns) > 1 else ():
        clock = _clock(cycle, replace(column, unit=""))
        if not np.isfinite(clock.times).any():
            continue
        # The unit comes from the header, as in `t [ms]` or `time_ms`, or from the size of a Unix time.
        named = TIME_NAME.fullmatch(fold(column.name))
        unit = clock.unit or clocks.time_unit(column.unit or (named and named[1]) or "")
        unit = unit or ("" if column.unit else clocks.unix_unit(np.nanmin(clock.times)))
        is_first, is_dated = column.heading == cycle.columns[0], clocks.is_dated(clock.start())
        if ticks := _ticks(column, clock, unit, is_first and not named_by_user):
            ticking.append(((bool(unit), len(np.unique(clock.times)), is_dated), column))
        is_unix = unit and is_dated and (named or column.words & _TIME_WORDS)
        if ticks or clock.unit or is_unix or _CALENDAR.fullmatch(fold(column.name)):
            column.unit, column.kind = unit, "time"
    return max(ticking, key=lambda each: each[0])[1] if ticking else None


def _clock(cycle: Table, time: FoundColumn) -> Clock:
    """A column as a clock, with NaN for a cell that is no time: damage must not turn a clock into a signal."""
    if clocks.has_stamps(cycle, time.heading):
        return clocks.read_clock(cycle, time.heading).steady()
    return Clock(cycle.numbers_and_faults(time.heading)[0], time.unit)


def _ticks(column: FoundColumn, clock: Clock, unit: str, is_first: bool) -> bool:
    """Whether a column rises like a clock. The less its name says so, the more evenly it must rise."""
    steps = np.diff(clock.times)
    steps = steps[np.isfinite(steps)]
    if not steps.any() or (steps >= 0).mean() < 0.99:
        return False
    name, is_even = fold(column.name), bool(np.ptp(np.quantile(steps, [0.1, 0.9])) < 0.5 * np.median(steps))
    if clock.unit or (TIME_NAME.fullmatch(name) and (unit or name not in ("t", "ts"))):
        return True  # without a unit, a T may be a temperature
    if _ROW_NUMBER.fullmatch(name) or TIME_NAME.fullmatch(name):
        return is_even
    if column.words & USAGE_WORDS - {"count", "counter"} or (column.unit and not unit):
        return False
    signs = is_even + bool(unit) + bool(is_first or column.words & _TIME_WORDS)
    counts_rows = len(steps) >= 10 and bool((steps == 1).mean() >= 0.99)
    return signs >= 2 or counts_rows


def _span(clock: Clock) -> float:
    return float(np.nanmax(clock.times) - np.nanmin(clock.times))


def runs_on(time: FoundColumn, cycles: list[Stretch]) -> bool:
    """Whether a time goes on from cycle to cycle, and doesn't begin anew in each."""
    own = [_clock(cycle, time) for cycle in cycles]
    starts = [start for clock in own if (start := clock.start()) is not None]
    is_named = time.words & _TIME_WORDS or TIME_NAME.fullmatch(fold(time.name))
    if not is_named or len(starts) < 3 or len(set(starts)) < 0.75 * len(starts):
        return False
    return bool(np.ptp(starts) > 1.5 * np.median([_span(clock) for clock in own]))


def is_on_change(channels: list[FoundColumn], cycle: Stretch, time: FoundColumn) -> bool:
    """Whether a cycle looks written on change: its clock is uneven, or a column is filled here and there."""
    clock, present = _clock(cycle, time), [column for column in channels if column.heading in cycle.columns]
    if cycle.tags:
        signals = (column.heading for column in present if column.kind == "signal")
        return any(_is_uneven(clock.take(cycle.is_written(heading))) for heading in signals)
    return not cycle.waveforms and (_is_uneven(clock) or any(_is_scattered(cycle, each) for each in present))


def _is_scattered(cycle: Stretch, column: FoundColumn) -> bool:
    """Whether a column is filled only here and there, and not in every so-manyth row as a slower one is."""
    if column.is_text:
        return is_sparse(cycle, column.heading) and not cycle.is_written(column.heading).all()
    values = cycle.numbers_and_faults(column.heading)[0]
    with suppress(Unavailable):
        filled_rows(values)
        return False
    return bool(np.isfinite(values).mean() < 0.9 and np.count_nonzero(np.diff(np.isfinite(values))) > 2)


def _is_uneven(clock: Clock) -> bool:
    """Whether rows come as values change, and not at a rate.

    Jitter, a coarse clock and a logger that stamps whole buffers make uneven steps too, but small or regular ones.
    """
    steps = clocks.time_steps(clock.times)
    if len(steps) < 2 * _FEWEST_GAPS or (steps <= 0).mean() > 0.05:
        return False
    steps = steps[steps > 0]
    long, multiples = steps > clocks.longest_usual_step(clock.times), _multiples(steps)
    if multiples is not None and (multiples == 1).sum() >= 0.8 * np.unique_counts(multiples).counts.max():
        long = multiples > 1
        if multiples.max() == 2 and long.mean() > 0.25:
            return False  # a rate between two ticks of the clock
    elif np.quantile(steps, 0.9) > 4 * np.quantile(steps, 0.1):
        long = steps > 2 * np.median(steps)
    places = np.flatnonzero(long)
    return len(places) >= _FEWEST_GAPS and bool(np.ptp(np.diff(places)) > 1)


def _multiples(steps: Values) -> Values | None:
    """Each step as a multiple of the shortest, if they all are, as when a logger looks for changes at a rate."""
    shortest = steps[steps < 1.2 * steps.min()].mean()
    multiples = steps / shortest
    return multiples.round() if (np.abs(multiples - multiples.round()) < 0.1).mean() > 0.95 else None


def _rate_of(clock: Clock | None, may_be_uneven: bool = True) -> float | None:
    """In Hz. Of an uneven clock, the rate at which hardly any of the changes is lost."""
    if not clock or not clock.unit:
        return None
    if may_be_uneven and _is_uneven(clock):
        steps = clocks.time_steps(clock.times)
        multiples = _multiples(steps := steps[steps > 0])
        step = np.quantile(steps, 0.1) if multiples is None else steps.sum() / multiples.sum()
        return float(f"{1 / (step * SECONDS[clock.unit]):.3g}")
    if (rate := clock.rate()) is None:
        return None
    # Leave out the digits that are only the rounding of large times.
    error = 8 * np.spacing(np.nanmax(np.abs(clock.times))) / _span(clock)
    rounded = (float(f"{rate:.{digits}g}") for digits in range(1, 7))
    return next((each for each in rounded if abs(each / rate - 1) <= error), rate)


def set_steady_rates(channels: list[FoundColumn], cycle: Stretch, time: FoundColumn | None) -> None:
    """Set each channel's length, and the rate that its waveform states, or the clock shows, or the notes give."""
    clock = _clock(cycle, time) if time else None
    for column in channels:
        column.samples = int(np.count_nonzero(cycle.is_written(column.heading)))
        cells = np.zeros(len(cycle)) if column.is_text else cycle.numbers_and_faults(column.heading)[0]
        own = cycle.waveforms.get(column.heading)
        if own and (own.known_rate or not time or not own.shares_rows(cycle.waveforms[time.heading])):
            column.rate = own.known_rate
        elif np.isfinite(cells).mean() > 0.9:  # a few empty cells are damage, and no slower rate
            column.rate = _rate_of(clock, may_be_uneven=False) or cycle.noted_rate
        elif clock:
            with suppress(Unavailable):
                column.rate = _rate_of(clock_of_rows(filled_rows(cells), clock), may_be_uneven=False)


def set_held_rates(
    channels: list[FoundColumn], cycle: Stretch, time: FoundColumn, on_change: bool, given_rate: float | None
) -> None:
    """As `set_steady_rates`, for an export of tags or a log that is written on change."""
    signals = [(each, cycle.is_written(each.heading)) for each in channels if each.kind == "signal"]
    clock = _clock(cycle, time)
    if not clock.unit and (known := given_rate or cycle.noted_rate):
        # Holding a value takes a time in seconds, and a known rate shows the unit.
        times = clock.times[signals[0][1]] if signals else clock.times
        seconds = (_rate_of(Clock(times, "s")) or 0) / known
        time.unit = next((unit for unit in SECONDS if abs(seconds / SECONDS[unit] - 1) < RATE_TOLERANCE), "")
        clock = replace(clock, unit=time.unit)
    for column, written in signals if cycle.tags else ():
        column.rate, column.samples = _rate_of(clock.take(written)), int(np.count_nonzero(written))
    fastest = max((column.rate or 0 for column in channels), default=0) or _rate_of(clock)
    for column in channels:
        if on_change or column.kind != "signal":
            column.rate = rate = column.rate or fastest
            column.samples = round(_span(clock) * SECONDS[clock.unit] * rate) + 1 if rate else None
