"""Diagnosing logged cycles, and explaining one of them."""

from knowledge.diagnosis.advice import similar_cycles, what_would_clear
from knowledge.line.batch.pipeline import diagnose_files
from knowledge.line.batch.results import require_replaceable, write_results
from knowledge.line.batch.resume import resuming
from knowledge.line.batch.sources import expand
from knowledge.line.summary import Summary, gravity
from knowledge.line.tasks import Chunk

__all__ = [
    "Chunk",
    "Summary",
    "diagnose_files",
    "expand",
    "gravity",
    "require_replaceable",
    "resuming",
    "similar_cycles",
    "what_would_clear",
    "write_results",
]
