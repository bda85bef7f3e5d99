"""The losses of gradient boosting. A loss is a formula for a row, and a rule for a leaf."""

from typing import ClassVar

import numpy as np

from stagewise.boosting.derivatives import Derivatives, pointwise, softmax_deviance
from stagewise.boosting.leaf_values import log_ratios, newton_steps
from stagewise.boosting.order_statistics import LeafErrors
from stagewise.boosting.rows import Rows
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log, exp, log, scalar_log
from stagewise.runtime.reductions import LANES
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Call
from stagewise.runtime.vectors import Vector, magnitude, splat, where
from stagewise.tree.shape import Shape

Terms = tuple[Vector, Vector, Vector]  # the loss, the gradient, the Hessian


class Objective:
    task: ClassVar[Task]  # evaluates a block of rows
    unit_hessian = False  # the Hessian is 1, so its sums count rows
    bounded = False  # no gradient is far beyond the usual ones
    exact_leaves = True  # a leaf's value is its minimiser, not a step towards it

    def __init__(self, *parameters: float) -> None:
        self.parameters = np.array(parameters or [0], float)  # for the formula, by score

    def evaluator(self, rows: Rows, into: Derivatives) -> Call:
        return rows.team.bind(self.task, rows.n_blocks, into, self.parameters)

    def leaf_rule(self, rows: Rows, shape: Shape, leaves: Array, l2: float) -> Call:
        """A call that fills `shape.values`."""
        return rows.team.bind(newton_steps, 1, shape, l2)

    def first_guess(self, data: Dataset, n_scores: int) -> Array:
        """Where the search for the best constant starts."""
        return np.zeros(n_scores)


def centred_log_prior(data: Dataset, n_classes: int) -> Array:
    """ln(share of each class), less the mean. A class that is absent counts as half a row."""
    weights = data.class_sums(data.weights, n_classes)
    logs = array_log(np.where(weights > 0, weights, min(0.5, weights[weights > 0].min())))
    return logs - logs.mean()


def _binary_deviance(y: Vector, f: Vector, _: float) -> Terms:
    sign = 2 * y - 1
    margin = sign * f
    odds = exp(0 - magnitude(f))  # of the less likely class, so that nothing overflows or cancels
    likelier = 1 / (1 + odds)
    wrong = where(margin < 0, likelier, odds * likelier)
    loss = log(1 + odds) - where(margin > 0, 0, margin)
    return loss, (0 - sign) * wrong, odds * likelier * likelier


class BinaryDeviance(Objective):
    task = pointwise(_binary_deviance)
    bounded, exact_leaves = True, False

    def first_guess(self, data: Dataset, n_scores: int) -> Array:
        return np.diff(centred_log_prior(data, 2))


class SoftmaxDeviance(Objective):
    task = softmax_deviance
    bounded, exact_leaves = True, False

    def first_guess(self, data: Dataset, n_scores: int) -> Array:
        return centred_log_prior(data, n_scores)


def _squared_error(y: Vector, f: Vector, _: float) -> Terms:
    return 0.5 * (y - f) * (y - f), f - y, splat(1.0, LANES)


class SquaredError(Objective):
    task = pointwise(_squared_error)
    unit_hessian = True


def _pinball(y: Vector, f: Vector, quantile: float) -> Terms:
    slope = where(y > f, quantile, where(y < f, quantile - 1, splat(0.0, LANES)))
    return slope * (y - f), 0 - slope, splat(1.0, LANES)


class Pinball(Objective):
    """One score for each quantile, all served by one tree."""

    task = pointwise(_pinball)
    unit_hessian = bounded = True

    def leaf_rule(self, rows: Rows, shape: Shape, leaves: Array, l2: float) -> Call:
        errors = LeafErrors(rows, leaves)

        def set_quantiles() -> None:
            n_leaves = shape.n_leaves.item()
            for score, quantile in enumerate(self.parameters.tolist()):
                shape.values[:n_leaves, score] = errors.quantiles(n_leaves, score, quantile)

        return set_quantiles


def _absolute_error(y: Vector, f: Vector, _: float) -> Terms:
    sign = where(y > f, -1, where(y < f, 1, splat(0.0, LANES)))
    return magnitude(y - f), sign, splat(1.0, LANES)


class AbsoluteError(Pinball):
    task = pointwise(_absolute_error)


def _huber(y: Vector, f: Vector, delta: float) -> Terms:
    pull = where(y - f > delta, delta, where(y - f < -delta, -delta, y - f))
    return pull * (y - f - 0.5 * pull), 0 - pull, splat(1.0, LANES)


class Huber(Objective):
    task = pointwise(_huber)
    unit_hessian = True

    def leaf_rule(self, rows: Rows, shape: Shape, leaves: Array, l2: float) -> Call:
        errors = LeafErrors(rows, leaves)

        def set_centres() -> None:
            n_leaves = shape.n_leaves.item()
            shape.values[:n_leaves, 0] = errors.huber_centres(n_leaves, self.parameters.item())

        return set_centres


def _tweedie(y: Vector, f: Vector, power: float) -> Terms:
    """Half the deviance, for the mean μ = exp(f). Power 1 is Poisson, and power 2 is gamma."""
    log_y = log(where(y < 1e-300, 1e-300, y))
    if power == 1:
        observed, expected = y, exp(f)
        loss = y * (log_y - f) - y + expected
    elif power == 2:
        observed, expected = y * exp(0 - f), splat(1.0, LANES)
        loss = f - log_y + observed - 1
    else:
        observed, expected = y * exp((1 - power) * f), exp((2 - power) * f)
        least = y * exp((1 - power) * log_y) / ((1 - power) * (2 - power))
        loss = least - observed / (1 - power) + expected / (2 - power)
    return loss, expected - observed, (power - 1) * observed + (2 - power) * expected


class Tweedie(Objective):
    task = pointwise(_tweedie)

    def leaf_rule(self, rows: Rows, shape: Shape, leaves: Array, l2: float) -> Call:
        return rows.team.bind(log_ratios, 1, shape, l2, self.parameters.item())

    def first_guess(self, data: Dataset, n_scores: int) -> Array:
        shift = 0.0 if data.offset is None else data.global_rows.mean(data.offset[:, 0], None)
        return np.array(
            [scalar_log(data.global_rows.mean(data.target, data.weights) or 1.0) - shift]
        )
