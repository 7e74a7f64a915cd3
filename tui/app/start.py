"""Start: open a study, try the demo, or make a study from a file."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, get_args

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.events import ScreenResume
from textual.screen import Screen

from features.recordings.presets import PRESETS
from features.recordings.recipe import Layout
from features.tables import is_parquet_folder
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import count
from knowledge.settings.schema import read_options
from knowledge.study import Study
from knowledge.workflows.create.create import CreatedStudy, create_study, settle_suspect
from knowledge.workflows.create.plan import Fields, Plan
from knowledge.workflows.create.proposal import free_folder, is_long_log, likely_sheets
from knowledge.workflows.demo import create_demo, unused_folder
from knowledge.workflows.learn import learn
from knowledge.workflows.roles import StudyOutline, Use, typed_number
from knowledge.workflows.workspace import Workspace, read
from tui.app.handlers import OPENING, WRITING, Guarded, Jobs, Work, flow, reporting
from tui.app.looks import KEY, QUIET, dotted, text, verdict
from tui.app.parts.dialogs import Blank, Choice, Form, Question, ask, confirm
from tui.app.parts.listing import ListColumn, Listing
from tui.app.parts.panes import Keys, Note, StatusBar
from tui.app.parts.paths import PathDialog, is_study, places
from tui.app.setup import ROLES_HELP, ClassOrder, RolesScreen
from tui.app.study_screen import StudyScreen

_FORMAT_LABELS = {
    "worksheet": "Worksheet",
    "decimal": "Decimal mark: , or .",
    "header_row": "Row with the column names; 0 for none",
    "code_page": "Code page of text that is not Unicode",
}
_OTHER, _NONE, _AS_FOUND = "another file", "no sheet", "as found"


def _names(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",") if name.strip()]


def _named_numbers(typed: str) -> dict[str, float]:
    pairs = (text.rstrip(",;").rpartition("=") for text in typed.split())
    return {name: typed_number(number) for name, _, number in pairs}


class DataQuestions:
    """The dialogs about how to read some data, with the answers so far."""

    def __init__(self, jobs: Jobs, data: Path) -> None:
        self.jobs, self.data, self.plan = jobs, data, Plan(data)
        self._sheet: Path | None = None
        self._about_recordings = [
            Blank("Sample rate in Hz, unless the files have it", example="1000, or Fn=1000 vib=20000"),
            Blank("Layout", _AS_FOUND, options=[_AS_FOUND, *get_args(Layout)]),
            Blank("Features to compute", "general", options=list(PRESETS)),
            Blank("Columns that name a cycle in a long log", example=_AS_FOUND),
            Blank("The sheet's column that names a recording", example=_AS_FOUND),
            Blank("Constants that the features need", example="none, or as in: ds=400 b=20"),
        ]

    async def read(self, ask_again: Callable[[str], Awaitable[None]]) -> StudyOutline:
        """Read the data. While that fails, say why and ask again."""
        while True:
            try:
                return await self.jobs.run(OPENING, "Reading the data", lambda _: StudyOutline(self.plan))
            except InputError as error:
                await ask_again(str(error))

    async def ask_format(self, lead: str) -> None:
        """Ask for the worksheet, the decimal mark and the like."""

        def take(*typed: str) -> Plan:
            given = {key: text or None for key, text in zip(_FORMAT_LABELS, typed, strict=True)}
            return replace(self.plan, options=read_options(None, **given))

        known = self.plan.options.model_dump(exclude_none=True)
        blanks = [Blank(label, str(known.get(key, "")), _AS_FOUND) for key, label in _FORMAT_LABELS.items()]
        self.plan = await ask(Form(f"How to read {self.data.name}", blanks, take, lead))

    async def ask_sheet(self) -> None:
        """Offer the tables that may hold the measurements."""
        sheets = [*filter(None, [self._sheet]), *likely_sheets(self.data)]
        options: dict[Path | str, str] = {path: f"in {path.resolve().parent.name}" for path in sheets}
        options |= {_OTHER: "", _NONE: "all cycles are good, or the log or the folder names have the classes"}
        sheet = await ask(Choice("Which sheet says what was measured?", options, name=lambda x: Path(x).name))
        if sheet == _OTHER:
            words = "The sheet with each recording's settings and what was measured afterwards."
            sheet = await ask(PathDialog("The sheet", words))
        self._sheet = sheet if isinstance(sheet, Path) else None

    async def ask_recordings(self, lead: str) -> None:
        """Ask for the rates, the layout and the like."""

        def take(rates: str, layout: str, preset: str, cycle_key: str, sheet_id: str, constants: str) -> Plan:
            said: Fields = {"sheet": self._sheet, "sheet_id": _names(sheet_id), "presets": [preset]}
            said |= {"rates": _named_numbers(rates), "constants": _named_numbers(constants)}
            said |= {"cycle_key": _names(cycle_key), "layout": None if layout == _AS_FOUND else layout}
            return replace(self.plan, recordings=said)

        self.plan = await ask(Form("Recordings", self._about_recordings, take, lead))

    async def as_recordings(self, lead: str = "") -> StudyOutline:
        """Ask about the recordings, and read them. A single file is then read as a long log."""
        await self.ask_sheet()
        await self.ask_recordings(lead)
        return await self.read(self.ask_recordings)


_SENSOR, _MEASURED = "Yes, a sensor reads it", "No, it is measured later"


class ColumnsScreen(RolesScreen[StudyOutline, Study]):
    """Gives the new study."""

    HELP = f"""
    ## The role of each column
    {ROLES_HELP}
    All of this can be changed later, in the study's Setup.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("h", "format", "How to read", tooltip="Worksheet, decimal mark, header row and code page"),
        Binding("H", "recordings", "Recordings", tooltip="Read the data as recordings: sheet, layout, rates"),
    ]
    FINISH = "Create the study"

    def __init__(self, outline: StudyOutline, questions: DataQuestions) -> None:
        super().__init__(outline)
        self.questions = questions

    def on_mount(self) -> None:
        self._show(self.roles)

    @flow
    async def _show(self, outline: StudyOutline) -> None:
        """List the columns, and ask what `init` would ask. Escape leaves them as they are listed."""
        heading = dotted(("New study", "bold"), outline.base.data.name, count(len(outline.table), "cycle"))
        how = text(("Enter", KEY), " gives a column its role. With none to judge, all cycles count as good.")
        blanks = [text((f"{blank} ", "yellow"), ("H", KEY), " asks again.") for blank in outline.blanks[:1]]
        self.show_roles(outline, heading, how, *blanks, *((line, QUIET) for line in outline.summary))
        if not outline.of_recordings and is_long_log(outline.table):
            self._show(await self.questions.as_recordings("The file has many rows for each cycle."))
            return
        for name in outline.unordered:
            outline.assign([name], Use("decision", await ask(ClassOrder(name, outline.classes(name)))))
            self.list_columns()

    @property
    def _warning(self) -> str:
        return "The roles that you gave will be lost." if self.roles.is_changed else ""

    @flow
    async def action_format(self) -> None:
        await self.questions.ask_format(self._warning)
        self._show(await self.questions.read(self.questions.ask_format))

    @flow
    async def action_recordings(self) -> None:
        self._show(await self.questions.as_recordings(self._warning))

    @flow
    async def action_finish(self) -> None:
        outline, plan = self.roles, self.roles.plan()
        if outline.blanks:
            words = f"{outline.blanks[0]} The study can't be opened until that is filled in, in study.toml."
            await confirm("The recordings leave something open", words, "Create it anyway")
        where = PathDialog("Create the study", "A new folder for it.", str(free_folder(plan.data)), Path)
        folder = await ask(where)
        made = await self.jobs.run(WRITING, "Creating the study", lambda _: create_study(folder, plan))
        await self._ask_about_suspects(made)
        for name in outline.having("feature"):
            if why := made.left_out.get(name):
                self.announce(f"{name} is left out: {why}. Setup can bring it back.", "warning")
        self.leave(made.study)

    async def _ask_about_suspects(self, made: CreatedStudy) -> None:
        """Ask about each number that separates all classes. One left open is named beside every figure."""
        for name, decision in made.suspects.items():
            words = (
                f"{name} separates the classes of {decision} without one miss. It may be a very good sensor. "
                "Or it is the measurement that the classes were taken from, which a new cycle won't have."
            )
            question = Question(f"Is {name} known when a cycle is judged?", words, _MEASURED, _SENSOR)
            if answer := await self.app.push_screen_wait(question):
                with reporting(self):
                    settle_suspect(made.study, name, is_input=answer == _SENSOR)


