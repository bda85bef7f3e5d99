"""A table with what is known about each of its rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from stagewise.data.bins import BinnedRows
from stagewise.data.global_rows import GlobalRows
from stagewise.data.table import Table
from stagewise.data.targets import Classes, Target
from stagewise.data.trend import Trend
from stagewise.runtime.arrays import Array
from stagewise.runtime.network import Network
from stagewise.runtime.team import Team


@dataclass(frozen=True)
class Dataset:
    """It holds this process's rows. The totals are over a cluster's."""

    table: Table
    target: Target
    counts: Array | None = None  # the sample weights
    weights: Array | None = None  # in the loss: the counts, times any class weights
    groups: Array | None = None
    offset: Array | None = None  # (rows, scores), added to the scores
    sides: Array | None = None  # by the user's splitter: 1 to train on, 2 to validate on, or 0
    # These two are None unless some rows are copies of each other.
    originals: Array | None = None  # a number that a row shares only with its copies
    evidence: Array | None = None  # one over the number of such rows
    numbers: Array | None = None  # of held-out rows, in the table that they were taken from
    bins: BinnedRows | None = None  # of the table's features, once they are binned

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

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
        return isinstance(self.target, Classes)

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

    @property
    def usual_weight(self) -> float:
        """The mean weight of a row with its copies."""
        return self.total_weight / self.n_distinct

    @cached_property
    def filled_columns(self) -> Array:
        """Those that hold anything but zeros."""
        filled = np.zeros(self.table.n_features, bool)
        for _, piece in self.table.pieces():
            filled |= piece.filled()
        return np.flatnonzero(self.network.allreduce_max(filled))

    def class_sums(self, values: Array | None) -> Array:
        """(classes). None stands for ones."""
        return self.global_rows.sums(self.target.values, values, self.target.n_classes)

    def target_means(self, values: Array) -> Array:
        """(targets): of `values`, which is (rows, targets), in the rows that have each target."""
        weights, means = 1.0 if self.weights is None else self.weights, []
        for column, target in zip(values.T, self.target.by_score, strict=True):
            own = np.where(np.isnan(target), 0.0, weights)
            total = self.global_rows.sum(np.where(np.isnan(target), 0.0, column) * own)
            means.append(total / (self.global_rows.sum(own) or 1))
        return np.array(means)

    def with_offset(self, scores: Array) -> Array:
        return scores if self.offset is None else scores + self.offset

    def starting_from(self, trend: Trend) -> Self:
        scores = trend.scores(self.table)
        return replace(self, offset=self.with_offset(scores))

    def take(self, rows: Array) -> Self:
        taken = {name: values[rows] for name, values in _by_row(self).items()}
        bins = self.bins and self.bins.take(rows)
        return self._of(self.table.take(rows), bins, taken)

    def sample(self, most_rows: int) -> Self:
        """Up to that many rows, in the leader's memory."""
        data = self.take(self._sampled_rows(most_rows)) if self.total_rows > most_rows else self
        collected = {
            name: data.global_rows.collect(values)
            for name, values in _by_row(data).items()
            if name != "sides"
        }
        bins = data.bins and BinnedRows(data.bins.read(Team(1)).gathered(data.global_rows))
        return self._of(data.table.gathered(), bins, collected)

    def _sampled_rows(self, most_rows: int) -> Array:
        """Queries stay whole, unless even the shortest has too many rows."""
        if (queries := self.target.queries) is not None:
            sizes = np.bincount(queries)
            order = np.random.default_rng(0).permutation(len(sizes))
            order = order[(sizes[order] > 0) & (sizes[order] <= most_rows)]
            if len(chosen := order[np.cumsum(sizes[order]) <= most_rows]):
                return np.flatnonzero(np.isin(queries, chosen))
        return self.global_rows.sample(most_rows)

    def _of(self, table: Table, bins: BinnedRows | None, by_row: dict[str, Array]) -> Self:
        """Other rows, whose weights are their counts if ours are."""
        if self.weights is not None and self.weights is self.counts:
            by_row["weights"] = by_row["counts"]
        return type(self)(table, self.target.with_values(by_row.pop("target")), bins=bins, **by_row)


def _by_row(data: Dataset) -> dict[str, Array]:
    """The arrays that have a value for each row, by field."""
    values = {each.name: getattr(data, each.name) for each in fields(data)}
    values["target"] = data.target.values
    return {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
