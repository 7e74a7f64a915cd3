"""A cycle's class as a table cell."""

import math

from rich.text import Text

from knowledge.views.cycle_table import CycleTable
from tui.app.looks import QUIET, marked, text


def label_cell(table: CycleTable, decision: str, row: int) -> Text:
    """The class with the sign of its verdict, and a star if it has been corrected."""
    field, spec = table.classes[decision], table.settings.decisions[decision]
    is_corrected, rank = table.correction(decision, row) is not None, field.values[row]
    if math.isnan(rank):
        return text(("left out *" if is_corrected else "–", QUIET))
    label = f"{field.shown(row)} *" if is_corrected else field.shown(row)
    return marked(label, spec.shown_verdicts[int(rank)])
