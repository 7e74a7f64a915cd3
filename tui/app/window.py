"""The operating window: what to set the machine to."""

from functools import partial
from pathlib import Path

from knowledge.analysis.window.experience import setting_names
from knowledge.analysis.window.window import Window
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import rate_text
from knowledge.learning.snapshot import Snapshot
from knowledge.reports.document import Document
from knowledge.reports.window import window_document
from knowledge.settings.schema import Settings
from knowledge.study import Study
from knowledge.workflows.window import MORE, VARIES, TypedWishes, require_window_format, write_window
from tui.app.handlers import Guarded
from tui.app.parts.dialogs import Blank, DocumentDialog, Form, ask
from tui.app.parts.paths import PathDialog, write_file


async def show_window(asker: Guarded, study: Study, snapshot: Snapshot) -> None:
    """Find a version's window and show it, until the user leaves or exports it. Refused wishes are asked again."""

    def find(wishes: TypedWishes, progress: Progress) -> tuple[Window, Document]:
        window = wishes.window(snapshot, progress)
        return window, window_document(window)

    def require_free(path: Path) -> None:
        study.require_free(path)
        require_window_format(path)

    wishes, stage = TypedWishes(), "Finding the operating window"
    window, document = await asker.jobs.run(show_window, stage, partial(find, wishes))
    objection = ""
    while objection or await ask(DocumentDialog(document, e="Options", x="Export")) == "Options":
        wishes, objection = await _ask_wishes(snapshot.settings, wishes, objection), ""
        try:
            window, document = await asker.jobs.run(show_window, stage, partial(find, wishes))
        except InputError as error:
            objection = str(error)
    words = "An .html report, or the grid as a table."
    where = PathDialog("Export the window", words, "window.html", require_free)
    await write_file(asker, where, lambda path: write_window(window, path, study.folder.resolve().name))


async def _ask_wishes(settings: Settings, wishes: TypedWishes, objection: str) -> TypedWishes:
    names = setting_names(settings)
    blanks = [Blank(name, wishes.settings.get(name, ""), "free to choose") for name in names]
    if len(names) > 1:
        blanks.append(Blank("Or a formula of which more is better", wishes.formula, " * ".join(names[:2])))
    blanks.append(
        Blank("The highest chance of a bad part, in %", wishes.limit, rate_text(settings.window.limit))
    )

    def read(*typed: str) -> TypedWishes:
        return TypedWishes(dict(zip(names, typed, strict=False)), typed[-1], *typed[len(names) : -1])

    advice = (
        f"Type a value to hold a setting there, `{MORE}` if more of it is better, "
        f"or `{VARIES}` if nobody chooses it."
    )
    return await ask(Form("Options of the window", blanks, read, f"{objection}\n{advice}".strip()))
