"""Integer sums over each leaf's errors y - f, from which its order statistics are found."""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.blocks import ByRow
from stagewise.backends.cpu.leaves import LEAVES_BETWEEN_THREADS
from stagewise.backends.formulas import huber_pull, ordered_key
from stagewise.backends.interface import DIGIT_BITS, DigitSearch
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.precision import to_quanta

_ROWS_PER_TASK = 4096


class Errors(NamedTuple):
    """What gives each row's error, for one of the scores."""

    leaves: Array  # (row)
    target: Array  # (padded rows)
    scores: Array  # (padded rows): that one score
    weights: Array  # (padded rows); empty if all are 1

    def n_tasks(self) -> int:
        return -(-len(self.leaves) // _ROWS_PER_TASK)


def of(by_row: ByRow, leaves: Array, score: int) -> Errors:
    return Errors(leaves[: by_row.n_rows], by_row.target, by_row.scores[score], by_row.weights)


@helper
def _own_rows(errors: Errors, index: int) -> range:
    stop = min((index + 1) * _ROWS_PER_TASK, len(errors.leaves))
    return range(np.uint64(index * _ROWS_PER_TASK), np.uint64(stop))


@helper
def _weight(errors: Errors, row: int) -> float:
    return errors.weights[row] if len(errors.weights) else 1.0


@Task
def count_digits(index: int, worker: int, errors: Errors, search: DigitSearch) -> None:
    """Add a stretch of rows to this thread's counts."""
    counts, low_bits = search.counts[worker], np.uint64(search.shift[0])
    for row in _own_rows(errors, index):
        key = ordered_key(errors.target[row] - errors.scores[row])
        digit = (key ^ search.prefixes[errors.leaves[row]]) >> low_bits
        if digit < np.uint64(2**DIGIT_BITS):
            counts[errors.leaves[row], digit] += to_quanta(_weight(errors, row), search.scale)


def sum_pulls(errors: Errors, centres: Array, delta: float, scale: float, team: Team) -> Array:
    shares = np.zeros((team.size, len(centres) + LEAVES_BETWEEN_THREADS, 2), np.int64)
    team.run(_sum_pulls, errors.n_tasks(), errors, centres, delta, scale, shares)
    return shares.sum(axis=0)[: len(centres)]


@Task
def _sum_pulls(
    index: int,
    worker: int,
    errors: Errors,
    centres: Array,
    delta: float,
    scale: float,
    shares: Array,
) -> None:
    """Add a stretch of rows to this thread's share of `Rows.sum_pulls`."""
    for row in _own_rows(errors, index):
        leaf, weight = errors.leaves[row], _weight(errors, row) * scale
        error = errors.target[row] - errors.scores[row] - centres[leaf]
        pull, inlier = huber_pull(error, delta, weight)
        shares[worker, leaf, 0] += pull
        shares[worker, leaf, 1] += inlier
