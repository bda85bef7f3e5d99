"""Losses whose scores are in the target's own units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import huber

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.base import Objective
from stagewise.objectives.baselines import own_and_least_loss
from stagewise.objectives.metrics import (
    Metric,
    led_by,
    metric,
    quantile_metrics,
    regression_metrics,
    weighted_quantile,
)
from stagewise.objectives.order_statistics import LeafErrors
from stagewise.objectives.spread import safe_leaf_weight, usual_deviation
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import exp, log
from stagewise.runtime.jobs import Step
from stagewise.runtime.vectors import Vector, magnitude, where
from stagewise.tree.grower import Grower

_HUBER_DEVIATIONS = 1.345 / 0.6745  # in median absolute deviations: 95% efficient on normal noise
_TIED_SHARE, _PAST_TIES = 0.05, 0.03  # of the rows; of the usual error
_LOG_COSH_FLOOR = 0.2  # in median absolute deviations


class Regression(Objective):
    task = "regression"
    takes_trend = True

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        known = 0.0 if offset is None else offset[:, 0]
        return regression_metrics(y, self.predict(scores), weights, known)

    def share_explained(self, y: Any, predicted: Array, weights: Any) -> float:
        """The estimator's `score`: R²."""
        from sklearn.metrics import r2_score  # which is slow to import

        return float(r2_score(y, predicted, sample_weight=weights))

    def centres(self, scores: Array) -> Array:
        """(rows, targets): what errors are measured from. Of several quantiles, the middle one."""
        return np.median(self.predict(scores).reshape(len(scores), -1), axis=1, keepdims=True)

    def possible_signs(self, data: Dataset) -> Array:
        """(2, targets): whether a bound on each may be negative, and whether positive.

        A target that never changed its sign, such as a count, is not taken across zero. What is
        added to an offset may have either sign.
        """
        targets = data.target.by_score
        seen = data.network.allreduce_max(np.array([(targets < 0).any(1), (targets > 0).any(1)]))
        return seen | (data.offset is not None and not self.log_link)

    def errors(self, y: Array, scores: Array) -> Array:
        """(rows, targets), or (rows, quantiles)."""
        return y.reshape(len(y), -1) - self.centres(scores)

    def calibration(self, y: Array, scores: Array, weights: Array | None, shrink: Array) -> Array:
        """(scores): what a default fit adds to its baseline, going by these held-out rows.

        The model's `errors` scatter `shrink` times as much as those of these scores.
        """
        return np.zeros(self.n_scores)

    def hardness(self, y: Array, scores: Array) -> Array:
        return np.abs(y - self.centres(scores)[:, 0])


class SquaredError(Regression):
    name = "squared_error"
    unit_hessian = exact_leaves = True

    @staticmethod
    def formula(y: Vector, f: Vector, _: float) -> tuple[Vector, Vector, float]:
        return 0.5 * (y - f) * (y - f), f - y, 1.0


class _OrderStatistic(Regression):
    """A loss whose leaves are quantiles of their errors, or near one."""

    unit_hessian = exact_leaves = leaves_ignore_gradients = linear_tails = True
    _shares: tuple[float, ...] = (0.5,)  # of the errors that lie below a leaf's values

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        """Such a leaf resists outliers only while they are a minority in it."""
        least = safe_leaf_weight(data, off_centre=self._shares != (0.5,))
        return super().automatic_settings(data) | {"min_child_weight": least}


class AbsoluteError(_OrderStatistic):
    name = "absolute_error"
    bounded_gradient = True

    @staticmethod
    def formula(y: Vector, f: Vector, _: float) -> tuple[Vector, Vector, float]:
        return magnitude(y - f), where(y > f, -1, where(y < f, 1, 0)), 1.0

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        return LeafErrors(rows, grower).bind_quantiles(self._shares)

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        return led_by("mae", super().metrics(y, scores, weights, offset))


class Huber(_OrderStatistic):
    name, parameter = "huber", "huber_delta"
    parameter_must_stay = False

    @staticmethod
    def formula(y: Vector, f: Vector, delta: float) -> tuple[Vector, Vector, float]:
        gradient = where(f - y > delta, delta, where(f - y < -delta, -delta, f - y))
        return gradient * (f - y - 0.5 * gradient), gradient, 1.0

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        delta = _HUBER_DEVIATIONS * usual_deviation(data)
        return super().automatic_settings(data) | {"huber_delta": delta}

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        return LeafErrors(rows, grower).bind_huber_centres(float(self.value))

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        both = own_and_least_loss(lambda f: huber(self.value, y - f[:, 0]), scores, weights, offset)
        return [metric("huber_loss", *both), *super().metrics(y, scores, weights, offset)]


