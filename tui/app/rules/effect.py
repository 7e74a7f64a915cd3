"""What edits do to the learning cycles: figures before and after, and the cycles that change class."""

from rich.text import Text
from textual import on

from knowledge.base.wording import count
from knowledge.workflows.edit import ClassChange, Preview
from tui.app.looks import QUIET, Part, dotted, text
from tui.app.parts.listing import Column, Listing
from tui.app.view import CyclesPicked


def _figure(before: int, after: int, words: str, *, more_is_better: bool = False) -> Text:
    if before == after:
        return text((f"{after:,}", "bold"), f" {words}")
    colour = "green" if (after > before) == more_is_better else "red"
    return text((f"{before:,} → {after:,}", f"bold {colour}"), f" {words}")


def effect_lines(subject: Part, preview: Preview) -> tuple[Text, Text]:
    before, after, moved = preview.before, preview.after, len(preview.cycles)
    return (
        dotted(
            text(subject, (f" on the {count(after.cycles, 'learning cycle')}, not held out", QUIET)),
            f"{count(moved, 'cycle changes', 'cycles change')} class" if preview.rules else "",
        ),
        dotted(
            _figure(before.right, after.right, "right", more_is_better=True),
            _figure(
                before.missed_alarms, after.missed_alarms, "missed alarm" + "s" * (after.missed_alarms != 1)
            ),
            _figure(before.false_alarms, after.false_alarms, "false alarm" + "s" * (after.false_alarms != 1)),
            _figure(before.uncovered, after.uncovered, "without a rule"),
        ),
    )


def _change(change: str | ClassChange) -> Part:
    if isinstance(change, str):
        return change
    outcome = ("now right", "green") if change.after == change.actual else (f"it is {change.actual}", "red")
    return text(f"  cycle {change.cycle}: {change.before} → {change.after}, ", outcome)


class Changes(Listing):
    HELP = """
    ## Changes
    The edits since the last save, then the learning cycles whose class they change. Enter opens those in Cycles.
    """

    def __init__(self) -> None:
        super().__init__(header=False)

    def list_changes(self, preview: Preview) -> None:
        self._moved = [change.cycle for change in preview.cycles]
        items = [*preview.rules, *preview.cycles]
        self.show([Column("", _change, stretch=True)], items, 0, "The rules are as they were saved.")

    @on(Listing.Chosen)
    def _open(self, event: Listing.Chosen) -> None:
        if isinstance(event.item, ClassChange):
            self.post_message(CyclesPicked("Changing class", self._moved, first=event.item.cycle))
