"""Which of a table's rows this process holds, and figures about all of them.

No figure depends on how the rows are spread: a row is known by its number in the whole table, and
sums are taken in integers.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.network import LOCAL, Network

MOST_DISTINCT = 10_000_000  # levels or groups, which every process of a cluster must list


@dataclass(frozen=True, eq=False)
class GlobalRows:
    """The table is cut into partitions of consecutive rows. A process lists its own in order."""

    network: Network
    sizes: Array  # of all partitions
    local_partitions: Array  # the numbers of those here, ascending

    @classmethod
    def whole(cls, n_rows: int) -> Self:
        return cls(LOCAL, np.array([n_rows]), np.zeros(1, np.intp))

    @cached_property
    def n_rows(self) -> int:
        """In the whole table."""
        return int(self.sizes.sum())

    @cached_property
    def n_local(self) -> int:
        return int(self._bounds[-1])

    @cached_property
    def _bounds(self) -> Array:
        return np.r_[0, np.cumsum(self.sizes[self.local_partitions])]

    @cached_property
    def _firsts(self) -> Array:
        return (np.cumsum(self.sizes) - self.sizes)[self.local_partitions]

    def partitions(self) -> Iterator[tuple[int, slice]]:
        """Each partition here that is not empty, and where its rows lie among ours."""
        for partition, start, stop in zip(
            self.local_partitions, self._bounds, self._bounds[1:], strict=False
        ):
            if stop > start:
                yield int(partition), slice(int(start), int(stop))

    def numbers(self) -> Array:
        """Our rows' numbers in the whole table."""
        shifts = self._firsts - self._bounds[:-1]
        return np.arange(self.n_local) + np.repeat(shifts, self.sizes[self.local_partitions])

    def find(self, numbers: Array) -> Array:
        """Which of our rows have these ascending numbers."""
        found = [np.empty(0, np.int64)]
        for first, start, stop in zip(self._firsts, self._bounds, self._bounds[1:], strict=False):
            low, high = np.searchsorted(numbers, [first, first + stop - start])
            found.append(numbers[low:high] - first + start)
        return np.concatenate(found)

    def sample(self, size: int) -> Array:
        """Our share of one row at random from each of `size` equal stretches of the table."""
        bounds = np.arange(size + 1) * self.n_rows // size
        return self.find(np.random.default_rng(0).integers(bounds[:-1], bounds[1:]))

    def take(self, rows: Array) -> Self:
        """The table of these ascending rows of ours, and of those that the others take."""
        sizes = np.zeros_like(self.sizes)
        sizes[self.local_partitions] = np.diff(np.searchsorted(rows, self._bounds))
        return type(self)(self.network, self.network.allreduce_sum(sizes), self.local_partitions)

    def collect(self, by_row: Any) -> Any:
        """On the leader, the values of all rows in order; elsewhere, none. None stays None."""
        if self.network.is_local or by_row is None:
            return by_row
        arrived: list[tuple[int, Array]] = []
        own = [(partition, by_row[rows]) for partition, rows in self.partitions()]
        self.network.allreduce(own, operator.add, arrived.extend)
        return np.concatenate([by_row[:0], *(each for _, each in sorted(arrived))])

    def sum(self, values: Array | None) -> float:
        """Over all rows. None stands for ones."""
        if values is None:
            return float(self.n_rows)
        shift = self._shifts(np.abs(values).max(initial=0))
        return float(self._total(np.rint(np.ldexp(values, shift)).astype(np.int64).sum(), shift))

    def sums(self, slots: Array, values: Array | None, n_slots: int) -> Array:
        """`np.bincount` over all rows."""
        if values is None:
            return self.network.allreduce_sum(np.bincount(slots, minlength=n_slots)).astype(
                np.float64
            )
        tops, quanta = np.zeros(n_slots), np.zeros(n_slots, np.int64)
        np.maximum.at(tops, slots, np.abs(values))
        shifts = self._shifts(tops)
        np.add.at(quanta, slots, np.rint(np.ldexp(values, shifts[slots])).astype(np.int64))
        return self._total(quanta, shifts)

    def mean(self, values: Array, weights: Array | None) -> float:
        return self.sum(values if weights is None else values * weights) / self.sum(weights)

    def _shifts(self, tops: Any) -> Any:
        """The powers of two that let terms up to `tops` be summed in 63 bits."""
        return 62 - self.n_rows.bit_length() - np.frexp(self.network.allreduce_max(tops))[1]

    def _total(self, quanta: Any, shifts: Any) -> Any:
        return np.ldexp(self.network.allreduce_sum(quanta), -shifts)
