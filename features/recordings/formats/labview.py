"""LabVIEW's files, binary TDMS and text LVM. Both are written in segments, each of which may have its own header."""

import io
import logging
import math
import re
import struct
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from nptdms import TdmsChannel, TdmsFile, log
from nptdms.scaling import get_scaling

from features.errors import InputError
from features.recordings.clocks import SECONDS, TIME_NAME, Clock, is_dated, time_unit, unix_unit
from features.recordings.formats.stretch import Waveform, check_length
from features.tables import ReadOptions, fold
from features.tables.cells import Marks, parse_numbers
from features.tables.opening import blocks, opening
from features.tables.times import read_times
from features.tables.units import split_unit

_STAMP_SLACK = 0.02  # seconds by which a PC's time stamp may be off

_LEAD_IN = 28  # bytes before each segment of a TDMS file
_BIG_ENDIAN = 1 << 6
_SCALE_TYPE = re.compile(r"NI_Scale\[\d+\]_Scale_Type")
_STEADY = re.compile(r"wf_increment|wf_xunit_string|unit_string|NI_Scal.*")
_RESTATING = re.compile(rb"wf_increment|wf_start|unit_string|NI_Scal")
_COMPARED_SEGMENTS = 8

_X = "X_Value"  # in an LVM file, the heading of a column of times
_TAGGED_LINE = re.compile(r"^((?:(?!NaN|Inf)[^\W\d]|\*\*\*).*\n?)", re.MULTILINE)
_LEADING_TAG = re.compile(r"Notes|Test_\w+|UUT_.+")  # may stand before `Channels` in a segment's header
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")  # how a separator is written inside a text

log.log_manager.set_level(logging.ERROR)  # npTDMS would print its warnings over the app


def read_waveforms(path: Path, options: ReadOptions) -> dict[str, Waveform]:
    """The channels that hold samples, by name."""
    waveforms = _read_tdms(path) if path.suffix.lower() == ".tdms" else _read_lvm(path, options.code_page)
    if not waveforms:
        raise InputError(f"{path} holds no samples.")
    return waveforms


def start_date(path: Path, options: ReadOptions) -> float | None:
    """When a recording began, in seconds since 1970, if it says so."""
    if path.suffix.lower() == ".tdms":
        with _opened(path) as file:
            dates = [_tdms_segment(channel).date for channel in _channels(TdmsFile.read_metadata(file))]
    else:
        dates = [header.date(1) for header, _, _ in islice(_sample_blocks(path, options.code_page), 1)]
    return min(filter(is_dated, dates), default=None)


class _Segment(NamedTuple):
    """What a segment's header says of one channel. Times are in seconds, and a `date` of 0 is unknown."""

    steady: Mapping[str, Any]
    """What must hold for all the channel's samples, such as their unit."""
    rate: float | None
    date: float
    offset: float
    samples_before: int


def _seconds_in(unit: str) -> float:
    """The seconds in a unit of the x axis, which without a label is the second. 0 if it is no time."""
    return SECONDS.get(time_unit(unit or "s"), 0)


def _rate(step: float) -> float | None:
    """In Hz. A step of exactly one second is what LabVIEW writes when it knows none."""
    return 1 / step if 0 < step < np.inf and step != 1 else None


def _break_between(segments: list[_Segment]) -> str | None:
    """Why a channel's segments are not one signal, if they aren't."""
    first = timed = segments[0]
    for later in segments[1:]:
        for key, was in first.steady.items():
            now = later.steady[key]
            if str(was) != str(now) and not (key == "rate" and math.isclose(was, now, rel_tol=1e-3)):
                return f"changes its {key} from {was} to {now}. Save each part in a file of its own."
        # Writers advance the time stamp, or the offset, or both alike. If neither moves, nothing is known.
        moves = (timed.date and later.date and later.date - timed.date, later.offset - timed.offset)
        if first.rate and (advances := list(filter(None, moves))):
            lasted = (later.samples_before - timed.samples_before) / first.rate
            slack = max(1.5 / first.rate, 0.002 * lasted, _STAMP_SLACK)
            if min(abs(sum(advances) - lasted), max(abs(each - lasted) for each in advances)) > slack:
                return (
                    f"has a gap in time: a segment of {lasted:g} s is followed by one that begins "
                    f"{max(advances):g} s after its start"
                )
            timed = later
    return None


