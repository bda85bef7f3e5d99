"""Objectives for the losses that users write."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stagewise.backends.interface import Evaluate, HostArrays, NotFinite, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.base import Objective
from stagewise.objectives.baselines import own_and_least_loss
from stagewise.objectives.classification import Classification
from stagewise.objectives.metrics import Metric, metric
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array


class _Custom(Objective):
    models_the_tail = True  # for all that we know
    runs_on_gpu = False

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self._loss = parameters["loss"]  # a `Loss`

    def bind_gradients(self, rows: Rows) -> Evaluate:
        y = rows.data.target.values.astype(np.int64 if self.n_classes else np.float64)
        y.flags.writeable = False
        return rows.bind_host_loss(lambda arrays: partial(self._evaluate, y, arrays, rows.data))

    def _evaluate(self, y: Array, arrays: HostArrays, data: Dataset) -> None:
        own, weights = slice(data.n_rows), 1.0 if data.weights is None else data.weights
        scores = arrays.scores[0, own] if self.n_scores == 1 else arrays.scores[:, own].T
        scores.flags.writeable, is_finite = False, True
        if data.n_rows:
            gradients, hessians = (
                _checked(each, scores.shape) for each in self._loss.derivatives(y, scores)
            )
            if hessians.min() < 0:
                raise ValueError("The custom loss gave a negative Hessian.")
            arrays.losses[own] = _checked(self._loss.loss(y, scores), y.shape) * weights
            np.multiply(gradients.T, weights, out=arrays.gradients[:, own])
            np.multiply(hessians.T, weights, out=arrays.hessians[:, own])
            is_finite = bool(np.isfinite(gradients).all() and np.isfinite(hessians).all())
        if data.network.allreduce_any(not is_finite):
            raise NotFinite("The custom loss gave a derivative that is NaN or infinite.")

    def _own_metric(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None
    ) -> Metric:
        y = y.astype(np.int64 if self.n_classes else np.float64)

        def losses(at: Array) -> Array:
            return _checked(self._loss.loss(y, at[:, 0] if self.n_scores == 1 else at), y.shape)

        return metric("custom_loss", *own_and_least_loss(losses, scores, weights, offset))


class CustomClassification(_Custom, Classification):
    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        return [
            self._own_metric(y, scores, weights, offset),
            *super().metrics(y, scores, weights, offset),
        ]


class CustomRegression(_Custom, Regression):
    def predict(self, scores: Array) -> Array:
        has_link = hasattr(self._loss, "inverse_link")
        return self._loss.inverse_link(scores[:, 0]) if has_link else scores[:, 0]

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        """Behind a link of the user's, an offset is not in the target's units."""
        own = self._own_metric(y, scores, weights, offset)
        if offset is not None and hasattr(self._loss, "inverse_link"):
            return [own]
        return [own, *super().metrics(y, scores, weights, offset)]

    def export(self, add: Any, scores: Any) -> Any:
        if hasattr(self._loss, "inverse_link"):
            raise ValueError("to_onnx cannot export the inverse_link of a custom loss.")
        return super().export(add, scores)


def _checked(values: Array, shape: tuple[int, ...]) -> Array:
    if np.shape(values) not in (shape, ()):
        raise ValueError(f"The custom loss gave the shape {np.shape(values)}, not {shape}.")
    return np.broadcast_to(values, shape)
