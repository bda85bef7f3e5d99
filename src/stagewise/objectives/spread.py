"""Measures of how far the targets lie from their centre, net of any offset."""

import math

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.objectives.metrics import weighted_quantile
from stagewise.runtime.arrays import Array

_SAMPLE_ROWS = 50_000
_WILD = 8  # times the upper quartile of the deviations
_SURPRISE = 16  # minus the logarithm of the chance that a given leaf is mostly wild
_MOST_WILD = 0.25  # of the rows
_ROWS_AMONG_TIES = 20
_FEWEST_LEAVES = 8  # that the bound on a leaf leaves room for


def usual_deviation(data: Dataset) -> float:
    """The median absolute deviation of a sample of the targets. It is not 0."""
    sample = data.sample(_SAMPLE_ROWS)

    def measure() -> float:
        deviations = _deviations(sample)
        median = _quantile(deviations, 0.5, sample.counts)
        return float(median or np.average(deviations, weights=sample.counts) or 1.0)

    return data.network.broadcast(measure)


def mean_and_spread(data: Dataset) -> tuple[Array, Array]:
    """(targets) each. The spread is the standard deviation, or 1 for a constant."""
    values = data.target.by_score.T
    if data.offset is not None:
        values = values - data.offset[:, : values.shape[1]]
    means = data.target_means(values)
    spreads = np.sqrt(data.target_means(np.square(values - means)))
    return means, np.where(spreads > 1e-12 * np.abs(means), spreads, np.maximum(np.abs(means), 1))


def wild_distance(sample: Dataset) -> float:
    """The size from which a deviation or an error is wild. The `sample` is in memory."""
    deviations = _deviations(sample)
    varied = deviations > 0
    if not varied.any():
        return math.inf
    counts = None if sample.counts is None else sample.counts[varied]
    return _WILD * _quantile(deviations[varied], 0.75, counts)


def find_wild(data: Dataset, sample: Dataset) -> Array:
    """(rows): whether each target is wild, by the standard of the leader's `sample`."""
    median, distance = data.network.broadcast(lambda: (_median(sample), wild_distance(sample)))
    return np.abs(_net_targets(data) - median) > distance


def safe_leaf_weight(data: Dataset, off_centre: bool) -> float:
    """The least weight of a leaf whose quantile a few unusual targets do not decide.

    Where most targets are equal, as among mostly zeros, trees single out the others. That misleads
    a quantile that is `off_centre`, which is a small leaf's least or greatest error.
    """
    sample, n_distinct = data.sample(_SAMPLE_ROWS), data.n_distinct
    wild_share = data.global_rows.mean(find_wild(data, sample).astype(float), data.counts)

    def measure() -> float:
        n_rows = min(_rows_to_outvote(wild_share), n_distinct // _FEWEST_LEAVES)
        varied_share = np.average(_deviations(sample) > 0, weights=sample.counts)
        if off_centre and varied_share < 0.5:
            affordable = round(varied_share * n_distinct) // _FEWEST_LEAVES
            n_rows = max(n_rows, min(_ROWS_AMONG_TIES, affordable))
        # Half a row less, so that rounding in the sums of weights decides nothing.
        return _usual_weight(sample) * max(n_rows - 0.5, 0)

    return data.network.broadcast(measure)


def _rows_to_outvote(wild_share: float) -> int:
    """If a share p is wild, half of n rows are with a chance of at most (4p(1-p))^(n/2)."""
    p = min(wild_share, _MOST_WILD)
    return math.ceil(2 * _SURPRISE / -math.log(4 * p * (1 - p))) if p else 0


def _usual_weight(sample: Dataset) -> float:
    """The median weight of a row with its copies."""
    weights = np.ones(sample.n_rows) if sample.weights is None else sample.weights
    if sample.evidence is not None:
        weights = weights / sample.evidence
    return _quantile(weights, 0.5, sample.evidence)


def _net_targets(data: Dataset) -> Array:
    return data.target.values if data.offset is None else data.target.values - data.offset[:, 0]


def _deviations(sample: Dataset) -> Array:
    return np.abs(_net_targets(sample) - _median(sample))


def _median(sample: Dataset) -> float:
    return _quantile(_net_targets(sample), 0.5, sample.counts)


def _quantile(values: Array, share: float, weights: Array | None) -> float:
    return float(weighted_quantile(values, share, weights))
