"""A study on disk: its data sources, versions and releases, and saving them whole."""

from knowledge.study.study import Study

__all__ = ["Study"]
