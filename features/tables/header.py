"""Telling a table's header and notes from its data. In doubt a row is data, or the file is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations, dropwhile, islice, takewhile, zip_longest
from statistics import median_high

from features.errors import InputError, NoRowsError
from features.tables.body import EXAMINED_COLUMNS, Body, TextRow, has_digit, name_stems
from features.tables.cells import is_failure, is_number, is_word
from features.tables.names import check_distinct, fold, setting
from features.tables.opening import ReadOptions, check_width
from features.tables.units import bare_unit, is_unit, split_unit

HEAD_ROWS = 200
"""The header is sought among at most this many of a file's first rows."""
_SAMPLE_ROWS = 12
_NOTE_KEY = re.compile(r".*:|machine|maschine|operator|bediener|model|title|comment", re.IGNORECASE)
_BESIDE_NAMES = re.compile(r"start|increment|.+=.+", re.IGNORECASE)


def find_body(source: str, first_rows: Sequence[TextRow], options: ReadOptions, max_columns: int) -> Body:
    """What a table's columns are and where its data begins, from its first rows."""
    rows = [row for row in first_rows if row.filled and row.line >= (options.header_row or 0)]
    if not rows:
        raise NoRowsError(source)
    check_width(source, max(row.filled for row in rows), max_columns)
    head = _Head(source, _first_section(rows))
    if options.header_row == 0:
        body = _under_names(head, head.rows, options.columns)
    elif options.header_row is None:
        body = _under_pairs(head) or _under(head, _find_header(head, options.columns), options.columns)
    elif rows[0].line == options.header_row:
        body = _under(head, rows[0], ())
    else:
        raise InputError(f"{source}, row {options.header_row}: no header is here. Correct header_row.")
    check_width(source, len(body.names), max_columns)
    titles = [row for row in first_rows if row.filled and row.line < (body.header_line or body.first_line)]
    return replace(body, preamble=(*(tuple(row.cells) for row in titles), *body.preamble))


