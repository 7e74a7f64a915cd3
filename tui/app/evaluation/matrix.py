"""A confusion matrix whose cells open their cycles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from knowledge.base.verdict import CHECK, OK, STOP, VERDICTS
from knowledge.base.wording import count, percent, some
from knowledge.views.cycle_table import CycleTable
from knowledge.views.rule_list import used_attributes
from knowledge.workflows.evaluate import ClassFigures, Evaluation
from knowledge.workflows.types import Snapshot
from tui.app.failures import Guarded, on
from tui.app.looks import QUIET, Part, dotted, marked, text
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, entitle
from tui.app.view import CyclesPicked

_OWN_RULES = "Your own rules are the same in every test, which may flatter it."


@dataclass(frozen=True)
class _Matrix:
    """Rows are what a cycle is, and columns what it was called; a further column is for no class at all."""

    decision: str
    labels: Sequence[str]
    marks: Sequence[str]
    counts: np.ndarray
    cycles: Callable[[int, int], list[str]]
    telling: Sequence[str]
    """The columns to list a cell's cycles with."""

    def is_missed(self, row: int, column: int) -> bool:
        return column < len(self.marks) and self.marks[row] != "ok" == self.marks[column]

    def called(self, column: int) -> str:
        return self.labels[column] if column < len(self.labels) else "no class"

    def cell(self, row: int, column: int) -> Text:
        number = int(self.counts[row, column])
        if number and self.is_missed(row, column):
            return Text(f"! {number:,}", "bold red", justify="right")
        return Text(
            f"{number:,}", QUIET if not number else "bold" if row == column else "yellow", justify="right"
        )


class MatrixPane(Guarded, Vertical):
    HELP = """
    ## The matrix
    Each row is what cycles really were, and each column what they were called while held out: the
    *confusion matrix*. Right answers lie on the diagonal. A cell with `!` holds **missed alarms**, bad cycles
    that were passed as good, and the cursor starts there. Enter opens a cell's cycles in Cycles.

    **Found** is the share of a row that was called right (*sensitivity*).
    """

    _matrix: _Matrix | None = None
    table: CycleTable | None = None
    """The cycles of the version that is evaluated."""

    def compose(self) -> ComposeResult:
        yield Note(id="headline")
        yield DataTable(id="counts", cursor_foreground_priority="renderable")
        yield Listing()

    def show_decision(self, figures: ClassFigures, snapshot: Snapshot) -> None:
        problem, missed = figures.problem, figures.missed_alarms
        decision, size = problem.decision, len(problem.decision.classes)
        alarms = dotted(
            (count(len(missed), "missed alarm"), "bold red" if missed else "bold green"),
            count(len(figures.false_alarms), "false alarm"),
            f"{figures.unclassified:,} unclassified",
        )
        right = text(
            (f"{percent(figures.accuracy, 1)} right", "bold"),
            f"; the commonest class alone: {percent(figures.baseline, 1)}",
        )
        remarks: list[Part] = [(f"{count(len(figures.given), 'cycle')}, {figures.scheme}", QUIET)]
        if figures.accuracy <= figures.baseline:
            remarks.insert(0, ("These rules are no better than naming the commonest class.", "yellow"))
        if any(entry.by_expert for entry in snapshot.books[problem.name].active):
            remarks.append((_OWN_RULES, QUIET))
        counts = figures.confusion[:, : size + bool(figures.unclassified)]
        matrix = _Matrix(
            problem.name,
            decision.classes,
            decision.shown_verdicts,
            counts,
            lambda r, c: figures.cell(r, c if c < size else -1),
            [problem.decision.column, *used_attributes(snapshot.books[problem.name])],
        )
        self._show(matrix, [right] if decision.only_informs else [alarms, right], remarks)

    def show_verdict(self, evaluation: Evaluation) -> None:
        verdict, order = evaluation.verdict, (STOP, CHECK, OK)
        counts, names = verdict.confusion, [VERDICTS[level] for level in order]
        passed = f"{counts[STOP, OK]:,} of {count(counts[STOP].sum(), 'bad cycle')} passed as ok"
        stopped = f"{counts[OK, STOP]:,} of {count(counts[OK].sum(), 'good cycle')} stopped"
        headline: list[Part] = [
            (passed, "bold red" if counts[STOP, OK] else "bold green"),
            dotted(stopped, f"{percent(verdict.check_share)} sent to check"),
        ]
        causes = some((f"{cause} ({cycles:,})" for cause, cycles in verdict.check_causes.items()), 5)
        remarks: list[Part] = [f"Sent to check for: {causes}"] if causes else []
        remarks.append((f"{count(len(verdict.cycles), 'cycle')}, {evaluation.scheme}", QUIET))
        remarks += [(_OWN_RULES, QUIET)] * evaluation.has_experts_rules
        snapshot = evaluation.snapshot
        telling = [*snapshot.settings.targets, *used_attributes(*snapshot.books.values())]
        matrix = _Matrix(
            "", names, names, counts[::-1, ::-1], lambda r, c: verdict.cell(order[r], order[c]), telling
        )
        self._show(matrix, headline, remarks)

    def _show(self, matrix: _Matrix, headline: Sequence[Part], remarks: Sequence[Part]) -> None:
        self._matrix, table, columns = (
            matrix,
            self.query_one("#counts", DataTable),
            range(matrix.counts.shape[1]),
        )
        self.query_one("#headline", Note).say(*headline, *remarks)
        table.clear(columns=True)
        table.add_columns(
            *(text(f"→ {matrix.called(column)}".rjust(7)) for column in columns), text(("found", QUIET))
        )
        for row, (label, mark, counts) in enumerate(
            zip(matrix.labels, matrix.marks, matrix.counts, strict=True)
        ):
            found = Text(
                percent(counts[row] / counts.sum() if counts.sum() else None), QUIET, justify="right"
            )
            table.add_row(*(matrix.cell(row, column) for column in columns), found, label=marked(label, mark))
        filled = np.argwhere(matrix.counts).tolist()
        row, column = min(filled, key=lambda at: (not matrix.is_missed(*at), at[0] == at[1]))
        table.move_cursor(row=row, column=column)
        self._list_cycles(Coordinate(row, column))

    def _cycles(self, at: Coordinate) -> tuple[str, list[str]]:
        matrix = self._matrix
        if not matrix or at.row >= matrix.counts.shape[0] or at.column >= matrix.counts.shape[1]:
            return "", []
        return f"Is {matrix.labels[at.row]}, called {matrix.called(at.column)}", matrix.cycles(*at)

    def _list_cycles(self, at: Coordinate) -> None:
        title, cycles = self._cycles(at)
        table, listing = self.table, self.query_one(Listing)
        if table and self._matrix:
            fields = [
                table.id,
                *(table.others[name] for name in self._matrix.telling if name in table.others),
            ]
            columns = [Column(field.heading, field.shown, right=field.is_number) for field in fields]
            listing.show(columns, table.positions(cycles), 0, "No cycle.")
            entitle(listing, f"{title}: {count(len(cycles), 'cycle')}; Enter opens them" if cycles else title)

    def on_data_table_cell_highlighted(self) -> None:
        self._list_cycles(self.query_one("#counts", DataTable).cursor_coordinate)

    @on(DataTable.CellSelected)
    @on(Listing.Chosen)
    def _open(self) -> None:
        title, cycles = self._cycles(self.query_one("#counts", DataTable).cursor_coordinate)
        if cycles and self._matrix:
            first = cycles[min(self.query_one(Listing).index, len(cycles) - 1)]
            self.post_message(CyclesPicked(title, cycles, self._matrix.decision, first))
