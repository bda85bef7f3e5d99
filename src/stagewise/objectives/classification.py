"""Losses for classes. Two classes have one score, and more have one each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.model.softmax import probabilities
from stagewise.objectives.base import Objective
from stagewise.objectives.baselines import base_probabilities
from stagewise.objectives.metrics import Metric, classification_metrics, led_by
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp, array_log, exp, log
from stagewise.runtime.vectors import Vector, magnitude, where


class Classification(Objective):
    task = "classification"
    softmax_scale, why_several_scores = 1.0, "more than two classes"

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        if n_classes > 2:
            self.n_scores, self.has_score_axis, self.sums_to_zero = n_classes, True, True

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        """Unbounded Newton steps can diverge within a few rounds."""
        return super().automatic_settings(data) | {"max_delta_step": 3.0}

    def count_outcomes(self, data: Dataset) -> float:
        """The rows outside the commonest class."""
        return float(data.n_distinct - data.class_sums(data.evidence).max())

    def predict(self, scores: Array) -> Array:
        return probabilities(scores, self.softmax_scale)

    def export(self, add: Any, scores: Any) -> Any:
        """Here the scores have a column for each class, even for two."""
        return add("Softmax", scores * self.softmax_scale, axis=1)

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        base = self.base_probabilities(y, weights, offset)
        return classification_metrics(y, self.predict(scores), weights, base)

    def base_probabilities(self, y: Array, weights: Array | None, offset: Array | None) -> Array:
        """(rows, classes): those of the baseline."""
        if offset is not None and self.n_classes == 2:
            offset = np.c_[np.zeros(len(y)), offset]
        logits = None if offset is None else self.softmax_scale * offset
        return base_probabilities(y, logits, weights, self.n_classes)

    def hardness(self, y: Array, scores: Array) -> Array:
        return 1 - self.predict(scores)[np.arange(len(y)), y]

    def _centred_log_prior(self, data: Dataset, weights: Array | None) -> Array:
        """ln(share of each class), less the mean. A class that is absent counts as half a row."""
        sums = data.class_sums(weights)
        logs = array_log(np.where(sums > 0, sums, min(0.5, sums[sums > 0].min())))
        return logs - logs.mean()


class LogLoss(Classification):
    """The deviance: logistic for two classes, and softmax for more."""

    name = "log_loss"
    bounded_gradient = True

    @staticmethod
    def formula(y: Vector, f: Vector, _: float) -> tuple[Vector, Vector, Vector]:
        sign = 2 * y - 1
        margin = sign * f
        odds = exp(-magnitude(f))  # of the less likely class: nothing overflows or cancels
        likelier = 1 / (1 + odds)
        wrong = where(margin < 0, likelier, odds * likelier)
        loss = log(1 + odds) - where(margin > 0, 0, margin)
        return loss, -sign * wrong, odds * likelier * likelier

    def bind_gradients(self, rows: Rows) -> Evaluate:
        return super().bind_gradients(rows) if self.n_classes == 2 else rows.bind_softmax_loss()

    def first_guess(self, data: Dataset) -> Array:
        logs = self._centred_log_prior(data, data.weights)
        return np.diff(logs) if self.n_classes == 2 else logs

    def guess_is_best(self, data: Dataset) -> bool:
        return data.offset is None


class Exponential(Classification):
    """exp(-y f) for two classes, and exp(-f_y / (K - 1)) for more."""

    name = "exponential"
    reweighs = True

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self.softmax_scale = 2.0 if n_classes == 2 else 1 / (n_classes - 1)

    def ignored_parameters(self) -> dict[str, tuple[Any, ...]]:
        return {
            "criterion": ("newton",),
            "monotonic_cst": (None,),
            "multiclass": ("auto", "shared", "per_class" if self.n_classes == 2 else "shared"),
            "l1_regularization": (0,),
            "l2_regularization": ("auto", 0),
            "min_split_gain": (0,),
            "min_child_weight": ("auto", 0),
            "max_delta_step": ("auto", None),
        }

    def fixed_settings(self) -> dict[str, Any]:
        """With more than two classes the exact criterion is zero whenever a child lacks one."""
        return {
            "criterion": "exponential" if self.n_classes == 2 else "gini",
            "multiclass": "shared",
            "l2_regularization": 0.0,
            "min_child_weight": 0.0,
            "max_delta_step": None,
        }

    def prior(self, data: Dataset, weights: Array | None) -> Array:
        """The constant that minimises the loss under these weights."""
        scores = (self.n_classes - 1) * self._centred_log_prior(data, weights)
        return scores[1:] if self.n_classes == 2 else scores

    def first_guess(self, data: Dataset) -> Array:
        if data.offset is None:
            return self.prior(data, data.weights)
        logs = self.log_losses(data.target.values, data.offset)  # what is left to fit
        weights = array_exp(logs - data.network.allreduce_max(logs.max(initial=-np.inf)))
        return self.prior(data, weights if data.weights is None else weights * data.weights)

    def guess_is_best(self, data: Dataset) -> bool:
        return True

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        """This loss is a bound on the error, which is what AdaBoost sets out to lower."""
        return led_by("accuracy", super().metrics(y, scores, weights, offset))

    def hardness(self, y: Array, scores: Array) -> Array:
        """The root of the weight, so that no single round's heaviest row decides the order."""
        return np.sqrt(softmax(self.log_losses(y, scores)))

    def log_losses(self, y: Array, scores: Array) -> Array:
        """The logarithm of each row's loss."""
        by_class = np.c_[-scores, scores] if self.n_classes == 2 else scores
        return -by_class[np.arange(len(y)), y] / (self.n_classes - 1)
