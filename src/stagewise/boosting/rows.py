"""Training or validation rows, with their running scores."""

from functools import cached_property

import numpy as np

from stagewise.data.bins import ROW_BLOCK, Bins
from stagewise.data.dataset import Dataset
from stagewise.model.routing import find_leaves
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.statistics import NO_WEIGHTS

# Floating-point sums over rows are taken per block, and then over the blocks in order, so they do
# not depend on which thread took which block.
BLOCK = 512
_ROWS_PER_UPDATE = 4096


class Rows:
    def __init__(self, data: Dataset, bins: Bins, scores: Array, team: Team) -> None:
        self.data, self.bins, self.team = data, bins, team
        self.weights = NO_WEIGHTS if data.weights is None else data.weights
        self.n_blocks = -(-data.n_rows // BLOCK)
        self.scores = aligned_zeros((scores.shape[1], data.n_rows), np.float64)
        self.scores[:] = scores.T

    def route(self, splits: Array, split_bins: Array) -> Array:
        """The leaf of each row, until the next call."""
        find_leaves(self.bins, splits, split_bins, self._leaves, self.team)
        return self._leaves

    def add(self, leaves: Array, values: Array, first_score: int = 0) -> None:
        """Add each row's leaf values to its scores from `first_score` on."""
        n_tasks = -(-self.data.n_rows // _ROWS_PER_UPDATE)
        by_score = np.ascontiguousarray(values.T)
        self.team.run(_add_values, n_tasks, leaves, by_score, self.scores[first_score:])

    @cached_property
    def _leaves(self) -> Array:
        return np.empty(round_up(self.data.n_rows, ROW_BLOCK), np.uint32)


@Task
def _add_values(index: int, worker: int, all_leaves: Array, values: Array, scores: Array) -> None:
    start = index * _ROWS_PER_UPDATE
    leaves = all_leaves[start:]
    for k in range(len(values)):
        own, out = values[k], scores[k, start : start + _ROWS_PER_UPDATE]
        for row in range(len(out)):
            out[row] += own[leaves[row]]
