"""How a user's files are to be read."""

from features.recordings import PRESETS
from features.tables import fold, is_parquet_folder
from knowledge.data.columns import bracketed_unit
from knowledge.settings.schema import read_options

__all__ = ["PRESETS", "bracketed_unit", "fold", "is_parquet_folder", "read_options"]
