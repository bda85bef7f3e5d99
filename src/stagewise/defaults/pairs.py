"""Features of two numeric columns, which let a tree cut along a diagonal or a curve."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.boosting.problem import Problem
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import RECIPE, Operation, join_recipes, recipe
from stagewise.defaults.request import Request
from stagewise.defaults.shared_bins import FEWEST_BINS
from stagewise.defaults.trials import short_run, strongest, try_out
from stagewise.defaults.widening import widened_by
from stagewise.runtime.arrays import Array

_COLUMNS, _RIVALS, _SAMPLE_ROWS, _ROUNDS = 16, 100, 3000, 20
_MOST_PAIRS, _MOST_VALUES = 32, 10**8  # the second bounds their memory


def choose_pairs(request: Request, problem: Problem, settings: Settings, evidence: Array) -> Array:
    """The pairs of the strongest free columns that a short run finds most use for.

    A pair must add to its own columns. So both have shown an effect beyond chance, and both compete
    with it in every node.
    """
    if not request.feature_pairs or settings.interaction_cst is not None:
        return np.empty(0, RECIPE)
    rows = problem.training.sample(_SAMPLE_ROWS)
    free = np.array(settings.monotonic_cst or [0]) == 0
    columns = strongest(np.where(free, evidence[: problem.features.n_columns], 0), _COLUMNS)
    candidates = _candidates(rows, columns)
    if not len(candidates):
        return candidates
    quick = replace(
        settings,
        max_depth=5,
        max_leaf_nodes=None,
        max_bins=FEWEST_BINS,
        max_features=min(2.5 / math.sqrt(len(candidates)), 1.0),
        favoured=tuple(columns.tolist()),
        favoured_share=1.0,
        favoured_bins=None,
    )
    offered = np.union1d(columns, strongest(evidence, _RIVALS))
    sample = replace(problem, training=rows, validation=None, offered=offered)
    widened = widened_by(sample.for_run(quick, request.team), candidates, request.team)
    (trial,) = try_out([short_run(widened.binned(quick, request.team), quick, _ROUNDS)], request)
    count = min(_MOST_PAIRS, 3 * len(columns), _MOST_VALUES // request.data.total_rows)
    return candidates[strongest(trial.importances[-len(candidates) :], count)]


class _Column(NamedTuple):
    position: int
    median: float
    scale: float  # one over its spread
    is_positive: bool


def _candidates(data: Dataset, columns: Array) -> Array:
    """Differences, sums and products of standardised columns, and ratios of positive ones."""
    block, described = data.table.gathered().block(columns, slice(None)), []
    for column, values in zip(columns.tolist(), block, strict=True):
        finite = np.isfinite(values)
        values, weights = values[finite], None if data.counts is None else data.counts[finite]
        if len(values):
            low, middle, high = np.quantile(
                values, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf"
            )
            spread = (high - low) or np.ptp(values)
            if 1e-300 < spread < np.inf:
                described.append(_Column(column, middle, 1 / spread, values.min() > 0))
    pairs = itertools.combinations(described, 2)
    return join_recipes(each for x, y in pairs for each in _recipes(x, y))


def _recipes(x: _Column, y: _Column) -> list[Array]:
    """Each combines c·(x - a) with d·(y - b)."""
    c, d = x.scale, y.scale
    if 0.5 < c / d < 2:  # probably in one unit, so that the plain difference means something
        c = d = min(c, d)
    a, b = x.median, y.median
    recipes = [
        recipe(Operation.SUM, x.position, y.position, a=a, b=b, c=c, d=-d),
        recipe(Operation.SUM, x.position, y.position, a=a, b=b, c=c, d=d),
        recipe(Operation.PRODUCT, x.position, y.position, a=a, b=b, c=c, d=d),
    ]
    if x.is_positive and y.is_positive:
        recipes.append(recipe(Operation.RATIO, x.position, y.position, c=c, d=d))
    return recipes


def pair_quantiles(features: Features, data: Dataset) -> Features:
    """The features, with the quantiles of the columns that they pair."""
    if not len(features.paired_columns):
        return features
    table = data.sample(_SAMPLE_ROWS).table.gathered()

    def measure() -> Array:
        ranks = (2 * np.arange(N_QUANTILES) + 1) * table.n_rows // (2 * N_QUANTILES)
        return np.sort(table.block(features.paired_columns, slice(None)))[:, ranks]

    return replace(features, quantiles=data.network.broadcast(measure))
