"""On the line: a verdict for each new recording in a folder, before the next part."""

from knowledge.line.watch.alarm import Alarm
from knowledge.line.watch.watcher import LOG_NAME, Watcher

__all__ = ["LOG_NAME", "Alarm", "Watcher"]
