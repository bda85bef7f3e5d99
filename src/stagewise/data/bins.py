"""Tables of bin numbers. Bin 0 holds missing values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.scalars import first_at_least
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

ROW_BLOCK = 512  # kernels read columns in whole blocks
_CHUNK_BYTES = 2**25


def empty_columns(n_columns: int, n_rows: int, dtype: np.dtype[np.generic]) -> Array:
    """(columns, padded rows). A column's last block may run on into the next column."""
    stride = round_up(n_rows, 64) | 64  # an odd number of cache lines spreads over the cache's sets
    cells = aligned_zeros((n_columns * stride + ROW_BLOCK,), dtype)
    return cells[: n_columns * stride].reshape(n_columns, stride)


class Chunk(NamedTuple):
    """The bins of some features in consecutive rows."""

    start: int
    n_rows: int
    columns: Array


@dataclass(frozen=True)
class DenseBins:
    n_rows: int
    columns: Array

    @property
    def whole(self) -> Chunk:
        return Chunk(0, self.n_rows, self.columns)

    def chunks(self, features: Array, team: Team) -> Iterator[Chunk]:
        """`features` must be all of them."""
        yield self.whole


class SparseBins(NamedTuple):
    """Compressed sparse columns. An absent entry lies in the bin of zero."""

    n_rows: int
    starts: Array
    rows: Array
    bins: Array
    zero_bins: Array

    def chunks(self, features: Array, team: Team) -> Iterator[Chunk]:
        """Dense copies of `features`, a bounded number of rows at a time."""
        features = features.astype(np.uint32)
        step = round_up(_CHUNK_BYTES // max(len(features), 1), ROW_BLOCK)
        for start in range(0, self.n_rows, step):
            n_rows = min(step, self.n_rows - start)
            columns = empty_columns(len(features), n_rows, self.bins.dtype)
            team.run(densify, len(features), self, features, start, columns)
            yield Chunk(start, n_rows, columns)


Bins: TypeAlias = DenseBins | SparseBins


@Task
def densify(
    index: int, worker: int, table: SparseBins, features: Array, start: int, columns: Array
) -> None:
    """Write the bins of `features[index]`, from row `start` on, to `columns[index]`."""
    feature, column = features[index], columns[index]
    zero_bin = table.zero_bins[feature]
    for row in range(len(column)):
        column[row] = zero_bin
    first, stop = table.starts[feature], table.starts[feature + 1]
    for entry in range(first + first_at_least(table.rows[first:stop], start), stop):
        row = table.rows[entry] - start
        if row >= len(column):
            break
        column[row] = table.bins[entry]
