"""Tables of bin numbers. Bin 0 holds missing values.

Once a table is binned, whatever a trial or a run needs of it comes from `subset` and `beside`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.scalars import first_at_least
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

ROW_BLOCK = 512  # kernels read columns in whole blocks
_CHUNK_BYTES = 2**25
FEWEST_SHARED_ROWS = 8192  # on shorter columns, threads only queue for the GIL


class Selection(NamedTuple):
    """Some columns of a table of bins, of which some may have neighbouring bins merged."""

    columns: Array  # their positions, ascending
    lookups: Mapping[int, Array]  # by position in `columns`: the new bin of each old one
    dtype: np.dtype[np.generic]  # that holds the new bins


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
    columns: Array  # (features, padded rows)

    @property
    def everything(self) -> Selection:
        return Selection(np.arange(len(self.columns)), {}, self.columns.dtype)

    def subset(self, rows: Array | None, selection: Selection, team: Team) -> "DenseBins":
        """A copy of the selection in these ascending rows, or in all."""
        n_rows = self.n_rows if rows is None else len(rows)
        columns = empty_columns(len(selection.columns), n_rows, selection.dtype)

        def copy(positions: Array) -> None:
            for at in positions.tolist():
                bins = self.columns[selection.columns[at], : self.n_rows]
                if rows is not None:
                    bins = bins.take(rows)
                if at in selection.lookups:
                    bins = selection.lookups[at].take(bins)
                columns[at, :n_rows] = bins

        if n_rows < FEWEST_SHARED_ROWS:
            copy(np.arange(len(columns)))
        else:
            team.map(copy, np.array_split(np.arange(len(columns)), team.size))
        return DenseBins(n_rows, columns)

    def beside(self, more: "Bins") -> "DenseBins":
        """These features, and then more of the same rows."""
        assert isinstance(more, DenseBins)
        dtype = np.result_type(self.columns, more.columns)
        columns = empty_columns(len(self.columns) + len(more.columns), self.n_rows, dtype)
        np.concatenate([self.columns, more.columns], out=columns)
        return DenseBins(self.n_rows, columns)

    def gathered(self, global_rows: GlobalRows) -> "DenseBins":
        """On the leader, all rows; elsewhere, none."""
        if global_rows.network.is_local:
            return self
        by_row = global_rows.collect(self.columns[:, : self.n_rows].T)
        columns = empty_columns(len(self.columns), len(by_row), self.columns.dtype)
        columns[:, : len(by_row)] = by_row.T
        return DenseBins(len(by_row), columns)

    @property
    def whole(self) -> Chunk:
        return Chunk(0, self.n_rows, self.columns)

    def chunks(self, features: Array, team: Team) -> Iterator[Chunk]:
        """`features` must be all of them."""
        yield self.whole


class SparseBins(NamedTuple):
    """Compressed sparse columns. An absent entry lies in the bin of zero."""

    n_rows: int
    starts: Array  # (features + 1,): where each feature's entries begin
    rows: Array  # (entries,), ascending within a feature
    bins: Array  # (entries,)
    zero_bins: Array  # (features,)

    @property
    def everything(self) -> Selection:
        return Selection(np.arange(len(self.zero_bins)), {}, self.bins.dtype)

    def subset(self, rows: Array | None, selection: Selection, team: Team) -> "SparseBins":
        """A copy of the selection in these ascending rows, or in all."""
        shape = (self.n_rows, len(self.zero_bins))
        csc = sparse.csc_array((self.bins, self.rows, self.starts), shape)[:, selection.columns]
        if rows is not None:
            csc = csc[rows]
        bins, zero_bins = csc.data, self.zero_bins[selection.columns]
        for at, lookup in selection.lookups.items():
            entries = slice(*csc.indptr[at : at + 2])
            bins[entries], zero_bins[at] = lookup[bins[entries]], lookup[zero_bins[at]]
        return SparseBins(
            csc.shape[0],
            csc.indptr.astype(np.int64),
            csc.indices.astype(np.uint32),
            bins.astype(selection.dtype, copy=False),
            zero_bins.astype(selection.dtype, copy=False),
        )

    def beside(self, more: "Bins") -> "SparseBins":
        """These features, and then more of the same rows."""
        assert isinstance(more, SparseBins)
        return SparseBins(
            self.n_rows,
            np.concatenate([self.starts[:-1], self.starts[-1] + more.starts]),
            np.concatenate([self.rows, more.rows]),
            np.concatenate([self.bins, more.bins]),
            np.concatenate([self.zero_bins, more.zero_bins]),
        )

    def gathered(self, global_rows: GlobalRows) -> "SparseBins":
        """A cluster's tables are binned densely, so these are all the rows."""
        return self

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


class BinStore(Protocol):
    """A table of bins, wherever a back end keeps it. `DenseBins` says what each method does."""

    @property
    def everything(self) -> Selection: ...

    def subset(self, rows: Array | None, selection: Selection, team: Team) -> "BinStore": ...

    def beside(self, more: Any) -> "BinStore": ...

    def gathered(self, global_rows: GlobalRows) -> "BinStore": ...


class BinnedRows(NamedTuple):
    """Some rows of a table of bins, which are not copied until a run needs them."""

    source: BinStore
    rows: Array | None = None  # ascending; None stands for all

    def take(self, rows: Array) -> "BinnedRows":
        return BinnedRows(self.source, rows if self.rows is None else self.rows[rows])

    def read(self, team: Team, selection: Selection | None = None) -> BinStore:
        """The bins of these rows alone. All of the source is shared, and not copied."""
        everything = self.source.everything
        selection = selection or everything
        same_columns = len(selection.columns) == len(everything.columns) and not selection.lookups
        if same_columns and self.rows is None:
            return self.source
        return self.source.subset(self.rows, selection, team)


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
