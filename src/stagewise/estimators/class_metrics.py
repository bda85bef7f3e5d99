"""Metrics of classifiers that take weights, and leave out the classes that the rows lack."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from stagewise.objectives.tallies import Tally
from stagewise.runtime.arrays import Array

Metric = Callable[..., float]


def roc_area(positive: Array, scores: Array, sample_weight: Array | None = None) -> float:
    """The chance that a positive row outscores a negative one, counting a tie as half."""
    return Tally.of(positive, scores, sample_weight).roc_auc()


def binary_roc_area(
    positive: Any, y: Array, scores: Array, *, sample_weight: Array | None = None, **_: Any
) -> float:
    """Several times as fast as scikit-learn's, which counts when it is asked for in every round."""
    return roc_area(y == positive, scores, sample_weight)


def one_against_the_rest(
    metric: Metric,
    classes: Array,
    y: Array,
    scores: Array,
    *,
    average: str,
    sample_weight: Array | None = None,
    **_: Any,
) -> float:
    """The mean of a metric for two classes, with each class in turn as the positive one."""
    values, shares = [], []
    for column, rows in _present(classes, y):
        values.append(metric(rows, scores[:, column], sample_weight=sample_weight))
        shares.append(np.average(rows, weights=sample_weight))
    return np.average(values, weights=shares if average == "weighted" else None)


def one_against_one(
    metric: Metric,
    classes: Array,
    y: Array,
    scores: Array,
    *,
    average: str,
    sample_weight: Array | None = None,
    **_: Any,
) -> float:
    """The mean of a metric for two classes, over the rows of each ordered pair of classes."""
    values, shares = [], []
    for (column, positives), (_column, negatives) in itertools.permutations(
        _present(classes, y), 2
    ):
        rows = positives | negatives
        weights = _take(sample_weight, rows)
        values.append(metric(positives[rows], scores[rows, column], sample_weight=weights))
        shares.append(np.average(rows, weights=sample_weight))
    return np.average(values, weights=shares if average == "weighted" else None)


def mean_recall(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """Balanced accuracy."""
    recalls = [_share(predicted == label, y == label, sample_weight) for label in np.unique(y)]
    return sum(recalls) / len(recalls)


def likelihood_ratio(
    outcome: Any, positive: Any, y: Array, predicted: Array, sample_weight: Array | None = None
) -> float:
    """P(outcome | positive) / P(outcome | negative), or 1 in place of a division by zero."""
    among_positives = _share(predicted == outcome, y == positive, sample_weight)
    among_negatives = _share(predicted == outcome, y != positive, sample_weight)
    return among_positives / among_negatives if among_negatives else 1.0


def _present(classes: Array, y: Array) -> list[tuple[int, Array]]:
    """The column and the rows of each class that has any."""
    return [(column, rows) for column, label in enumerate(classes) if (rows := y == label).any()]


def _share(holds: Array, among: Array, weights: Array | None) -> float:
    return np.average(holds[among], weights=_take(weights, among))


def _take(weights: Array | None, rows: Array) -> Array | None:
    return None if weights is None else weights[rows]
