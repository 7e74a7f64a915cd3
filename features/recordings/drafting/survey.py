"""A look at the first rows of many files and at some whole cycles: how the recordings are laid out."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from features.errors import InputError
from features.recordings.clocks import TIME_NAME, has_stamps, stamp_texts, unix_unit
from features.recordings.cycles import split_ids
from features.recordings.drafting import columns as guess
from features.recordings.drafting.columns import FoundColumn, is_id
from features.recordings.files import bare_name, family
from features.recordings.formats import tags
from features.recordings.formats.reading import is_labview, stream_rows
from features.recordings.formats.stretch import Stretch
from features.recordings.long_log import FILE, filled, rows_by_id
from features.recordings.recipe import BLANK, Code, TagSpec
from features.recordings.samples import is_sparse
from features.tables import ReadOptions, Table, fold
from features.tables.names import shown
from features.tables.opening import MAX_SAMPLES_IN_ROW
from features.tables.reading import table_parts
from features.tables.table import joined
from features.tables.times import date_order
from features.tables.units import split_unit

RecipeKeys = dict[str, Any]
"""Some keys of the `[recordings]` table."""

_LOOKED_AT = 40  # files
_MOST_SENSORS = 200
_HEAD_ROWS = 200
_WIDE = 16  # columns, from which a row is more likely a cycle than an instant
_CYCLES = 12  # that are looked at closely
_STRETCHES = 5  # of a long file
_CELLS = 5_000_000  # after which no further file is read

# The names of the columns of a historian's export.
_TAG = re.compile(
    r"(?:tag|sensor|channel|signal|variable|var|item|point|parameter|metric|node|attribute|kanal|messstelle)"
    r"(?:name|id|path)?|name|field"
)
_VALUE = re.compile(r"(?:tag|var|measured|mess)?(?:value|val|wert|reading)|v|measurement")
_QUALITY = re.compile(r".*(?:quality|qualit[aä]e?t).*|status(?:code)?|q|valid(?:ity)?|(?:is)?good|flags?")
_UNIT = re.compile(r"(?:eng|engineering)?units?|uom|einheit")
_GOOD_WORDS = ("good", "ok", "gut", "true", "valid", "normal")
_OPC_GOOD = range(192, 256)  # in classic OPC, the two highest bits of the quality byte are set


@dataclass(frozen=True)
class Wishes:
    """What the user has said about the recordings: the options of `init`."""

    sheet: Path | str | None = None
    sheet_id: str | Sequence[str] = ()
    sheet_columns: Sequence[str] = ()
    rates: Mapping[str, float] = field(default_factory=dict)
    """By channel, where "" stands for all that are not named."""
    channels: Sequence[str] = ()
    ignored: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    presets: Sequence[str] = ("general",)
    settings: Sequence[str] = ()
    layout: str | None = None
    cycle_key: Sequence[str] = ()
    folder_column: str | None = None
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By decision."""
    name_pattern: str | None = None
    constants: Mapping[str, float] = field(default_factory=dict)


class _Export(NamedTuple):
    """A historian's export: its columns for the tags, for the time, and those that name a cycle."""

    spec: TagSpec
    time: str
    keys: Sequence[str]