def _read_tdms(path: Path) -> dict[str, Waveform]:
    """Where two groups use one name, the channels are called `group/name`."""
    waveforms = {}
    with _opened(path) as file:
        restated = _restated_segments(_segment_headers(file, path))
        file.seek(0)
        tdms = TdmsFile.open(file)
        if tdms.file_status.channel_statuses:
            raise InputError(f"{path} is damaged: its last segment has fewer samples than it says.")
        channels = {each: restated.get(each.path, [_tdms_segment(each)]) for each in _channels(tdms)}
        check_length(str(path), sum(map(len, channels)))
        dates = {each: segments[0].date or _tdms_segment(each).date for each, segments in channels.items()}
        earliest, uses = min(filter(None, dates.values()), default=0), Counter(each.name for each in channels)
        for channel, segments in channels.items():
            values, unit = channel[:], str(channel.properties.get("unit_string", ""))
            if values.dtype.kind == "M":
                values, unit = _since_1970(values), "s"
            is_numeric = values.dtype.kind in "biuf"
            values = values.astype(float, copy=False) if is_numeric else values.astype(str).astype(object)
            start = (dates[channel] or earliest) - earliest + segments[0].offset
            waveform = Waveform(values, unit, _tdms_segment(channel).rate, start, group=channel.group_name)
            waveform.fault = _break_between(segments) or _scale_fault(tdms, channel)
            name = channel.name if uses[channel.name] == 1 else f"{channel.group_name}/{channel.name}"
            waveforms[name.strip()] = waveform
    _give_clocks(waveforms)
    return waveforms


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with opening(path), path.open("rb") as file:
        try:
            yield file
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001  (on odd bytes npTDMS raises anything, even Exception)
            raise InputError(f"{path} is damaged, or is no TDMS file ({error}). Save it again.") from None


def _channels(tdms: TdmsFile) -> list[TdmsChannel]:
    return [channel for group in tdms.groups() for channel in group.channels() if len(channel)]


def _since_1970(stamps: Any) -> Any:
    return stamps.astype("datetime64[us]").astype(np.int64) / 1e6


def _tdms_segment(channel: TdmsChannel, samples_before: int = 0) -> _Segment:
    """A channel's properties as they stand. For an unknown date, LabVIEW writes the year 1904."""
    stated = channel.properties
    steady = {key: value for key, value in stated.items() if _STEADY.fullmatch(key)}
    unit, stamp = _seconds_in(str(stated.get("wf_xunit_string", ""))), stated.get("wf_start_time")
    step, offset = (float(stated.get(key, 0)) * unit for key in ("wf_increment", "wf_start_offset"))
    date = float(_since_1970(stamp)) if isinstance(stamp, np.datetime64) else 0
    date, offset = date if is_dated(date) else 0, offset if math.isfinite(offset) else 0
    return _Segment(steady, _rate(step), date, offset, samples_before)


def _segment_headers(file: BinaryIO, path: Path) -> list[bytes]:
    """Each segment without its samples, as an index file has it. A file that is cut short is refused.

    npTDMS reads as much as there is, and its status misses a cut inside a segment's header.
    """
    headers, end, size = list[bytes](), 0, path.stat().st_size
    while end + _LEAD_IN <= size:
        file.seek(end)
        lead_in = file.read(_LEAD_IN)
        length, header_length = struct.unpack(">QQ" if lead_in[4] & _BIG_ENDIAN else "<QQ", lead_in[12:])
        if lead_in[:4] != b"TDSm" or header_length > length or end + _LEAD_IN + length > size:
            break
        headers.append(b"TDSh" + lead_in[4:] + file.read(header_length))
        end += _LEAD_IN + length
    if end != size or not headers:
        raise InputError(f"{path} is cut short, or is no TDMS file. If it is still being written, wait.")
    return headers


def _restated_segments(headers: list[bytes]) -> dict[str, list[_Segment]]:
    """By channel, some segments that state its timing, unit or scale anew. npTDMS keeps only the last word."""

    def channels_after(count: int) -> list[TdmsChannel]:
        return _channels(TdmsFile.read_metadata(io.BytesIO(b"".join(headers[:count])))) if count else []

    firsts = {header: place for place, header in reversed(list(enumerate(headers)))}
    places = sorted(place for header, place in firsts.items() if _RESTATING.search(header))
    segments: dict[str, list[_Segment]] = {}
    if len(places) > 1:
        # Each look reads all headers up to its segment, so only a few are taken, with the first and the last.
        for place in [*places[: -1 : math.ceil(len(places) / _COMPARED_SEGMENTS)], places[-1]]:
            before = {channel.path: len(channel) for channel in channels_after(place)}
            for each in channels_after(place + 1):
                if each.path.encode() in headers[place]:
                    segments.setdefault(each.path, []).append(_tdms_segment(each, before.get(each.path, 0)))
    return segments


