"""Training or validation rows, with their running scores."""

from functools import cached_property

import numpy as np

from stagewise.data.bins import ROW_BLOCK, Bins
from stagewise.data.dataset import Dataset
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import LANES, first_lanes
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Call, Team, in_turn
from stagewise.runtime.vectors import Vector, load, splat, where
from stagewise.tree.shape import Shape
from stagewise.tree.statistics import NO_WEIGHTS

BLOCK = 512  # rows whose losses are evaluated together
_ROWS_PER_UPDATE = 4096


def padded(values: Array) -> Array:
    """A copy that can be read in whole vectors."""
    copy = aligned_zeros((round_up(len(values), LANES),), values.dtype)[: len(values)]
    copy[:] = values
    return copy


class Rows:
    def __init__(self, data: Dataset, bins: Bins, n_scores: int, team: Team) -> None:
        self.data, self.bins, self.team, self.network = data, bins, team, data.network
        self.target = padded(data.target)
        self.weights = NO_WEIGHTS if data.weights is None else padded(data.weights)
        self.counts = NO_WEIGHTS if data.counts is None else data.counts
        self.n_blocks = -(-data.n_rows // BLOCK)
        # An odd number of vectors, so that the scores of one row fall in different cache sets.
        self.padded_scores = aligned_zeros((n_scores, round_up(data.n_rows, LANES) | LANES), float)
        self.scores = self.padded_scores[:, : data.n_rows].T  # (rows, scores)

    def start_from(self, scores: Array) -> None:
        """Set the scores, beside any offset."""
        self.scores[:] = scores
        if self.data.offset is not None:
            self.scores += self.data.offset

    def adder(self, shape: Shape, first_score: int, leaves: Array | None = None) -> Call:
        """A job that adds the tree in `shape` to the scores from `first_score` on.

        It routes the rows itself, unless their `leaves` are given.
        """
        n_rows, steps = self.data.n_rows, []
        if leaves is None:
            leaves = self._leaves
            tree = (shape.n_leaves, shape.routes, shape.level_sets)
            steps.append(router(self.bins, *tree, leaves, self.team))
        arrays = (leaves[:n_rows], shape.values, self.padded_scores[first_score:])
        return in_turn(*steps, self.team.bind(_add_values, -(-n_rows // _ROWS_PER_UPDATE), *arrays))

    @cached_property
    def _leaves(self) -> Array:
        return np.empty(round_up(self.data.n_rows, ROW_BLOCK), np.uint32)


@helper
def weights_at(weights: Array, row: int, n_rows: int) -> Vector:
    """The weights of a vector of rows: 1 if there are none, and 0 past the last row."""
    if len(weights):
        return load(weights, row, LANES)
    return (
        splat(1.0, LANES)
        if row + LANES <= n_rows
        else where(first_lanes(n_rows - row), 1.0, splat(0.0, LANES))
    )


@Task
def _add_values(index: int, worker: int, all_leaves: Array, values: Array, scores: Array) -> None:
    start = index * _ROWS_PER_UPDATE
    leaves = all_leaves[start : start + _ROWS_PER_UPDATE]
    for k in range(values.shape[1]):
        own, out = values[:, k], scores[k, start:]
        for row in range(len(leaves)):
            out[row] += own[leaves[row]]
