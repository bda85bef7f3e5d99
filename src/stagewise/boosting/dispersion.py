"""How noisy the gradients are, which tells how much a split can gain by chance."""

from functools import cached_property

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.reductions import LANES
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Call
from stagewise.runtime.vectors import load, store
from stagewise.tree.statistics import Statistics


class Dispersion:
    def __init__(self, rows: Rows, statistics: Statistics) -> None:
        self._rows, self._statistics = rows, statistics
        self._squares, self._totals = (allocate_places(rows.team.size) for _ in range(2))
        data = rows.data  # the gradients of copies add up instead of cancelling
        self._copies = (
            1.0 if data.evidence is None else data.global_rows.mean(1 / data.evidence, None)
        )

    def measure(self) -> float:
        """The mean gradient² over the mean Hessian, which is also left in the statistics."""
        statistics, network = self._statistics, self._rows.network
        self._add_rows()
        square = take_sum(self._squares, network) / len(statistics.gradients)
        hessian = take_sum(self._totals, network) / len(statistics.split_hessians)
        statistics.dispersion[0] = dispersion = (
            self._copies * square / hessian if hessian > 0 else 0.0
        )
        return dispersion

    @cached_property
    def _add_rows(self) -> Call:
        rows, by_row = self._rows, (self._statistics.gradients, self._statistics.split_hessians)
        scratch = aligned_zeros((rows.team.size, BLOCK), np.float64)
        return rows.team.bind(_add, rows.n_blocks, *by_row, scratch, self._squares, self._totals)


@Task
def _add(
    block: int,
    worker: int,
    gradients: Array,
    hessians: Array,
    scratch: Array,
    squares: Array,
    totals: Array,
) -> None:
    """The arrays of rows are (scores, rows), padded with zeros."""
    start = block * BLOCK
    for k in range(len(gradients)):
        own = gradients[k, start : start + BLOCK]
        for row in range(0, len(own), LANES):
            store(scratch[worker], row, load(own, row, LANES) * load(own, row, LANES))
        add_terms(scratch[worker, : len(own)], squares[worker])
    for k in range(len(hessians)):
        add_terms(hessians[k, start : start + BLOCK], totals[worker])
