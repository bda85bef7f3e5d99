"""The exponential loss of every row, which is also its weight in the next round of AdaBoost.

Weights are computed from logarithms less their maximum, because they underflow within hundreds of
rounds.
"""

from collections.abc import Callable

import numpy as np

from stagewise.backends.cpu.blocks import BLOCK, ByRow, count_blocks, padded, weights_at
from stagewise.backends.formulas import exponential_margin
from stagewise.backends.interface import ExponentialSums
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log, exp
from stagewise.runtime.reductions import LANES, first_lanes, larger, largest
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.runtime.vectors import load, splat, store, where


def bind_weights(
    by_row: ByRow, into: Array, data: Dataset, team: Team
) -> Callable[[], ExponentialSums]:
    """`into` is (1, padded rows). It holds the logarithms first, and then the weights."""
    n_blocks, network = count_blocks(by_row.n_rows), data.network
    logs = into[0, : len(by_row.target)]
    top, tops, scratch = np.zeros(1), np.zeros(n_blocks), np.zeros((team.size, BLOCK))
    wrong, weight = allocate_places(team.size), allocate_places(team.size)
    log_weights = by_row.weights if data.weights is None else padded(array_log(data.weights))
    take_logs = team.bind(_take_logs, n_blocks, by_row, log_weights, logs, tops, scratch, wrong)
    exponentiate = team.bind(_exponentiate, n_blocks, top, logs, weight)

    def refresh() -> ExponentialSums:
        take_logs()
        top[0] = log_largest = float(network.allreduce_max(tops.max(initial=-np.inf)))
        exponentiate()
        return ExponentialSums(log_largest, take_sum(weight, network), take_sum(wrong, network))

    return refresh


@Task
def _take_logs(
    block: int,
    worker: int,
    by_row: ByRow,
    log_weights: Array,
    logs: Array,
    block_tops: Array,
    scratch: Array,
    wrong_weights: Array,
) -> None:
    """ln(weight · loss) for a block of rows, and -∞ past the last. Also sum the wrong rows."""
    (n_scores, stride), zero = by_row.scores.shape, splat(0.0, LANES)
    top, start = splat(-np.inf, LANES), block * BLOCK
    wrong = scratch[worker, : len(logs) - start]
    for row in range(start, start + len(wrong), LANES):
        labels = zero + load(by_row.target, row, LANES)
        margin, is_right = exponential_margin(by_row.scores, n_scores, stride, row, labels)
        log = (load(log_weights, row, LANES) if len(log_weights) else zero) - margin
        log = where(first_lanes(by_row.n_rows - row), log, splat(-np.inf, LANES))
        store(logs, row, log)
        top = larger(log, top)
        store(wrong, row - start, where(is_right, 0.0, weights_at(by_row, row)))
    block_tops[block] = largest(top)
    add_terms(wrong, wrong_weights[worker])


@Task
def _exponentiate(block: int, worker: int, top: Array, logs: Array, sums: Array) -> None:
    """Turn a block's logarithms into weights, and sum them."""
    own = logs[block * BLOCK : (block + 1) * BLOCK]
    for row in range(0, len(own), LANES):
        store(own, row, exp(load(own, row, LANES) - top[0]))
    add_terms(own, sums[worker])
