"""The smooth losses of gradient boosting."""

from abc import ABC, abstractmethod

import numpy as np

from stagewise.boosting.derivatives import pointwise, softmax_deviance
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import exp, log
from stagewise.runtime.reductions import LANES
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import Vector, magnitude, splat, where


class SmoothLoss(ABC):
    task: Task  # evaluates a block of rows
    parameters = np.zeros(1)  # passed to the task, one for each score
    unit_hessian = False  # the Hessian is 1, so its sums count rows
    bounded = False  # no residual exceeds 1, so no row can dwarf the rest

    @abstractmethod
    def best_constant(self, data: Dataset) -> Array:
        """The scores that minimise the loss over all rows."""


def centred_log_prior(data: Dataset, n_classes: int) -> Array:
    """ln(share of each class), less the mean. A class that is absent counts as half a row."""
    weights = np.bincount(data.target, data.weights, n_classes)
    logs = np.log(np.where(weights > 0, weights, min(0.5, weights[weights > 0].min())))
    return logs - logs.mean()


def _squared_error(y: Vector, f: Vector, _: float) -> tuple[Vector, Vector, Vector]:
    return 0.5 * (y - f) * (y - f), y - f, splat(1.0, LANES)


class SquaredError(SmoothLoss):
    task = pointwise(_squared_error)
    unit_hessian = True

    def best_constant(self, data: Dataset) -> Array:
        return np.array([np.average(data.target, weights=data.weights)])


def _binary_deviance(y: Vector, f: Vector, _: float) -> tuple[Vector, Vector, Vector]:
    sign = 2 * y - 1
    margin = sign * f
    odds = exp(0 - magnitude(f))  # of the less likely class, so that nothing overflows or cancels
    likelier = 1 / (1 + odds)
    wrong = where(margin < 0, likelier, odds * likelier)
    loss = log(1 + odds) - where(margin > 0, 0, margin)
    return loss, sign * wrong, odds * likelier * likelier


class BinaryDeviance(SmoothLoss):
    task = pointwise(_binary_deviance)
    bounded = True

    def best_constant(self, data: Dataset) -> Array:
        return np.diff(centred_log_prior(data, 2))


class SoftmaxDeviance(SmoothLoss):
    task = softmax_deviance
    bounded = True

    def __init__(self, n_classes: int) -> None:
        self._n_classes = n_classes

    def best_constant(self, data: Dataset) -> Array:
        return centred_log_prior(data, self._n_classes)


def smooth_loss(settings: Settings) -> SmoothLoss:
    if settings.loss == "log_loss":
        return SoftmaxDeviance(settings.n_classes) if settings.n_classes > 2 else BinaryDeviance()
    return SquaredError()
