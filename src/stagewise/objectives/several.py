"""Several targets at once: the sum of their losses, with a score for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.base import Objective
from stagewise.objectives.baselines import base_probabilities
from stagewise.objectives.classification import LogLoss
from stagewise.objectives.leaf_values import newton_steps
from stagewise.objectives.metrics import (
    Metric,
    mean_order_metrics,
    metric,
    order_metrics,
    regression_metrics,
)
from stagewise.objectives.regression import Regression
from stagewise.objectives.spread import mean_and_spread
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log
from stagewise.runtime.jobs import Step
from stagewise.runtime.vectors import Vector
from stagewise.tree.grower import Grower

_DEPTH, _PENALTY = 8, 15.0  # in a default fit
_LEAST_SHARE = 0.02


class _Several(Objective):
    """`y` is (rows, targets), with NaN where one is missing."""

    has_score_axis = True
    why_several_scores = "several targets"

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self.score_names = tuple(parameters["target_names"])
        self.n_scores = len(self.score_names)
        self._known_shares = parameters.get("known_shares", ())

    def check_training(self, data: Dataset) -> None:
        present = data.network.allreduce_max((~np.isnan(data.target.values)).any(axis=0))
        if not present.all():
            name = self.score_names[present.argmin()]
            raise ValueError(f"The target {name!r} is missing in every row of positive weight.")

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """A tree needs room for the splits of every target, and a penalty against the others'.

        Trials would not tell: such trees gain most from being averaged.
        """
        return {
            "max_depth": _DEPTH,
            "l2_regularization": _PENALTY * data.usual_weight,
            "known_shares": tuple(_known_shares(data).tolist()),
        }

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        """A target that few rows have needs a penalty in proportion, or it would lag behind."""
        if not self._known_shares or grower.tree.values.shape[1] == 1:
            return super().bind_leaf_values(rows, grower, l2)
        return rows.team.bind(newton_steps, 1, grower.tree, l2 * np.array(self._known_shares))

    def bind_gradients(self, rows: Rows) -> Evaluate:
        inverse_units = 1 / np.array(self.units or [1.0] * self.n_scores)
        return rows.bind_pointwise_loss(self.formula, inverse_units)

    def guess_is_best(self, data: Dataset) -> bool:
        return True

    @staticmethod
    def by_target(
        y: Array, predicted: Array, weights: Array | None, *more: Array
    ) -> list[tuple[Any, ...]]:
        """The same for each target that any row has, in just the rows that have it."""
        counted = ~np.isnan(y) & (True if weights is None else weights[:, None] > 0)
        return [
            (
                y[rows, at],
                predicted[rows, at],
                None if weights is None else weights[rows],
                *(np.broadcast_to(each, y.shape)[rows, at] for each in more),
            )
            for at, rows in enumerate(counted.T)
            if rows.any()
        ]


class SeveralNumbers(_Several, Regression):
    """Squared error, with each target in units of its standard deviation."""

    exact_leaves = True
    takes_trend = False

    @staticmethod
    def formula(y: Vector, f: Vector, inverse_unit: float) -> tuple[Vector, Vector, float]:
        error = (f - y) * inverse_unit
        return 0.5 * error * error, error, 1.0

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        units = tuple(mean_and_spread(data)[1].tolist())
        return super().automatic_settings(data) | {"score_units": units}

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """A gain is over all rows' Hessians, so a target that few have gets a smaller unit."""
        units = mean_and_spread(data)[1] * np.sqrt(_known_shares(data))
        return super().default_settings(data) | {"score_units": tuple(units.tolist())}

    def first_guess(self, data: Dataset) -> Array:
        return mean_and_spread(data)[0]

    def predict(self, scores: Array) -> Array:
        return scores

    def centres(self, scores: Array) -> Array:
        return scores

    def export(self, add: Any, scores: Any) -> Any:
        return scores

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        known = np.zeros(()) if offset is None else offset
        found = [regression_metrics(*each) for each in self.by_target(y, scores, weights, known)]
        r2 = np.array([each[1:3] for own in found for each in own if each.name == "r2"] or [(1, 0)])
        return [
            metric("scaled_rmse", *np.sqrt(1 - r2).mean(axis=0)),
            metric("r2", *r2.mean(axis=0)),
        ]

    def share_explained(self, y: Any, predicted: Array, weights: Any) -> float:
        """The mean of the targets' R²."""
        r2 = super().share_explained
        return float(np.mean([r2(*each) for each in self.by_target(y, predicted, weights)]))

    def hardness(self, y: Array, scores: Array) -> Array:
        return np.sqrt(np.nansum(np.square((y - scores) / self.units), axis=1))


