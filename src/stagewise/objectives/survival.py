"""Losses for censored lifetimes. The score is a risk: the higher, the sooner the event."""

from abc import abstractmethod
from typing import Any

import numpy as np

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.data.hazards import breslow, efron
from stagewise.model.survival_curves import CoxCurves, Curves, LogLogisticCurves
from stagewise.objectives.base import Objective
from stagewise.objectives.concordance import concordance
from stagewise.objectives.log_logistic import fit_log_logistic, mean_loss
from stagewise.objectives.metrics import Metric, metric
from stagewise.objectives.partial_likelihood import bind_partial_likelihood, partial_likelihood
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log, exp, log
from stagewise.runtime.network import LOCAL, Network
from stagewise.runtime.vectors import Vector, magnitude, where

_MOST_STEPS = 4096  # of a baseline hazard
_SAMPLE_ROWS = 50_000


class Survival(Objective):
    """`y` is (rows, 2), as in `Lifetimes`."""

    task = "survival"
    is_likelihood = models_the_tail = True

    def check_training(self, data: Dataset) -> None:
        if not self.count_outcomes(data):
            raise ValueError("y holds no event: every row of positive weight is censored.")

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        return {"l2_regularization": 1.0, "max_delta_step": 3.0}

    def count_outcomes(self, data: Dataset) -> float:
        """The events."""
        events = data.target.values[:, 1]
        return data.global_rows.sum(events if data.evidence is None else events * data.evidence)

    def share_with_loss(self, data: Dataset) -> float:
        return data.global_rows.mean(data.target.values[:, 1], data.weights) or 1.0

    @abstractmethod
    def curves(self, y: Array, scores: Array, weights: Array | None) -> Curves:
        """Those that fit these rows best."""

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        base = 0.5 if offset is None else concordance(y, offset[:, 0], weights)
        return [metric("harrell_c", concordance(y, scores[:, 0], weights), base)]

    def hardness(self, y: Array, scores: Array) -> Array:
        """The size of the martingale residual: the event, less the events expected by then."""
        risks = scores[:, 0] - scores.max()
        return np.abs(y[:, 1] - breslow(y, risks, None).at(y[:, 0]) * np.exp(risks))


class Cox(Survival):
    """Minus the logarithm of Cox's partial likelihood, with Breslow's rule for ties."""

    name = "cox"
    runs_on_gpu = runs_on_cluster = False

    def bind_gradients(self, rows: Rows) -> Evaluate:
        return rows.bind_host_loss(lambda arrays: bind_partial_likelihood(arrays, rows))

    def guess_is_best(self, data: Dataset) -> bool:
        """A constant changes nothing."""
        return True

    def curves(self, y: Array, scores: Array, weights: Array | None) -> Curves:
        centre = float(np.median(scores))
        return CoxCurves(centre, *efron(y, scores[:, 0] - centre, weights).thinned(_MOST_STEPS))

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        both = (scores, 0 * scores if offset is None else offset)
        losses = (partial_likelihood(y, each[:, 0], weights) for each in both)
        return [*super().metrics(y, scores, weights, offset), metric("cox_loss", *losses)]


class AcceleratedFailureTime(Survival):
    """ln T = -f + σ·ε, where ε is logistic. So exp(-f) is the median time."""

    name, parameter = "aft", "aft_scale"
    bounded_gradient = True

    @staticmethod
    def formula(y: Vector, f: Vector, scale: float) -> tuple[Vector, Vector, Vector]:
        """Minus the logarithm of the density of z at an event, and else of its chance to be passed.

        `y` is the time of an event, and minus the time of censoring.
        """
        z = (log(where(y == 0, 1.0, magnitude(y))) + f) / scale
        event, odds = where(y > 0, 1.0, 0.0), exp(-magnitude(z))
        likelier = 1 / (1 + odds)
        failed = where(z > 0, likelier, odds * likelier)
        loss = (1 + event) * (log(1 + odds) + where(z > 0, z, 0)) - event * z
        hessian = (1 + event) * odds * likelier * likelier
        return loss, ((1 + event) * failed - event) / scale, hessian / (scale * scale)

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        """The scale is the likeliest for a model without trees."""
        scale = self.value
        if isinstance(scale, str):
            sample = data.sample(_SAMPLE_ROWS)
            known = np.zeros(sample.n_rows) if sample.offset is None else sample.offset[:, 0]
            fitted = data.network.broadcast(
                lambda: fit_log_logistic(sample.target.values, known, sample.weights)
            )
            scale = float(f"{fitted.scale:.3g}")  # its last digits depend on the processor
        return {"aft_scale": scale, "l2_regularization": 1 / scale**2, "max_delta_step": 3 * scale}

    def first_guess(self, data: Dataset) -> Array:
        logs = array_log(np.abs(data.target.by_score[0]))
        known = logs if data.offset is None else logs + data.offset[:, 0]
        return np.array([-data.global_rows.mean(known, data.weights)])

    def curves(self, y: Array, scores: Array, weights: Array | None) -> Curves:
        return fit_log_logistic(y, scores[:, 0], weights)

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        y, none = with_positive_times(y), np.zeros(len(y))
        own = mean_loss(LogLogisticCurves(0.0, 1.0, self.value), y, scores[:, 0], weights)
        rest = y if offset is None else np.c_[y[:, 0] * np.exp(offset[:, 0]), y[:, 1]]
        constant = mean_loss(fit_log_logistic(rest, none, weights), rest, none, weights)
        return [*super().metrics(y, scores, weights, offset), metric("aft_loss", own, constant)]


def with_positive_times(lifetimes: Array, network: Network = LOCAL) -> Array:
    """A time of 0 has no logarithm. It becomes half the least other time."""
    times = lifetimes[:, 0]
    least = -network.allreduce_max(-times[times > 0].min(initial=np.inf))
    return np.c_[np.maximum(times, least / 2 if least < np.inf else 1.0), lifetimes[:, 1]]
