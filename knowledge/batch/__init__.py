"""Batch diagnosis for Python programs. The code is in `knowledge.line`."""

from knowledge.line.batch.pipeline import diagnose_files
from knowledge.line.batch.results import write_results

__all__ = ["diagnose_files", "write_results"]
