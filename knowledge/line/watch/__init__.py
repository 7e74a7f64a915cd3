"""On the line: a verdict for each new cycle in a folder, before the next part."""

from knowledge.line.watch.alarm import Alarm
from knowledge.line.watch.watcher import Watcher

__all__ = ["Alarm", "Watcher"]
