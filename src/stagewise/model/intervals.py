"""Conformal intervals: a prediction, plus its spread times the errors that held-out rows had."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stagewise.data.table import DenseTable, Piece
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array

_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Intervals:
    features: Array  # those of the model that `spread` reads. The model's scores follow them
    spread: Forest  # whose score is the logarithm of the usual size of a row's errors
    errors: Array  # (ranks, targets), ascending: y less the prediction, over that size
    limits: Array  # (2, targets): no bound lies beyond them

    @property
    def most_coverage(self) -> float:
        """That between the least and the greatest error."""
        return (len(self.errors) - 1) / (len(self.errors) + 1)

    def bounds(
        self, table: Piece, scores: Array, centres: Array, coverage: float, n_jobs: int | None
    ) -> Array:
        """(rows, targets, 2), around the `centres`, which are (rows, targets).

        A new error is as likely to take any of n + 1 ranks among n known ones. So each bound leaves
        out as many as its half of the misses allows.
        """
        n_ranks = len(self.errors)
        n_outside = math.floor((n_ranks + 1) * (1 - coverage) / 2 + 1e-9)
        if not n_outside:
            whose = " for the target that fewest rows have" if self.errors.shape[1] > 1 else ""
            raise ValueError(
                f"coverage={coverage} needs {math.ceil(2 / (1 - coverage) - 1 - 1e-9):,} held-out "
                f"errors, and this model has {n_ranks:,}{whose}. They allow a coverage of "
                f"up to {math.floor(1000 * max(self.most_coverage, 0)) / 1000}."
            )
        errors = self.errors[[n_outside - 1, -n_outside]].T
        bounds = centres[:, :, None] + self._sizes(table, scores, n_jobs)[:, None, None] * errors
        return bounds.clip(*self.limits[:, :, None])

    def _sizes(self, table: Piece, scores: Array, n_jobs: int | None) -> Array:
        logs = np.empty(table.n_rows)
        for start in range(0, table.n_rows, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            inputs = DenseTable((spread_inputs(table, self.features, scores, rows),))
            logs[rows] = self._predictor.predict(inputs, n_jobs)[:, 0]
        return np.exp(logs)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.spread)


def spread_inputs(table: Piece, features: Array, scores: Array, rows: slice) -> Array:
    """(rows, features + scores)."""
    return np.ascontiguousarray(np.hstack([table.block(features, rows).T, scores[rows]]))
