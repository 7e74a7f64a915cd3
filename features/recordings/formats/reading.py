"""From a path to stretches of samples, whatever the format, without the notes that loggers write around them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from features.errors import InputError
from features.recordings.clocks import SECONDS, read_clock, time_unit
from features.recordings.formats.stretch import MAX_SAMPLES, STRETCH_ROWS, Stretch, as_stretches, check_length
from features.recordings.formats.tags import tags_as_columns
from features.recordings.recipe import Recipe
from features.tables import ReadOptions, Table, fold, is_missing
from features.tables.cells import is_number, reads_either_way
from features.tables.opening import MAX_COLUMNS
from features.tables.reading import format_of, table_parts
from features.tables.table import joined
from features.tables.times import TIME_OF_DAY

LABVIEW_SUFFIXES = (".tdms", ".lvm")
FOOTER_ROWS = 100  # the most that a footer may have
_PROBE = 1 << 16  # bytes of text from which the length of a row is estimated
_SAMPLES_PER_TAG_ROW = 20  # a row of an export takes as much memory while it is sorted

_RATE = r"(?:sampl(?:e|ing)|scan|acquisition|data|logging|log)[ _]?(?:rate|freq(?:uency)?)|abtast(?:rate|frequenz)|f_?s"
_STEP = (
    r"(?:sampl(?:e|ing)|scan|logging|log|time|x)[ _]?(?:interval|period|step|increment)"
    r"|sampl(?:e|ing)[ _]?time|abtast(?:intervall|zeit)|delta[ _]?[tx]|dt|tinc|interval|increment"
)
# A key, perhaps its unit in brackets, a number, and perhaps the unit. `Feed rate` is no `rate`.
_NOTE = re.compile(
    rf"(?:^\W*|[,;|\t] *|(?<=\d) +|(?<=hz) +)"
    rf"(?:(?P<rate>{_RATE})|(?P<step>{_STEP})|(?P<vague>rate|frequency|sampled at))"
    r"(?:(?: *[(\[]| in |_)(?P<before>[a-zμ/]+)[)\]]?)?[ :=\t]+"
    r"(?P<number>\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)(?![.,]?\d| \d{3}\b|[:/-]\d)[ \t]*[(\[]?(?P<after>[a-zμ/]*)"
)
_HERTZ = re.compile(r"(?P<prefix>[kmg]?)(?:hz|sps|(?:s|sa|samples?)/s(?:ec(?:ond)?)?)")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}  # nobody samples in millihertz
_AXIS_UNIT = re.compile(r"^\W*(?:horizontal|time|x)[ _]?units?[ :=\t]+(\w+)")
_SUMMARY = re.compile(
    r"\W|(?:end|stop|total|sum|mean|av|min|max|std|rms|median|count|sample|row|record|point|check|crc|dur)"
)


def noted_rate(notes: Iterable[Sequence[str]]) -> float | None:
    """The sample rate in Hz that some rows of notes state; None if they state none, or several."""
    lines = ["\t".join(map(fold, cells)) for cells in notes]
    axis_unit = next((found[1] for line in lines if (found := _AXIS_UNIT.search(line))), "")
    rates = {_hertz(note, axis_unit) for line in lines for note in _NOTE.finditer(line)}
    stated = sorted(rate for rate in rates if rate)
    return stated[0] if stated and stated[-1] < 1.01 * stated[0] else None


def _hertz(note: re.Match[str], axis_unit: str) -> float | None:
    text, unit = note["number"], note["before"] or note["after"]
    if reads_either_way(text) or len(re.findall("[.,]", text)) > 1:
        return None  # 1,000 could be one or a thousand
    number = float(text.replace(",", "."))
    if hertz := _HERTZ.fullmatch(unit):
        return None if note["step"] else number * _PREFIXES[hertz["prefix"]]
    if note["rate"] and not unit:
        return number
    # Only seconds make a step without a unit a fraction. Some loggers call their step a rate: `10 ms`.
    seconds = SECONDS.get(time_unit(unit or axis_unit or ("s" if number < 1 else "")))
    return 1 / (number * seconds) if seconds and number and not note["vague"] else None


def without_footer(table: Table) -> Table:
    """The last rows of a recording, without those at its end that are notes and no samples."""
    table = _without_summary_table(table)
    recent = table.rows(max(0, len(table) - 2 * FOOTER_ROWS), len(table))
    labels = recent.text(table.columns[0])
    if is_number(labels[-1]):
        return table
    above = [label for row, label in enumerate(labels[: (len(labels) + 1) // 2]) if row not in recent.errors]
    shapes = set(map(_shape, above))
    # Where the samples begin with a word too, such as a tag's name, only a broken row can be a note.
    among_words = not any(is_number(label) or re.search(TIME_OF_DAY, label) for label in above)
    start = len(recent)
    while start > max(1, len(recent) - FOOTER_ROWS) and _is_foreign(labels[start - 1], shapes):
        start -= 1
    for row in range(start, len(recent)):
        is_broken, is_summary = row in recent.errors, bool(_SUMMARY.match(fold(labels[row])))
        is_apart = recent.lines[row] > recent.lines[row - 1] + 1
        is_phrase = len(table.columns) == 1 and " " in labels[row]
        # Any other word among the numbers of a whole row may be a logger's OVERLOAD. That is damage, and stays.
        if (is_broken and is_summary) if among_words else (is_broken or is_summary or is_apart or is_phrase):
            return table.rows(0, len(table) - len(recent) + row)
    return table


def _without_summary_table(table: Table) -> Table:
    """Below `Statistic,Fn,vib`, the reader takes rows like `Mean,10,0` for samples with one more column."""
    labels = table.cells.column(table.columns[-1])
    start = labels.null_count
    if not 0 < len(table) - start <= min(start, FOOTER_ROWS) or labels[start:].null_count:
        return table
    has_own_header = table.lines[start] > table.lines[start - 1] + 1
    is_labelled = not any(map(is_number, table.rows(start, len(table)).text(table.columns[-1])))
    return table.rows(0, start) if has_own_header and is_labelled else table


def _shape(cell: str) -> str:
    """What the time stamps of one file have in common."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cell))


