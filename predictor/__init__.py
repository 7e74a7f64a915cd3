"""The bagged GA–ELM: predictions, conformal intervals and their evaluation. No files, no terminal.

Names load on first use, so that a stored `Ensemble` works without importing scikit-learn or pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from predictor.ensemble import Ensemble, Forecast
    from predictor.estimator import BaggedGAELM
    from predictor.evaluation.figures import RegressionFigures, regression_figures
    from predictor.evaluation.noise import noise_test
    from predictor.explanation import Effect, Explanation
    from predictor.training.splits import MIN_ROWS

__all__ = [
    "MIN_ROWS",
    "BaggedGAELM",
    "Effect",
    "Ensemble",
    "Explanation",
    "Forecast",
    "RegressionFigures",
    "noise_test",
    "regression_figures",
]

_MODULES = {
    "MIN_ROWS": "training.splits",
    "BaggedGAELM": "estimator",
    "Effect": "explanation",
    "Ensemble": "ensemble",
    "Explanation": "explanation",
    "Forecast": "ensemble",
    "RegressionFigures": "evaluation.figures",
    "noise_test": "evaluation.noise",
    "regression_figures": "evaluation.figures",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
