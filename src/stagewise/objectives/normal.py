"""A normal distribution for each row: its mean, and the logarithm of its standard deviation."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from stagewise.backends.interface import Evaluate, HostArrays, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.metrics import Metric, metric
from stagewise.objectives.regression import Regression
from stagewise.objectives.spread import mean_and_spread
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import scalar_exp, scalar_log
from stagewise.runtime.jobs import Step, in_turn
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task

MEAN, LOG_SPREAD = 0, 1  # the scores
_ROWS_PER_TASK = 2048
_HALF_LOG_TAU = math.log(math.tau) / 2
_NARROWEST = -7.0  # ln(spread / the target's own). Where y is constant, the loss has no minimum
_LEAST_VARIANCE = 1e-12
_SPREAD_UNIT = 0.05


class _Rows(NamedTuple):
    target: Array  # (row)
    weights: Array  # (row)
    units: tuple[float, ...]
    narrowest: float  # the floor of ln σ
    is_relative: bool
    variance: Array  # (1): the mean of z² if spreads are relative, and otherwise 1


class Normal(Regression):
    """ln σ + z²/2, with z = (y - μ) / σ. Each score has its own trees.

    The Hessians are the expected ones, 1/σ² and 2, which are positive and have no cross term.

    The spread would follow the training errors down as the mean overfits, and the mean would give
    up on rows with a wide spread. So in a default fit, trees learn only how the spreads compare:
    the loss is that at their best level, which held-out rows set in the end. And rows weigh in the
    mean by 1/σ in place of 1/σ².
    """

    name = "normal"
    is_likelihood = models_the_tail = has_score_axis = True
    why_several_scores = "loss='normal'"
    further_outputs = ("spread",)
    takes_trend = runs_on_gpu = False
    n_scores, score_names, offset_shares = 2, ("mean", "log_spread"), (1.0, 0.0)

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self._narrowest = scalar_log(self.units[MEAN]) + _NARROWEST if self.units else -math.inf
        self._is_relative = parameters.get("relative_spread", False)

    def fixed_settings(self) -> dict[str, Any]:
        return {"multiclass": "per_class"}

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        units = (mean_and_spread(data)[1].item(), 1.0)
        return {"l2_regularization": 1.0, "max_delta_step": 3.0, "score_units": units}

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """The small unit makes the penalty on the spread's leaves that of 200 rows."""
        units = (mean_and_spread(data)[1].item(), _SPREAD_UNIT)
        return {"relative_spread": True, "score_units": units, "max_delta_step": 3 / _SPREAD_UNIT}

    def bind_gradients(self, rows: Rows) -> Evaluate:
        data, team, n_tasks = rows.data, rows.team, -(-rows.data.n_rows // _ROWS_PER_TASK)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        own = _Rows(
            data.target.values, weights, self.units, self._narrowest, self._is_relative, np.ones(1)
        )

        def bind(arrays: HostArrays) -> Step:
            evaluate, places = (
                team.bind(_evaluate, n_tasks, arrays, own),
                allocate_places(team.size),
            )
            if not self._is_relative:
                return evaluate

            def set_variance() -> None:
                mean = take_sum(places, data.network) / data.total_weight
                own.variance[0] = max(mean, _LEAST_VARIANCE)

            return in_turn(
                team.bind(_add_squares, n_tasks, arrays, own, places), set_variance, evaluate
            )

        return rows.bind_host_loss(bind)

    def first_guess(self, data: Dataset) -> Array:
        mean, spread = mean_and_spread(data)
        return np.array([mean.item(), scalar_log(spread.item())])

    def guess_is_best(self, data: Dataset) -> bool:
        return True

    def calibration(self, y: Array, scores: Array, weights: Array | None, shrink: Array) -> Array:
        """The level of the spreads."""
        squares = np.square(shrink * self._standard_errors(y, scores))
        variance = max(float(np.average(squares, weights=weights)), _LEAST_VARIANCE)
        return np.array([0.0, scalar_log(variance) / 2])

    def spreads(self, scores: Array) -> Array:
        return np.exp(np.maximum(scores[:, LOG_SPREAD], self._narrowest))

    def export(self, add: Any, scores: Any) -> Any:
        spreads = add("Exp", add("Max", scores.columns([LOG_SPREAD]), self._narrowest))
        add.output("spread", super().export(add, spreads), np.float64)
        return super().export(add, scores.columns([MEAN]))

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        rest = y if offset is None else y - offset[:, MEAN]
        errors = rest - np.average(rest, weights=weights)
        spread = np.sqrt(np.average(np.square(errors), weights=weights)) or 1.0
        both = [
            (self._standard_errors(y, scores), self.spreads(scores)),
            (errors / spread, spread),
        ]
        losses = (np.average(np.log(s) + z * z / 2, weights=weights) for z, s in both)
        within = (np.average(np.abs(z) <= ndtri(0.95), weights=weights) for z, _ in both)
        return [
            metric("normal_loss", *(each + _HALF_LOG_TAU for each in losses)),
            metric("within_0.9", *within),
            *super().metrics(y, scores, weights, offset),
        ]

    def hardness(self, y: Array, scores: Array) -> Array:
        return np.abs(self._standard_errors(y, scores))

    def _standard_errors(self, y: Array, scores: Array) -> Array:
        return (y - scores[:, MEAN]) / self.spreads(scores)


@Task
def _add_squares(index: int, worker: int, arrays: HostArrays, rows: _Rows, places: Array) -> None:
    """Sum w·z² over one stretch of rows, with the losses as scratch."""
    start, scores = index * _ROWS_PER_TASK, arrays.scores
    for row in range(start, min(start + _ROWS_PER_TASK, len(rows.target))):
        precision = scalar_exp(-max(scores[LOG_SPREAD, row], rows.narrowest))
        z = (scores[MEAN, row] - rows.target[row]) * precision
        arrays.losses[row] = rows.weights[row] * z * z
    add_terms(arrays.losses[start : start + _ROWS_PER_TASK], places[worker])


@Task
def _evaluate(index: int, worker: int, arrays: HostArrays, rows: _Rows) -> None:
    """One stretch of rows. A spread at the floor has no gradient that would take it lower."""
    start, scores = index * _ROWS_PER_TASK, arrays.scores
    (mean_unit, spread_unit), variance = rows.units, rows.variance[0]
    constant = scalar_log(variance) / 2 + _HALF_LOG_TAU
    for row in range(start, min(start + _ROWS_PER_TASK, len(rows.target))):
        log_spread, weight = max(scores[LOG_SPREAD, row], rows.narrowest), rows.weights[row]
        precision = scalar_exp(-log_spread)
        z, slope = (scores[MEAN, row] - rows.target[row]) * precision, mean_unit * precision
        square = z * z / variance
        arrays.losses[row] = weight * (log_spread + square / 2 + constant)
        say = weight if rows.is_relative else weight * slope
        arrays.gradients[MEAN, row], arrays.hessians[MEAN, row] = say * z, say * slope
        pull = 1 - square if log_spread > rows.narrowest else min(1 - square, 0.0)
        arrays.gradients[LOG_SPREAD, row] = weight * pull * spread_unit
        arrays.hessians[LOG_SPREAD, row] = weight * 2 * spread_unit * spread_unit
