"""The mean target of each level of a category."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.outcomes import MOST_CLASS_MEANS as MOST_CLASS_MEANS
from stagewise.data.outcomes import outcome_columns
from stagewise.runtime.arrays import Array

N_FOLDS = 8
PRIOR_ROWS = 10.0  # a level's mean is shrunk as if by this many average rows


class Outcome(NamedTuple):
    """By row, what a constant model leaves to explain, in any units that do not overflow."""

    residuals: Array  # times the weights
    weights: Array | None  # how much a row tells: its sample weight, times any exposure
    prior_weight: float

    def means(self, slots: Array, n_slots: int, data: Dataset) -> Array:
        sums, weights = (
            data.global_rows.sums(slots, each, n_slots) for each in (self.residuals, self.weights)
        )
        return sums / (weights + self.prior_weight)

    def by_fold(self, slots: Array, n_slots: int, folds: Array, data: Dataset) -> list[Array]:
        """The sums of the residuals and of the weights, each as (slots, folds)."""
        cells = slots.astype(np.int64) * N_FOLDS + folds
        return [
            data.global_rows.sums(cells, each, n_slots * N_FOLDS).reshape(-1, N_FOLDS)
            for each in (self.residuals, self.weights)
        ]

    def means_out_of_fold(self, slots: Array, n_slots: int, folds: Array, data: Dataset) -> Array:
        """By slot and fold, the mean in the other folds.

        It is shrunk by the level's whole weight, so that where a level's rows agree, they have the
        value that new rows will have.
        """
        sums, weights = self.by_fold(slots, n_slots, folds, data)
        whole = weights.sum(axis=1, keepdims=True)
        sums, weights = sums.sum(axis=1, keepdims=True) - sums, whole - weights
        return sums / np.where(weights > 0, weights, 1) * whole / (whole + self.prior_weight)


def outcomes(data: Dataset, log_link: bool) -> Iterator[Outcome]:
    """What to average by level, net of any offset."""
    (targets, weights), counts = outcome_columns(data, log_link), data.counts
    if counts is not None:
        weights = counts if weights is None else counts * weights
    prior_weight = PRIOR_ROWS * data.global_rows.sum(weights) / data.n_distinct
    for target in targets:
        centred = target - data.global_rows.mean(target, weights)
        residuals = centred if weights is None else centred * weights
        size = data.global_rows.sum(np.abs(residuals)) / data.global_rows.sum(weights)
        yield Outcome(residuals / (size or 1), weights, prior_weight)
