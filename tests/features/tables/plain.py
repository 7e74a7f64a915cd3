"""One clean table, ways to save it, and what a reader should find in it."""

import numpy as np

from features.tables import ReadOptions, fold, read_table

HEADER = ["cycle", "Fn [N]", "Ra [µm]", "speed", "burn"]
ROWS = [
    [f"{at + 5:03}", f"{142.5 - 17.25 * at}", ["0.412", "1.234", "0.8"][at % 3], f"{750 + 250 * at}", label]
    for at, label in enumerate(["None", "NA", "severe", "slight"] * 3)
]


def text_of(rows=(HEADER, *ROWS), separator=",", ending="\n"):
    return "".join(separator.join(row) + ending for row in rows)


def with_commas(rows=ROWS):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def save(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, name="t.csv", **options):
    return read_table(save(folder, content, name), ReadOptions(**options))


def assert_clean(table):
    assert len(table) == len(ROWS)
    assert not table.errors
    for name, cells in zip(HEADER, zip(*ROWS, strict=True), strict=True):
        if name in ("cycle", "burn"):
            assert [fold(cell) for cell in table.text(name)] == [fold(cell) for cell in cells]
        else:
            assert table.kind(name) == "number"
            np.testing.assert_array_equal(table.numbers(name), [float(cell) for cell in cells])