class LogCosh(Regression):
    """ln cosh(f - y): squared for small errors, and absolute for those well over 1."""

    name = "log_cosh"
    bounded_gradient = linear_tails = True

    @staticmethod
    def formula(y: Vector, f: Vector, floor: float) -> tuple[Vector, Vector, Vector]:
        """The true Hessian vanishes for large errors e, and Newton steps would fly off.

        tanh(e) / e stands in for it: the least curvature of a parabola that lies above the loss.
        In large units that is 1 / |e|, so a row that happens to fit would outweigh its whole leaf.
        An error below `floor` therefore has the Hessian 1 / floor.
        """
        size, square = magnitude(f - y), (f - y) * (f - y)
        decay, is_small = exp(-2 * size), size < 1e-3  # then series avoid cancellation
        loss = where(is_small, square / 2 * (1 - square / 6), size + log((1 + decay) / 2))
        ratio = where(is_small, 1 - square / 3, (1 - decay) / (1 + decay) / size)
        return loss, ratio * (f - y), where(ratio * floor > 1, 1 / floor, ratio)

    def bind_gradients(self, rows: Rows) -> Evaluate:
        floor = max(_LOG_COSH_FLOOR * usual_deviation(rows.data), 1.0)
        return rows.bind_pointwise_loss(self.formula, np.array([floor]))

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        hessian = 1 / max(usual_deviation(data), 1)
        return super().automatic_settings(data) | {"l2_regularization": hessian}

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        def losses(f: Array) -> Array:
            return np.logaddexp(y - f[:, 0], f[:, 0] - y) - np.log(2)

        both = own_and_least_loss(losses, scores, weights, offset)
        return [metric("log_cosh_loss", *both), *super().metrics(y, scores, weights, offset)]


class Quantile(_OrderStatistic):
    """Pinball loss. A list of quantiles has a score for each, all served by one tree."""

    name, parameter = "quantile", "quantile"
    bounded_gradient = models_the_tail = True
    why_several_scores = "a list of quantiles"

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        if np.ndim(self.value):
            self.value = self._shares = tuple(map(float, self.value))
            self.n_scores, self.has_score_axis, self.sorts_scores = len(self.value), True, True
            self.score_names = tuple(f"quantile_{share}" for share in self.value)
        else:
            self.value = float(self.value or 0.5)
            self._shares = (self.value,)
        sign = parameters.get("target_sign", 0)
        self._limits = (0.0 if sign > 0 else -np.inf, 0.0 if sign < 0 else np.inf)

    @staticmethod
    def formula(y: Vector, f: Vector, quantile: float) -> tuple[Vector, Vector, float]:
        gradient = where(y > f, -quantile, where(y < f, 1 - quantile, 0))
        return gradient * (f - y), gradient, 1.0

    def fixed_settings(self) -> dict[str, Any]:
        return {"quantile": self.value}

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """Calibration must not take a count below zero."""
        has_negative, has_positive = self.possible_signs(data)[:, 0].tolist()
        return {"target_sign": has_positive - has_negative}

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        return LeafErrors(rows, grower).bind_quantiles(self._shares)

    def errors(self, y: Array, scores: Array) -> Array:
        return y[:, None] - np.sort(scores, axis=1)

    def calibration(self, y: Array, scores: Array, weights: Array | None, shrink: Array) -> Array:
        """Trees that fit a quantile leave too many new rows beyond it."""
        ranks = np.minimum(np.multiply(self._shares, (len(y) + 1) / len(y)), 1)
        by_score = zip(self.errors(y, scores).T, ranks, strict=True)
        middles, shifts = np.transpose(
            [weighted_quantile(own, [0.5, at], weights) for own, at in by_score]
        )
        if np.unique(y, return_counts=True)[1].max() < _TIED_SHARE * len(y):
            return middles + shrink * (shifts - middles)
        # Predictions only come near a value that many rows share. Just inside it, all would miss.
        usual_error = np.abs(self.errors(y, scores) - middles).mean(axis=0)
        return shifts + _PAST_TIES * usual_error * np.sign(np.subtract(self._shares, 0.5))

    def predict(self, scores: Array) -> Array:
        """Several quantiles are sorted, which only ever lowers their loss."""
        return (np.sort(scores, axis=1) if self.sorts_scores else scores[:, 0]).clip(*self._limits)

    def export(self, add: Any, scores: Any) -> Any:
        scores = scores.clip(*self._limits)
        if not self.sorts_scores:
            return super().export(add, scores)
        return add("TopK", scores, [self.n_scores], n_outputs=2, largest=0)

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        predicted, known = (
            self.predict(scores).reshape(scores.shape),
            0.0 if offset is None else offset,
        )
        return quantile_metrics(y, predicted, weights, self._shares, known)

    def share_explained(self, y: Any, predicted: Array, weights: Any) -> float:
        """For a list of quantiles, the mean share of their pinball loss."""
        from sklearn.metrics import d2_pinball_score

        if not self.has_score_axis:
            return super().share_explained(y, predicted, weights)
        shares = [
            d2_pinball_score(y, own, sample_weight=weights, alpha=each)
            for each, own in zip(self._shares, predicted.T, strict=True)
        ]
        return float(np.mean(shares))
