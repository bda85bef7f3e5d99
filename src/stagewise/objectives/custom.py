"""Objectives for the losses that users write."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stagewise.backends.interface import Evaluate, Rows
from stagewise.objectives.base import Objective
from stagewise.objectives.classification import Classification
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array


class _Custom(Objective):
    models_the_tail = True  # for all that we know

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self._loss = parameters["loss"]  # a `Loss`

    def bind_gradients(self, rows: Rows) -> Evaluate:
        y = rows.data.target.values.astype(np.int64 if self.n_classes else np.float64)
        y.flags.writeable = False

        def evaluate(by_score: Array) -> tuple[Array, Array, Array]:
            scores = (by_score[:, 0] if self.n_scores == 1 else by_score).view()
            scores.flags.writeable = False
            gradients, hessians = (
                _checked(each, scores.shape) for each in self._loss.derivatives(y, scores)
            )
            if hessians.min() < 0:
                raise ValueError("The custom loss gave a negative Hessian.")
            return _checked(self._loss.loss(y, scores), y.shape), gradients, hessians

        return rows.bind_host_loss(evaluate)


class CustomClassification(_Custom, Classification):
    pass


class CustomRegression(_Custom, Regression):
    def predict(self, scores: Array) -> Array:
        has_link = hasattr(self._loss, "inverse_link")
        return self._loss.inverse_link(scores[:, 0]) if has_link else scores[:, 0]

    def export(self, add: Any, scores: Any) -> Any:
        if hasattr(self._loss, "inverse_link"):
            raise ValueError("to_onnx cannot export the inverse_link of a custom loss.")
        return super().export(add, scores)


def _checked(values: Array, shape: tuple[int, ...]) -> Array:
    if np.shape(values) not in (shape, ()):
        raise ValueError(f"The custom loss gave the shape {np.shape(values)}, not {shape}.")
    return np.broadcast_to(values, shape)
