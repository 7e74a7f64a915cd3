"""Watching a folder, for Python programs. The code is in `knowledge.line.watch`."""

from knowledge.line.watch import Watcher

__all__ = ["Watcher"]
