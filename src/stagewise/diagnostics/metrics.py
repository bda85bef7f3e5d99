"""A model's metrics on labelled rows."""

from typing import Any

from stagewise.estimators import inputs
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import Metric
from stagewise.runtime.arrays import Array


def evaluate(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
) -> list[Metric]:
    trained = fitted_model(model)
    scores, weights = trained.predict(X, offset, model.n_jobs, model.device), None
    if sample_weight is not None:
        weights = inputs.read_numbers(sample_weight, "sample_weight", len(scores))
    return trained.objective.metrics(read_target(model, y, len(scores)), scores, weights)


def read_target(model: Any, y: Any, n_rows: int) -> Array:
    """As the model's objective takes it: values, or the numbers of classes."""
    if len(classes := fitted_model(model).fitted.classes):
        return inputs.number_classes(inputs.read_labels(y, "y", n_rows), classes, "y")
    return inputs.read_values(y, "y", n_rows)
