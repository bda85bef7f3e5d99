"""A table with what is known about each of its rows."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.global_rows import GlobalRows
from stagewise.data.table import Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.network import Network


@dataclass(frozen=True)
class Dataset:
    """It holds this process's rows. The totals are over a cluster's."""

    table: Table
    target: Array  # float64 values, or uint16 class numbers
    counts: Array | None = None  # the sample weights
    weights: Array | None = None  # in the loss: the counts, times any class weights
    groups: Array | None = None
    offset: Array | None = None  # (rows, scores), added to the scores
    sides: Array | None = None  # by the user's splitter: 1 to train on, 2 to validate on, or 0
    # These two are None unless some rows are copies of each other.
    originals: Array | None = None  # a number that a row shares only with its copies
    evidence: Array | None = None  # one over the number of such rows

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def global_rows(self) -> GlobalRows:
        return self.table.global_rows

    @property
    def network(self) -> Network:
        return self.global_rows.network

    @property
    def total_rows(self) -> int:
        return self.global_rows.n_rows

    @property
    def has_classes(self) -> bool:
        return self.target.dtype == np.uint16

    @cached_property
    def total_count(self) -> float:
        return self.global_rows.sum(self.counts)

    @cached_property
    def total_weight(self) -> float:
        return self.global_rows.sum(self.weights)

    @cached_property
    def n_distinct(self) -> int:
        """The rows, with copies counted once. Automatic rules go by this, and never by weight."""
        return max(round(self.global_rows.sum(self.evidence)), 1)

    @cached_property
    def filled_columns(self) -> Array:
        """Those that hold anything but zeros."""
        filled = np.zeros(self.table.n_features, bool)
        for _, piece in self.table.pieces():
            filled |= piece.filled()
        return np.flatnonzero(self.network.allreduce_max(filled))

    def class_sums(self, values: Array | None, n_classes: int = 0) -> Array:
        """For each class up to the last that is present, or up to `n_classes`."""
        n_classes = n_classes or self.network.allreduce_max(int(self.target.max(initial=0))) + 1
        return self.global_rows.sums(self.target, values, n_classes)

    def take(self, rows: Array) -> Self:
        by_row = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        taken = {name: values[rows] for name, values in by_row.items() if values is not None}
        if self.weights is not None and self.weights is self.counts:
            taken["weights"] = taken["counts"]
        return type(self)(self.table.take(rows), **taken)

    def sample(self, most_rows: int) -> Self:
        """Up to that many rows, without their groups, in the leader's memory."""
        data = (
            self.take(self.global_rows.sample(most_rows)) if self.total_rows > most_rows else self
        )
        by_row = (
            data.target,
            data.counts,
            data.weights,
            data.offset,
            data.originals,
            data.evidence,
        )
        target, counts, weights, offset, *copies = map(data.global_rows.collect, by_row)
        weights = counts if data.weights is data.counts else weights
        table = data.table.gathered()
        return type(self)(table, target, counts, weights, None, offset, None, *copies)
