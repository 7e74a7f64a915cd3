"""The DRSA engine: arrays in, rules out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from drsa_expert.estimator.classifier import DRSAClassifier, find_reducts

__all__ = ["DRSAClassifier", "find_reducts"]


def __getattr__(name: str) -> Any:
    # On demand, so that the submodules load without scikit-learn.
    if name in __all__:
        return getattr(import_module("drsa_expert.estimator.classifier"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
