"""What all views rely on."""

import re
from pathlib import Path

import pytest
from rich.text import Text

import tui.app
from tui.app.looks import shortened
from tui.app.parts.document import table_lines


@pytest.mark.parametrize("line", ["tolerance -40.25 to 1.5e-05 mm", "-40.25", "1,234 of 5,678"])
def test_a_shortened_line_has_no_part_of_a_number(line):
    for width in range(1, len(line) + 1):
        short = shortened(Text(line), width).plain
        assert len(short) <= width
        assert {word for word in short.split() if re.search(r"\d", word)} <= set(line.split())


def test_a_wide_table_goes_on_below_with_its_first_column():
    lines = table_lines(["rule", "fired", "right"], [["R1", "1,234", "-40.25"]], (1, 2), 16)
    assert [line.plain for line in lines] == [
        "  rule  fired",
        "  R1    1,234",
        "  rule   right",
        "  R1    -40.25",
    ]


def test_no_handler_is_attached_unguarded():
    for path in Path(tui.app.__file__).parent.rglob("*.py"):
        assert not re.search(r"from textual import .*\bon\b", path.read_text(encoding="utf-8")), path
