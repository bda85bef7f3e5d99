"""How noisy the residuals are, which tells how much a split can gain by chance."""

import numpy as np

from stagewise.boosting.rows import BLOCK, Rows
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.reductions import LANES
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Call
from stagewise.runtime.vectors import load, store
from stagewise.tree.statistics import Statistics


def bind_dispersion(rows: Rows, statistics: Statistics) -> Call:
    """A call that sets `statistics.dispersion` to the mean residual² over the mean Hessian."""
    residuals, hessians = statistics.residuals, statistics.split_hessians
    squares, totals = allocate_places(rows.team.size), allocate_places(rows.team.size)
    scratch = aligned_zeros((rows.team.size, BLOCK), np.float64)
    add = rows.team.bind(_add, rows.n_blocks, residuals, hessians, scratch, squares, totals)

    def measure() -> None:
        add()
        square = take_sum(squares, rows.cohort) / len(residuals)
        hessian = take_sum(totals, rows.cohort) / len(hessians)
        statistics.dispersion[0] = square / hessian if hessian > 0 else 0.0

    return measure


@Task
def _add(
    block: int,
    worker: int,
    residuals: Array,
    hessians: Array,
    scratch: Array,
    squares: Array,
    totals: Array,
) -> None:
    """The arrays of rows are (scores, rows), padded with zeros."""
    start = block * BLOCK
    for k in range(len(residuals)):
        own = residuals[k, start : start + BLOCK]
        for row in range(0, len(own), LANES):
            store(scratch[worker], row, load(own, row, LANES) * load(own, row, LANES))
        add_terms(scratch[worker, : len(own)], squares[worker])
    for k in range(len(hessians)):
        add_terms(hessians[k, start : start + BLOCK], totals[worker])
