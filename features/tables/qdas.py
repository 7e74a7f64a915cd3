"""The .dfq files in which gauges write the Q-DAS ASCII transfer format (AQDEF).

A line `K2110/3 19.98` gives the key K2110 of characteristic 3; /0 stands for all of them. Keys from K1000 describe
a part number, from K2000 a characteristic, and below K0100 a measured value. Values may also stand in lines
without keys, parted by control characters.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

import numpy as np

from features.errors import InputError
from features.tables.opening import check_width
from features.tables.table import Declaration, Table, cells_of_rows
from features.tables.times import DateOrder, read_times

PART_NUMBER = "part_number"

_KEY_LINE = re.compile(r"K(\d{4})(?:/(\d{1,9}))?(?:/(\d{1,9}))?(?:[ \t](.*))?")
_NEXT_CHARACTERISTIC, _NEXT_FIELD = "\x0f", "\x14"
_VALUE, _ATTRIBUTE, _TIME, _BATCH, _PART_ID, _SAMPLE_SIZE, _DEFECTS, _SERIAL = 1, 2, 4, 6, 14, 20, 21, 55
_MEASURED_FIELDS = (_VALUE, _ATTRIBUTE, _TIME, 5, _BATCH)
_COUNTED_FIELDS = (_SAMPLE_SIZE, _DEFECTS, 0, _ATTRIBUTE, _TIME, 5, _BATCH)
_FILLER = "256"  # the attribute of a value that only keeps the lines alike
_NATURAL_BOUNDARY = "2"  # the type of a limit that can't be passed, such as a roundness of 0
_DATE_ORDERS: dict[str, DateOrder] = {".": "dmy", "/": "mdy", "-": "ymd"}

Keys = dict[int, str]
_Row = dict[str, str]


@dataclass
class _Characteristic:
    """One thing that is measured on the parts of one part number."""

    part: int
    keys: Keys = field(default_factory=dict)
    values: list[Keys] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    column: str = ""

    def set(self, key: int, text: str, line: int, number: int | None = None) -> None:
        """Give a key to the value with this number. Else a value begins, or the latest gets the key."""
        if key in (_VALUE, _SAMPLE_SIZE) and (number is None or number > len(self.values)):
            self.values.append({})
            self.lines.append(line)
        if self.values:
            self.values[min(number or len(self.values), len(self.values)) - 1][key] = text

    def limit(self, side: int) -> str:
        """The low (0) or high (1) limit, which is stated as such or as an allowance on the nominal value."""
        keys = {key: text.replace(",", ".") for key, text in self.keys.items()}
        if keys.get(2120 + side) == _NATURAL_BOUNDARY:
            return ""
        try:
            return keys.get(2110 + side) or str(Decimal(keys[2101]) + Decimal(keys[2112 + side]))
        except (KeyError, InvalidOperation):
            return ""


class QdasFile:
    """The part numbers of a file, their characteristics, and the values of those."""

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        self._parts: dict[int, Keys] = defaultdict(dict)
        self._characteristics: dict[int, _Characteristic] = {}
        self._of_all: Keys = {}
        self._part = 1
        for number, line in enumerate(text.split("\n"), 1):
            if keyed := _KEY_LINE.fullmatch(line.strip(" ")):
                self._take_key(keyed, number)
            elif line.strip(" \x1a"):
                self._take_values(line, number)
        if not self._characteristics:
            raise InputError(f"{source} has no characteristic (K2001 or K2002), so it is no Q-DAS file.")
        self._units = self._name_columns()
        self._by_part: dict[int, list[_Characteristic]] = defaultdict(list)
        for each in self._characteristics.values():
            self._by_part[each.part].append(each)

    def _take_key(self, keyed: re.Match[str], line: int) -> None:
        key, text = int(keyed[1]), keyed[4] or ""
        entries = [(int(keyed[2]), text)] if keyed[2] else enumerate(text.split(_NEXT_CHARACTERISTIC), 1)
        for index, entry in entries:
            entry = entry.strip()
            if 1000 <= key < 2000:
                self._part = index or self._part
                self._parts[index][key] = entry
            elif 2000 <= key < 3000 and entry:
                if index:
                    self._characteristics.setdefault(index, _Characteristic(self._part))
                    check_width(self._source, len(self._characteristics))
                (self._characteristics[index].keys if index else self._of_all)[key] = entry
            elif key < 100 and index:
                self._characteristic(index, line).set(key, entry, line, int(keyed[3]) if keyed[3] else None)
            elif key < 100:
                for each in self._characteristics.values():
                    for value in each.values[int(keyed[3] or 0) - 1 :][:1]:
                        value[key] = value.get(key) or entry

    def _take_values(self, text: str, line: int) -> None:
        if not re.match(r"[-+.,\d\x0f\x14]", text.strip(" ")):
            raise InputError(f"{self._source}, line {line} is neither a key nor values. Mend or remove it.")
        entries = text.removesuffix(_NEXT_CHARACTERISTIC).split(_NEXT_CHARACTERISTIC)
        for index, fields in enumerate(entries, 1):
            characteristic = self._characteristic(index, line)
            is_counted = (self._of_all | characteristic.keys).get(2004) in ("1", "5", "6")
            keys = _COUNTED_FIELDS if is_counted else _MEASURED_FIELDS
            for key, entry in zip(keys, fields.split(_NEXT_FIELD), strict=False):
                characteristic.set(key, entry.strip(), line)

    def _characteristic(self, index: int, line: int) -> _Characteristic:
        if index not in self._characteristics:
            raise InputError(
                f"{self._source}, line {line} has a value of characteristic {index}, which the lines above don't "
                "describe. Export the file again, with its descriptions."
            )
        return self._characteristics[index]

    def _name_columns(self) -> dict[str, str]:
        """Each column with its unit. Part numbers share one where the name and the unit are the same."""
        units: dict[str, str] = {}
        taken = set[tuple[int, str]]()
        for index, each in self._characteristics.items():
            each.keys = self._of_all | each.keys
            name, unit = each.keys.get(2002) or each.keys.get(2001) or f"c{index}", each.keys.get(2142, "")
            is_reserved = name in ("cycle", "time", "batch", PART_NUMBER)
            if is_reserved or (each.part, name) in taken or units.get(name, unit) != unit:
                name = f"{name} {index}"
            each.column, units[name] = name, unit
            taken.add((each.part, name))
        return units

    def limits(self) -> Table:
        """A row for each part number, with `NAME_low` and `NAME_high` for each characteristic."""
        return self._table(list(map(self._about, self._by_part)), range(1, len(self._by_part) + 1))

    def measurements(self) -> Table:
        """A row for each measured part, with its id, time and limits. A value marked as invalid is missing."""
        rows: dict[object, _Row] = {}
        lines = []
        for part, own in self._by_part.items():
            values = [value for each in own for value in each.values]
            serials, ids = ({value[key] for value in values if key in value} for key in (_SERIAL, _PART_ID))
            id_key = _PART_ID if len(ids) > len(serials) else _SERIAL
            # Without an id on every value, the n-th values of all characteristics are of one part.
            by_id, about = all(value.get(id_key) for value in values), self._about(part)
            for each in own:
                seen = Counter[str]()
                for value, line in zip(each.values, each.lines, strict=True):
                    name = value[id_key] if by_id else ""
                    seen[name] += 1
                    if value.get(_ATTRIBUTE) == _FILLER:
                        continue
                    if (part, name, seen[name]) not in rows:
                        rows[part, name, seen[name]] = dict.fromkeys(("cycle", "time", "batch"), "") | about
                        lines.append(line)
                    _fill(rows[part, name, seen[name]], each.column, value, id_key)
        for row, time in zip(rows.values(), _iso_times([row["time"] for row in rows.values()]), strict=True):
            row["time"] = time
        return self._table(list(rows.values()), lines, self._units)

    def _about(self, part: int) -> _Row:
        keys = self._parts[0] | self._parts[part]
        about = {PART_NUMBER: keys.get(1001) or keys.get(1002, "")}
        for each in self._by_part[part]:
            about |= {f"{each.column}_low": each.limit(0), f"{each.column}_high": each.limit(1)}
        return about

    def _table(self, rows: list[_Row], lines: Sequence[int], measured: Collection[str] = ()) -> Table:
        limits = {f"{name}_{word}": unit for name, unit in self._units.items() for word in ("low", "high")}
        wanted = dict.fromkeys(["cycle", "time", PART_NUMBER, "batch", *self._units, *limits])
        names = [name for name in wanted if name in measured or any(row.get(name) for row in rows)]
        return Table(
            self._source,
            cells_of_rows([[row.get(name, "") for name in names] for row in rows], names),
            np.array(lines, np.int64),
            {name: unit for name, unit in (self._units | limits).items() if unit and name in names},
            declared={name: Declaration("ignored") for name in names if name in limits},
            row_numbers=np.arange(1, len(rows) + 1),
        )


def _fill(row: _Row, column: str, value: Keys, id_key: int) -> None:
    if value.get(_ATTRIBUTE, "").strip("0") == "":
        row[column] = (value.get(_VALUE) or value.get(_DEFECTS, "")).replace(",", ".")
    row["cycle"] = row["cycle"] or value.get(id_key, "")
    row["batch"] = row["batch"] or value.get(_BATCH, "").removeprefix("#")
    row["time"] = row["time"] or value.get(_TIME, "")


def _iso_times(stamps: list[str]) -> list[str]:
    """The sign between a date's numbers tells their order. What can't be read stays as it is."""
    sign = re.search("[-./]", "".join(stamps[:100]))
    seconds = read_times(np.array(stamps, object), _DATE_ORDERS[sign[0]] if sign else "")
    written = np.datetime_as_string(seconds.astype("datetime64[s]"))
    return [old if new == "NaT" else new.replace("T", " ") for old, new in zip(stamps, written, strict=True)]
