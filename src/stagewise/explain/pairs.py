"""What part each of its two columns has in a pair, to judge by their quantiles.

The grid of a pair holds every combination of a quantile of one column with one of the other.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import derive
from stagewise.data.table import DenseTable
from stagewise.explain.main_effects import Steps
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


class Pair(NamedTuple):
    feature: int
    quantiles: Array  # (2, N_QUANTILES)
    use: Steps  # the share of the pair's gain that lies in splits where a value goes right
    grid_slots: Array  # (N_QUANTILES, N_QUANTILES), in `use`

    @property
    def first_part(self) -> float:
        """The first column's share of the squared Shapley values of `use`, over the grid."""
        grid = self.use.heights[self.grid_slots, 0]
        lead = grid.mean(axis=1, keepdims=True) - grid.mean(axis=0)
        first, second = (np.mean((grid - grid.mean() + each) ** 2) for each in (lead, -lead))
        return first / (first + second) if np.ptp(grid) else 0.5


def measured_pairs(features: Features, forest: Forest) -> list[Pair]:
    """The pairs that the forest splits on; or none, if the model has no quantiles."""
    if not len(features.quantiles):
        return []
    first, second = features.sources[forest.splits["feature"]].T
    splits, gains = forest.splits[first != second], forest.gains[first != second]
    pairs = []
    for feature in np.unique(splits["feature"]).tolist():
        own = splits["feature"] == feature
        places = np.searchsorted(features.paired_columns, features.sources[feature])
        quantiles, use = features.quantiles[places], _use(splits[own], gains[own])
        grid = _grid(features.recipes[[feature - features.n_columns]], quantiles)
        pairs.append(Pair(feature, quantiles, use, use.slots(grid)))
    return pairs


def _use(splits: Array, gains: Array) -> Steps:
    steps, gains = Steps.flat(splits["threshold"], 1), gains / (gains.sum() or 1)
    at_edges = np.bincount(steps.slots(splits["threshold"]), gains, len(steps.edges))
    steps.heights[1:-1, 0] = at_edges[:-1].cumsum()
    steps.heights[-1] = gains[~splits["missing_left"]].sum()
    return steps


def _grid(recipe: Array, quantiles: Array) -> Array:
    recipe["first"], recipe["second"] = 0, 1
    cells = np.stack(np.meshgrid(*quantiles, indexing="ij"), axis=-1).reshape(-1, 2)
    values = derive(recipe, np.empty(0, np.float32), DenseTable((cells,)), Team(1))
    return values.reshape(N_QUANTILES, N_QUANTILES)
