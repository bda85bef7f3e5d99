"""The `Rows` of `backends.interface`, in memory."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stagewise.backends.cpu import exponential, gradients, leaf_errors
from stagewise.backends.cpu.blocks import allocate_by_row
from stagewise.backends.cpu.growers import CpuGrowers
from stagewise.backends.cpu.quantising import NO_LABELS, Statistics
from stagewise.backends.interface import DigitSearch, Evaluate, ExponentialSums, Formula, HostArrays
from stagewise.data.bins import ROW_BLOCK, Bins, DenseBins
from stagewise.data.dataset import Dataset
from stagewise.model.routing import router
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.jobs import Step, in_turn
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.grown import GrownTree
from stagewise.tree.spec import TreeSpec

_ROWS_PER_TASK = 4096


class CpuRows:
    def __init__(self, data: Dataset, bins: Bins, n_scores: int, team: Team) -> None:
        self.data, self.team, self._bins = data, team, bins
        self._by_row = allocate_by_row(data, n_scores)
        self._scores = self._by_row.scores[:, : data.n_rows].T  # (rows, scores)

    def read_scores(self) -> Array:
        return self._scores

    def write_scores(self, scores: Array) -> None:
        self._scores[:] = scores

    def bind_add_tree(self, tree: GrownTree, first_score: int, leaves: Array | None = None) -> Step:
        n_rows, bins, steps = self.data.n_rows, self._bins, []
        if leaves is None:
            leaves = self._leaves
            steps = [router(bins, tree.n_leaves, tree.routes, tree.level_sets, leaves, self.team)]
        n_tasks, scores = -(-n_rows // _ROWS_PER_TASK), self._by_row.scores[first_score:]
        add = self.team.bind(_add_values, n_tasks, leaves[:n_rows], tree.values, scores)
        return in_turn(*steps, add)

    def bind_pointwise_loss(self, formula: Formula, parameters: Array) -> Evaluate:
        return self._gradients.bind(gradients.pointwise(formula), parameters)

    def bind_softmax_loss(self) -> Evaluate:
        return self._gradients.bind(gradients.softmax)

    def bind_host_loss(self, bind: Callable[[HostArrays], Step]) -> Evaluate:
        return self._gradients.bind_host(bind)

    def bind_exponential_loss(self) -> Callable[[], ExponentialSums]:
        return exponential.bind_weights(self._by_row, self._class_weights, self.data, self.team)

    def read_weights(self) -> Array:
        return self._class_weights[0, : self.data.n_rows]

    def bind_moments(self, by_weight: bool) -> Callable[[], tuple[float, float]]:
        return self._gradients.bind_moments(self._split_hessians(by_weight))

    def bind_digit_counts(self, leaves: Array, score: int, search: DigitSearch) -> Step:
        errors = leaf_errors.of(self._by_row, leaves, score)
        return self.team.bind(leaf_errors.count_digits, errors.n_tasks(), errors, search)

    def sum_pulls(self, leaves: Array, centres: Array, delta: float, scale: float) -> Array:
        errors = leaf_errors.of(self._by_row, leaves, 0)
        own = leaf_errors.sum_pulls(errors, centres, delta, scale, self.team)
        return self.data.network.allreduce_sum(own)

    def find_missing(self) -> Array:
        bins = self._bins
        if isinstance(bins, DenseBins):
            lowest = bins.columns[:, : bins.n_rows].min(axis=1, initial=1)
            return self.data.network.allreduce_max(lowest == 0)
        return np.diff(np.searchsorted(np.flatnonzero(bins.bins == 0), bins.starts)) > 0

    def growers(self, spec: TreeSpec) -> CpuGrowers:
        counts = np.empty(0) if self.data.counts is None else self.data.counts
        if spec.class_weights:
            weights, largest = self._class_weights, np.ones((1, 2, 1))
            statistics = Statistics(weights, weights, weights, counts, self._by_row.target)
        else:
            own, split = self._gradients.arrays, self._split_hessians(spec.rules.splits_by_weight)
            statistics = Statistics(own.gradients, own.hessians, split, counts, NO_LABELS)
            largest = own.largest
        return CpuGrowers(spec, self._bins, statistics, largest, self.team)

    @cached_property
    def _gradients(self) -> gradients.Gradients:
        return gradients.Gradients(self._by_row, self.data, self.team)

    @cached_property
    def _class_weights(self) -> Array:
        """(1, padded rows): AdaBoost's."""
        return aligned_zeros((1, self._by_row.scores.shape[1]), np.float64)

    @cached_property
    def _leaves(self) -> Array:
        return np.empty(round_up(self.data.n_rows, ROW_BLOCK), np.uint32)

    def _split_hessians(self, by_weight: bool) -> Array:
        return self._every_weight if by_weight else self._gradients.arrays.hessians

    @cached_property
    def _every_weight(self) -> Array:
        """(1, padded rows)."""
        weights = aligned_zeros((1, self._by_row.scores.shape[1]), np.float64)
        weights[0, : self.data.n_rows] = 1 if self.data.weights is None else self.data.weights
        return weights


@Task
def _add_values(index: int, worker: int, all_leaves: Array, values: Array, scores: Array) -> None:
    """scores[k, row] += values[leaf of row, k], for one stretch of rows."""
    start = index * _ROWS_PER_TASK
    leaves = all_leaves[start : start + _ROWS_PER_TASK]
    for k in range(values.shape[1]):
        own, out = values[:, k], scores[k, start:]
        for row in range(len(leaves)):
            out[row] += own[leaves[row]]
