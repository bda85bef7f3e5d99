"""What a model is to predict. Its class tells the task."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stagewise.data.row_keys import row_keys
from stagewise.data.table import DenseTable
from stagewise.runtime.arrays import Array


@dataclass(frozen=True)
class Target:
    """As it is, it holds labels that have not been numbered yet."""

    values: Array  # with a first axis of rows

    def with_values(self, values: Array) -> Self:
        """The same kind of target for other rows."""
        return replace(self, values=values)

    @property
    def classes(self) -> Array:
        return np.empty(0)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> tuple[str, ...]:
        """Of several targets; otherwise empty."""
        return ()

    @property
    def n_outputs(self) -> int:
        """How many values a leaf needs, if one tree is to serve all classes or targets."""
        return max(self.n_classes - 1, len(self.names), 1)

    @property
    def queries(self) -> Array | None:
        """(rows): in ranking, the numbers of the sets of rows that must never be parted."""
        return None

    @property
    def by_score(self) -> Array:
        """(1 or scores, rows): the y that a loss's formula sees."""
        return self.values[None]

    @property
    def keys(self) -> Array:
        """(rows) of float64, which are equal where the rows' targets are."""
        if self.values.ndim == 1:
            return self.values.astype(np.float64)
        every = np.ones(self.values.shape[1], bool)
        return row_keys(DenseTable((self.values,)), every).astype(np.float64)

    @property
    def for_splitter(self) -> Array:
        """The y by which a scikit-learn splitter may stratify."""
        return self.values

    @property
    def strata(self) -> Array:
        """(rows) of uint16: the groups that a random split should share out evenly."""
        return np.zeros(len(self.values), np.uint16)


@dataclass(frozen=True)
class Numbers(Target):
    """`values` are float64."""


@dataclass(frozen=True)
class Classes(Target):
    """`values` are uint16: the position of each row's label among the sorted `labels`."""

    labels: Array

    @property
    def classes(self) -> Array:
        return self.labels

    @property
    def strata(self) -> Array:
        return self.values


@dataclass(frozen=True)
class Several(Target):
    """`values` are (rows, targets) of float64, with NaN where one is missing. Labels are 0 or 1."""

    columns: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns

    @property
    def by_score(self) -> Array:
        return self.values.T


@dataclass(frozen=True)
class Relevances(Target):
    """`values` are (rows, 2) of float64: the grade, and the query, numbered by its first row."""

    @property
    def queries(self) -> Array:
        return self.values[:, 1].astype(np.int64)

    @property
    def by_score(self) -> Array:
        return self.values.T[:1]


@dataclass(frozen=True)
class Lifetimes(Target):
    """`values` are (rows, 2) of float64: the time, and 1 for an event or 0 for censoring."""

    @property
    def by_score(self) -> Array:
        """The time of an event, and minus the time of censoring."""
        times, events = self.values.T
        return np.where(events > 0, times, -times)[None]

    @property
    def strata(self) -> Array:
        return self.values[:, 1].astype(np.uint16)

    for_splitter = strata
