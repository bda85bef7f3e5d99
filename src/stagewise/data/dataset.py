"""A table with what is known about each of its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.table import Table
from stagewise.runtime.arrays import Array


@dataclass(frozen=True)
class Dataset:
    table: Table
    target: Array  # float64 values, or uint16 class numbers
    counts: Array | None = None  # how many rows each row stands for
    weights: Array | None = None  # in the loss: the counts, times any class weights
    groups: Array | None = None
    offset: Array | None = None  # (rows, scores), added to the scores

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def has_classes(self) -> bool:
        return self.target.dtype == np.uint16

    @cached_property
    def total_count(self) -> float:
        return float(self.n_rows if self.counts is None else self.counts.sum())

    @cached_property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def take(self, rows: Array) -> Self:
        extras = (self.counts, self.weights, self.groups, self.offset)
        counts, weights, *others = (None if each is None else each[rows] for each in extras)
        weights = counts if self.weights is self.counts else weights
        return type(self)(self.table.take(rows), self.target[rows], counts, weights, *others)
