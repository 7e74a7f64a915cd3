"""Made-up logs with the mishaps of real ones, and what each of their rows holds."""

from dataclasses import dataclass, field

from hypothesis import strategies as st

UNITS = {"Fn": "N", "Ft": "N", "ae": "V", "power": "W"}
EVENTS = ["row"] * 6 + ["short", "long", "quote", "two lines", "gaps", "empty", "blank", "header", "header"]


@dataclass
class Log:
    """The text, and by line the cells of each row of data: None for a row that is broken."""

    separator: str
    lines: list[str] = field(default_factory=list)
    rows: dict[int, dict[str, str] | None] = field(default_factory=dict)

    @property
    def text(self):
        return "".join(f"{line}\n" for line in self.lines)

    def write(self, cells):
        self.lines += self.separator.join(cells).split("\n")

    def write_header(self, names, with_units):
        self.write(names)
        if with_units:
            self.write(UNITS.get(name, "") for name in names)

    def write_row(self, names, event="row"):
        line = len(self.lines) + 1
        values = {name: f"{line}.{at + 1}5" for at, name in enumerate(UNITS)}
        values |= {"part": f"p{line:03}", "note": "Größe\nzwei" if event == "two lines" else "süß"}
        row = {name: values[name] for name in names if event != "gaps" or name in ("part", "note")}
        cells = [f'"{cell}"' if "\n" in cell else cell for cell in (row.get(name, "") for name in names)]
        broken = {"short": cells[:-1], "long": [*cells, "7"], "quote": [*cells[:-1], '"open']}
        self.rows[line] = None if event in broken else row
        self.write(broken.get(event, cells))


@st.composite
def logs(draw):
    log = Log(draw(st.sampled_from(",;\t")))
    with_units = draw(st.booleans())

    def draw_names():
        extras = draw(st.lists(st.sampled_from(["ae", "power", "note"]), unique=True))
        return draw(st.permutations(["part", "Fn", "Ft", *extras]))

    names = draw_names()
    log.write_header(names, with_units)
    for event in ["row", "row", *draw(st.lists(st.sampled_from(EVENTS), max_size=14)), "row"]:
        if event == "header":
            names = draw_names() if draw(st.booleans()) else names
            log.write_header(names, with_units)
        elif event == "empty":
            log.write([""] * len(names))
        elif event == "blank":
            log.write([])
        else:
            log.write_row(names, event)
    return log


def rows_of(tables):
    """By line: the row's number, and its cells that aren't empty, or None if it is broken."""
    rows = {}
    for table in tables:
        texts = {name: table.text(name) for name in table.columns}
        for row, line in enumerate(table.lines.tolist()):
            assert line not in rows
            cells = {name: text[row] for name, text in texts.items() if text[row]}
            rows[line] = (table.row_numbers[row], None if row in table.errors else cells)
    return rows
