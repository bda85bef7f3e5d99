"""Sum the statistics of each leaf over every training row, in 64-bit fixed point."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, round_up
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.statistics import Contributions, Statistics, scale_for, to_quanta

_ROWS_PER_TASK = 2048


class LeafSums(NamedTuple):
    residuals: Array  # (leaves, scores); or, for rows with labels, the weight of each class
    hessians: Array
    covers: Array


def sum_leaves(
    leaves: Array,
    n_leaves: int,
    statistics: Statistics,
    rows: Contributions,
    largest_count: float,
    team: Team,
) -> LeafSums:
    n_rows = statistics.residuals.shape[1]
    n_scores = max(rows.n_residuals, 2) if len(rows.labels) else rows.n_residuals
    bits = 62 - n_rows.bit_length()
    largest = (statistics.largest_residual, statistics.largest_hessian, largest_count)
    scales = tuple(scale_for(each, bits) for each in largest)
    shares = np.zeros((team.size, n_scores, round_up(n_leaves, 8) + 8, 3), np.int64)
    arrays = (statistics.residuals, statistics.hessians, rows.counts, rows.labels)
    team.run(_sum_rows, -(-n_rows // _ROWS_PER_TASK), leaves[:n_rows], *arrays, scales, shares)
    sums = shares.sum(axis=0)[:, :n_leaves] / scales
    return LeafSums(sums[:, :, 0].T, sums[:, :, 1].T, sums[:, :, 2].sum(axis=0))


@Task
def _sum_rows(
    index: int,
    worker: int,
    all_leaves: Array,
    residuals: Array,
    hessians: Array,
    all_counts: Array,
    labels: Array,
    scales: tuple[float, float, float],
    shares: Array,
) -> None:
    start = index * _ROWS_PER_TASK
    leaves, counts, sums = all_leaves[start:][:_ROWS_PER_TASK], all_counts[start:], shares[worker]
    one = to_quanta(1.0, scales[2])
    if len(labels):
        weights, classes = residuals[0, start:], labels[start:]
        for row in range(len(leaves)):
            cell = sums[classes[row], leaves[row]]
            cell[0] += to_quanta(weights[row], scales[0])
            cell[2] += to_quanta(counts[row], scales[2]) if len(all_counts) else one
        return
    for k in range(len(residuals)):
        own_residuals, own_hessians, cells = residuals[k, start:], hessians[k, start:], sums[k]
        for row in range(len(leaves)):
            cell = cells[leaves[row]]
            cell[0] += nearest_integer(own_residuals[row] * scales[0])
            cell[1] += to_quanta(own_hessians[row], scales[1])
            if k == 0:
                cell[2] += to_quanta(counts[row], scales[2]) if len(all_counts) else one