class _Head:
    """The first rows of a table, but for empty ones. The lowest are data if any are, and show what it is like."""

    def __init__(self, source: str, rows: list[TextRow]) -> None:
        self.source, self.rows, lower = source, rows, rows[len(rows) // 2 :]
        # Rows that are mostly numbers are surely not a later header or its units.
        surest = (row for row in reversed(lower) if 2 * row.numbers >= min(row.filled, EXAMINED_COLUMNS))
        data = list(islice(surest, _SAMPLE_ROWS))[::-1] or lower[-_SAMPLE_ROWS:]
        self.first_cell = data[-1].cells[0]
        self.words = {cell for row in data for cell in row.cells[:EXAMINED_COLUMNS] if is_word(cell)}
        self.filled = median_high(row.filled for row in data)
        self.width = median_high(len(row.cells) for row in data)
        examined = min(self.width, EXAMINED_COLUMNS)  # the further cells of a broken row are no columns
        columns = islice(zip_longest(*(row.cells for row in data), fillvalue=""), examined)
        self.numeric = [at for at, cells in enumerate(columns) if _holds_numbers(cells)]
        self.notes = list(takewhile(self.is_note, rows[:-1]))

    def is_full(self, row: TextRow) -> bool:
        """Whether a row has as many values as the data. The first, above an index, may be left out."""
        return row.filled >= self.filled or (row.filled == self.filled - 1 > 0 and not row.cells[0])

    def starts_like_data(self, row: TextRow) -> bool:
        """Whether a row begins with an id or time stamp of the data's pattern."""
        own, usual = (re.sub(r"\d", "0", cell) for cell in (row.cells[0], self.first_cell))
        return "00" in own and own == usual

    def lacks_id(self, row: TextRow) -> bool:
        """Whether a row starts without a digit where the data starts with a number, an id or a time."""
        return has_digit(self.first_cell) and not has_digit(row.cells[0])

    def has_key(self, row: TextRow) -> bool:
        """Whether a row starts with a word where the data doesn't."""
        return is_word(row.cells[0]) and (0 in self.numeric or self.lacks_id(row))

    def is_key_and_value(self, row: TextRow) -> bool:
        """Whether a row is a note such as `Sample rate,1000`."""
        is_short = row.filled <= 3 or len(row.cells) != self.width
        return self.has_key(row) and is_short and not is_failure(row.cells[0]) and not has_digit(row.cells[0])

    def is_note(self, row: TextRow) -> bool:
        """Whether a row may be one of the notes above a header."""
        return self.has_key(row) or row.is_remark or row.is_ruler

    def is_phrase(self, row: TextRow) -> bool:
        """Whether a row is words without any separator."""
        return len(row.cells) == 1 < self.width and is_word(row.cells[0])

    def is_title(self, row: TextRow) -> bool:
        """Whether a row can't be data even in a table that has no header."""
        is_note = self.is_key_and_value(row) and (0 in self.numeric or len(row.cells) != self.width)
        return not row.error and (self.is_phrase(row) or is_note or row.is_remark or row.is_ruler)

    def could_be_header(self, row: TextRow) -> bool:
        """Whether a row is full of distinct words, and is neither units nor a note such as `Rate,1 kHz`."""
        is_note = row.filled == 2 and (_NOTE_KEY.fullmatch(row.cells[0]) or row.at(1)[:1].isdigit())
        is_other = row.numbers or row.repeats or is_note or row.is_units(self.numeric)
        return self.is_full(row) and not is_other

    def is_no_data(self, row: TextRow) -> bool:
        """Whether a row has words above all numbers, not only such as `ERR`, and shares no word with the data."""
        cells = [row.at(at) for at in self.numeric]
        has_names = all(map(is_word, cells)) and not all(map(is_failure, cells))
        return has_names and self.words.isdisjoint(row.cells)

    def is_like_data(self, row: TextRow) -> bool:
        """Whether a row is more like the data than like a note, such as `Rate,1000` or `Scale,0.5,1`."""
        if row.is_remark or not self.numeric:
            return False
        fits = self.is_full(row) and 2 * row.numbers > len(self.numeric)
        if len(row.cells) != self.width and is_word(row.cells[0]) and not self.starts_like_data(row):
            fits = False  # a logger's model and serial numbers
        if self.has_key(row) and not re.search(r"\d\d", row.cells[0]):  # a note, or an id without a number
            return fits and row.numbers >= 3 and 0 not in self.numeric
        return fits or row.numbers >= 3 or (row.numbers > 1 and self.starts_like_data(row))


def _holds_numbers(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(map(is_word, others)))


def _share_names(names: set[str], others: set[str]) -> bool:
    """Whether `others` has two or more of the `names`, and at least half of them."""
    return len(names & others) >= max(2, len(names) / 2)


def _is_same_header(header: TextRow, row: TextRow) -> bool:
    return not row.numbers and _share_names(name_stems(header.cells), name_stems(row.cells))


def _first_section(rows: list[TextRow]) -> list[TextRow]:
    """The rows down to a second header. Those below that one say nothing about the first."""
    stems = {at: name_stems(row.cells) for at, row in enumerate(rows) if not any(map(is_number, row.cells))}
    pairs = combinations(stems, 2) if len(stems) < len(rows) else ()
    for second, first in sorted((b, a) for a, b in pairs if _share_names(stems[a], stems[b])):
        between = [rows[at] for at in range(first, second) if at not in stems]
        starts_alike = name_stems(rows[first].cells[:1]) <= stems[second]
        if between and first == 0 and starts_alike:
            return rows[:second]
        # Notes repeat words too, as `Unit,V` does for each channel, and `Source,Fn,Ft` above `Time,Fn,Ft`.
        cycles = [row for row in between if _fits_under(rows[first], row)]
        if cycles and (first == 0 or starts_alike or not all(map(_Head("", rows).is_note, cycles))):
            return rows[:second]
    return rows


def _fits_under(header: TextRow, row: TextRow) -> bool:
    """Whether a row has a cell for each name, and is more than a key with one number."""
    is_more = row.numbers > (0 if has_digit(row.cells[0]) else 1)
    return is_more and row.filled <= len(header.cells) <= len(row.cells)


def _find_header(head: _Head, given: Sequence[str]) -> TextRow | None:
    """The first row, as full as the data, that has words above the columns of numbers. None if there is none.

    `given` are the user's names for the columns of a file without a header.
    """
    headings: list[TextRow] = []
    doubtful, is_named = None, False
    for row in head.rows:
        bare = row.without_comment_mark(head.width)
        states_a_value = bare.numbers or any(re.search("[=:]", cell) for cell in bare.cells)
        if row.is_ruler or (row.is_remark and (states_a_value or len(bare.cells) != head.width)):
            continue  # `# rate = 1000` is a remark, and `# t Fn` a header
        if not head.numeric and head.is_full(bare) and not head.is_phrase(bare):
            return row if set(map(fold, given)) <= set(map(fold, bare.cells)) else None
        words, numbers = (sum(test(bare.at(at)) for at in head.numeric) for test in (is_word, is_number))
        has_fraction = any(is_number(cell) and re.search("[.,]", cell) for cell in bare.cells)
        if is_named and row.is_units(head.numeric) and (len(headings) == 1 or not row.is_labelled_units):
            break
        if words > numbers and not has_fraction and not head.starts_like_data(bare):
            headings.append(row)
            is_named = is_named or head.could_be_header(row)
        elif is_named and not head.is_note(row):
            break
        elif head.is_full(bare) and (words or numbers) and not head.is_key_and_value(row):
            doubtful = doubtful or (row if words else None)
            if not (0 in head.numeric and is_word(row.cells[0])):  # it may be a note above the header
                break
    if full := [row for row in headings if head.is_full(row.without_comment_mark(head.width))]:
        return _best_header(head, full)
    header = _short_header(head, headings) or (None if given else _header_below_data(head))
    if doubtful and not header:
        raise InputError(
            f"{head.source}, row {doubtful.line} could be the header, or data with a word among its numbers. If "
            f"it is the header, say {setting('header_row', doubtful.line)}; if the file has none, say 0."
        )
    return header


def _best_header(head: _Head, headings: Sequence[TextRow]) -> TextRow:
    """The first heading, unless it is a title or a note: one that a later heading outdoes."""
    first, *later = headings
    rivals = [first, *(row for row in later if head.could_be_header(row) and head.is_no_data(row))]
    fullest = max(row.filled for row in rivals)

    def merits(row: TextRow) -> tuple[int, ...]:
        fits = len(row.cells) == head.width and row.filled + 1 >= fullest
        has_units = any(split_unit(cell)[1] for cell in row.cells[:EXAMINED_COLUMNS])
        blank_lines_above = row.line - head.rows.index(row)
        return head.could_be_header(row), fits, has_units, blank_lines_above

    most = max(map(merits, rivals))
    best = [row for row in rivals if merits(row) == most]
    upper, lower = best[0], best[-1]
    # A row directly below the names describes them, but a run of notes leads up to the header.
    is_prose = all(" " in cell for cell in lower.cells if cell)
    ends_notes = upper is not first and head.has_key(first) and not is_prose
    return lower if ends_notes or lower.line > upper.next_line or upper.is_remark else upper


def _short_header(head: _Head, short: Sequence[TextRow]) -> TextRow | None:
    """A header with fewer names than the rows have values. `Model,X1` beside `Rate,1000` is a note."""
    widest = max(short, key=lambda row: (row.filled, row.line), default=None)
    if widest is None or widest.filled < 2 or widest.is_remark:
        return None
    is_among_notes = any(len(row.cells) == len(widest.cells) and is_number(row.at(1)) for row in head.notes)
    return None if is_among_notes and len(widest.cells) != head.width else widest


def _header_below_data(head: _Head) -> TextRow | None:
    """The header of a file that begins with rows of data, as one does that lost its top."""
    rows = dropwhile(lambda row: not head.is_like_data(row), head.rows[:-1])
    names = (row for row in rows if row.filled > 1 and head.is_full(row) and row.is_all_names(head.numeric))
    return next(names, None)


def _under(head: _Head, header: TextRow | None, given: Sequence[str]) -> Body:
    """For the rows below a header, or else below the titles, where their columns have the `given` names."""
    if header is None:
        return _under_names(head, list(dropwhile(head.is_title, head.rows)), given)
    if body := _under_scope_header(head, header):
        return body
    rows = [row for row in head.rows if row.line > header.line]
    while head.numeric and rows and _is_same_header(header, rows[0]):  # The logger restarted at once.
        header = rows.pop(0)
    place = f"{head.source}, row {header.line}"
    if header.error:
        raise InputError(f"{place}: {header.error}")
    header = header.without_comment_mark(head.width)
    above = [row for row in head.rows if row.line < header.line]
    further = _further_header_rows(head, rows)
    if not (data := rows[len(further) :]):
        raise NoRowsError(head.source)
    may_be_units = [row for row in further if not row.is_ruler] or data[:1]
    units = max(may_be_units, key=lambda row: sum(map(is_unit, row.cells))).units(head.numeric)
    descriptions = [row for row in further if not row.is_units(head.numeric)]
    names = _header_names(_with_joined_names(header, above, descriptions), data)
    merged = "If the header is several rows with merged cells, make it one row of distinct names."
    check_distinct(list(names.values()), place, merged if above else "")
    cycles = _cycles_above(head, header, above)
    return Body(
        head.source,
        names,
        width=max(_usual_width(header, data), max(names) + 1),
        header_width=len(header.cells),
        first_line=[header, *further][-1].next_line,
        numeric=[at for at in head.numeric if at in names],
        units={names[at]: unit for at, unit in units.items() if at in names},
        header_line=header.line,
        misplaced=[row.line for row in cycles],
        notes=[row for row in above + descriptions if row not in cycles and not _is_same_header(header, row)],
    )


def _further_header_rows(head: _Head, below: Sequence[TextRow]) -> list[TextRow]:
    """Those of the rows below the names that say more of the columns: their units, types or descriptions."""
    found: list[TextRow] = []
    for row in below:
        words = sum(is_word(row.at(at)) for at in head.numeric)
        has_values = row.numbers or any(is_failure(cell) or cell in head.words for cell in row.cells)
        describes = head.lacks_id(row) and not has_values and words > (0 if found else 1)
        is_units = row.is_units(head.numeric) and (not found or head.lacks_id(row) or found[-1].is_ruler)
        # Below `Unit,N,W`, a row such as `Gain,2,1` is a note too.
        has_key = 0 in head.numeric and head.lacks_id(row) and head.has_key(row)
        is_note = has_key and any(each.is_labelled_units for each in found)
        if row.error or not (row.is_ruler or is_units or describes or is_note):
            break
        found.append(row)
    return found


def _with_joined_names(header: TextRow, above: Sequence[TextRow], below: Sequence[TextRow]) -> TextRow:
    """A header whose names repeat, with the words that stand above and below each: `Force x`, `Force y`."""
    if not header.repeats:
        return header

    def is_heading(row: TextRow) -> bool:
        return len(row.cells) == len(header.cells) and not row.numbers

    def merged(left: str, cell: str) -> str:
        return cell or left  # a merged cell has its words in its first column only

    upper = [accumulate(row.cells, merged) for row in takewhile(is_heading, above[::-1])]
    columns = zip(*upper[::-1], header.cells, *(row.cells for row in below if is_heading(row)), strict=True)
    return header._replace(cells=[" ".join(filter(None, words)) for words in columns])


def _header_names(header: TextRow, data: Sequence[TextRow]) -> dict[int, str]:
    """The names of the columns that have a name or hold values."""
    whole = [row for row in data if len(row.cells) == len(header.cells)]
    names = {}
    for position, cell in enumerate(header.cells):
        # A few values past the last name are more likely shifted rows than a column.
        few = 0 if cell or any(header.cells[position:]) else len(whole) / 2
        if cell or sum(bool(row.cells[position]) for row in whole) > few:
            names[position] = header.name_at(position)
    return names


def _usual_width(header: TextRow, data: Sequence[TextRow]) -> int:
    """Rows may end in more or fewer empty cells than the header, but hold no more and no fewer values."""
    counts = Counter(len(row.cells) for row in data)
    usual = max(counts, key=lambda count: (counts[count], count == len(header.cells)))
    named = max(at for at, cell in enumerate(header.cells) if cell) + 1
    has_spare_values = any(any(row.cells[named:]) for row in data if len(row.cells) == usual)
    return usual if usual >= named and not has_spare_values else len(header.cells)


def _cycles_above(head: _Head, header: TextRow, above: Sequence[TextRow]) -> list[TextRow]:
    """Those of the rows above the header that may be cycles."""
    found, is_below_names = [], False
    for row in above:
        # The top of the file may have the same header, perhaps written with another separator.
        split_again = row._replace(cells=re.split(r"[\t;|,]", ",".join(row.cells)))
        if fold(split_again.cells[0]) == fold(header.cells[0]) and _is_same_header(header, split_again):
            is_below_names = True
        elif head.is_like_data(row) or (is_below_names and split_again.numbers):
            found.append(row)
    return found


def _under_names(head: _Head, data: Sequence[TextRow], given: Sequence[str]) -> Body:
    """For rows without a header. Their columns have the `given` names, or else are known by position."""
    if not data:
        raise NoRowsError(head.source)
    counts = Counter(len(row.cells) for row in data)
    width = max(counts, key=lambda count: (counts[count], count))
    whole = [row for row in data if len(row.cells) == width]
    used = next(count for count in range(width, 0, -1) if any(row.cells[count - 1] for row in whole))
    if given and not used <= len(given) <= width:
        raise InputError(
            f"{head.source} has {used} columns and no header, but {len(given)} names are given. "
            "Give one name for each column (columns or metadata under [data])."
        )
    header = TextRow(0, list(given))
    names = {at: header.name_at(at) for at in range(len(given) or used)}
    check_distinct(list(names.values()), f"the names for {head.source}")
    numeric = [at for at in head.numeric if at in names]
    return Body(head.source, names, width, len(data[0].cells), data[0].line, numeric, has_header=False)


def _under_scope_header(head: _Head, header: TextRow) -> Body | None:
    """For a header that has notes to the right of its names; None for any other.

    Oscilloscopes write `X,CH1,Start,Increment` above `Sequence,Volt,-0.2,0.001`, or `CH1,t0 = 0,tInc = 0.001`.
    """
    names = list(takewhile(lambda name: not _BESIDE_NAMES.fullmatch(name), header.cells))
    count, data = len(names), [row for row in head.rows if row.line > header.line]
    if not 0 < count < header.filled or len(data) < 3 or any(any(row.cells[count:]) for row in data[1:]):
        return None
    notes, units = tuple(zip_longest(header.cells[count:], data[0].cells[count:], fillvalue="")), {}
    if any(value for _, value in notes) and not any(map(is_number, data[0].cells[:count])):
        units = dict(zip(names[1:], data.pop(0).cells[1:], strict=False))
    elif any(value or (key and "=" not in key) for key, value in notes):
        return None
    body = _under_names(head, data, names)
    return replace(body, has_header=True, header_line=header.line, units=units, preamble=notes)


def _under_pairs(head: _Head) -> Body | None:
    """For a header that has a key and a value above each signal's time and samples; None for any other.

    Scopes write `Name,Fn,Name,power`, then `Unit,N,Unit,W`, and so on.
    """
    paired = (row for row in head.notes if len(row.cells) == head.width and len(set(row.cells[::2])) == 1)
    values, data = {fold(row.cells[0]): row.cells[1::2] for row in paired}, head.rows[len(head.notes) :]
    if "name" not in values or len(values) < 2 or head.width % 2 or 0 not in head.numeric:
        return None
    if head.width == 2 and (len(values) == 2 or data[0].line == head.notes[-1].next_line):
        return None  # these may be any notes
    names = [name for signal in values["name"] for name in (f"{signal} time", signal)]
    units = dict(zip(values["name"], map(bare_unit, values.get("unit", [])), strict=False))
    return replace(_under_names(head, data, ["time", *names[1:]]), has_header=True, units=units)
