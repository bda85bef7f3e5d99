"""Losses that users write."""

import numpy as np

from stagewise.boosting.derivatives import Derivatives
from stagewise.boosting.losses import Objective
from stagewise.boosting.rows import BLOCK, Rows, padded
from stagewise.boosting.user_loss import Loss
from stagewise.runtime.arrays import Array
from stagewise.runtime.summation import add_terms, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Call


class NotFinite(ValueError):
    pass


class CustomObjective(Objective):
    exact_leaves = False

    def __init__(self, loss: Loss) -> None:
        self._loss = loss

    def evaluator(self, rows: Rows, into: Derivatives) -> Call:
        data = rows.data
        y = data.target.astype(np.int64 if data.has_classes else np.float64)
        weights = 1.0 if data.weights is None else data.weights
        scores = (rows.scores[:, 0] if rows.scores.shape[1] == 1 else rows.scores).view()
        y.flags.writeable = scores.flags.writeable = False
        losses = padded(np.zeros(len(y)))
        add_losses = rows.team.bind(_add_losses, rows.n_blocks, losses, into.losses)

        def evaluate() -> None:
            gradients, hessians = (
                _checked(each, scores.shape) for each in self._loss.derivatives(y, scores)
            )
            if hessians.min() < 0:
                raise ValueError("The custom loss gave a negative Hessian.")
            np.multiply(gradients.T, weights, out=into.gradients[:, : len(y)])
            np.multiply(hessians.T, weights, out=into.hessians[:, : len(y)])
            losses[:] = _checked(self._loss.loss(y, scores), y.shape) * weights
            add_losses()
            into.largest[:, 0, 0] = np.maximum(
                into.gradients.max(axis=1), -into.gradients.min(axis=1)
            )
            into.largest[:, 1:, 0] = into.hessians.max(axis=1, keepdims=True)

        def evaluate_if_finite() -> None:
            if len(y):
                evaluate()
            if rows.network.allreduce_any(not np.isfinite(into.largest).all()):
                take_sum(into.losses, rows.network)
                raise NotFinite("The custom loss gave a derivative that is NaN or infinite.")

        return evaluate_if_finite


@Task
def _add_losses(block: int, worker: int, losses: Array, places: Array) -> None:
    add_terms(losses[block * BLOCK :][:BLOCK], places[worker])


def _checked(values: Array, shape: tuple[int, ...]) -> Array:
    if np.shape(values) not in (shape, ()):
        raise ValueError(f"The custom loss gave the shape {np.shape(values)}, not {shape}.")
    return np.broadcast_to(values, shape)
