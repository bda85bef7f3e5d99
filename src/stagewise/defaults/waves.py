"""Find the features along which the target varies too fast for any one split to gain much."""

import math

import numpy as np

from stagewise.boosting.problem import Problem
from stagewise.boosting.settings import Settings
from stagewise.data.level_means import outcomes
from stagewise.defaults.trials import strongest
from stagewise.runtime.arrays import Array

_SAMPLE_ROWS, _FEATURES_AT_ONCE = 4096, 256
_GROUP_SIZES = (8, 32)  # of neighbouring rows
_STRETCHES = 4
_FEWEST_BINS, _MOST_FOUND = 16, 8


def find_waves(problem: Problem, settings: Settings) -> Array:
    """The features in whose order neighbouring rows have targets alike, beyond any chance."""
    data = problem.training
    if data.originals is not None:  # copies are neighbours in every order
        data = data.take(np.sort(np.unique(data.originals, return_index=True)[1]))
    data = data.sample(_SAMPLE_ROWS)
    ordered = problem.offered[~problem.features.by_levels[problem.offered]]
    n_bins = np.array([len(problem.edges[at].values) for at in ordered.tolist()])
    features = ordered[np.minimum(n_bins, settings.max_bins) >= _FEWEST_BINS]
    n_rows = data.n_rows // max(_GROUP_SIZES) * max(_GROUP_SIZES)
    if not (n_rows and len(features)):
        return features[:0]
    rows = np.random.default_rng(0).permutation(data.n_rows)[:n_rows]  # so that ties are mixed
    targets = [each.residuals[rows] for each in outcomes(data, settings.objective.log_link)]
    table, surprises = data.table.gathered(), []
    for first in range(0, len(features), _FEATURES_AT_ONCE):
        values = table.block(features[first : first + _FEATURES_AT_ONCE], slice(None))[:, rows]
        orders = np.argsort(values, kind="stable")
        surprises.append(np.max([_likeness(target, orders) for target in targets], axis=0))
    by_chance = 2 + math.sqrt(2 * math.log(len(features) * len(targets)))
    return features[strongest(np.maximum(np.concatenate(surprises) - by_chance, 0), _MOST_FOUND)]


def _likeness(target: Array, orders: Array) -> Array:
    """For each order, the sum of the products of targets within a group, in standard deviations."""
    stretches = target[orders].reshape(len(orders), _STRETCHES, -1)
    sorted_ = stretches - stretches.mean(axis=2, keepdims=True)  # what varies slowly, trees find
    sorted_, found = sorted_ / np.maximum(sorted_.std(axis=(1, 2), keepdims=True), 1e-300), []
    for size in _GROUP_SIZES:
        sums = sorted_.reshape(len(orders), -1, size).sum(axis=2)
        products = np.square(sums).sum(axis=1) - len(target)
        found.append(products / math.sqrt(2 * len(target) * (size - 1)))
    return np.max(found, axis=0)
