"""How a user's files are to be read."""

from features.recordings import PRESETS
from features.tables import fold
from knowledge.data.columns import bracketed_unit
from knowledge.settings.schema import read_options

__all__ = ["PRESETS", "bracketed_unit", "fold", "read_options"]