def _scale_fault(tdms: TdmsFile, channel: TdmsChannel) -> str | None:
    """For a scale that it doesn't know, npTDMS only logs a warning, and gives the raw counts."""
    for properties in (channel.properties, tdms[channel.group_name].properties, tdms.properties):
        if get_scaling(properties, {}, {}) is not None or properties.get("NI_Scaling_Status") == "scaled":
            return None
        kinds = ", ".join(str(value) for key, value in properties.items() if _SCALE_TYPE.fullmatch(key))
        if kinds and properties.get("NI_Number_Of_Scales") != 0:
            return f"holds raw counts under a scale that can't be applied ({kinds}). Save the scaled values."
    return None


def _give_clocks(waveforms: dict[str, Waveform]) -> None:
    """A time channel serves the channels of its own group that are as long as it is."""
    for name, time in waveforms.items():
        stem, unit = split_unit(name.rpartition("/")[2])
        named = TIME_NAME.fullmatch(stem) or TIME_NAME.fullmatch(fold(name))
        if not named or time.values.dtype.kind != "f" or (stem == "t" and not time_unit(time.unit or unit)):
            continue  # a bare T may be a temperature
        unit = time_unit(time.unit or unit or named[1] or "") or unix_unit(time.values[0])
        for waveform in filter(time.shares_rows, waveforms.values()):
            waveform.clock = waveform.clock or Clock(time.values, unit)


@dataclass
class _LvmHeader:
    """A segment's header: by tag, the cells after it. `names` is the row above the samples."""

    tags: dict[str, list[str]]
    names: list[str]

    def channels(self) -> Iterator[tuple[int, str]]:
        """The place and name of each column of samples. A name that repeats gets its place added."""
        for place, name in enumerate(self.names):
            if name != _X and not (place == len(self.names) - 1 and name == "Comment"):
                yield place, f"{name} {place + 1}" if name in self.names[:place] else name

    def entry(self, tag: str, place: int) -> str:
        """What the header says of the channel in a column. Its entries stand in that same column."""
        cells = self.tags.get(tag, [])
        return cells[place - 1] if place <= len(cells) else ""

    def seconds(self, place: int) -> float:
        """The seconds in a unit of a channel's x axis. Without a label, that is the SI unit of its dimension."""
        dimension = self.entry("X_Dimension", place)
        return _seconds_in(self.entry("X_Unit_Label", place) or ("s" if dimension == "Time" else dimension))

    def date(self, place: int) -> float:
        """When a channel's samples began, in seconds since 1970; 0 if that is unknown."""
        stamp = f"{self.entry('Date', place)} {self.entry('Time', place)}"
        return float(np.nan_to_num(read_times(np.array([stamp], object))[0]))

    def segment(self, place: int, samples_before: int) -> _Segment:
        """`ValueError` if a number in the header is damaged."""
        step, x0 = (float(self.entry(tag, place).replace(",", ".") or 0) for tag in ("Delta_X", "X0"))
        rate, date = _rate(step * self.seconds(place)), self.date(place) or self.date(1)
        steady = {"unit": self.entry("Y_Unit_Label", place), "rate": rate or 1}
        return _Segment(steady, rate, date, x0 * self.seconds(place), samples_before)


@dataclass
class _LvmChannel:
    """One channel, gathered over the segments that have it. Times are in seconds."""

    segments: list[_Segment] = field(default_factory=list)
    values: array = field(default_factory=lambda: array("d"))
    times: array = field(default_factory=lambda: array("d"))
    shift: float = 0
    fault: str | None = None

    def add(self, header: _LvmHeader, place: int, columns: list[pa.Array], line: int) -> None:
        """Append the samples in a column, with their times if the file has them."""
        values, faults = parse_numbers(columns[place], Marks())
        if faults:
            self.fault = self.fault or f"can't be read near row {line + min(faults)}: {faults[min(faults)]}"
        x_cells = columns[max(at for at in range(place) if header.names[at] == _X)]
        has_times = header.seconds(place) and x_cells.null_count < len(values)
        times = parse_numbers(x_cells, Marks())[0] * header.seconds(place) if has_times else np.empty(0)
        counts = [int(cell) for cell in header.tags.get("Samples", []) if cell.isdigit()]
        if (own_count := header.entry("Samples", place)).isdigit() and int(own_count) < max(counts):
            # Beside a channel with more samples in each segment, empty cells are padding, and a shared column
            # of x values is that other channel's.
            filled = columns[place].is_valid().to_numpy(zero_copy_only=False)
            values = values[filled]
            times = times[filled] if has_times and header.names.count(_X) > 1 else np.empty(0)
        begins_segment = self.segments[-1].samples_before == len(self.values)
        if begins_segment and self.times and len(times) and times[0] + self.shift <= self.times[-1]:
            # These x values count from their own segment's time stamp.
            self.shift = self.segments[-1].date - self.segments[0].date
        self.times.frombytes((times + self.shift).tobytes())
        self.values.frombytes(values.tobytes())

    def waveform(self) -> Waveform:
        """The whole channel, without the empty cells at its end."""
        values, times, first = np.frombuffer(self.values), np.frombuffer(self.times), self.segments[0]
        length = len(values) - int(np.isfinite(values)[::-1].argmax())
        if not len(times) and not first.rate and len(self.segments) == len(values) > 1:
            times = np.array([each.date + each.offset for each in self.segments])  # a segment for each sample
        clock = Clock(times[:length], "s") if np.isfinite(times).any() else None
        start, fault = first.date + first.offset, _break_between(self.segments) or self.fault
        return Waveform(values[:length], first.steady["unit"], first.rate, start, clock, fault=fault)


