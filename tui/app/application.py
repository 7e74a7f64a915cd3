"""The app: its themes, the order of keys, leaving a study, help and the command palette."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from inspect import cleandoc
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Markdown
from threadpoolctl import threadpool_limits

from knowledge.base.compiling import on_first_compile
from tui.app import looks
from tui.app.handlers import OPENING, Guarded, Jobs, flow, reporting
from tui.app.looks import KEY, text
from tui.app.parts.dialogs import Dialog
from tui.app.parts.panes import Note
from tui.app.setup import RolesScreen
from tui.app.start import StartScreen
from tui.app.study_screen import StudyScreen

_THREADS = 32
"""More than there are kinds of job, so that a quick one never waits behind slow ones."""
_LONGEST_WAIT = 2.0
"""Seconds that a key waits for the one before it."""


def _described_keys(screen: Screen) -> Iterator[tuple[DOMNode, Binding]]:
    """The actions that can be taken now. A binding's tooltip is what help and the palette say of it."""
    actions = set()
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.tooltip and binding.action not in actions:
            actions.add(binding.action)
            yield node, binding


class Help(Dialog[None]):
    """The help of the pane in focus and of those around it, and then the keys."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,f1,q", "leave", show=False)]

    def __init__(self, screen: Screen) -> None:
        super().__init__("Help")
        self.hint, self.buttons = "↑ ↓ scroll · esc close", {"Close": "leave"}
        nodes = (screen.focused or screen).ancestors_with_self
        self.topics = [cleandoc(node.HELP) for node in nodes if node.HELP]
        self.keys = [(screen.app.get_key_display(b), b.tooltip) for _, b in _described_keys(screen)]

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield Markdown("\n\n".join([*self.topics, "## Keys"]))
            yield Note(*(text((f"{key:>7}  ", KEY), words) for key, words in self.keys))


class ExpertApp(Guarded, App[None]):
    """Start, and on top of it the open study."""

    TITLE = "drsa-expert"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="Help for the pane in focus"),
        Binding("escape", "cancel", "Cancel", show=False, tooltip="Cancel the work, or close messages"),
        Binding("ctrl+p", "command_palette", show=False, priority=True, tooltip="Search the commands"),
        Binding("ctrl+t", "switch_theme", "Theme", show=False, tooltip="Switch between light and dark"),
        Binding("q", "quit", "Quit", show=False, tooltip="Quit"),
    ]

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        self.folder, self.all_jobs = folder, Jobs()
        self.typed = asyncio.Queue[events.Event]()
        self._leaving = asyncio.Lock()
        self.animation_level = "none"
        self.ansi_theme_dark = looks.palette(looks.DARK, "#cf9bea", "#63c5c5")
        self.ansi_theme_light = looks.palette(looks.LIGHT, "#8a3ab0", "#0d7480")
        self.register_theme(looks.DARK)
        self.register_theme(looks.LIGHT)
        self.theme = looks.DARK.name

    def get_default_screen(self) -> Screen:
        return StartScreen(self.folder)

    def on_mount(self) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        on_first_compile(lambda: self.notify("Compiling what is used for the first time.", timeout=15))
        self._pass_keys_on()

    def on_resize(self, event: events.Resize) -> None:
        """The app has the classes of the size. With Textual's breakpoints, each new screen is styled twice."""
        before = self.classes
        self.set_class(event.size.width >= 110, "-wide", update=False)
        self.set_class(event.size.height >= 32, "-tall", update=False)
        if self.classes != before:
            for screen in self.screen_stack:
                screen.update_node_styles()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typed.put_nowait(event)
        else:
            await super().on_event(event)

    @flow
    async def _pass_keys_on(self) -> None:
        """Textual sends a key to the widget in focus at once, though the key before may be opening a dialog."""
        while True:
            with reporting(self):
                await super().on_event(await self.typed.get())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._catch_up(), _LONGEST_WAIT)
            self.typed.task_done()

    async def _catch_up(self) -> None:
        """Wait until the screen is mounted and has no message left. One lull may be a flow about to go on."""
        lulls = 0
        while lulls < 3:
            await asyncio.sleep(0.001)
            widgets = self.screen.walk_children(Widget, with_self=True)
            is_busy = any(each.message_queue_size or not each.is_mounted for each in widgets)
            lulls = 0 if is_busy or self.message_queue_size or OPENING in self.jobs.wanted else lulls + 1

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        for node, binding in _described_keys(screen):
            run = partial(self.run_action, binding.action, node)
            yield SystemCommand(binding.tooltip, f"key: {self.get_key_display(binding)}", run)

    async def run_action(self, *arguments: Any, **keywords: Any) -> bool:
        """Run the action of a key or a button, and report its failure."""
        with reporting(self):
            return await super().run_action(*arguments, **keywords)
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "command_palette" or not isinstance(self.screen, ModalScreen)

    def action_help(self) -> None:
        self.push_screen(Help(self.screen))

    def action_cancel(self) -> None:
        if job := self.jobs.foremost:
            job.cancelled = True
        else:
            self.clear_notifications()

    def action_switch_theme(self) -> None:
        self.theme = looks.LIGHT.name if self.current_theme.dark else looks.DARK.name

    async def action_quit(self) -> None:
        self._leave_study(self.exit)

    def action_close_study(self) -> None:
        self._leave_study(self.pop_screen)

    @flow
    async def _leave_study(self, leave: Callable[[], object]) -> None:
        """Each screen that holds work asks in turn, the topmost first."""
        if self._leaving.locked():
            return
        async with self._leaving:
            for screen in reversed(self.screen_stack):
                if isinstance(screen, StudyScreen | RolesScreen):
                    await screen.ask_before_leaving()
        self.jobs.drop_all()
        leave()


def run(folder: Path | None) -> None:
    """Run the app until the user quits: in a study, or else at Start."""
    favour_keys()
    ExpertApp(folder).run()


def favour_keys() -> None:
    """Keep the screen alive while workers compute."""
    # NumPy holds the interpreter during a product with a small result, and on busy cores BLAS's own
    # threads make that last half a second.
    threadpool_limits(1, "blas")
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000, 20, 100)
    modules = 0

    def spare_the_libraries(phase: str, _: object) -> None:
        """The collector's walk through them takes 0.1 s, and most are loaded only once work needs them."""
        nonlocal modules
        if phase == "stop" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(spare_the_libraries)
    spare_the_libraries("stop", None)
