"""Boosted trees on one fast engine: AdaBoost, SAMME and gradient boosting."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stagewise import diagnostics
    from stagewise import plot as plot
    from stagewise import report as report
    from stagewise.boosting.results import RoundState
    from stagewise.estimators.adaboost import AdaBoostClassifier
    from stagewise.estimators.gradient_classifier import GradientBoostingClassifier
    from stagewise.estimators.gradient_regressor import GradientBoostingRegressor
    from stagewise.estimators.persistence import Checkpoint, load
    from stagewise.objectives.user_loss import Loss

__version__ = "0.1.0"
__all__ = [
    "AdaBoostClassifier",
    "Checkpoint",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "Loss",
    "RoundState",
    "diagnostics",
    "load",
]

# Names are imported on first use, so that the command line can answer without loading Numba.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "GradientBoostingClassifier": "estimators.gradient_classifier",
    "GradientBoostingRegressor": "estimators.gradient_regressor",
    "Checkpoint": "estimators.persistence",
    "load": "estimators.persistence",
    "Loss": "objectives.user_loss",
    "RoundState": "boosting.results",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"stagewise.{_HOMES[name]}"), name)
    if name in ("diagnostics", "plot", "report"):
        return importlib.import_module(f"stagewise.{name}")
    raise AttributeError(f"module 'stagewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
