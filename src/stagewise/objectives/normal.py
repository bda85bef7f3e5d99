"""A normal distribution for each row: its mean, and the logarithm of its standard deviation."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from stagewise.backends.interface import Evaluate, HostArrays, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.metrics import Metric, metric
from stagewise.objectives.regression import Regression
from stagewise.objectives.spread import mean_and_spread
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import scalar_exp, scalar_log
from stagewise.runtime.jobs import Step
from stagewise.runtime.tasks import Task

MEAN, LOG_SPREAD = 0, 1  # the scores
_ROWS_PER_TASK = 2048
_HALF_LOG_TAU = math.log(math.tau) / 2
_NARROWEST = -7.0  # ln(spread / the target's own). Where y is constant, the loss has no minimum


class Normal(Regression):
    """ln σ + z²/2, with z = (y - μ) / σ. Each score has its own trees.

    The Hessians are the expected ones, 1/σ² and 2, which are positive and have no cross term.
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

    def fixed_settings(self) -> dict[str, Any]:
        return {"multiclass": "per_class"}

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        units = (mean_and_spread(data)[1].item(), 1.0)
        return {"l2_regularization": 1.0, "max_delta_step": 3.0, "score_units": units}

    def bind_gradients(self, rows: Rows) -> Evaluate:
        data = rows.data
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        given = (data.target.values, weights, self.units[MEAN], self._narrowest)

        def bind(arrays: HostArrays) -> Step:
            return rows.team.bind(_evaluate, -(-data.n_rows // _ROWS_PER_TASK), arrays, *given)

        return rows.bind_host_loss(bind)

    def first_guess(self, data: Dataset) -> Array:
        mean, spread = mean_and_spread(data)
        return np.array([mean.item(), scalar_log(spread.item())])

    def guess_is_best(self, data: Dataset) -> bool:
        return True

    def calibration(self, y: Array, scores: Array, weights: Array | None) -> Array:
        """The errors of the training rows are smaller than those of new ones."""
        squares = np.square(self._standard_errors(y, scores))
        return np.array([0.0, scalar_log(float(np.average(squares, weights=weights)) or 1) / 2])

    def spreads(self, scores: Array) -> Array:
        return np.exp(np.maximum(scores[:, LOG_SPREAD], self._narrowest))

    def export(self, add: Any, scores: Any) -> Any:
        spreads = add("Exp", add("Max", scores.columns([LOG_SPREAD]), self._narrowest))
        add.output("spread", super().export(add, spreads), np.float64)
        return super().export(add, scores.columns([MEAN]))

    def metrics(self, y: Array, scores: Array, weights: Array | None) -> list[Metric]:
        mean = np.average(y, weights=weights)
        spread = np.sqrt(np.average(np.square(y - mean), weights=weights)) or 1.0
        both = [
            (self._standard_errors(y, scores), self.spreads(scores)),
            ((y - mean) / spread, spread),
        ]
        losses = (np.average(np.log(s) + z * z / 2, weights=weights) for z, s in both)
        within = (np.average(np.abs(z) <= ndtri(0.95), weights=weights) for z, _ in both)
        return [
            *super().metrics(y, scores, weights),
            metric("normal_loss", *(float(each + _HALF_LOG_TAU) for each in losses)),
            metric("within_0.9", *map(float, within)),
        ]

    def hardness(self, y: Array, scores: Array) -> Array:
        return np.abs(self._standard_errors(y, scores))

    def _standard_errors(self, y: Array, scores: Array) -> Array:
        return (y - scores[:, MEAN]) / self.spreads(scores)


@Task
def _evaluate(
    index: int,
    worker: int,
    arrays: HostArrays,
    target: Array,
    weights: Array,
    unit: float,
    narrowest: float,
) -> None:
    """One stretch of rows. A spread at the floor has no gradient that would take it lower."""
    scores, gradients, hessians = arrays.scores, arrays.gradients, arrays.hessians
    for row in range(index * _ROWS_PER_TASK, min((index + 1) * _ROWS_PER_TASK, len(target))):
        log_spread, weight = max(scores[LOG_SPREAD, row], narrowest), weights[row]
        precision = scalar_exp(-log_spread)
        z, slope = (scores[MEAN, row] - target[row]) * precision, unit * precision
        arrays.losses[row] = weight * (log_spread + 0.5 * z * z + _HALF_LOG_TAU)
        gradients[MEAN, row], hessians[MEAN, row] = weight * z * slope, weight * slope * slope
        pull = 1 - z * z if log_spread > narrowest else min(1 - z * z, 0.0)
        gradients[LOG_SPREAD, row], hessians[LOG_SPREAD, row] = weight * pull, weight * 2
