"""A historian's export, with a row for each tag and time, turned into a column for each tag."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.errors import InputError
from features.recordings.clocks import has_stamps, read_clock, stamp_texts
from features.recordings.formats.stretch import MAX_SAMPLES, Stretch
from features.recordings.recipe import TagSpec
from features.signals.channel import Values
from features.tables import Table, fold
from features.tables.cells import as_text
from features.tables.names import shown
from features.tables.table import joined
from features.tables.times import DateOrder, without_repeated_hour
from features.tables.units import bare_unit, split_unit

BAD = "(bad quality)"
"""The cell that stands for a value which the historian marked as unusable."""
MAX_ROWS = 10_000_000  # an export may be in any order, so it is sorted in memory


def tags_as_columns(
    stretches: Iterable[Stretch],
    spec: TagSpec,
    time: str,
    keys: Collection[str],
    wanted: Collection[str] | None = None,
    order: DateOrder = "",
) -> Stretch:
    """A whole export in the order of time, with a row for each instant and a column for each wanted tag.

    `keys` are the columns or tags that name a cycle: rows of two cycles stay apart even at one instant.
    """
    export = _wanted_rows(stretches, spec, wanted)
    time = export.require(time)
    is_stamped, times = has_stamps(export, time), row_times(export, time, order)
    timeless = np.flatnonzero(np.isnan(times)).tolist()
    errors = dict.fromkeys(timeless, "the row has no time. Mend or remove it.") | export.errors
    usable = np.delete(np.arange(len(export)), list(errors))
    if not len(usable):
        raise InputError(f"{export.place(0)}: {errors[0]}")
    if np.sign(np.diff(times[usable])).sum() < 0:
        usable = usable[::-1]  # the newest row is first
    tags, tag_of_row = _coded(export, spec.name)
    if is_stamped:
        times[usable] = without_repeated_hour(times[usable], tag_of_row[usable])
    key_columns = [column for key in keys if (column := export.find(key))]
    if further := further_series(export, spec, times, [time, *key_columns], key_columns):
        raise InputError(
            f"{export.source}: the column {shown(further[0])} tells several series of one tag apart. Add it to "
            "`series` in recordings.tags or to recordings.cycle_key, or export each series by itself."
        )
    place = np.zeros(len(export), int)
    key_codes = [_coded(export, key)[1][usable] for key in key_columns]
    place[usable] = _places(times[usable], key_codes, tag_of_row[usable])
    first_rows = np.zeros(place.max() + 1, int)
    first_rows[place[usable[::-1]]] = usable[::-1]
    if len(first_rows) * len(tags) > MAX_SAMPLES:
        raise InputError(f"{export.source} has too many tags ({len(tags):,}). Export those that matter.")

    spent = {export.find(name) for name in spec.columns}
    columns = {name: export.column(name).take(first_rows) for name in export.columns if name not in spent}
    if is_stamped:
        columns[time] = stamp_texts(export, time).take(first_rows)
    values, units, found = _values(export, spec), dict(export.units), list[str]()
    for code, tag in enumerate(tags):
        rows = usable[tag_of_row[usable] == code]
        if tag and len(rows) and tag not in columns:
            source = np.full(len(first_rows), -1)
            source[place[rows]] = rows
            columns[tag] = values.take(pa.array(source, mask=source < 0))
            # Several units make one that no recipe asks for, so that the tag is refused.
            stated = export.column(spec.unit).take(rows).unique().to_pylist() if spec.unit else ()
            units[tag] = " and ".join(sorted({bare_unit(as_text(cell)) for cell in stated} - {""}))
            found.append(tag)
    # A broken row has no place of its own, so it spoils the instant of the row above it.
    in_order = np.sort(usable)
    spoilt = {
        int(place[in_order[max(0, int(in_order.searchsorted(row)) - 1)]]): f"(row {export.lines[row]}) {why}"
        for row, why in errors.items()
    }
    units, lines = {name: unit for name, unit in units.items() if unit}, export.lines[first_rows]
    return Stretch(export.source, pa.table(columns), lines, units, spoilt, marks=export.marks, tags=found)


def row_times(table: Table, column: str, order: DateOrder = "") -> Values:
    """A number for each row by which to sort it; NaN where there is none."""
    if not has_stamps(table, column):
        return table.numbers_and_faults(column)[0]
    clock = read_clock(table, column, order=order)
    # The rows of one day are in order whichever way its date is read.
    return (read_clock(table, column, order="dmy") if clock.of_day else clock).times


def further_series(
    table: Table, spec: TagSpec | None, times: Values, known: Collection[str], keys: Collection[str] = ()
) -> list[str]:
    """The columns, beyond the tag and the `keys`, whose values each go through the same time.

    Such a column names a machine or a sensor, and its rows must not be taken for one signal.
    """
    parting = [*keys, *([spec.name] if spec else [])]
    others = set(table.columns) - {*known, *map(table.find, spec.columns if spec else [])}
    head = table.head(10_000)
    repeating = [name for name in table.columns if name in others and repeats_often(head, name)]
    is_text = {name: bool(head.numbers_and_faults(name)[1]) for name in repeating}
    found: list[str] = []
    for name in sorted(repeating, key=lambda name: not is_text[name]):
        is_full = "" not in _coded(table, name)[0]
        if is_full and takes_turns(table, name, times, [*parting, *found], is_text[name]):
            found.append(name)
    return found


def repeats_often(table: Table, column: str) -> bool:
    """Whether a column has few values for its rows, as one that names sensors, machines or cycles has."""
    return 4 * len(table.column(column).unique()) <= len(table)


def takes_turns(
    table: Table, column: str, times: Values, parting: Collection[str] = (), is_text: bool = True
) -> bool:
    """Whether a column's values go through the time side by side, in rows that agree in the `parting` columns."""
    labels, codes = _coded(table, column)
    if len(labels) < 2:
        return False
    series = _ranks([np.zeros(len(table)), *(_coded(table, each)[1] for each in parting)])
    parts = _ranks([series, codes])
    if not is_text:
        # A coarse signal under a coarse clock has many values at an instant too, but not each value at each.
        instants, own_instants = (_ranks([each, times]).max() + 1 for each in (series, parts))
        sharing, split = own_instants / instants, (parts.max() + 1) / (series.max() + 1)
        return bool(own_instants > 0.95 * len(codes) and split > 1 and sharing - 1 > 0.8 * (split - 1))
    # A second series has many of the rows, or comes at a steady pace. A flag that is raised now and then does neither.
    order = np.lexsort((times, series))
    parts, series_sizes = parts[order], np.bincount(series)[series[order]]
    by_part = np.argsort(parts, kind="stable")
    for rows in np.split(by_part, np.cumsum(np.bincount(parts))[:-1]):
        steps = np.diff(rows)
        if len(steps) >= 4 and np.count_nonzero(steps > 1) >= max(3, 0.3 * len(steps)):
            short, long = np.quantile(steps, [0.25, 0.75])
            if 4 * len(rows) >= series_sizes[rows[0]] or long <= 1.25 * short:
                return True
    return False


