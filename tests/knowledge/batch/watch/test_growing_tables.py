import shutil
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from features.tables import ReadOptions
from knowledge.batch import folder as folder_source
from knowledge.batch.journal import open_log
from knowledge.batch.runner import Reader
from tests.knowledge.batch.line import logged

HEADER = "cycle,vib,coolant,Fn\n"


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def test_a_row_is_judged_at_once_while_the_logger_holds_the_file_and_goes_on(follow, folder):
    def script():
        with (folder / "rows.csv").open("w", buffering=1) as file:
            file.write(HEADER)
            yield 1
            for number in range(1, 9):
                file.write(f"c{number},0.20{number},oil,{178 if number % 2 else 100}\n")
                yield 0.2
                assert len(logged(folder)) == number

    assert follow(script(), settle=5)[-2:] == ["c7 stop", "c8 ok"]


@pytest.mark.parametrize("name", ["rows.csv", "rows.prn", "ROWS"])
def test_a_half_written_row_is_never_judged(follow, folder, name):
    def script():
        append(folder / name, f"{HEADER}a,0.2,oil,100\nb,0.2,oil,17")
        yield 3
        assert logged(folder) == ["a ok"]
        append(folder / name, "8\n")
        yield 0.2

    assert follow(script()) == ["a ok", "b stop"]


def test_a_row_that_stays_half_written_is_an_error_until_it_is_whole(follow, folder):
    append(folder / "rows.csv", f"{HEADER}a,0.2,oil,17")
    assert follow([12]) == follow([12]) == ["a error"]
    assert "row 2: the row has no line break" in logged(folder, ["reason"])[0]
    append(folder / "rows.csv", "8\n")
    assert follow() == ["a error", "a stop"]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_each_row_gets_one_line_however_writes_and_restarts_cut_the_file(follow, folder, data):
    text = (
        f"Line 4\r\n{HEADER}a,0.2,oil,100\r\nb,0.2,oil,178\nb,0.2,oil,178\n,,,\n,0.21,oil,95\nc,0.2,oil,x\n"
        "cycle,Fn,vib,coolant,note\nd,177,0.2,oil,new\n"
    )
    shutil.rmtree(folder)
    folder.mkdir()
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text) - 1), min_size=3, max_size=12)))
    pieces = [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]
    restart = data.draw(st.integers(1, len(pieces) - 1))

    def script(pieces):
        for piece in pieces:
            append(folder / "rows.csv", piece)
            yield 0.4

    follow(script(pieces[:restart]))
    assert follow(script(pieces[restart:])) == ["a ok", "b stop", "b stop", "row 5 ok", "c error", "d stop"]


def test_a_file_that_is_rewritten_for_each_part_may_repeat_itself(follow, folder):
    def script(*forces):
        for force in forces:
            (folder / "latest.csv").write_text(f"Fn,vib,coolant\n{force},0.2,oil\n")
            yield 1

    follow(script(178, 95))
    assert follow(script(178, 178)) == ["1 stop", "1 ok", "1 stop"]


def test_a_table_of_the_last_few_parts_gives_each_part_once(follow, folder, monkeypatch):
    monkeypatch.setattr(folder_source, "_MOST_FOLLOWED", 1)

    def script():
        for ids in ("ab", "bc", "cd"):
            (folder / "last.csv").write_text(
                HEADER + "".join(f"{id},0.2{ord(id)},oil,100.{ord(id)}\n" for id in ids)
            )
            yield 0.5
            append(folder / "other.csv", HEADER)
            yield 0.5

    assert follow(script()) == ["a ok", "b ok", "c ok", "d ok"]


def test_a_growing_table_without_the_columns_is_one_error(follow, folder):
    def script():
        append(folder / "rows.csv", "cycle,vib\n")
        for number in range(8):
            append(folder / "rows.csv", f"c{number},0.2\n")
            yield 0.5

    assert follow(script(), patience=1) == ["rows.csv error"]
    assert "no column `Fn`" in logged(folder, ["reason"])[0]


def test_a_long_log_is_not_held_in_memory(follow, folder, table_study):
    append(folder / "rows.csv", HEADER + "".join(f"c{number},0.2,oil,100\n" for number in range(2000)))
    follow()
    reader = Reader(table_study.model(), ReadOptions())
    tracemalloc.start()
    with open_log(folder / "verdicts.jsonl", reader) as log:
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert log.cycles == 2000
    assert held < 100_000