def _is_foreign(label: str, shapes: set[str]) -> bool:
    """Whether a row's first cell is unlike those of the samples, even of one that was cut off."""
    if not label.isprintable() or is_number(label) or is_number(f"{label}0"):
        return False
    if is_missing(label):
        return label.startswith("--")
    shape = _shape(label)
    return not any(usual.startswith(shape) and "0" in shape for usual in shapes)


def is_labview(path: Path) -> bool:
    """Whether a file holds waveforms, and not a table."""
    return path.suffix.lower() in LABVIEW_SUFFIXES


def stream_rows(
    path: Path, options: ReadOptions, rows: int = STRETCH_ROWS, max_columns: int = MAX_COLUMNS
) -> Iterator[Stretch]:
    """A file's samples as they stand in it, at least so many rows at a time, without the notes around them."""
    if is_labview(path):
        from features.recordings.formats.labview import read_waveforms  # npTDMS is slow to import

        yield from as_stretches(str(path), read_waveforms(path, options), rows)
        return
    parts = table_parts(path, options, max_columns)
    held = [next(parts)]
    rate = noted_rate(held[0].preamble)
    for part in parts:
        # A footer is known by the rows above it, so some rows always stay for the next stretch.
        ready = sum(map(len, held)) - 2 * FOOTER_ROWS
        if ready >= rows:
            table = joined(held)
            yield Stretch.of(table.rows(0, ready), rate)
            held = [table.rows(ready, len(table))]
        held.append(part)
    yield Stretch.of(without_footer(joined(held)), rate)


def stream_recording(path: Path, recipe: Recipe, options: ReadOptions) -> Iterator[Stretch]:
    """As `stream_rows`, and with a column for each sensor even where the file has a row for each."""
    stretches = stream_rows(path, options)
    if recipe.tags is None:
        return stretches
    channels = [str(recipe.column(name)) for name in recipe.sampled]
    wanted = [*channels, *recipe.cycle_key, *recipe.cycle_columns]
    time = recipe.clock if isinstance(recipe.clock, str) else f"c{recipe.clock}"
    return iter([tags_as_columns(stretches, recipe.tags, time, recipe.cycle_key, wanted, recipe.date_order)])


def locate(table: Table, column: str | int, recipe: Recipe) -> str:
    """The table's name for a column of the recipe."""
    if isinstance(column, str):
        return table.require(column)
    count = len(table.columns)
    if count != (recipe.column_count or count) or column > count:
        raise InputError(f"{table.source} has {count} columns, not {recipe.column_count or column}.")
    return table.columns[column - 1]


def file_date(path: Path, recipe: Recipe, options: ReadOptions) -> float | None:
    """When a recording began, as `Clock.start` gives it; None if it doesn't say, or can't be read."""
    try:
        if is_labview(path):
            from features.recordings.formats.labview import start_date

            return start_date(path, options)
        if recipe.clock is None:
            return None
        head = next(table_parts(path, options)).rows(0, 1)
        column = locate(head, recipe.clock, recipe)
        return read_clock(head, column, recipe.clock_unit, recipe.date_order).start()
    except InputError:
        return None


def estimated_samples(path: Path, recipe: Recipe, channels: Collection[str]) -> int:
    """About how many samples a file will take in memory. One that is well past the limit is refused at once."""
    columns = 1 if recipe.tags else len(channels) + bool(recipe.clock)
    try:
        size, kind = path.stat().st_size, format_of(path)
        with path.open("rb") as file:
            if kind == "parquet":
                from pyarrow import parquet  # slow to import

                count = parquet.read_metadata(file).num_rows * columns
            elif kind == "text" and path.suffix.lower() != ".tdms":
                file.seek(size // 2)
                count = size * file.read(_PROBE).count(b"\n") // _PROBE * columns
            else:
                count = min(size // 2, MAX_SAMPLES)  # a guess, and so no reason to refuse the file
    except (OSError, ValueError):
        return 0  # reading the file will say what is wrong
    check_length(str(path), int(0.9 * count))
    return count * _SAMPLES_PER_TAG_ROW if recipe.tags else count
