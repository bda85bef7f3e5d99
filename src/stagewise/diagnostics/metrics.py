"""A model's metrics on labelled rows."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.estimators import inputs
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.objectives.metrics import Metric
from stagewise.runtime.arrays import Array


class Scored(NamedTuple):
    """Labelled rows, as an objective's `metrics` takes them."""

    y: Array  # a `Target`'s values
    scores: Array  # (rows, scores)
    weights: Array | None  # (rows)


def scored(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
) -> Scored:
    scores = fitted_model(model).predict(X, offset, model.n_jobs, model.device)
    weights = inputs.read_weights(sample_weight, len(scores))
    values = known_target(model, y, groups, len(scores))
    if np.isnan(values).all():
        raise ValueError("Every target is missing in every row of y.")
    return Scored(values, scores, weights)


def evaluate(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
) -> list[Metric]:
    return fitted_model(model).objective.metrics(
        *scored(model, X, y, sample_weight, offset, groups)
    )
