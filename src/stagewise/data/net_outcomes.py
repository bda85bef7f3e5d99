"""What is left of an outcome after a rough additive model of some columns.

A text's effect is learnt from this, since a strong column beside it would drown it.
"""

from collections.abc import Collection, Sequence

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.level_means import Outcome
from stagewise.data.table import as_dense
from stagewise.runtime.arrays import Array

_SAMPLE_ROWS, _ROWS_PER_STEP, _MOST_STEPS = 4096, 32, 64
_MOST_COLUMNS, _PASSES = 256, 2
_NOISE = 2  # times what chance would explain, which a column must exceed


def read_steps(columns: Sequence[int], data: Dataset) -> dict[int, Array]:
    """By column, the step that each row's value is on."""
    sample = data.sample(_SAMPLE_ROWS).table.gathered()
    wanted = np.array(columns[:_MOST_COLUMNS], np.intp)
    all_edges = data.network.broadcast(lambda: [*map(_edges, sample.block(wanted, slice(None)))])
    steps = {column: np.empty(data.n_rows, np.uint8) for column in wanted.tolist()}
    for rows, piece in data.table.pieces():
        for (column, own), edges in zip(steps.items(), all_edges, strict=True):
            own[rows] = np.searchsorted(edges, as_dense(piece).column(column))
    return steps


def _edges(values: Array) -> Array:
    """Evenly spaced order statistics. The last is infinity, so that NaN has a step of its own."""
    n_steps = min(len(values) // _ROWS_PER_STEP, _MOST_STEPS)
    ranks = np.arange(1, n_steps) * len(values) // max(n_steps, 1)
    edges = np.sort(values)[ranks]
    return np.union1d(edges[~np.isnan(edges)], [np.inf])


def net_of(outcome: Outcome, all_steps: Collection[Array], data: Dataset) -> Outcome:
    """Backfit a step function of each column."""
    total, weights = data.global_rows.sum, 1.0 if outcome.weights is None else outcome.weights
    before = total(outcome.residuals**2)
    for _ in range(_PASSES):
        for steps in all_steps:
            means = outcome.means(steps, _MOST_STEPS + 1, data)
            rest = outcome.residuals - means[steps] * weights
            after = total(rest**2)
            if after < before * (1 - _NOISE * np.count_nonzero(means) / data.n_distinct):
                outcome, before = outcome._replace(residuals=rest), after
    return outcome
