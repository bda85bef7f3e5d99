"""The mean target of each level of a category."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp, array_log

N_FOLDS = 8
MOST_CLASS_MEANS = 8
PRIOR_ROWS = 10.0  # a level's mean is shrunk as if by this many average rows
_STEPS_TO_THE_PRIOR = 12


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
    weights = data.counts
    if data.has_classes:
        targets = _class_targets(data)
    elif data.offset is None:
        targets = iter([data.target.values])
    elif log_link:  # the rate, weighted by the exposure
        top = data.network.allreduce_max(data.offset.max(initial=-np.inf))
        exposures = array_exp(np.maximum(data.offset[:, 0] - top, -200))
        targets = iter([data.target.values / exposures])
        weights = exposures if weights is None else weights * exposures
    else:
        targets = iter([data.target.values - data.offset.mean(axis=1)])
    prior_weight = PRIOR_ROWS * data.global_rows.sum(weights) / data.n_distinct
    for target in targets:
        centred = target - data.global_rows.mean(target, weights)
        residuals = centred if weights is None else centred * weights
        size = data.global_rows.sum(np.abs(residuals)) / data.global_rows.sum(weights)
        yield Outcome(residuals / (size or 1), weights, prior_weight)


def _class_targets(data: Dataset) -> Iterator[Array]:
    """Whether a row is of each of the commonest classes.

    Where more classes are left, the bits of a class's rank tell all of them apart.
    """
    sizes = data.class_sums(data.counts)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    members = [ranks == rank for rank in range(min(len(sizes), MOST_CLASS_MEANS))]
    if len(sizes) > MOST_CLASS_MEANS:
        members += [ranks >> bit & 1 == 1 for bit in range((len(sizes) - 1).bit_length())]
    expected = None if data.offset is None else _expected_shares(data, data.offset, sizes)
    for classes in members[: 1 if len(sizes) == 2 else None]:
        own = classes[data.target.values].astype(np.float64)
        yield own if expected is None else own - expected[:, classes].sum(axis=1)


def _expected_shares(data: Dataset, offset: Array, sizes: Array) -> Array:
    """(rows, classes): the probabilities under the offset, and constants that fit the sizes."""
    scores = np.c_[np.zeros(data.n_rows), offset] if len(sizes) == 2 else offset.copy()
    for _ in range(_STEPS_TO_THE_PRIOR):
        shares = _softmax(scores)
        found = [data.global_rows.mean(each, data.counts) for each in shares.T]
        scores += array_log(np.maximum(sizes / sizes.sum(), 1e-12) / np.maximum(found, 1e-12))
    return _softmax(scores)


def _softmax(scores: Array) -> Array:
    powers = array_exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
