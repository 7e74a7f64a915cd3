"""Every kind of block, drawn as text and as HTML."""

import numpy as np
import pytest

from knowledge.reports import document as d
from knowledge.reports.html import html_report
from tui.drawing import drawn

HOSTILE = "<b>[red]$x$\x1b[2J"
X = np.arange(1, 41)
Y = np.sin(X / 5)
DOCUMENT = d.Document(
    HOSTILE,
    [
        d.Figures([d.Figure("bad passed", "1 of 20", HOSTILE, "stop")]),
        d.Table(
            ["cycle", "verdict", "n", "reason"],
            [["a", d.Span("stop", "stop"), "1,000", "the wheel is worn and " * 6], [HOSTILE, "", "2", ""]],
            figures=[2],
            title="Cycles",
        ),
        d.Table(["", ""], [["size", d.Meter(0.2, 0.6, 0.4, (0.9,), "check")]]),
        d.Section("Empty", [None, d.Table(["a"], [])]),
        d.Section("Reasoning", ["because"], folded=True),
        d.Plot("size", [d.Band(X, Y - 0.3, Y + 0.3), d.Line(X, Y), d.Limit(1.5, HOSTILE), d.Limit(np.inf)]),
        d.Plot("sizes", [d.Band([0, 1, 1, 2], [0] * 4, [1, 1, 5, 5]), d.Limit(3.5, "high", upright=True)]),
        d.Plot("verdict", [d.VerdictStrip([0.5, 20.5, 40.5], [[20, 0, 0, 0], [19, 0, 1, 0]])], small=True),
        d.Plot("force", [d.Line(X, Y)], small=True),
        d.Plot("nothing", [d.Line([], []), d.Line([1], [np.nan], dots=True)]),
    ],
    simulated=True,
)


@pytest.mark.parametrize("width", [60, 200])
def test_text_fits_its_width_and_loses_nothing(width):
    lines = list(drawn(DOCUMENT, width))
    text = "\n".join(line.plain for line in lines)
    assert max(line.cell_len for line in lines) <= width
    assert text.count("worn") == 6
    assert "<b>[red]$x$\\x1b[2J" in text and "simulated" in text and "✓■" in text
    assert "Empty" not in text and "because" not in text
    assert "  because" in [line.plain for line in drawn(DOCUMENT, width, unfolded=True)]


def test_html_escapes_every_text():
    report = html_report(DOCUMENT, HOSTILE).decode()
    assert "<b>[red]" not in report and "\x1b" not in report and "&lt;b&gt;[red]" in report
    assert report.count("<img") == 5 and "<details>" in report and "Empty" not in report
