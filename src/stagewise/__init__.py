"""Boosted trees on one fast engine: AdaBoost, SAMME and gradient boosting.

`GradientBoostingRegressor`, `GradientBoostingClassifier`, `GradientBoostingRanker`,
`GradientBoostingSurvival` and `AdaBoostClassifier` are scikit-learn estimators. They take arrays or
data frames, with categories and missing values as they are.
The gradient boosters choose their own settings from the data, unless `n_estimators` is a number.

A model's `save` writes a file that `load` reads, and `Checkpoint` saves one during a fit. The
modules `diagnostics`, `plot` and `report` judge and show a model.

Examples
--------
>>> import numpy as np
>>> import stagewise
>>> X = np.random.default_rng(0).normal(size=(500, 3))
>>> y = 2 * X[:, 0] + np.sin(X[:, 1])
>>> model = stagewise.GradientBoostingRegressor().fit(X[:400], y[:400])
>>> model.score(X[400:], y[400:]) > 0.9
True
"""

import importlib
import sys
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
    from stagewise.estimators.ranker import GradientBoostingRanker
    from stagewise.estimators.survival import GradientBoostingSurvival
    from stagewise.objectives.user_loss import Loss

__version__ = "0.2.0"
__all__ = [
    "AdaBoostClassifier",
    "Checkpoint",
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
    "GradientBoostingSurvival",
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
    "GradientBoostingRanker": "estimators.ranker",
    "GradientBoostingSurvival": "estimators.survival",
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
    missing = f"module 'stagewise' has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    from stagewise.estimators.foreign.advice import for_module

    if not (advice := for_module(name)):
        raise AttributeError(missing)
    # `from stagewise import name` asks from this function, and would drop an AttributeError's text.
    is_import = sys._getframe(1).f_code.co_name == "_handle_fromlist"  # noqa: SLF001
    raise (ImportError if is_import else AttributeError)(f"{missing}. {advice}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
