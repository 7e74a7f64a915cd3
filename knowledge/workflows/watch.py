"""Diagnosing each new cycle in a folder as the logger writes it."""

from knowledge.line.watch import Alarm, Watcher
from knowledge.line.writers import json_line

__all__ = ["Alarm", "Watcher", "json_line"]
