"""Telling the user why the first run is slow."""

from collections.abc import Callable

from numba.core import event


class _Listener(event.Listener):
    """Numba sends this event only when its cache does not have the kernel."""

    callback: Callable[[], object] | None = None

    def on_start(self, _: event.Event) -> None:
        callback, self.callback = self.callback, None
        if callback:
            callback()

    def on_end(self, _: event.Event) -> None:
        pass


_listener = _Listener()
event.register("numba:compile", _listener)


def on_first_compile(callback: Callable[[], object]) -> None:
    """Call back once, from the thread that compiles, when the next kernel has to be compiled."""
    _listener.callback = callback