def _wanted_rows(stretches: Iterable[Stretch], spec: TagSpec, wanted: Collection[str] | None) -> Table:
    """The rows of the wanted tags, and the broken ones. A row's series goes before its tag."""
    stems = {split_unit(name)[0] for name in wanted or ()}
    kept: list[Table] = []
    for stretch in stretches:
        if spec.series:
            parts = [pa.array(stretch.text(name), pa.string()) for name in (*spec.series, spec.name)]
            full_names = pc.binary_join_element_wise(*parts, ".")
            stretch = stretch.with_column(stretch.require(spec.name), full_names)
        tags, tag_of_row = _coded(stretch, spec.name)
        keep = np.array([wanted is None or split_unit(tag)[0] in stems for tag in tags])[tag_of_row]
        keep[list(stretch.errors)] = True
        if keep.any():
            kept.append(stretch.take(np.flatnonzero(keep)))
        if sum(map(len, kept)) > MAX_ROWS:
            raise InputError(
                f"{stretch.source} has more than {MAX_ROWS:,} rows of tags, the limit for one file. "
                "Export a shorter time to each file."
            )
    if not kept:
        raise InputError(f"{stretch.source} has none of the tags {', '.join(wanted or ())} in {spec.name}.")
    whole = joined(kept)
    return replace(whole, cells=whole.cells.combine_chunks())


def _coded(table: Table, column: str) -> tuple[list[str], np.ndarray]:
    """A column's distinct cells, letter case aside, and for each row the place of its cell among them."""
    cells = pc.utf8_trim_whitespace(table.column(column).cast(pa.string()))
    coded = cells.dictionary_encode(null_encoding="encode")
    firsts: dict[str, tuple[int, str]] = {}
    spellings = map(as_text, coded.dictionary.to_pylist())
    codes = np.array([firsts.setdefault(fold(each), (len(firsts), each))[0] for each in spellings])
    return [spelling for _, spelling in firsts.values()], codes[coded.indices.to_numpy()]


def _places(times: Values, keys: list[np.ndarray], tags: np.ndarray) -> np.ndarray:
    """The new row of each old one. Under a coarse clock, a tag's second value at one time gets a second row."""
    instant = _ranks([times, *keys])
    same_tag = _ranks([instant, tags])
    order = np.argsort(same_tag, kind="stable")
    repeat = np.empty(len(times), int)
    repeat[order] = np.arange(len(times)) - np.searchsorted(same_tag[order], same_tag[order])
    return _ranks([instant, repeat])


def _ranks(columns: list[np.ndarray]) -> np.ndarray:
    """Each row's place among the distinct rows, sorted by the first column, then by the second, and so on."""
    order = np.lexsort(columns[::-1])
    differs = np.any([np.diff(column[order]) != 0 for column in columns], axis=0)
    ranks = np.zeros(len(order), int)
    ranks[order[1:]] = np.cumsum(differs)
    return ranks


def _values(export: Table, spec: TagSpec) -> pa.Array:
    """The values as text: "" for an empty one, since a missing cell will mean that the tag wasn't written."""
    values = export.column(spec.value).cast(pa.string()).fill_null("")
    if spec.quality is None:
        return values
    qualities, quality_of_row = _coded(export, spec.quality)
    # Historians have many kinds of "Good".
    good = {fold(as_text(each)) for each in spec.good}
    is_good = np.array([fold(each) in good or fold(each).startswith("good") for each in qualities])
    return pc.if_else(is_good[quality_of_row], values, BAD)
