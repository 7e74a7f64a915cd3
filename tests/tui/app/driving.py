"""Using the app as a person does: by keys and clicks, reading only what is on the screen."""

import asyncio
import functools
import itertools
from contextlib import asynccontextmanager, suppress

from textual import events
from textual.notifications import Notify

from tui.app.application import ExpertApp
from tui.app.handlers import FAULT
from tui.app.parts.panes import Note

SMALL = (80, 24)
"""The smallest terminal, in which most can go wrong."""


class User:
    def __init__(self, pilot, heard, told):
        self.pilot, self.app, self.heard, self.told = pilot, pilot.app, heard, told

    async def settle(self):
        """Wait until no work is under way, and no message follows from it."""
        async with asyncio.timeout(240):
            await self._calm()
            while True:
                # Laying out and painting may start more work.
                self.app.screen._on_timer_update()
                if not await self._calm():
                    return

    async def _calm(self):
        """Whether anything happened first. The pilot's own pause is slow, as it visits every widget."""
        for rounds in itertools.count():
            self.heard.clear()
            await self.app.typed.join()
            for _ in range(40):
                await asyncio.sleep(0)
            if not self._busy and self.heard <= {events.Timer}:
                return rounds > 0
            while self._busy:
                await asyncio.sleep(0.005)

    @property
    def _busy(self):
        # A screen with Markdown parses it in a thread while it mounts.
        return not (self.app.jobs.idle and self.app.screen.is_mounted)

    async def waits_for(self, phrase):
        """For what a timer or unfinished work brings."""
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while phrase not in self.screen:
                    await asyncio.sleep(0.05)
                    self.app.screen._on_timer_update()
        self.sees(phrase)

    async def press(self, *keys):
        for key in keys:
            await self.hit(key)
            await self.settle()

    async def hit(self, key):
        """A key, without waiting for the work that it starts."""
        self.app.post_message(events.Key(key, {"space": " "}.get(key)))
        await asyncio.sleep(0)

    async def type(self, text):
        self.app.post_message(events.Paste(str(text)))
        await self.settle()

    async def enter(self, text):
        await self.type(text)
        await self.press("enter")

    async def click(self, words):
        """Click where some words are on the screen."""
        x, y = self.place(words)
        await self._mouse((events.MouseDown, x + 1, y), (events.MouseUp, x + 1, y))

    async def drag(self, words, columns):
        """Take hold of what stands at some words, and move it sideways."""
        x, y = self.place(words)
        end = x + columns
        await self._mouse((events.MouseDown, x, y), (events.MouseMove, end, y), (events.MouseUp, end, y))

    async def _mouse(self, *moves):
        """As a terminal reports them. The pilot's own mouse sleeps after each."""
        for kind, x, y in moves:
            self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
            await self.settle()

    def place(self, words):
        rows = self.sees(words).splitlines()
        return next((row.index(words), y) for y, row in enumerate(rows) if words in row)

    def reads(self, *phrases):
        """As `sees`, for sentences that may be wrapped, or lie below the edge of a pane that scrolls."""
        notes = (
            note
            for note in self.app.screen.query(Note)
            if all(n.display for n in note.ancestors_with_self[:-1])
        )
        words = " ".join(word for note in notes for word in note.content.plain.split())
        for phrase in phrases:
            assert phrase in words, f"{phrase!r} is not among:\n{words}"

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def sees(self, *phrases):
        screen = self.screen
        for phrase in phrases:
            assert phrase in screen, f"{phrase!r} is not on the screen:\n{screen}"
        return screen

    def line(self, words):
        return next(line for line in self.sees(words).splitlines() if words in line)

    def is_told(self, words):
        """Read the messages that have popped up, and put them away."""
        assert any(words in notification.message for notification in self.told), (words, self.told)
        self.app.clear_notifications()


@asynccontextmanager
async def sitting(folder=None, size=(124, 34), faults=0):
    """The app survives a fault in its own code, so a test must look for one."""
    app, told, heard = ExpertApp(folder), [], set()

    def watch(message):
        heard.add(type(message))
        if isinstance(message, Notify):
            told.append(message.notification)

    async with app.run_test(size=size, notifications=True, message_hook=watch) as pilot:
        user = User(pilot, heard, told)
        await user.settle()
        app.clear_notifications()
        try:
            yield user
        finally:
            found = {each.message for each in told if each.title == FAULT}
            assert len(found) == faults, found


def in_the_app(test):
    @functools.wraps(test)
    def run(*arguments, **keywords):
        asyncio.run(test(*arguments, **keywords))

    return run
