"""What edits do to the learning cycles: figures before and after, and the cycles that change verdict."""

from rich.text import Text

from knowledge.base.wording import count
from knowledge.workflows.edit import Preview, VerdictChange
from tui.app.failures import on
from tui.app.looks import QUIET, Part, dotted, text
from tui.app.parts.listing import Column, Listing
from tui.app.view import CyclesPicked


def _figure(before: int, after: int, words: str) -> Text:
    if before == after:
        return text((f"{after:,}", "bold"), f" {words}")
    colour = "green" if after < before else "red"
    return text((f"{before:,} → {after:,}", f"bold {colour}"), f" {words}")


def effect_lines(subject: Part, preview: Preview) -> tuple[Text, Text]:
    before, after, moved = preview.before, preview.after, len(preview.cycles)
    return (
        dotted(
            text(subject, (" on the learning cycles, not held out", QUIET)),
            f"{count(moved, 'cycle changes', 'cycles change')} verdict" if preview.rules else "",
        ),
        dotted(
            _figure(before.bad_ok, after.bad_ok, f"of {after.bad:,} bad get ok"),
            _figure(before.good_not_ok, after.good_not_ok, f"of {after.good:,} good don't"),
        ),
    )


def _change(change: str | VerdictChange) -> Part:
    if isinstance(change, str):
        return change
    outcome = (f"it deserves {change.deserved}", "red") if change.deserved else ("not measured", QUIET)
    if change.after == change.deserved:
        outcome = ("now right", "green")
    return text(f"  cycle {change.cycle}: {change.before} → {change.after}, ", outcome)


class Changes(Listing):
    HELP = """
    ## Changes
    The edits since the last save, then the learning cycles whose verdict they change. Enter opens those in Cycles.
    """

    def __init__(self) -> None:
        super().__init__(header=False)

    def list_changes(self, preview: Preview) -> None:
        self._moved = [change.cycle for change in preview.cycles]
        items = [*preview.rules, *preview.notes, *preview.cycles]
        self.show([Column("", _change, stretch=True)], items, 0, "The rules are as they were saved.")

    @on(Listing.Chosen)
    def _open(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, VerdictChange):
            self.post_message(CyclesPicked("Changing verdict", self._moved, first=event.item.cycle))
