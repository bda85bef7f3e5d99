"""A model's metrics on labelled rows."""

from typing import Any

from stagewise.estimators import inputs
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.objectives.metrics import Metric


def evaluate(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
) -> list[Metric]:
    trained = fitted_model(model)
    scores = trained.predict(X, offset, model.n_jobs, model.device)
    weights = inputs.read_weights(sample_weight, len(scores))
    return trained.objective.metrics(known_target(model, y, groups, len(scores)), scores, weights)