class RecordingSurvey:
    """What some recordings hold, and how they are laid out unless the user said so."""

    def __init__(self, files: list[Path], sheet: Table | None, wishes: Wishes, options: ReadOptions) -> None:
        self._wishes, self._options = wishes, options
        self._export: _Export | None = None
        self.heads = self._read_heads(files)
        """The first rows of some files. In the end, only of those that are alike."""
        self.columns: list[FoundColumn] = []
        self.channels: list[FoundColumn] = []
        """Those of the columns that can be read as such."""
        self.keys: RecipeKeys = {"left_out": {}}
        self.clock_runs_on = False
        """Whether the time goes on from cycle to cycle, and so puts them in order."""
        is_open = not wishes.layout and not wishes.cycle_key
        if wishes.layout == "file-per-sensor" or (is_open and self._are_sensors(len(files), sheet)):
            self._survey_sensors()
        else:
            self._survey_columns()

    def _read_heads(self, files: list[Path]) -> dict[Path, Table]:
        """Only if no file can be read is that an error."""
        heads, errors = dict[Path, Table](), []
        # Unlike names in one folder may each be a sensor, and then none must be missed.
        may_be_sensors = len({path.parent for path in files}) == 1 and len(set(map(family, files))) > 3
        for path in files[:_MOST_SENSORS] if may_be_sensors else _spread(files, _LOOKED_AT):
            try:
                table = next(stream_rows(path, self._options, _HEAD_ROWS, MAX_SAMPLES_IN_ROW))
                heads[path] = replace(table.head(_HEAD_ROWS), waveforms={})
            except InputError as error:
                errors.append(error)
        if not heads:
            raise errors[0]
        return heads

    def _are_sensors(self, count: int, sheet: Table | None) -> bool:
        """Whether each row is a cycle: the files are wide, or as long as the sheet, and no columns have names."""
        widest, head = max(self.heads.items(), key=lambda each: len(each[1].columns))
        names = {re.sub("[0-9.]+", "", name) for name in head.columns[1:]}
        if len(names) != 1 or is_labview(widest) or (sheet and len(sheet) == count):
            return False
        if sheet and len(sheet) == sum(map(len, table_parts(widest, self._options, MAX_SAMPLES_IN_ROW))):
            return True
        is_series = len(set(map(family, self.heads))) == 1
        return len(head.columns) >= (3 * _WIDE if is_series else _WIDE)

    def _survey_sensors(self) -> None:
        """A folder with a file for each sensor. Those of different rates have widths that divide."""
        samples = {path: split_ids(head)[1] for path, head in self.heads.items()}
        uses = Counter(len(table.columns) for table in samples.values())
        usual, channels = max(uses, key=lambda width: (width >= _WIDE, uses[width], width)), {}
        for path, table in samples.items():
            name, width = bare_name(path), len(table.columns)
            if width != usual and (width < 10 or max(width, usual) % min(width, usual)):
                del self.heads[path]
                continue
            channels[name] = column = FoundColumn(name, name, samples=width)
            with suppress(InputError):  # with a damaged row it stays a signal
                rows = (row[np.isfinite(row)] for row in table.head(_CYCLES).matrix())
                if cycles := list(filter(len, rows)):
                    column.kind = guess.kind_of_numbers(column, cycles, width)
        self.columns = self.channels = list(channels.values())
        self.keys["layout"] = "file-per-sensor"

    def _survey_columns(self) -> None:
        """Files with a column or a tag for each sensor, and one cycle or many."""
        middle = self._keep_commonest()
        typical = self._read(middle)
        if export := _find_export(typical, self._wishes.cycle_key):
            self._export, self.keys["tags"] = export, export.spec.model_dump(exclude_defaults=True)
            typical = self._read(middle)
        self.columns = guess.named_columns(typical, self._wishes.channels)
        key = self._find_key(typical)
        log_keys = [column.heading for column in key if column.heading]
        cycles = _log_cycles(typical, log_keys) if log_keys else self._whole_files({middle: typical})
        usual = sorted(cycles, key=len)[len(cycles) // 2] if log_keys else typical
        time, others = self._find_time(usual, [column for column in self.columns if column not in key])
        of_cycle = [each for each in others if log_keys and _is_cycle_column(each, cycles, self._wishes)]
        for column in (column for column in others if column not in of_cycle):
            if why := guess.examine(column, _spread(cycles, _CYCLES)):
                self.keys["left_out"][column.name] = why
            else:
                self.channels.append(column)
        if not self.channels and (fault := next(filter(None, map(usual.fault, usual.columns)), None)):
            raise InputError(f"{usual.source}: {fault}")
        layout = self._wishes.layout or ("long-log" if key else "file-per-cycle")
        placed = [column for column in key + of_cycle if isinstance(column.source, int)]
        self.keys |= {
            "layout": layout,
            "cycle_key": ([column.name for column in key] or [BLANK]) if layout == "long-log" else [],
            "cycle_columns": [column.name for column in of_cycle],
            "column_count": None if typical.has_header else len(typical.columns),
            "column_places": {each.name: each.source for each in placed},
            "units": {column.name: column.unit for column in of_cycle if column.unit},
        }
        if time:
            self._survey_clock(time, usual, cycles)
            self.clock_runs_on &= not (log_keys and self._restarts(time))
        else:
            guess.set_steady_rates(self.channels, usual, None)

    def _keep_commonest(self) -> Path:
        """Keep the files with the commonest columns. Gives the one of middle size, the least likely to be damaged."""
        heads, sizes = self.heads, {path: path.stat().st_size for path in self.heads}
        shapes = {path: tuple(sorted(map(fold, head.columns))) for path, head in heads.items()}
        uses = Counter(shapes.values())
        best = max(heads, key=lambda path: (uses[shapes[path]], len(heads[path]), sizes[path]))
        self.heads = {path: head for path, head in heads.items() if shapes[path] == shapes[best]}
        return sorted(self.heads, key=sizes.__getitem__)[len(self.heads) // 2]

    def _read(self, path: Path) -> Stretch:
        """The beginning of a file; or a whole export, with a column for each tag."""
        if self._export is None:
            return joined(list(islice(stream_rows(path, self._options), _STRETCHES)))
        stretch = tags.tags_as_columns(stream_rows(path, self._options), *self._export)
        # The export's other columns describe a row's tag, unless they hold a value for each cycle.
        kept = stretch.columns if self._export.keys else [self._export.time, *stretch.tags]
        return replace(stretch, cells=stretch.cells.select(kept))

    def _whole_files(self, found: dict[Path, Stretch]) -> list[Stretch]:
        """Those that are `found` already and some more, in their order, as far as they can be read."""
        cells = 0
        for path in _spread(list(self.heads), _CYCLES):
            if path not in found and cells < _CELLS:
                with suppress(InputError):
                    found[path] = stretch = self._read(path)
                    cells += len(stretch) * len(stretch.columns)
        return [found[path] for path in self.heads if path in found]

    def _find_key(self, table: Table) -> list[FoundColumn]:
        """The columns that name a cycle: as the user said, or else those that are called like an id and repeat it."""
        columns, layout = self.columns, self._wishes.layout
        if self._wishes.cycle_key:
            known = {each.heading: each for each in columns} | {fold(each.name): each for each in columns}
            # A name that is no column may still be the file, a folder or part of the file's name.
            return [
                known.get(fold(name)) or known.get(table.find(name) or "") or FoundColumn(name, "")
                for name in self._wishes.cycle_key
            ]
        ids = [column for column in columns if is_id(column.name)]
        key = [column for column in ids if 0 < 4 * _count_values(table, column) <= len(table)]
        changes = any(_count_values(table, column) > 1 for column in key)
        if not key or not (layout == "long-log" or (not layout and changes)):
            return []
        return [FoundColumn(FILE, ""), *key] if self._restarts(key[0]) else key

    def _restarts(self, column: FoundColumn) -> bool:
        """Whether a column begins with the same value in each file."""
        heads = [head for head in self.heads.values() if column.heading in head.columns]
        return len(self.heads) > 1 and len({head.text(column.heading)[0] for head in heads}) == 1

    def _find_time(
        self, cycle: Stretch, columns: list[FoundColumn]
    ) -> tuple[FoundColumn | None, list[FoundColumn]]:
        """The best clock, and the columns that tell no time. Further clocks are left out."""
        units = {cycle.find(name): unit for name, unit in self._wishes.units.items()}
        for column in columns:
            column.unit = column.unit or units.get(column.heading, "")
        time = guess.mark_times(cycle, columns, named_by_user=bool(self._wishes.channels))
        time = next((each for each in columns if self._export and each.heading == self._export.time), time)
        columns = [column for column in columns if column is not time]
        self.keys["left_out"] |= {column.name: "time" for column in columns if column.kind == "time"}
        others = [column for column in columns if column.kind != "time"]
        used = {column.heading for column in others} - set(map(cycle.find, self._wishes.ignored))
        if not cycle.tags and not cycle.waveforms:
            _require_one_series(cycle, time, used)
        return time, others

    def _survey_clock(self, time: FoundColumn, usual: Stretch, cycles: list[Stretch]) -> None:
        """Find the rates, and the keys that say how to read the clock."""
        timed = [cycle for cycle in _spread(cycles, _CYCLES) if time.heading in cycle.columns]
        # If only a few cycles are uneven, that is damage.
        on_change = 2 * sum(guess.is_on_change(self.channels, cycle, time) for cycle in timed) > len(timed)
        if on_change or self._export:
            guess.set_held_rates(self.channels, usual, time, on_change, self._wishes.rates.get(""))
        else:
            guess.set_steady_rates(self.channels, usual, time)
        # A time can do without a unit, except where values hold from one row to the next.
        holds = on_change or (self._export and any(column.kind != "signal" for column in self.channels))
        self.keys |= {"time": time.source, "time_unit": time.unit or (BLANK if holds else None)}
        order = _date_order([*self.heads.values(), *cycles], time.heading)
        self.keys |= {"on_change": on_change, "date_order": order}
        self.clock_runs_on = guess.runs_on(time, timed)


def _spread(things: list, most: int) -> list:
    """At most so many of some things, from all over them."""
    return things[:: max(1, math.ceil(len(things) / most))]


def _count_values(table: Table, column: FoundColumn) -> int:
    return len(set(table.text(column.heading)) - {"", tags.BAD})


def _log_cycles(log: Stretch, keys: list[str]) -> list[Stretch]:
    """Cycles from all over a log. Of one that others interrupt now and then, the longest unbroken part."""
    held = filled(log, [key for key in keys if is_sparse(log, key)], {}, skip_bad=True)
    cycles = []
    for rows in _spread(list(rows_by_id(held, [held.text(key) for key in keys])[0].values()), 10 * _CYCLES):
        visits = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        cycles.append(log.take(max(visits, key=len) if 4 * len(visits) < len(rows) else rows))
    return cycles or [log]


def _date_order(tables: list[Table], time: str) -> str:
    stamps = [stamp_texts(each, time) for each in tables if time in each.columns and has_stamps(each, time)]
    some = [cell for cells in stamps for cell in cells[:: len(cells) // 20 + 1].to_pylist()]
    return date_order(np.array(some, object))


def _require_one_series(cycle: Stretch, time: FoundColumn | None, headings: set[str]) -> None:
    times = tags.row_times(cycle, time.heading) if time else np.arange(len(cycle), dtype=float)
    if further := tags.further_series(cycle, None, times, set(cycle.columns) - headings):
        raise InputError(
            f"{cycle.source}: {shown(further[0])} tells several series apart. "
            f'To make each a cycle of its own, give --cycle-key file --cycle-key "{further[0]}", or add it to the '
            "key that you have. If it means something else, --ignore it."
        )


def _is_cycle_column(column: FoundColumn, cycles: list[Stretch], wishes: Wishes) -> bool:
    """Whether a log's column has one value in each cycle. Unless its name says otherwise, it may be a label."""
    is_setting = fold(column.name) in map(fold, wishes.settings)
    may_be_label = is_setting or not column.words & (guess.USAGE_WORDS | guess.SETPOINT_WORDS)
    return may_be_label and all(_count_values(cycle, column) <= 1 for cycle in cycles)


def _find_export(table: Stretch, cycle_key: Sequence[str]) -> _Export | None:
    """None for an ordinary recording."""
    clocks = [column for column in table.columns if _is_time(table, column)]
    if table.waveforms or not clocks:
        return None
    time = max(clocks, key=lambda column: len(table.column(column).unique()))
    others = [column for column in table.columns if column not in clocks and not is_id(column)]
    readings = zip(others, map(table.numbers_and_faults, others), strict=True)
    numeric = [column for column, (values, faults) in readings if 3 * np.isfinite(values).sum() > len(faults)]
    name, quality, unit = (_named(others, pattern) for pattern in (_TAG, _QUALITY, _UNIT))
    value = _named(numeric, _VALUE)
    rest = [column for column in others if column not in (name, value, quality, unit)]
    numeric = [column for column in rest if column in numeric]
    if value is None and len(numeric) != 1:
        return None
    times = tags.row_times(table, time)
    # A column called `name` or `channel` beside a signal may merely label the recording.
    if not (name and value and (not numeric or _letters(name).startswith("tag"))):
        texts = [each for each in rest if each not in numeric and _letters(each) not in guess.STEP_WORDS]
        repeating = [column for column in ([name] if name else texts) if tags.repeats_often(table, column)]
        name = next((column for column in repeating if tags.takes_turns(table, column, times)), None)
    if name is None:
        return None
    quality = quality or next((each for each in rest if "good" in map(fold, set(table.text(each)))), None)
    good: list[Code] = _good_values(Counter(table.text(quality))) if quality else ["good"]
    spec = TagSpec(name=name, value=value or numeric[0], quality=quality, good=good, unit=unit)
    # A column of ids names cycles if it names neither the rows nor the tags.
    sensors = table.text(name)
    ids = [each for each in table.columns if is_id(each) and tags.repeats_often(table, each)]
    ids = [each for each in ids if len(set(zip(table.text(each), sensors, strict=True))) > len(set(sensors))]
    key_columns = list(filter(None, map(table.find, cycle_key or ids)))
    series = tags.further_series(table, spec, times, [time, *key_columns], key_columns)
    if series and len(set(sensors)) == 1:
        name = series.pop(0)
    return _Export(spec.model_copy(update={"name": name, "series": series}), time, cycle_key or ids)


def _letters(column: str) -> str:
    return re.sub(r"[\W_]", "", split_unit(column)[0])


def _named(columns: list[str], pattern: re.Pattern[str]) -> str | None:
    """The column with such a name. Where a tag has both, its name is better than its id."""
    found = [column for column in columns if pattern.fullmatch(_letters(column))]
    return min(found, key=lambda column: _letters(column).endswith("id"), default=None)


def _is_time(table: Table, column: str) -> bool:
    first = table.rows(0, 1).numbers_and_faults(column)[0][0]
    return bool(has_stamps(table, column) or TIME_NAME.fullmatch(split_unit(column)[0]) or unix_unit(first))


def _good_values(uses: Counter[str]) -> list[Code]:
    """The qualities that mean good. Historians disagree on numbers: 0 is bad in classic OPC, and good in OPC UA."""
    words = [cell for cell in uses if fold(cell).startswith("good") or fold(cell) in _GOOD_WORDS]
    if words:
        return list(dict.fromkeys("good" if fold(word).startswith("good") else word for word in words))
    opc: list[Code] = [int(cell) for cell in uses if cell.isdecimal() and int(cell) in _OPC_GOOD]
    commonest = uses.most_common(1)[0][0]
    if opc or re.match("bad|uncertain", fold(commonest)):
        return opc or ["good"]
    return [int(commonest) if commonest.isdecimal() else commonest]