class SeveralLabels(_Several):
    """Logistic loss, for labels of which a row may have any number."""

    task = "classification"
    bounded_gradient = True
    formula = staticmethod(LogLoss.formula)

    def ignored_parameters(self) -> dict[str, tuple[Any, ...]]:
        return {"class_weight": (None,)}

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        return super().automatic_settings(data) | {"max_delta_step": 3.0}

    def first_guess(self, data: Dataset) -> Array:
        """The log-odds. A label that no row has, or lacks, counts as in half a row."""
        least = 0.5 / max(data.n_distinct, 2)
        shares = data.target_means(data.target.values)
        shares = np.where(shares > 0, np.where(shares < 1, shares, 1 - least), least)
        return array_log(shares / (1 - shares))

    def guess_is_best(self, data: Dataset) -> bool:
        return data.offset is None

    def predict(self, scores: Array) -> Array:
        return expit(scores)

    def export(self, add: Any, scores: Any) -> Any:
        return add("Reciprocal", add("Exp", scores * -1.0) + 1.0)

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        known = ~np.isnan(y) * (np.ones((len(y), 1)) if weights is None else weights[:, None])
        both = (self.predict(scores), np.zeros(y.shape))
        for at in np.flatnonzero(known.any(axis=0)):
            own = None if offset is None else np.broadcast_to(offset, y.shape)[:, at]
            logits = None if own is None else np.c_[np.zeros(len(y)), own]
            both[1][:, at] = base_probabilities(1 * (y[:, at] == 1), logits, known[:, at], 2)[:, 1]
        losses = [np.average(_log_losses(y, each), weights=known) for each in both]
        wrong = [(y == 0) & (each > 0.5) | (y == 1) & (each <= 0.5) for each in both]
        found = [
            metric("log_loss", *map(float, losses)),
            metric("label_accuracy", *(float(np.average(~each, weights=known)) for each in wrong)),
            metric("exact_match", *(exact_match(each, weights) for each in wrong)),
        ]
        labels = self.by_target(y, both[0], weights, both[1])
        return [*found, *mean_order_metrics([order_metrics(*each) for each in labels])]

    def hardness(self, y: Array, scores: Array) -> Array:
        return np.nansum(np.abs(y - self.predict(scores)), axis=1)


def _known_shares(data: Dataset) -> Array:
    """(targets): the rows that have each, over those that have the commonest."""
    counts = data.network.allreduce_sum(np.count_nonzero(~np.isnan(data.target.values), axis=0))
    return np.maximum(counts / counts.max(), _LEAST_SHARE)


def exact_match(wrong: Array, weights: Array | None) -> float:
    """The share of the rows with no label `wrong`."""
    return float(np.average(~wrong.any(axis=1), weights=weights))


def _log_losses(y: Array, positive: Array) -> Array:
    return -xlogy(~np.isnan(y), np.maximum(np.where(y == 1, positive, 1 - positive), 1e-15))


_BY_LOSS = {"squared_error": SeveralNumbers, "log_loss": SeveralLabels}


def several_targets(parameters: Mapping[str, Any]) -> Objective:
    loss = parameters["loss"]
    if not (isinstance(loss, str) and loss in _BY_LOSS):
        raise ValueError(
            f"loss={loss!r} takes one target, but y has {len(parameters['target_names'])} "
            "columns. Keep the default loss, or fit a model to each column."
        )
    return _BY_LOSS[loss](parameters, 0)
