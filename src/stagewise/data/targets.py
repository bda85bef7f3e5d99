"""What a model is to predict. Its class tells the task."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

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
    def keys(self) -> Array:
        """(rows) of float64, which are equal where the rows' targets are."""
        return self.values.astype(np.float64)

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
