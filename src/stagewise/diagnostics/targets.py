"""Each of several targets by itself."""

from numbers import Integral
from typing import Any

import numpy as np

from stagewise.diagnostics.metrics import Scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import classification_metrics, regression_metrics
from stagewise.runtime.arrays import Array


def target_position(model: Any, target: Any) -> int | None:
    """From the argument `target`, which is a name, a position, or None for all."""
    names = fitted_model(model).settings.target_names
    if target is None:
        return None
    if not names:
        raise ValueError(f"target={target!r} needs a model of several targets.")
    if isinstance(target, Integral) and 0 <= int(target) < len(names):
        return int(target)
    if target not in names:
        raise ValueError(
            f"target must be the name of a target, such as {names[0]!r}, or a position below "
            f"{len(names)}; got {target!r}."
        )
    return names.index(target)


def known_values(model: Any, y: Array, position: int | None) -> Array:
    """(rows, targets): marks the values of `y` that are present, in that target or in all."""
    known = ~np.isnan(y)
    if position is None:
        return known
    if not known[:, position].any():
        name = fitted_model(model).settings.target_names[position]
        raise ValueError(f"The target {name!r} is missing in every row of y.")
    return known & (np.arange(y.shape[1]) == position)


def metrics_by_target(model: Any, rows: Scored) -> list[dict[str, float]]:
    """The metrics of each target, in the rows that have it. One that is undefined is left out."""
    objective = fitted_model(model).objective
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    found: list[dict[str, float]] = []
    for actual, predicted in zip(rows.y.T, objective.predict(rows.scores).T, strict=True):
        known = ~np.isnan(actual) & (weights > 0)
        if not known.any():
            metrics = []
        elif objective.task == "classification":
            both = np.c_[1 - predicted, predicted]
            metrics = classification_metrics(actual[known].astype(int), both[known], weights[known])
        else:
            metrics = regression_metrics(actual[known], predicted[known], weights[known])
        found.append({each.name: each.model for each in metrics})
    return found
