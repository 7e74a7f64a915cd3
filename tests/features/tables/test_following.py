"""A table that is read while it grows gives the rows that it gives at once, and never half of one."""

import gzip
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.tables import delimited, following, stream_table
from features.tables.following import Position, is_text_table, read_new_rows, read_unfinished_rows
from tests.features.tables.logs import logs, rows_of
from tests.features.tables.plain import save


def follow(path, pieces):
    """Write the pieces one by one, and read after each."""
    path.write_bytes(b"")
    position, tables = Position(), []
    for piece in pieces:
        with path.open("ab") as file:
            file.write(piece)
        new = read_new_rows(path, position)
        assert not new.restarted
        position = new.position
        tables += [new.table] if new.table else []
    return tables


@settings(max_examples=60)
@given(
    logs(),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([4, 200]),
    st.lists(st.floats(0, 1), max_size=8),
)
def test_rows_in_pieces_are_the_rows_at_once(tmp_path_factory, log, encoding, ending, head_rows, cuts):
    data = log.text.replace("\n", ending).encode(encoding)
    places = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    path = tmp_path_factory.getbasetemp() / "growing.xyz"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "HEAD_ROWS", head_rows)
        pieces = follow(path, [data[start:stop] for start, stop in pairwise(places)])
        assert rows_of(pieces) == rows_of(stream_table(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_byte_by_byte_no_row_comes_early(tmp_path, encoding):
    text = 'part,note,Fn\r\n,,N\r\n1,"Größe\r\nzwei",165.6\r\n2,b,16.25\r\n'
    tables = follow(tmp_path / "t.log", [bytes([byte]) for byte in text.encode(encoding)])
    assert [(list(table.text("note")), list(table.numbers("Fn"))) for table in tables] == [
        (["Größe\nzwei"], [165.6]),
        (["b"], [16.25]),
    ]
    assert tables[0].units == {"Fn": "N"}


def test_a_stray_quote_holds_back_no_later_row(tmp_path):
    new = read_new_rows(save(tmp_path, 'id,Fn,note\n1,2.5,a\n2,3.5,"open\n3,4.5,b\n'))
    assert (list(new.table.text("id")), list(new.table.errors), new.unfinished) == (
        ["1", "2", "3"],
        [1],
        False,
    )


def test_a_last_line_without_its_break_is_read_only_on_request(tmp_path):
    path = save(tmp_path, "id,Fn\n1,142.5\n2,165.6")
    new = read_new_rows(path)
    assert (len(new.table), new.unfinished) == (1, True)
    assert list(read_unfinished_rows(path, new.position).numbers("Fn")) == [165.6]


def long_log(count, value="1.5"):
    return "id,Fn\n" + "".join(f"{at},{value}\n" for at in range(count))


@pytest.mark.parametrize("replacement", [long_log(5), long_log(3000, "2.5")])
def test_a_replaced_file_is_read_from_its_start(tmp_path, replacement):
    position = read_new_rows(save(tmp_path, long_log(2000))).position
    new = read_new_rows(save(tmp_path, replacement), position)
    assert (new.restarted, len(new.table)) == (True, replacement.count("\n") - 1)


def test_a_large_file_that_grows_is_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("features.tables.following._ALWAYS_CHECKED", 0)
    position = read_new_rows(save(tmp_path, long_log(3000))).position
    spoiled = long_log(3001).replace("\n1500,1.5\n", '\n\n\n\n"\n\n\n\n\n')
    new = read_new_rows(save(tmp_path, spoiled), position)
    assert (list(new.table.text("id")), list(new.table.row_numbers)) == (["3000"], [3001])
    assert read_new_rows(save(tmp_path, long_log(3000).replace("1500,1.5", "1500,2.5")), position).restarted


def test_a_backlog_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_LINE", 5000)
    path = save(tmp_path, long_log(2000))
    parts = [read_new_rows(path)]
    while parts[-1].more:
        parts.append(read_new_rows(path, parts[-1].position))
    assert len(parts) > 2
    assert rows_of(part.table for part in parts) == rows_of(stream_table(path))


def test_space_that_a_logger_has_reserved_is_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_LINE", 5000)
    first = read_new_rows(save(tmp_path, long_log(300).ljust(20_000, "\0")))
    new = read_new_rows(save(tmp_path, long_log(301).ljust(20_000, "\0")), first.position)
    assert (len(first.table), len(new.table), new.more, new.restarted) == (300, 1, False, False)


@pytest.mark.parametrize(
    ("name", "content", "is_text"),
    [
        ("t.xyz", b"a,b", True),
        ("t.xls", b"a\tb", True),
        ("t.csv", b"", True),
        ("t.xlsx", b"", False),
        ("t.parquet", b"", False),
        ("t.csv", gzip.compress(b"a,b", mtime=0), False),
        ("t.isf", b"**ATTRIBUTES", False),
    ],
)
def test_which_files_can_be_followed(tmp_path, name, content, is_text):
    assert is_text_table(save(tmp_path, content, name)) == is_text
