"""The operating window: what to set the machine to."""

from collections.abc import Sequence
from functools import partial

from knowledge.analysis.window.experience import setting_names
from knowledge.analysis.window.window import Window, operating_window
from knowledge.base.errors import InputError
from knowledge.base.progress import Progress
from knowledge.base.wording import rate_text
from knowledge.learning.snapshot import Snapshot
from knowledge.reports.document import Document
from knowledge.reports.window import window_document
from knowledge.study import Study
from knowledge.workflows.roles import typed_number
from knowledge.workflows.window import require_window_file, write_window
from tui.app.handlers import Guarded
from tui.app.parts.dialogs import Blank, DocumentDialog, Form, ask
from tui.app.parts.paths import PathDialog, write_file

_VARIES, _MORE = "varies", "more"


async def show_window(asker: Guarded, study: Study, snapshot: Snapshot) -> None:
    """Find a version's window and show it, until the user leaves or exports it. Refused options are asked again."""
    blanks, stage, objection = _blanks(snapshot), "Finding the operating window", ""
    advice = (
        f"Type a value to hold a setting there, `{_MORE}` if more of it is better, "
        f"or `{_VARIES}` if nobody chooses it."
    )
    window, document = await asker.jobs.run(show_window, stage, partial(_find, snapshot, blanks))
    while objection or await ask(DocumentDialog(document, e="Options", x="Export")) == "Options":
        lead, objection = f"{objection}\n{advice}".strip(), ""
        await ask(Form("Options of the window", blanks, lambda *typed: typed, lead))
        try:
            window, document = await asker.jobs.run(show_window, stage, partial(_find, snapshot, blanks))
        except InputError as error:
            objection = str(error)
    words = "An .html report, or the grid as a table."
    where = PathDialog("Export the window", words, "window.html", partial(require_window_file, study))
    await write_file(asker, where, partial(write_window, study, window))


def _blanks(snapshot: Snapshot) -> list[Blank]:
    """One for each setting, one for a formula if there are several, and one for the limit."""
    names, limit = setting_names(snapshot.settings), rate_text(snapshot.settings.window.limit)
    if not names:
        raise InputError("no column is a setting. Give each of them that role in Setup (ctrl+e), and learn.")
    blanks = [Blank(name, example="free to choose") for name in names]
    if len(names) > 1:
        blanks.append(Blank("Or a formula of which more is better", example=" * ".join(names[:2])))
    return [*blanks, Blank("The highest chance of a bad part, in %", example=limit)]


def _find(snapshot: Snapshot, blanks: Sequence[Blank], progress: Progress) -> tuple[Window, Document]:
    names, in_per_cent = setting_names(snapshot.settings), blanks[-1].value.removesuffix("%")
    wishes = {blank.label: blank.value for blank in blanks[: len(names)] if blank.value}
    varies = [name for name, wish in wishes.items() if wish.casefold() == _VARIES]
    more = [name for name, wish in wishes.items() if wish.casefold() == _MORE]
    fixed = {name: wish for name, wish in wishes.items() if name not in varies + more}
    more += [blank.value for blank in blanks[len(names) : -1] if blank.value]
    limit = typed_number(in_per_cent) / 100 if in_per_cent else None
    if limit is not None and not 0 < limit < 1:
        raise InputError("the limit lies between 0 and 100 %")
    window = operating_window(
        snapshot, varies=varies, fixed=fixed, maximise=more, limit=limit, progress=progress
    )
    return window, window_document(window)
