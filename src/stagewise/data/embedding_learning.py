"""Learn the features of an embedding: a ridge fit to each outcome, and its principal components.

A training row gets the fits from the other folds. A short embedding keeps its own components.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from stagewise.data.dataset import Dataset
from stagewise.data.embeddings import Projection
from stagewise.data.extractors import Learnt
from stagewise.data.level_means import N_FOLDS, Outcome
from stagewise.data.recipes import Role
from stagewise.data.table import as_dense
from stagewise.runtime.arrays import Array

_SAMPLE_VALUES = 2**25  # from which the features are learnt
_SHORT, _COMPONENTS = 32, 16


class _Sample(NamedTuple):
    vectors: Array  # (rows, length)
    folds: Array
    weights: Array  # (rows)
    residuals: Array  # (rows, outcomes), times the weights


def learn_embedding(
    column: int, length: int, outcomes: Sequence[Outcome], folds: Array, data: Dataset
) -> Learnt:
    """Without `outcomes`, it has twice the components."""
    sample = _sample(column, length, outcomes, folds, data)
    n_components = _COMPONENTS if outcomes else 2 * _COMPONENTS
    centre, fits, axes = data.network.broadcast(lambda: _fit(sample, n_components))

    def projection(fit: int) -> Projection:
        return Projection((column,), centre, np.hstack([fits[fit], axes], dtype=np.float32))

    whole = projection(N_FOLDS)
    training = np.empty((data.n_rows, whole.n_features), np.float32)
    for rows, piece in data.table.pieces():
        for fold in range(N_FOLDS):
            own = np.flatnonzero(folds[rows] == fold)
            training[rows.start + own] = projection(fold).features_of(as_dense(piece).take(own))
    return Learnt(
        whole, [*[Role.LINEAR_FIT] * len(outcomes), *[Role.COMPONENT] * axes.shape[1]], training
    )


def _sample(
    column: int, length: int, outcomes: Sequence[Outcome], folds: Array, data: Dataset
) -> _Sample:
    """Rows that have a vector, in the leader's memory."""
    rows = data.global_rows.sample(min(_SAMPLE_VALUES // length, data.total_rows))
    table, vectors = data.table.take(rows), np.empty((len(rows), length), np.float32)
    for own, piece in table.pieces():
        cells = as_dense(piece).cells_of(column)
        vectors[own] = cells.cells[cells.codes]
    weights = outcomes[0].weights if outcomes else data.counts
    residuals = (
        np.array([each.residuals[rows] for each in outcomes]).reshape(len(outcomes), len(rows)).T
    )
    by_row = (
        vectors,
        folds[rows],
        np.ones(len(rows)) if weights is None else weights[rows],
        residuals,
    )
    collected = [table.global_rows.collect(each) for each in by_row]
    present = ~np.isnan(collected[0][:, 0])
    return _Sample(*(each[present] for each in collected))


def _fit(sample: _Sample, n_components: int) -> tuple[Array, Array, Array]:
    """The centre; ridge weights (folds + 1, length, outcomes), the last from all rows; and axes."""
    vectors, folds, weights, residuals = sample
    length, total = vectors.shape[1], weights.sum() or 1
    centre = (weights @ vectors / total).astype(np.float32)

    def moments(rows: Array) -> tuple[Array, Array]:
        centred = np.subtract(vectors[rows], centre, dtype=np.float64)
        return centred.T * weights[rows] @ centred, centred.T @ residuals[rows]

    gram, products = moments(np.arange(len(vectors)))
    # A row's squared length is the best penalty where the embedding explains half of the outcome.
    penalty = np.eye(length) * (np.trace(gram) / max(len(vectors), 1) or 1)
    left_out = (moments(np.flatnonzero(folds == fold)) for fold in range(N_FOLDS + 1))
    fits = [np.linalg.solve(gram - own + penalty, products - theirs) for own, theirs in left_out]
    if length <= _SHORT:
        return centre, np.array(fits), np.eye(length)
    axes = linalg.eigh(gram, subset_by_index=(length - n_components, length - 1))[1]
    return centre, np.array(fits), axes[:, ::-1]
