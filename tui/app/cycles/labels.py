"""A cycle's class as a table cell."""

from rich.text import Text

from knowledge.views.cycle_table import CycleTable
from tui.app.looks import QUIET, marked, text


def label_cell(table: CycleTable, decision: str, row: int) -> Text:
    field, spec = table.classes[decision], table.settings.decisions[decision]
    corrected, rank = table.correction(decision, row) is not None, field.values[row]
    if rank != rank:
        return text(("left out *" if corrected else "–", QUIET))
    label = field.shown(row) + " *" * corrected
    return marked(label, spec.shown_verdicts[int(rank)])
