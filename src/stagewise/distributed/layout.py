"""Line up a table's partitions with its labels and weights, and share them among workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import distributed
import numpy as np

from stagewise.data.cells import as_array
from stagewise.data.global_rows import GlobalRows
from stagewise.data.named_columns import as_records
from stagewise.data.partitions import Partitions
from stagewise.data.sources import Arguments, is_dask
from stagewise.distributed.cluster import Cluster
from stagewise.distributed.parts import Part, is_shuffled, split, survey
from stagewise.runtime.arrays import Array
from stagewise.runtime.network import Network

_OVERLOAD = 1.25  # of an even share, up to which a worker keeps the partitions that it has


class Stretch(NamedTuple):
    part: Part
    rows: slice


class Column(NamedTuple):
    """An argument with a value for each row, such as `y`."""

    name: str
    empty: Array  # shows its type and width
    stretches: list[Stretch]


@dataclass(frozen=True)
class Shard:
    """What a process needs to read some partitions of a table."""

    sizes: Array  # of all partitions
    first_row: Any
    parts: dict[int, Part]
    columns: tuple[Any, ...]  # each a Column, or else a scalar or None as it was given

    @classmethod
    def whole(cls, given: Arguments, suffix: str, cluster: Cluster) -> Self:
        values = {name: each for name, each in given._asdict().items() if _has_rows(each)}
        lazy = {name: each for name, each in values.items() if is_dask(each)}
        if any(map(is_shuffled, lazy.values())):  # together, so that all see the same shuffle
            persisted = cluster.keep(cluster.client.persist(list(lazy.values())))
            values |= zip(lazy, persisted, strict=True)
        for name in values.keys() - lazy.keys() - {"X"}:
            values[name] = _by_row(values[name], name)
        partitions = [split(each, cluster) for each in values.values()]
        parts = dict(zip(values, survey(partitions, cluster), strict=True))
        table = parts.pop("X")
        sizes = np.array([part.n_rows for part in table])
        if not sizes.any():
            raise ValueError(f"X{suffix} has 0 sample(s) while a minimum of 1 is required.")
        columns = {
            name: _column(own, name, suffix, int(sizes.sum())) for name, own in parts.items()
        }
        held = {at: part._replace(first_row=None) for at, part in enumerate(table) if part.n_rows}
        _, *others = given._replace(**columns)
        return cls(sizes, table[min(held)].first_row, held, tuple(others))

    @property
    def every_part(self) -> list[Part]:
        columns = [each for each in self.columns if isinstance(each, Column)]
        return [*self.parts.values(), *(part for each in columns for part, _ in each.stretches)]

    def narrowed(self, partitions: list[int]) -> Self:
        """From the whole, the shard of these ascending partitions."""
        stops = np.cumsum(self.sizes)
        ranges = [(int(stops[at] - self.sizes[at]), int(stops[at])) for at in partitions]
        columns = tuple(
            each._replace(stretches=list(_cut(each.stretches, ranges)))
            if isinstance(each, Column)
            else each
            for each in self.columns
        )
        parts = {at: self.parts[at] for at in partitions}
        return type(self)(self.sizes, self.first_row, parts, columns)

    def open(self, network: Network, read: Callable[[list[Part]], Iterator[Any]]) -> Arguments:
        """Read the columns now, and the table whenever it is needed."""

        def values(column: Column) -> Array:
            pairs = zip(column.stretches, read([part for part, _ in column.stretches]), strict=True)
            pieces = [np.array(_by_row(whole, column.name)[rows]) for (_, rows), whole in pairs]
            return np.concatenate(pieces) if pieces else column.empty

        global_rows = GlobalRows(network, self.sizes, np.array(list(self.parts), np.intp))
        table = Partitions(global_rows, self.first_row, lambda: read(list(self.parts.values())))
        columns = (values(each) if isinstance(each, Column) else each for each in self.columns)
        return Arguments(table, *columns)

    def deal(self, workers: list[str], cluster: Cluster) -> dict[str, list[int]]:
        """Even shares for the workers. A persisted partition stays where it is, if it can."""
        futures = {at: distributed.futures_of(part.source) for at, part in self.parts.items()}
        holders = cluster.client.who_has([own[0] for own in futures.values() if own])
        loads, hands = dict.fromkeys(workers, 0), {worker: list[int]() for worker in workers}
        most = _OVERLOAD * self.sizes.sum() / len(workers)
        for at in sorted(self.parts, key=lambda at: -self.sizes[at]):
            near = holders.get(futures[at][0].key, ()) if futures[at] else ()
            roomy = [each for each in near if loads.get(each, most) + self.sizes[at] <= most]
            worker = min(roomy or workers, key=loads.__getitem__)
            loads[worker] += self.sizes[at]
            hands[worker].append(at)
        return {worker: sorted(hand) for worker, hand in hands.items()}


def _cut(stretches: list[Stretch], ranges: list[tuple[int, int]]) -> Iterator[Stretch]:
    """From whole parts that lie end to end, the stretches that cover these ranges of rows."""
    bounds = np.cumsum([0, *(part.n_rows for part, _ in stretches)])
    for start, stop in ranges:
        for at in range(np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop)):
            part, rows = stretches[at].part, slice(max(start - bounds[at], 0), stop - bounds[at])
            if not is_dask(part.source):  # a worker is sent only its own rows
                part, rows = part._replace(source=part.source[rows]), slice(None)
            yield Stretch(part, rows)


def _has_rows(value: Any) -> bool:
    return is_dask(value) or (hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0)


def _by_row(values: Any, name: str) -> Array:
    return as_array(as_records(values, name) if name == "y" else values)


def _column(parts: list[Part], name: str, suffix: str, n_rows: int) -> Column:
    if (length := sum(part.n_rows for part in parts)) != n_rows:
        raise ValueError(
            f"{name}{suffix} has {length:,} values for {n_rows:,} rows: "
            "inconsistent numbers of samples."
        )
    filled = [part for part in parts if part.n_rows]
    stretches = [Stretch(part._replace(first_row=None), slice(None)) for part in filled]
    return Column(name, _by_row(filled[0].first_row, name)[:0], stretches)
