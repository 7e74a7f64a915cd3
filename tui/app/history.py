"""History: every saved version, and what changed between any two."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from knowledge.analysis.evaluation.checks import caveats
from knowledge.analysis.scoring.comparison import Comparison
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import count, some
from knowledge.reports.document import Block, Document, Section, Span
from knowledge.reports.scoring import comparison_document
from knowledge.reports.versions import difference_blocks, learned_blocks, version_table
from knowledge.study.audit import problems_of
from knowledge.workflows.score import compare, require_report, write_report
from knowledge.workflows.versions import restore, version_difference
from tui.app.handlers import OPENING, flow
from tui.app.looks import KEY
from tui.app.parts.dialogs import Blank, DocumentDialog, Form, Question, ask, confirm
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import DocumentPane, entitle
from tui.app.parts.paths import PathDialog, ask_for_cycles, export_rules, write_file
from tui.app.view import NOT_LEARNED, View
from tui.drawing import styled


class ReleaseDialog(Form[tuple[str, str]]):
    """Gives the message to release a version with, and who approved it. Enter accepts in either blank."""

    def __init__(self, number: int, lead: list[Block], needs_approver: bool) -> None:
        def read(message: str, approver: str) -> tuple[str, str]:
            if needs_approver and not approver.strip():
                self.query(Input).last().focus()
                raise InputError("this study requires the name of who approved a release")
            return message.strip(), approver

        why = Blank("Why? It is kept in the history", example="as in: agreed at the Monday meeting")
        who = Blank("Approved by" if needs_approver else "Approved by, if anyone", example="a name")
        super().__init__(f"Release version {number}?", [why, who], read, DocumentPane(lead, classes="lead"))
        self.buttons = {"Release": "accept", "Cancel": "leave"}

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.prevent_default()
        self.action_accept()


class HistoryView(View):
    """The versions, above what changed in the one under the cursor."""

    HELP = """
    ## History
    A **version** holds all that a verdict depends on, and is never rewritten. Below the list is what changed
    from the version before; mark a version to compare any other with that one.

    **Restore** saves an earlier version again as the newest. **Release** puts a version on the line: from then
    on diagnoses use it, whatever is edited or learned, until another is released. Before that,
    **compare** two versions on measured cycles that neither has learned from: the one on the line, or the
    marked one, against the one under the cursor.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Tick", tooltip="Compare other versions with this one, or stop"),
        Binding("p", "release", "Release", tooltip="Release this version, putting it on the line"),
        Binding("c", "compare", "Compare", tooltip="Compare two versions on new cycles: which is better?"),
        Binding("R", "restore", "Restore", tooltip="Restore this version, as a new one"),
        Binding("x", "export", "Export", tooltip="Export this version's card, or its rules"),
        Binding("y", "unfold", "Why", show=False, tooltip="Show all that this version holds"),
    ]

    _marked: int | None = None

    def panes(self) -> ComposeResult:
        yield Listing(classes="pane")
        yield DocumentPane(classes="pane")

    @property
    def number(self) -> int:
        """The version under the cursor."""
        return int(self.query_one(Listing).item[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and self.query_one(Listing).item is not None

    @flow
    async def draw(self) -> None:
        if self.workspace.saved is None:
            self.show_empty(*NOT_LEARNED)
            return
        self.show_content()
        read = partial(version_table, self.workspace.study.history, self.workspace.state.released)
        table, listing = (
            await self.jobs.run(self, "Reading the history", lambda _: read()),
            self.query_one(Listing),
        )

        def column(heading: str) -> ListColumn:
            at, wide = table.headings.index(heading), heading == "message"
            return ListColumn(heading, lambda row: styled(row[at]), at in table.figures, wide, least=24)

        number = ListColumn("no.", lambda r: (f"▸ {r[0]}", KEY) if int(r[0]) == self._marked else r[0], True)
        columns = [number, *map(column, ("", "time", "message", "author", "by", "rules"))]
        listing.show(columns, table.rows[::-1], None if len(table.rows) == len(listing.items) else 0)
        entitle(listing, count(len(table.rows), "version"))
        self.refresh_bindings()

    @flow
    async def on_listing_moved(self) -> None:
        study, number, pane = self.workspace.study, self.number, self.query_one(DocumentPane)

        def describe(_: Progress) -> tuple[str, list[Block]]:
            version = study.history.version(number)
            old = version.parent if self._marked in (None, number) else self._marked
            blocks: list[Block] = [version.message]
            for release in (each for each in study.history.releases() if each.number == number):
                who = release.author + (f", approved by {release.approver}" if release.approver else "")
                blocks.append(Span(f"Released on {release.time:%Y-%m-%d} by {who}. {release.message}", "ok"))
            learned = learned_blocks(study.snapshot(number), Path())
            if old is None:
                return f"Version {number}", [*blocks, *learned]
            blocks += difference_blocks(version_difference(study, old, number))
            blocks.append(Section("All that this version holds", learned, folded=True))
            return f"From version {old} to version {number}", blocks

        entitle(pane, f"Version {number}")
        pane.show(())
        title, blocks = await self.jobs.run(
            pane, "Comparing the versions", describe, lambda why: pane.show([why])
        )
        entitle(pane, title)
        pane.show(blocks)

    @on(Listing.Chosen)
    def action_mark(self) -> None:
        self._marked = None if self._marked == self.number else self.number
        self.draw()

    @flow
    async def action_restore(self) -> None:
        self.workspace.require_saved()
        study, number = self.workspace.study, self.number
        words = "Its rules, predictor and settings are saved again as the newest version. Nothing is deleted."
        await confirm(f"Restore version {number}?", words, "Restore")
        self.announce(await self.change("Restoring", lambda _: restore(study, number)))

    @flow
    async def action_release(self) -> None:
        study, number, unsaved = self.workspace.study, self.number, self.workspace.unsaved

        def examine(_: Progress) -> tuple[list[str], list[Block]]:
            snapshot = study.snapshot(number)
            problems = problems_of(study, snapshot)
            return problems, [
                "The line diagnoses with it from now on, until another version is released.",
                Span(f"Your unsaved edits to {some(unsaved)} are not in it.", "check") if unsaved else None,
                snapshot.promise,
                *(Span(f"Problem: {problem}", "stop") for problem in problems),
                *(Span(caveat, "check") for caveat in caveats(snapshot)),
            ]

        problems, lead = await self.jobs.run(OPENING, "Checking the version", examine)
        message, approver = await ask(ReleaseDialog(number, lead, study.settings().require_approver))
        if problems:
            words = f"Version {number} has {count(len(problems), 'problem')}. Rules lists them under Checks."
            question = Question("Release it all the same?", words, "Mend them first", "Release all the same")
            if await ask(question) == "Mend them first":
                return
        release = partial(study.release, number, message, force=bool(problems), approver=approver)
        await self.change("Releasing", lambda _: release())
        self.announce(f"Version {number} is released.")

    @flow
    async def action_compare(self) -> None:
        study, second = self.workspace.study, self.number
        others = (self._marked, self.workspace.state.released, study.history.version(second).parent)
        first = next((number for number in others if number not in (None, second)), None)
        if first is None:
            raise InputError("there is no version to set against this one. Mark one with Space.")
        heading = f"Try versions {first} and {second} on new cycles"
        files = await ask_for_cycles(heading, self.workspace.settings, measured=True)

        def work(progress: Progress) -> tuple[Comparison, Document]:
            comparison = compare(study, first, second, files.paths, files.sheet, progress=progress)
            return comparison, comparison_document(comparison)

        comparison, document = await self.jobs.run(Comparison, "Trying both versions", work)
        await ask(DocumentDialog(document, x="Export"))
        check = partial(require_report, study, inputs=files.all)
        name = f"versions-{first}-{second}.html"
        where = PathDialog("Export the comparison", "An .html report.", name, check)
        in_full = partial(comparison_document, comparison, study, files.all)
        await write_file(self, where, lambda path: write_report(study, in_full(), path))

    @flow
    async def action_export(self) -> None:
        study, number = self.workspace.study, self.number
        snapshot = await self.jobs.run(OPENING, "Reading the version", lambda _: study.snapshot(number))
        await export_rules(self, study, snapshot, self.workspace.page)
