"""Values by row, padded with zeros so that they can be read in whole vectors of `LANES` rows."""

from typing import NamedTuple

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array, aligned_zeros, odd_multiple, round_up
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import LANES, first_lanes
from stagewise.runtime.vectors import Vector, load, splat, where

BLOCK = 512  # rows whose losses are evaluated together, as one task


class ByRow(NamedTuple):
    n_rows: int
    target: Array  # (padded rows): the first of the `targets`
    targets: Array  # (1 or score, padded rows)
    weights: Array  # (padded rows); empty if all are 1
    scores: Array  # (score, padded rows)


def allocate_by_row(data: Dataset, n_scores: int) -> ByRow:
    scores = aligned_zeros((n_scores, odd_multiple(data.n_rows, LANES)), np.float64)
    weights = np.empty(0) if data.weights is None else padded(data.weights)
    targets = padded(data.target.by_score)
    return ByRow(data.n_rows, targets[0], targets, weights, scores)


def count_blocks(n_rows: int) -> int:
    return -(-n_rows // BLOCK)


def padded(values: Array) -> Array:
    """Along the last axis."""
    *others, n_rows = values.shape
    copy = aligned_zeros((*others, round_up(n_rows, LANES)), values.dtype)
    copy[..., :n_rows] = values
    return copy


@helper
def weights_at(by_row: ByRow, row: int) -> Vector:
    """The weights of the vector of rows from `row`: 1 if there are none, and 0 past the last."""
    if len(by_row.weights):
        return load(by_row.weights, row, LANES)
    if row + LANES <= by_row.n_rows:
        return splat(1.0, LANES)
    return where(first_lanes(by_row.n_rows - row), 1.0, 0.0)
