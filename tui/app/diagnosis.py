"""Diagnosis: logged cycles with their verdicts, the worst first, and why the one under the cursor got its own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import getters, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.verdict import STOP, VERDICTS
from knowledge.base.wording import brief, count, exact, listed
from knowledge.data.columns import bracketed_unit
from knowledge.policy.result import Diagnosis
from knowledge.reports.cycle import Background, cycle_document
from knowledge.reports.document import Block, Section, Span
from knowledge.reports.evaluation import escapes
from knowledge.reports.plain_words import in_plain_words
from knowledge.reports.scoring import changed_label_table, score_document
from knowledge.rules.book import RuleBook
from knowledge.settings.schema import Settings
from knowledge.workflows.add import Added, add
from knowledge.workflows.demo import fresh_cycles
from knowledge.workflows.diagnosed_batch import CycleFiles, DiagnosedBatch, telling_first
from knowledge.workflows.measure import parts_to_measure, require_new_list, write_list
from knowledge.workflows.score import require_report, write_report
from knowledge.workflows.window import machine_advice
from tui.app.handlers import OPENING, flow
from tui.app.looks import KEY, QUIET, Part, both_names, dotted, labels, marked, text, verdict
from tui.app.parts.dialogs import Blank, Choice, DocumentDialog, Form, Question, ask
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import DocumentPane, Note, entitle
from tui.app.parts.paths import PathDialog, ask_for_cycles, write_file
from tui.app.view import NOT_LEARNED, View
from tui.drawing import styled


def _with_labels(block: Block, names: Mapping[str, str]) -> Block:
    """Sentences with the study's plain names. A rule's own text is a `Span`, and stays as it is written."""
    if isinstance(block, Section):
        return replace(block, blocks=[_with_labels(each, names) for each in block.blocks])
    if isinstance(block, tuple):
        return tuple(in_plain_words(part, names) if isinstance(part, str) else part for part in block)
    return in_plain_words(block, names) if isinstance(block, str) else block


class ExplanationPane(DocumentPane):
    """The pane below the list of cycles."""

    HELP = """
    ## Why this verdict
    First comes what speaks against the cycle, then what can be done **at the machine**, where the data supports
    any advice. The **readings** that would pass tell how far off the cycle is; nobody can set them. `i` tries them.

    Then come the decisions and sizes that object; `y` unfolds the others. On a weighted page the points are added
    up, and the most win. For a size, `●` is the prediction and `━` its interval, against the tolerance `┃`.
    """

    background = Background()
    """What has been found out so far about the cycle on show."""

    @flow
    async def explain(self, batch: DiagnosedBatch, row: int, logged: Diagnosis, shown: Diagnosis) -> None:
        """Show a cycle as logged, or with other values. What takes a moment to find out follows."""
        snapshot, life, measured = batch.snapshot, batch.life_of(logged), batch.findings(row)
        as_logged = "As logged it is ", Span(logged.verdict, logged.verdict), ". Now:"
        was = None if shown is logged else as_logged

        def draw(background: Background) -> None:
            self.background, names = background, labels(snapshot.settings)
            document = cycle_document(snapshot, shown, background, life, measured)
            entitle(self, f"{document.title}: what if" if was else document.title)
            self.show([was, *(_with_labels(block, names) for block in document.blocks)])

        self.jobs.drop(machine_advice)
        draw(Background())
        draw(await self.jobs.run(self, "Looking for a remedy", lambda _: Background.of(snapshot, shown)))
        if shown.verdict in ("check", "stop"):
            find = partial(machine_advice, snapshot, shown)
            advice = await self.jobs.run(machine_advice, "Looking for what to do", lambda _: find())
            draw(replace(self.background, at_the_machine=advice))


class Values(Listing):
    """Each input with its value, which is in colour where it was changed."""

    HELP = """
    ## What if
    The values that the verdict rests on; those that its reason names come first. Enter changes one, and the
    cycle is judged again. Only the picture changes: saved results always have the logged values. What
    comes from earlier cycles of a life, such as a trend or the cycles left, stays as it was.
    """

    BORDER_TITLE = "Values"

    def list_values(self, settings: Settings, logged: Diagnosis, shown: Diagnosis) -> None:
        """Show the values of `shown`, in an order that its changes leave alone."""

        def value(name: str) -> Part:
            now = shown.values[name]
            words = "missing" if now is None else brief(now, 5)
            return (f"→ {words}", "bold blue") if now != logged.values[name] else words

        def heading(name: str) -> Part:
            shown_name = labels(settings).get(name, name)
            return text(shown_name, (f" {'' if bracketed_unit(shown_name) else settings.unit(name)}", QUIET))

        columns = [ListColumn("", heading, stretch=True, least=8), ListColumn("", value, right=True)]
        # What is counted from a usual value follows by itself, and can't be changed.
        names = [name for name in telling_first(logged) if not settings.against_usual(name)]
        self.show(columns, names, 0 if shown is logged else None)


def _budget(typed: str) -> int:
    if not typed.isdecimal() or not int(typed):
        raise InputError("type a whole number above 0")
    return int(typed)


_USUAL_BUDGET = 20
_OPEN = "Open logged cycles", "app.simulate_key('o')"
_AS_ON_THE_LINE, _UNSAVED = 0, -1
"""The choices beside the versions' numbers."""


