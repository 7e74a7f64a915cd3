"""Diagnosis: logged cycles with their verdicts, the worst first."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from knowledge.base.progress import Progress
from knowledge.base.wording import count, exact, some
from knowledge.workflows.demo import fresh_cycles
from knowledge.workflows.diagnosed_batch import DiagnosedBatch
from knowledge.workflows.types import Diagnosis
from tui.app.diagnosis.explanation import Explanation
from tui.app.diagnosis.values import Values
from tui.app.failures import explain, on
from tui.app.looks import QUIET, Part, dotted, marked, text, verdict
from tui.app.parts.dialogs import Blank, Choice, Form
from tui.app.parts.listing import Column, Listing
from tui.app.parts.panes import Note, entitle
from tui.app.parts.paths import PathDialog, ask_where_to_write
from tui.app.parts.places import typed_path
from tui.app.view import NOT_LEARNED, Outdated, View

_OPEN = "Open logged cycles", "open"


class DiagnosisView(View):
    HELP = """
    ## Diagnosis
    One verdict for each logged cycle, from the released version, or from the latest if none is released.

    - **■ stop**: a stop class, or a size predicted out of tolerance.
    - **▲ check**: a check class, a fair chance of a stop, or any doubt: no rule fired, or a value is missing or
      unlike all that was learned. Not knowing is never ok.
    - **? error**: the cycle could not be read.
    - **✓ ok**: none of these.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "open", "Open", tooltip="Open logged cycles to diagnose"),
        Binding("w", "what_if", "What if", tooltip="Change a value, and see the verdict move"),
        Binding("ctrl+s", "save", "Save", tooltip="Save the verdicts as a table or a report"),
        Binding("c", "try_clearing", "Try the remedy", tooltip="Try the change that would clear this cycle"),
        Binding("r", "as_logged", "As logged", tooltip="Go back to the logged values"),
        Binding("v", "choose_version", "Version", tooltip="Diagnose with another version"),
    ]
    WHEN_EMPTY = ("open", "choose_version")

    shift: DiagnosedBatch | None = None
    _source: tuple[Path, Path | None] | None = None
    _version: int | None = None
    _asked: tuple[object, ...] = ()
    _logged: Diagnosis | None = None

    def panes(self) -> ComposeResult:
        yield Note(id="summary")
        with Horizontal():
            with Vertical(id="lists"):
                yield Listing("verdicts", fixed=2, classes="pane")
                yield Values()
            yield Explanation()

    @property
    def _on_the_line(self) -> int:
        assert self.workspace.saved
        return self.workspace.state.released or self.workspace.saved.number

    def draw(self) -> None:
        workspace = self.workspace
        if workspace.saved is None:
            self.show_empty(*NOT_LEARNED)
            return
        self._source = self._source or (
            fresh_cycles(workspace.study.folder) if workspace.settings.simulated else None
        )
        number = self._version or self._on_the_line
        if self._source is None:
            self.show_empty("Open a table or recordings of new cycles, to get a verdict on each.", *_OPEN)
        elif self._asked != (self._source, number):
            self._diagnose(*self._source, number)
        elif self.shift:
            self._list(self.shift)

    def _diagnose(self, path: Path, settings: Path | None, number: int) -> None:
        self._asked, self.shift, self._logged = ((path, settings), number), None, None
        self.show_empty(f"Diagnosing {path.name}…")
        # The version in force is looked up afresh, as someone may have released another.
        work = partial(DiagnosedBatch, self.workspace.study, [path], settings, self._version)
        self.jobs.start(
            self,
            "Diagnosing",
            work,
            self._diagnosed,
            lambda e: self.show_empty(explain(e), *_OPEN),
        )

    def _diagnosed(self, shift: DiagnosedBatch) -> None:
        self._list(shift, 0)
        if shift.remarks:
            self.announce(some(shift.remarks, 3))
        if self._asked != (self._source, shift.snapshot.number) and not self.jobs.writing:
            self._asked = self._source, shift.snapshot.number
            self.post_message(Outdated())

    def _list(self, shift: DiagnosedBatch, index: int | None = None) -> None:
        self.shift, listing, number = shift, self.query_one("#verdicts", Listing), shift.snapshot.number
        self.show_content()
        counts = text("  ").join(marked(f"{cycles:,} {name}", name) for name, cycles in shift.counts.items())
        version: Part = f"version {number}" + " (released)" * (number == self.workspace.state.released)
        if self._version and number != self._on_the_line:
            version = f"version {number} (the line has {self._on_the_line})", "yellow"
        self.query_one("#summary", Note).say(dotted(counts, version, (shift.inputs[0].name, QUIET)))
        columns = [
            Column("verdict", lambda at: verdict(shift.verdicts[at])),
            Column("cycle", lambda at: shift.cycles[at]),
            Column("cause", lambda at: shift.causes[at], stretch=True),
        ]
        listing.show(columns, shift.worst_first, index)
        entitle(listing, f"{count(len(shift.cycles), 'cycle')}, worst first")

    @on(Listing.Moved, "#verdicts")
    def action_as_logged(self) -> None:
        if self.shift:
            self._logged = self.shift.explain(int(self.query_one("#verdicts", Listing).item))
            self._show(self._logged)

    def _show(self, diagnosis: Diagnosis) -> None:
        if (shift := self.shift) and self._logged:
            self._shown, explanation = diagnosis, self.query_one(Explanation)
            explanation.show(shift.snapshot.settings, self._logged, diagnosis)
            self.query_one(Values).list_values(shift.snapshot.settings, self._logged, diagnosis)
            self.jobs.start(
                explanation, "Looking for a remedy", lambda _: shift.advice(diagnosis), explanation.advise
            )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and self.workspace.saved is not None

    @on(Listing.Chosen, "#verdicts")
    def _go_to_values(self) -> None:
        self.query_one(Values).focus()

    @on(Listing.Chosen, "Values")
    def action_what_if(self) -> None:
        shift, name = self.shift, self.query_one(Values).item
        if shift and name is not None:
            shown, value = self._shown, self._shown.values[name]
            now = exact(value) if isinstance(value, float) else value or ""
            blank = Blank(f"{name} {shift.snapshot.settings.unit(name)}", now, "missing")
            form = Form("What if?", [blank], lambda typed: shift.what_if(shown, {name: typed}))
            form.ask(self.app, lambda changed: self._show(changed) if self.shift is shift else None)

    def action_try_clearing(self) -> None:
        advice = self.query_one(Explanation).advice
        if self.shift and advice and advice.clearing and advice.clearing.changes:
            self._show(
                self.shift.what_if(self._shown, {c.attribute: c.value for c in advice.clearing.changes})
            )
        else:
            self.announce("There is no change to try for this cycle.")

    def action_open(self) -> None:
        def opened(path: Path, settings: Path | None = None) -> None:
            self._source, self._asked = (path, settings), ()
            self.draw()

        def ask_for_settings(path: Path) -> None:
            blank = Blank("A sheet with each cycle's settings", example="none, if the file has them already")
            form = Form(
                "Their settings", [blank], lambda typed: (path, typed_path(typed) if typed.strip() else None)
            )
            form.ask(self.app, lambda source: opened(*source))

        recipe = self.workspace.settings.recordings
        words = (
            "A table with a row for each cycle" + ", a recording, or a folder of them" * bool(recipe) + "."
        )
        PathDialog("Open logged cycles", words, str(self._source[0]) if self._source else "").ask(
            self.app, ask_for_settings if recipe and recipe.settings else opened
        )

    def action_choose_version(self) -> None:
        def chosen(number: int) -> None:
            self._version = number or None
            self.draw()

        options: dict[int, tuple[Part, Part]] = {
            0: ("as on the line", ("the released one, else the latest", QUIET))
        }
        options |= {
            number: (f"version {number}", "") for number in reversed(self.workspace.study.history.numbers())
        }
        Choice("Diagnose with", options, self._version).ask(self.app, chosen)

    def action_save(self) -> None:
        if not (shift := self.shift):
            return

        def work(path: Path, _: Progress) -> str:
            shift.save(path)
            return f"Wrote {count(len(shift.cycles), 'verdict')} to {path}."

        words = "A .csv, .xlsx, .parquet or .jsonl table, or an .html report."
        ask_where_to_write(
            self.app,
            PathDialog("Save the verdicts", words, "verdicts.csv", shift.require_free),
            lambda path: self.jobs.start(path, "Saving the verdicts", partial(work, path), self.announce),
        )
