"""What all views rely on."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
from rich.text import Text

import tui.app
from tui.app.looks import shortened


@pytest.mark.parametrize("line", ["tolerance -40.25 to 1.5e-05 mm", "-40.25", "1,234 of 5,678"])
def test_a_shortened_line_has_no_part_of_a_number(line):
    for width in range(1, len(line) + 1):
        short = shortened(Text(line), width).plain
        assert len(short) <= width
        assert {word for word in short.split() if re.search(r"\d", word)} <= set(line.split())


def test_a_key_has_one_meaning():
    """Escape leaves whatever is open."""
    meanings = defaultdict(set)
    for path in Path(tui.app.__file__).parent.rglob("*.py"):
        for key, label in re.findall(
            r'Binding\(\s*"([^"]+)",\s*"[^"]+",\s*"([^"]+)"', path.read_text("utf-8")
        ):
            meanings[key].add(label)
    assert len(meanings) > 30
    assert {key for key, labels in meanings.items() if len(labels) > 1} == {"escape"}
