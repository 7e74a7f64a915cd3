"""Reading back what `diagnose` and `watch` wrote."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from features.recordings import CYCLE
from features.tables import ReadOptions, Table, TablePath, fold, read_table, stream_table
from knowledge.base.errors import InputError
from knowledge.base.verdict import VERDICTS
from knowledge.base.wording import count, some
from knowledge.data.columns import number_columns
from knowledge.settings.schema import Settings

_INPUT, _ENTERED = "input ", "entered "
"""Before a column's name: its cell as `watch` logged it, and what was entered at the operator's page."""


def read_any_table(path: TablePath, options: ReadOptions) -> Table:
    """A user's table, or a file of verdicts, which is in our own layout whatever the options say."""
    if isinstance(path, Path) and path.suffix.lower() == ".jsonl":
        return Table.from_frame(_json_lines(path), str(path))
    own = ReadOptions(code_page=options.code_page)
    with suppress(InputError):  # If it can't be read without the options, it is no file of ours.
        if options != own and holds_verdicts(next(stream_table(path, own, rows=1))):
            options = own
    return read_table(path, options)


def holds_verdicts(table: Table) -> bool:
    """Whether a table is a diagnosis. Its classes and dimensions are predicted, and never measurements."""
    return {CYCLE, "verdict", "reason"} <= set(map(fold, table.columns))


def versions_named(table: Table) -> list[int]:
    """The versions that gave a table's verdicts, oldest first; none if it doesn't say."""
    numbers = table.numbers("version") if table.find("version") else np.empty(0)
    return np.unique(numbers[~np.isnan(numbers)]).astype(int).tolist()


def verdict_rows(table: Table, settings: Settings, version: int) -> tuple[pd.DataFrame, list[str]]:
    """A row per cycle, indexed by its place in the table, with the columns of a diagnosis; and remarks.

    A column that the table lacks is empty. `version` stands in where the table names none. The cycle's time,
    life, group and machine are there too, under the study's names, as far as the table has them.
    """
    for name in settings.tolerance_columns:
        table.require(name)  # Without it, every part would seem to be within tolerance.
    rows = pd.DataFrame({CYCLE: table.text(CYCLE)}, dtype=str)
    rows["verdict"] = _verdicts(table)
    for name in settings.data.bookkeeping:
        if (column := _logged_column(table, settings, name)) and any(cells := table.text(column)):
            rows[name] = pd.Series(cells, dtype=str)
    texts = [name + ending for name in settings.decisions for ending in ("", "_rules")]
    numbers = [name + ending for name in settings.targets for ending in ("", "_low", "_high")]
    for name in settings.tolerance_columns:
        (numbers if name in number_columns(settings) else texts).append(name)
    for name in ("cause", *texts):
        rows[name] = pd.Series(table.text(name) if table.find(name) else "", rows.index, dtype=str)
    for name in ("version", *numbers):
        rows[name] = table.numbers(name) if table.find(name) else float("nan")
    rows["version"] = rows["version"].fillna(version).astype(int)
    return (rows, []) if "digest" in table.columns else _each_cycle_once(rows, settings, table.source)


def cycles_in_log(log: Table, settings: Settings) -> Table | None:
    """The cycles of a log of `watch`, with what was entered at the operator's page; None if it keeps neither."""
    cells: dict[str, np.ndarray] = {}
    for prefix in (_INPUT, _ENTERED):
        for column in (column for column in log.columns if column.startswith(prefix)):
            name = column.removeprefix(prefix)
            # A cell that the watch could not read is a missing value.
            is_number = name in number_columns(settings)
            values = pd.Series(log.numbers_and_faults(column)[0] if is_number else log.text(column))
            cells[name] = values.where(values.notna() & (values != ""), cells.get(name, values)).to_numpy()
    if not cells:
        return None
    return Table.from_frame(pd.DataFrame(cells | {settings.id_column or CYCLE: log.text(CYCLE)}), log.source)


def _logged_column(table: Table, settings: Settings, name: str) -> str | None:
    """Where a diagnosis has a bookkeeping column. A log's own `time` is that of the verdict."""
    candidates = [_INPUT + name, {settings.data.time: "logged_at", settings.data.life: "life"}.get(name)]
    if "digest" not in table.columns or name != "time":
        candidates.append(table.find(name))
    return next((column for column in candidates if column in table.columns), None)


def _each_cycle_once(rows: pd.DataFrame, settings: Settings, source: str) -> tuple[pd.DataFrame, list[str]]:
    """A cycle may have been diagnosed twice. But part numbers may restart too, so an id alone doesn't show it."""
    same_cycle = [CYCLE, *(name for name in settings.data.bookkeeping if name in rows)]
    differing = rows.drop_duplicates().loc[lambda distinct: distinct.duplicated(same_cycle), CYCLE].unique()
    if len(differing) and settings.data.time not in rows:
        return rows, []
    remark = (
        f"{source} has several verdicts for {count(len(differing), 'cycle')} ({some(differing, 5)}). "
        "The last one counts."
    )
    return rows.drop_duplicates(same_cycle, keep="last"), [remark] if len(differing) else []


def _verdicts(table: Table) -> pd.Series:
    """A part that was stopped by its own measurement had been passed before, and is an escape."""
    typed = pd.Series(table.text("verdict"), dtype=str)
    if table.find("verdict_unmeasured"):
        typed = pd.Series(table.text("verdict_unmeasured"), dtype=str).replace("", None).fillna(typed)
    verdicts = typed.str.lower()
    unknown = verdicts.index[~verdicts.isin([verdict.value for verdict in VERDICTS])]
    if len(unknown):
        raise InputError(
            f"{table.place(unknown[0], 'verdict')}: `{typed[unknown[0]]}` is not one of {some(VERDICTS)}. "
            "Give the file that `diagnose` or `watch` wrote."
        )
    return verdicts


def _json_lines(path: Path) -> pd.DataFrame:
    """The verdicts among the lines, without those that a later line replaces, and with their measurements."""
    records: dict[object, dict[str, object]] = {}
    latest: dict[object, dict[str, object]] = {}
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except ValueError:
                if not line.endswith(b"\n"):
                    break  # `watch` is still writing this line.
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number}: this is no line of a diagnosis. Remove it.")
            if "event" not in record:
                earlier = records.pop(record.get("replaces"), {})
                row = {key: value for key, value in earlier.items() if key.startswith(_ENTERED)}
                row |= {key: value for key, value in record.items() if not isinstance(value, dict | list)}
                row |= {_INPUT + name: cell for name, cell in (record.get("inputs") or {}).items()}
                records[record.get("digest", number)] = latest[record.get(CYCLE)] = row
            elif record["event"] == "measured":
                row = records.get(record.get("of")) or latest.get(record.get(CYCLE), {})
                row |= {_ENTERED + name: value for name, value in record.get("values", {}).items()}
    if not records:
        raise InputError(f"{path} holds no verdict yet")
    return pd.DataFrame(list(records.values()))
