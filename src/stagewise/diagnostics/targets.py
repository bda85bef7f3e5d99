"""Each of several targets by itself."""

from numbers import Integral
from typing import Any

import numpy as np

from stagewise.diagnostics.metrics import Scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import regression_metrics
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


def metrics_by_target(rows: Scored) -> list[dict[str, float]]:
    """Of each numeric target, in the rows that have it. A metric that is undefined is left out."""
    found = []
    for actual, predicted in zip(rows.y.T, rows.scores.T, strict=True):
        known = ~np.isnan(actual) & (rows.counts > 0)
        own = (actual[known], predicted[known], rows.counts[known])
        found.append(
            {each.name: each.model for each in regression_metrics(*own)} if known.any() else {}
        )
    return found