def _read_lvm(path: Path, code_page: str) -> dict[str, Waveform]:
    """The first x values, if there are any, come first as the channel `time`."""
    channels: dict[str, _LvmChannel] = {}
    current = None
    for header, columns, line in _sample_blocks(path, code_page):
        for place, name in header.channels():
            channel = channels.setdefault(name, _LvmChannel())
            if header is not current:
                try:
                    channel.segments.append(header.segment(place, len(channel.values)))
                except ValueError as error:
                    raise InputError(f"{path}: the header above row {line} is damaged ({error}).") from None
            channel.add(header, place, columns, line)
        current = header
        check_length(str(path), sum(len(each.values) for each in channels.values()))
    waveforms = {name: each.waveform() for name, each in channels.items() if np.isfinite(each.values).any()}
    clock = next((each.clock for each in waveforms.values() if each.clock), None)
    return {"time": Waveform(clock.times, "s")} | waveforms if clock else waveforms


def _sample_blocks(path: Path, code_page: str) -> Iterator[tuple[_LvmHeader, list[pa.Array], int]]:
    """Runs of rows of samples: their segment's header, the cells by column, and the first row's line."""
    line, special, header, separator = 1, False, None, ""
    tags: dict[str, list[str]] = {}
    for block in blocks(path, code_page):
        if line == 1 and not block.startswith("LabVIEW Measurement"):
            raise InputError(f"{path} is no LVM file, by its first line. If it is a table, name it .csv.")
        separator = separator or next(iter(re.findall("^Separator(.)", block, re.MULTILINE)), "\t")
        # Lines with a tag and the text between them take turns.
        for place, text in enumerate(_TAGGED_LINE.split(block)):
            if place % 2:
                cells = (cell.strip() for cell in text.rstrip().split(separator))
                tag, *entries = (_ESCAPE.sub(lambda code: chr(int(code[1], 16)), cell) for cell in cells)
                if special or tag in ("***Start_Special***", "***End_Special***"):
                    special = tag != "***End_Special***"
                elif tag == _X:
                    header = _LvmHeader(tags, [tag, *entries])
                elif tag == "Channels":
                    tags, header = {}, None
                elif header is None:
                    tags[tag] = entries
                elif not _LEADING_TAG.fullmatch(tag):
                    raise InputError(
                        f"{path}, row {line} is neither samples nor a header. Mend or remove it."
                    )
            elif header and not special and text.strip(f" \n{separator}"):
                yield header, _columns(path, text, separator, len(header.names)), line
            line += text.count("\n")


def _columns(path: Path, text: str, separator: str, width: int) -> list[pa.Array]:
    """Rows as columns of cells. A row may end early, or carry a comment."""
    rows = [row for row in text.split("\n") if row.strip(f" {separator}")]
    # LabVIEW ends every row with a line break, so a row without one may stop in the middle of a number.
    if not text.endswith("\n") and len(rows[-1]) < min(map(len, rows[-50:-1]), default=0):
        raise InputError(f"{path} is cut short in its last row. If it is still being written, wait.")
    padded = pc.binary_join_element_wise(pa.array(rows), separator * width, "")
    if separator != ",":
        padded = pc.replace_substring(padded, ",", ".")  # numbers have no thousands separators here
    cells = pc.split_pattern(padded, separator, max_splits=width)
    columns = (pc.list_element(cells, place) for place in range(width))
    return [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