class DiagnosisView(View):
    """The cycles of a file and the values of one of them, above the explanation of its verdict."""

    HELP = """
    ## Diagnosis
    One verdict for each logged cycle, from the released version, or from the latest if none is released.

    - **■ stop**: a stop class, or a size predicted out of tolerance.
    - **▲ check**: a check class, a cycle too like the bad ones for the escape rate, or a value that is missing
      or unlike all that was learned. Not knowing is never ok.
    - **? error**: the cycle could not be read.
    - **✓ ok**: none of these.

    Where the file has labels, or the lab's measurements are opened, each verdict is set against the one that the
    cycle **deserved**. Bad cycles that got ok then come first, marked `!`.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "open", "Open", tooltip="Open logged cycles to diagnose"),
        Binding("e", "what_if", "Edit", tooltip="What if: edit a value, and see the verdict move"),
        Binding("O", "measurements", "Lab file", tooltip="Open the measurements of these cycles"),
        Binding("a", "add", "Add", tooltip="Add these cycles and their measurements to the study, and learn"),
        Binding("j", "choose_version", "Judge by", tooltip="Judge by another version, or by unsaved rules"),
        Binding("x", "export", "Export", tooltip="Export the verdicts as a table or a report"),
        Binding("c", "score", "Compare", tooltip="Compare the verdicts with the measurements"),
        Binding("m", "name_parts", "To measure", tooltip="Name the parts that are worth measuring"),
        Binding("u,ctrl+z", "as_logged", "Undo", tooltip="Undo the what if: go back to the logged values"),
        Binding("i", "try_clearing", "Try", show=False, tooltip="Try the readings that would pass"),
        Binding("y", "unfold", "Why", show=False, tooltip="Unfold what is fine, or fold it again"),
    ]

    listing = getters.query_one("#verdicts", Listing)
    _batch: DiagnosedBatch
    """The one on show, while the view is not empty."""
    _shown: Diagnosis
    """Of the cycle under the cursor: as logged, or with other values."""
    _files: CycleFiles | None = None
    _choice = _AS_ON_THE_LINE
    _asked: tuple[object, ...] = ()
    """The files, the version and the unsaved rules that the batch is for."""

    def panes(self) -> ComposeResult:
        yield Note(id="summary")
        yield Listing("verdicts", fixed=2, classes="pane")
        with Horizontal():
            yield ExplanationPane(classes="pane")
            yield Values(header=False, fixed=2, classes="pane")

    @property
    def _on_the_line(self) -> int:
        assert self.workspace.saved
        return self.workspace.state.released or self.workspace.saved.number

    def draw(self) -> None:
        workspace = self.workspace
        if workspace.saved is None:
            self.show_empty(*NOT_LEARNED)
            return
        if self._files is None and workspace.settings.simulated:
            fresh = fresh_cycles(workspace.study.folder)
            self._files = CycleFiles(*fresh) if all(path.exists() for path in fresh) else None
        number, edits = self._choice or self._on_the_line, {}
        if self._choice == _UNSAVED:
            number = workspace.saved.number
            edits = {name: workspace.drafts[name].book for name in workspace.unsaved}
        if self._files is None:
            self.show_empty("Open new cycles, to get a verdict on each, or to add them to the study.", *_OPEN)
        elif self._asked != (self._files, number, edits):
            self._asked = self._files, number, edits
            self._diagnose(self._files, number, edits)
        elif not self.has_class("-empty"):
            self._list(self._batch)

    @flow
    async def _diagnose(self, files: CycleFiles, number: int, edits: dict[str, RuleBook]) -> None:
        self.show_empty(f"Diagnosing {files.cycles.name}…")
        # The version in force is looked up afresh, as someone may have released another.
        study, wanted = self.workspace.study, number if self._choice else None

        def work(progress: Progress) -> DiagnosedBatch:
            snapshot = study.in_force(wanted)
            return DiagnosedBatch(study, snapshot.with_books(edits) if edits else snapshot, files, progress)

        batch = await self.jobs.run(self, "Diagnosing", work, lambda words: self.show_empty(words, *_OPEN))
        self._list(batch, 0)
        if batch.remarks:
            self.announce(" ".join(batch.remarks[:3]))
        if not edits and batch.snapshot.number != number and not self.jobs.writing:
            self._asked = files, batch.snapshot.number, edits
            await self.run_action("screen.reload")

    def _list(self, batch: DiagnosedBatch, index: int | None = None) -> None:
        def given(position: int) -> Part:
            has_escaped = batch.deserved[position] == STOP and batch.verdicts[position] == "ok"
            return ("! ok", "bold red") if has_escaped else verdict(batch.verdicts[position])

        def deserved(position: int) -> Part:
            level = batch.deserved[position]
            return (VERDICTS[level], QUIET) if level >= 0 else ""

        self._batch, names = batch, labels(batch.snapshot.settings)
        self.show_content()
        self.query_one("#summary", Note).say(*self._summary(batch))
        columns = [
            ListColumn("verdict", given),
            ListColumn("cycle", lambda position: batch.cycles[position]),
            ListColumn("cause", lambda position: in_plain_words(batch.causes[position], names), stretch=True),
        ]
        if batch.score:
            columns.insert(2, ListColumn("deserved", deserved))
        self.listing.show(columns, batch.worst_first, index)
        entitle(self.listing, f"{count(len(batch.cycles), 'cycle')}, worst first")

    def _summary(self, batch: DiagnosedBatch) -> list[Text]:
        number = batch.snapshot.number
        version: Part = f"version {number}"
        if not number:
            version = "the unsaved rules", "yellow"
        elif self._choice and number != self._on_the_line:
            version = f"version {number} (the line has {self._on_the_line})", "yellow"
        elif number == self.workspace.state.released:
            version = f"version {number} (released)"
        counts = text("  ").join(marked(f"{cycles:,} {name}", name) for name, cycles in batch.counts.items())
        rows = [dotted(counts, version, (batch.files.cycles.name, QUIET))]
        if batch.score:
            bad = batch.deserved == STOP
            passed = styled(escapes(int((batch.verdicts[bad] == "ok").sum()), int(bad.sum())))
            measured = f"{(batch.deserved >= 0).sum():,} measured"
            rows.insert(0, dotted(passed, measured, text(("c", KEY), (" has the whole score", QUIET))))
            if batch.score_remarks:
                rows.append(text((" ".join(batch.score_remarks), "yellow")))
        return rows

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.workspace.saved and action in ("open", "choose_version", "add"):
            return action != "add" or self._files is not None  # These work even while no cycle is on show.
        return super().check_action(action, parameters)

    @on(Listing.Moved, "#verdicts")
    def action_as_logged(self) -> None:
        self._explain(None)

    def _explain(self, what_if: Diagnosis | None) -> None:
        position = int(self.listing.item)
        logged = self._batch.explain(position)
        self._shown = what_if or logged
        self.query_one(ExplanationPane).explain(self._batch, position, logged, self._shown)
        self.query_one(Values).list_values(self._batch.snapshot.settings, logged, self._shown)

    def _judged_with(self, changes: Mapping[str, object]) -> Diagnosis:
        return self._batch.what_if(int(self.listing.item), {**self._shown.values, **changes})

    @on(Listing.Chosen, "#verdicts")
    def _go_to_values(self) -> None:
        self.query_one(Values).focus()

    @on(Listing.Chosen, "Values")
    @flow
    async def action_what_if(self) -> None:
        if (name := self.query_one(Values).item) is not None:
            value, settings = self._shown.values[name], self._batch.snapshot.settings
            now = exact(value) if isinstance(value, float) else value or ""
            blank = Blank(f"{both_names(settings, name)} {settings.unit(name)}", now, "missing")
            form = Form("What if?", [blank], lambda typed: self._judged_with({name: typed}))
            self._explain(await ask(form))

    def action_try_clearing(self) -> None:
        clearing = self.query_one(ExplanationPane).background.clearing
        if clearing and clearing.changes:
            self._explain(self._judged_with(clearing.values))
        else:
            self.announce("There is no change to try for this cycle.")

    @flow
    async def action_open(self) -> None:
        start = str(self._files.cycles) if self._files else ""
        self._files = await ask_for_cycles("Open logged cycles", self.workspace.settings, start)
        self._asked = ()
        self.draw()

    @flow
    async def action_measurements(self) -> None:
        words = "A table with the ids of these cycles, and what was measured on each."
        path, batch = await ask(PathDialog("Open the measurements", words)), self._batch
        if self.has_class("-empty"):
            raise InputError("the cycles are being diagnosed again. Open the measurements after that.")
        batch = await self.jobs.run(self, "Reading the measurements", lambda _: batch.with_measurements(path))
        self._files, self._asked = batch.files, (batch.files, *self._asked[1:])
        self._list(batch, 0)

    @flow
    async def action_choose_version(self) -> None:
        names = {_AS_ON_THE_LINE: "as on the line", _UNSAVED: "unsaved rules"}
        options = {_AS_ON_THE_LINE: "the released one, else the latest", _UNSAVED: "with the edits in Rules"}
        options |= dict.fromkeys(reversed(self.workspace.study.history.numbers()), "")
        choice = Choice("Judge by", options, self._choice, lambda n: names.get(n, f"version {n}"))
        self._choice = await ask(choice)
        self.draw()

    @property
    def _saved_batch(self) -> DiagnosedBatch:
        self._batch.require_saved()
        return self._batch

    @flow
    async def action_export(self) -> None:
        batch, words = self._saved_batch, "A .csv, .xlsx, .parquet or .jsonl table, or an .html report."
        where = PathDialog("Export the verdicts", words, "verdicts.csv", batch.require_free)
        await write_file(self, where, batch.save, count(len(batch.cycles), "verdict"))

    @flow
    async def action_score(self) -> None:
        batch, study = self._saved_batch, self.workspace.study
        if (score := batch.score) is None:
            raise InputError("none of these cycles is measured. Press O to open the lab's file.")
        document = await self.jobs.run(OPENING, "Scoring", lambda _: score_document(score))
        await ask(DocumentDialog(document, x="Export"))
        check = partial(require_report, study, inputs=batch.files.all)
        where = PathDialog("Export the score", "An .html report, with control charts.", "score.html", check)
        in_full = partial(score_document, score, in_full=True)
        await write_file(self, where, lambda path: write_report(study, in_full(), path))

    @flow
    async def action_name_parts(self) -> None:
        snapshot, files = self._saved_batch.snapshot, self._batch.files
        words = "The list has flagged parts, and some that passed, picked at random so that escapes show."
        blank = Blank("How many parts can be measured?", str(_USUAL_BUDGET))
        budget = await ask(Form("Which parts to measure", [blank], _budget, words))
        choose = partial(parts_to_measure, snapshot, [files.cycles], budget, files.sheet)
        parts = await self.jobs.run(OPENING, "Choosing the parts", lambda progress: choose(progress=progress))
        words = "A .csv or .xlsx list. When the lab has filled it in, open it with O."
        check = partial(require_new_list, self.workspace.study)
        where = PathDialog("The list for the lab", words, "to-measure.csv", check)
        what = f"{count(len(parts), 'part')} to measure"
        await write_file(self, where, partial(write_list, snapshot, parts), what)

    @flow
    async def action_add(self) -> None:
        files, study = self._files, self.workspace.study
        assert files
        words = (
            f"The study keeps a copy of what is in {listed([path.name for path in files.all])}. Learning takes in "
            "the cycles that are measured, and saves a new version. A released version stays on the line."
        )
        answer = await ask(Question("Add these cycles?", words, "Add and learn", "Add", "Cancel"))
        if answer == "Add and learn":
            self.workspace.require_saved()

        async def keep(replace_labels: bool) -> Added:
            work = partial(add, study, files.paths, files.sheet, replace_labels=replace_labels)
            added = await self.change("Adding the cycles", lambda progress: work(progress=progress))
            self.announce(" ".join([added.counts, *added.remarks[:3]]))
            return added

        results = [await keep(replace_labels=False)]
        if changed := results[0].changed_labels:
            table = DocumentPane([changed_label_table(changed, replaced=False)], classes="lead")
            question = Question("Replace these labels?", table, "Keep the study's", "Replace them")
            if await ask(question) == "Replace them":
                results.append(await keep(replace_labels=True))
        if answer == "Add and learn" and any(added.new or added.measured for added in results):
            await self.run_action("screen.learn")
