"""Losses for counts and amounts, whose score is the logarithm of the mean μ."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.leaf_values import log_ratios
from stagewise.objectives.metrics import Metric, deviance_metrics
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import exp, log, scalar_exp, scalar_log
from stagewise.runtime.jobs import Step
from stagewise.runtime.vectors import Vector, where
from stagewise.tree.grower import Grower


class _TweedieFamily(Regression):
    """Half the deviance, where the variance is μ to the `power`."""

    power: float
    exact_leaves = log_link = models_the_tail = True
    takes_trend = False

    @staticmethod
    def formula(y: Vector, f: Vector, power: float) -> tuple[Vector, Vector, Vector]:
        log_y = log(where(y < 1e-300, 1e-300, y))
        if power == 1:
            mean = exp(f)
            return y * (log_y - f) - y + mean, mean - y, mean
        if power == 2:
            ratio = y * exp(-f)
            return f - log_y + ratio - 1, 1 - ratio, ratio
        observed, expected = y * exp((1 - power) * f), exp((2 - power) * f)
        least = y * exp((1 - power) * log_y) / ((1 - power) * (2 - power))
        loss = least - observed / (1 - power) + expected / (2 - power)
        return loss, expected - observed, (power - 1) * observed + (2 - power) * expected

    def check_values(self, y: Array, argument: str) -> None:
        if self.power == 2 and (y <= 0).any():
            raise ValueError(f"loss={self.name!r} needs every value of {argument} to be positive.")
        if (y < 0).any():
            raise ValueError(f"loss={self.name!r} needs {argument} to hold no negative value.")

    def check_training(self, data: Dataset) -> None:
        if not data.network.allreduce_any(data.target.values.any()):
            raise ValueError(f"loss={self.name!r} needs y to hold a positive value.")

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        """The penalty is the Hessian of a typical positive target, whatever its units."""
        weights = np.where(data.target.values > 0, 1.0 if data.counts is None else data.counts, 0.0)
        hessian = data.global_rows.mean(data.target.values, weights)
        if self.power > 1:
            hessian = scalar_exp((2 - self.power) * scalar_log(hessian))
        return {"l2_regularization": hessian, "max_delta_step": 3.0}

    def bind_gradients(self, rows: Rows) -> Evaluate:
        return rows.bind_pointwise_loss(self.formula, np.array([self.power]))

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        return rows.team.bind(log_ratios, 1, grower.tree, l2, self.power)

    def first_guess(self, data: Dataset) -> Array:
        shift = 0.0 if data.offset is None else data.global_rows.mean(data.offset[:, 0], None)
        return np.array(
            [scalar_log(data.global_rows.mean(data.target.values, data.weights) or 1.0) - shift]
        )

    def predict(self, scores: Array) -> Array:
        return np.exp(scores[:, 0])

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        known = np.zeros(len(y)) if offset is None else offset[:, 0]
        return deviance_metrics(self.name, self.power, y, scores[:, 0], weights, known)

    def export(self, add: Any, scores: Any) -> Any:
        return super().export(add, add("Exp", scores))


class Poisson(_TweedieFamily):
    name, power = "poisson", 1.0
    models_the_tail = False


class Gamma(_TweedieFamily):
    name, power = "gamma", 2.0


class Tweedie(_TweedieFamily):
    name, parameter = "tweedie", "tweedie_power"
    parameter_must_stay = False

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self.power = float(self.value or 1.5)

    def fixed_settings(self) -> dict[str, Any]:
        return {"tweedie_power": self.power}
