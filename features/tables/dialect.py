"""The separator between the cells of a text table.

No sniffer is called: those of the csv module, CleverCSV and DuckDB each misjudge files in the tests, which
have titles, broken rows, decimal commas or blanks between cells.
"""

import re
from collections import Counter

BLANKS = " "
ONE_COLUMN = "\x1f"  # a separator that no line holds

_SEPARATORS = " |;,\t"  # where lines leave it open, a later one wins
_LINES = 60
_QUOTED = re.compile(r'(?<![^\s;|,])"[^"]*(?:""[^"]*)*"')
_COMMA_NUMBER = re.compile(r"(?<![^\s;|])[-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?(?![^\s;|])")
_NOT_COMMA_SEPARATED = re.compile(r"[\t;|]|^[-+\d,eE]+(?: +[-+\d,eE]+)+$")


def find_separator(head: str, decimal: str | None) -> str:
    """The separator that most of the last lines of a file's head hold equally often. Notes come first."""
    unquoted = _QUOTED.sub("x", head) if '"' in head else head
    stripped = (line.strip(" ") for line in unquoted.split("\n"))
    lines = [line for line in stripped if line][-_LINES:]
    votes: Counter[tuple[int, str]] = Counter()
    for line in lines:
        if "," in line and (decimal == "," or _NOT_COMMA_SEPARATED.search(line)):
            line = _COMMA_NUMBER.sub("0", line)
        counts = [(line.count(separator), separator) for separator in "|;,\t" if separator in line]
        if not counts and BLANKS in line:
            counts = [(len(line.split()) - 1, BLANKS)]
        votes.update(counts)
    ranked = [
        (agreeing, count, _SEPARATORS.index(separator), separator)
        for (count, separator), agreeing in votes.items()
        if separator != BLANKS or 2 * agreeing > len(lines)  # a blank in a few lines is part of a name
    ]
    return max(ranked)[-1] if ranked else ONE_COLUMN
