"""The operator's card as plain text, and as a page to print."""

from html import escape

from knowledge.base.wording import printable
from knowledge.views.card.content import Card, Section
from knowledge.views.card.page_lines import Line

_STYLE = """
@page { margin: 12mm }
body { font: 10pt/1.3 system-ui, sans-serif; color: #111; max-width: 190mm; margin: 0 auto; overflow-wrap: anywhere }
h1 { font-size: 17pt; margin: 0 }
h2 { font-size: 11.5pt; margin: 0 0 1mm }
p, ul { margin: 1mm 0 0 }
ul { padding-left: 5mm }
section { margin-top: 3mm; padding: 1mm 0 1mm 3mm; border-left: 2mm solid #bbb }
li, tr { break-inside: avoid }
.stop { border-color: #c62828; font-size: 11.5pt }
.check { border-color: #e6a100 }
.ok { border-color: #2e7d32 }
.stop h2 { font-size: 14pt; color: #c62828 }
small, section p { color: #555; font-size: 8.5pt }
table { border-collapse: collapse; width: 100% }
th, td { padding: 0.3mm 2mm; border-bottom: 1px solid #ccc; text-align: right; white-space: nowrap }
tr > :last-child { text-align: left; white-space: normal; width: 100% }
"""


def card_text(card: Card) -> str:
    """The card as plain text."""
    lines = [card.title, card.version]
    for section in card.sections:
        body = [*map(_line_text, section.lines), *_aligned(section.table), *section.remarks]
        lines += ["", section.heading, *(f"  {line}" for line in body)]
    return "".join(f"{_one_line(line)}\n" for line in lines)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _line_text(line: Line) -> str:
    text = f"{line.when}: {line.then}" if line.then else line.when
    return f"{text} ({line.source})" if line.source else text


def _aligned(table: list[list[str]]) -> list[str]:
    """Each row with its points to the right of their columns, and its conditions last."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [" | ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in table]


def card_html(card: Card) -> str:
    """The card as one HTML file, with no script and nothing to load."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', card.title)}\n<style>{_STYLE}</style>\n"
        f"{_tag('h1', card.title)}\n{_tag('p', card.version)}\n"
        f"{''.join(map(_section_html, card.sections))}</html>\n"
    )


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(_one_line(text))}</{name}>"


def _section_html(section: Section) -> str:
    parts = [f'<section class="{section.verdict}">', _tag("h2", section.heading)]
    if section.lines:
        parts += ["<ul>", *map(_line_html, section.lines), "</ul>"]
    if section.table:
        rows = (
            "".join(_tag("td" if number else "th", cell) for cell in row)
            for number, row in enumerate(section.table)
        )
        parts += ["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"]
    parts += [_tag("p", remark) for remark in section.remarks]
    return "\n".join([*parts, "</section>\n"])


def _line_html(line: Line) -> str:
    if not line.then:
        return _tag("li", line.when)
    source = f" {_tag('small', line.source)}" if line.source else ""
    return f"<li>{_tag('b', line.when)}: {_tag('span', line.then)}{source}</li>"