_WAYS = {
    "new": ("n", "New study", "from a table of cycles, or recordings"),
    "open": ("o", "Open a study", "a folder with a study.toml"),
    "demo": ("D", "Try the demo", "simulated plunge grinding"),
}


def _load_libraries() -> None:
    """Now, and not at first use: while a compiled library loads, no key is answered."""
    import pywt  # noqa: F401
    import sklearn.model_selection  # noqa: F401
    import xlsxwriter  # noqa: F401

    import drsa_expert.induction  # noqa: F401
    import features.tables.workbook  # noqa: F401
    import knowledge.reports.batch  # noqa: F401
    import predictor.estimator  # noqa: F401


class StartScreen(Guarded, Screen[None]):
    """The ways to begin, and the studies in the current folder."""

    HELP = """
    ## Start
    A **study** is a folder that holds what is known about one line: which columns mean what, the
    rules, the predictor, and every saved version.

    A new one needs a table with a row for each cycle (CSV, Excel or Parquet), or a folder of
    recordings with a sheet of what was measured. Your files are only read.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, action.title(), tooltip=f"{name}: {what}")
        for action, (key, name, what) in _WAYS.items()
    ]

    def __init__(self, folder: Path | None) -> None:
        """The study in `folder` is opened at once."""
        super().__init__()
        self.folder = folder

    def compose(self) -> ComposeResult:
        with Vertical(id="welcome"), Vertical():
            yield Note(
                ("drsa-expert", "bold blue"),
                "Readable rules and predicted sizes for a grinding line.",
                dotted(verdict("ok"), verdict("check"), verdict("stop"), ("each with its reason", QUIET)),
            )
            yield Listing(header=False, classes="pane")
        yield StatusBar()
        yield Keys()

    def on_mount(self) -> None:
        if folder := self.folder:
            self._open(lambda _: Study(folder))

    @on(ScreenResume)
    def _list(self) -> None:
        ways = dict[str | Path, tuple[str, str, str]](_WAYS.items())
        studies = filter(is_study, [Path.cwd(), *map(Path, places(""))])
        ways |= {path: ("", path.name, "a study in this folder") for path in studies}
        columns = [
            ListColumn("", lambda way: (ways[way][0], KEY)),
            ListColumn("", lambda way: ways[way][1]),
            ListColumn("", lambda way: (ways[way][2], QUIET), stretch=True),
        ]
        listing = self.query_one(Listing)
        listing.styles.height = min(len(ways), 10) + 4
        listing.show(columns, list(ways))

    @flow
    async def _open(self, make: Work[Study], view: str = "cycles") -> None:
        def load(progress: Progress) -> tuple[Workspace, list[str]]:
            study = make(progress)
            progress("Opening the study", 0, 0)
            _load_libraries()
            workspace = Workspace(study, read(study, progress))
            return workspace, workspace.recover()

        workspace, remarks = await self.jobs.run(WRITING, "Opening the study", load)
        self.jobs.drop_all()
        while len(self.app.screen_stack) > 1:
            self.app.pop_screen()
        self.app.push_screen(StudyScreen(workspace, view, remarks))

    async def on_listing_chosen(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, Path):
            self._open(lambda _: Study(event.item))
        else:
            await self.run_action(event.item)

    @flow
    async def action_open(self) -> None:
        folder = await ask(PathDialog("Open a study", "The study's folder.", check=Study))
        self._open(lambda _: Study(folder))

    def action_demo(self) -> None:
        def make(progress: Progress) -> Study:
            study = create_demo(unused_folder(), progress).study
            learn(study, message="Learned from simulated recordings", progress=progress)
            return study

        self._open(make, "diagnosis")

    @flow
    async def action_new(self) -> None:
        words = "A table with a row for each cycle, or a folder of recordings."
        data = await ask(PathDialog("New study", words))
        questions = DataQuestions(self.jobs, data)
        if data.is_dir() and not is_parquet_folder(data):
            outline = await questions.as_recordings()
        else:
            outline = await questions.read(questions.ask_format)
        study = await ask(ColumnsScreen(outline, questions))
        self._open(lambda _: study, "rules")
