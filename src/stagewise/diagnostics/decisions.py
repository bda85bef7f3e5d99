"""A classifier's predictions as questions of yes or no: one for each class, or for each label."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.diagnostics.metrics import Scored
from stagewise.diagnostics.targets import known_values
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.tallies import Tally
from stagewise.runtime.arrays import Array


class Decisions(NamedTuple):
    """The arrays are (rows, classes) or (rows, labels)."""

    names: list[Any]
    actual: Array  # whether the row has it
    predicted: Array  # whether `predict` says so
    probabilities: Array
    weights: Array  # 0 where a label is missing

    def tally(self, position: int | None) -> Tally:
        """Of one class or label; or of all their decisions together."""
        own = np.s_[:, :] if position is None else np.s_[:, position]
        return Tally.of(
            *(each[own].ravel() for each in (self.actual, self.probabilities, self.weights))
        )


def decisions_of(model: Any, rows: Scored, target: int | None = None) -> Decisions:
    """Raises if `target`, the position of a label, is missing in every row."""
    trained = fitted_model(model)
    if trained.objective.task != "classification":
        raise ValueError(f"This needs a classifier, but the model is for {trained.objective.task}.")
    chances, weights = trained.objective.predict(rows.scores), rows.counts[:, None]
    if names := trained.settings.target_names:
        known_values(model, rows.y, target)
        return Decisions(
            list(names), rows.y == 1, chances > 0.5, chances, weights * ~np.isnan(rows.y)
        )
    classes = np.arange(chances.shape[1])
    actual, predicted = (each[:, None] == classes for each in (rows.y, chances.argmax(axis=1)))
    weights = np.broadcast_to(weights, chances.shape)
    return Decisions(model.classes_.tolist(), actual, predicted, chances, weights)
