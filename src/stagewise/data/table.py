"""Numeric tables, dense, sparse or streamed, that are read in place a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from stagewise.data.columns import Coded
from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array

_VALUES_PER_LOOK = 2**20
_STRIP = 16  # columns of a row-major array that share a cache line


def as_floats(values: Array) -> Array:
    """`values` in the narrower float type that holds them."""
    narrow = values.dtype.itemsize <= 2 or values.dtype == np.float32
    return values.astype(np.float32 if narrow else np.float64, copy=False)


class RemoteMatrix(ABC):
    """A matrix in a device's memory, as a part of a table. Only `astype` copies any of it here."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[Any]: ...

    @abstractmethod
    def __getitem__(self, key: Any) -> Self:
        """Some rows, or some rows and some columns, each by a slice or by positions."""

    @abstractmethod
    def astype(self, dtype: DTypeLike, copy: bool = True) -> Array: ...

    def __len__(self) -> int:
        return self.shape[0]


class Column(NamedTuple):
    """One feature's values in some rows. A sparse column leaves out zeros."""

    values: Array
    rows: Array | slice  # which of the rows asked for these are


# Makes a piece of a table into another, given which of this process's rows it has.
Change: TypeAlias = "Callable[[Piece, slice], Piece]"


class _InMemory:
    """A table that is its own only piece."""

    in_memory = True  # every row is at hand, and any thread may read it

    @cached_property
    def global_rows(self: Any) -> GlobalRows:
        return GlobalRows.whole(self.n_rows)

    def pieces(self: Any) -> "Iterator[tuple[slice, Piece]]":
        yield slice(0, self.n_rows), self

    def changed(self: Any, change: Change, n_features: int) -> "Table":
        return change(self, slice(0, self.n_rows))

    def gathered(self: Any) -> "Piece":
        return self


@dataclass(frozen=True)
class DenseTable(_InMemory):
    """Two-dimensional arrays side by side, optionally narrowed to some of their rows."""

    parts: tuple[Any, ...]  # arrays, or `RemoteMatrix`es
    rows: Array | None = None
    # By column, the cells of each text or embedding, which its one number cannot stand for.
    cells: Mapping[int, Coded] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.parts[0] if self.rows is None else self.rows)

    @property
    def n_features(self) -> int:
        return int(self.part_starts[-1])

    @cached_property
    def part_starts(self) -> Array:
        return np.cumsum([0, *(part.shape[1] for part in self.parts)])

    def take(self, rows: Array) -> Self:
        return type(self)(self.parts, rows if self.rows is None else self.rows[rows], self.cells)

    def cells_of(self, column: int) -> Coded:
        cells = self.cells[column]
        return cells if self.rows is None else cells._replace(codes=cells.codes[self.rows])

    def read(self, part: Array, rows: slice) -> Array:
        return as_floats(part[rows] if self.rows is None else part[self.rows[rows]])

    def strips(self, features: Array, n_threads: int) -> Iterator[Array]:
        """Cut ascending features into runs that are cheap to read together."""
        size = min(_STRIP, -(-len(features) // n_threads))
        for own in np.split(features, np.searchsorted(features, self.part_starts[1:-1])):
            yield from (own[at : at + size] for at in range(0, len(own), size or 1))

    def columns(self, features: Array) -> Iterator[Column]:
        """The columns of one strip, or of a part of it."""
        index = int(np.searchsorted(self.part_starts, features[0], side="right")) - 1
        part, own = self.parts[index], features - self.part_starts[index]
        if own[-1] - own[0] >= 2 * len(own):  # scattered
            return (Column(self.read(part[:, at], slice(None)), slice(None)) for at in own)
        strip = self.read(part[:, own[0] : own[-1] + 1], slice(None))
        return (Column(strip[:, at], slice(None)) for at in (own - own[0]).tolist())

    def column(self, feature: int) -> Array:
        (column,) = self.columns(np.array([feature]))
        return column.values

    def filled(self) -> Array:
        """Marks the features that hold anything but zeros."""
        filled, step = np.zeros(self.n_features, bool), -(-_VALUES_PER_LOOK // self.n_features)
        for start in range(0, self.n_rows, step):
            rows = slice(start, start + step)
            filled |= np.concatenate([self.read(part, rows).any(axis=0) for part in self.parts])
            if filled.all():
                break
        return filled

    def block(self, features: Array, rows: slice) -> Array:
        """Some features in consecutive rows, as float64 of shape (features, rows)."""
        block = np.empty((len(features), len(range(self.n_rows)[rows])))
        parts = np.searchsorted(self.part_starts, features, side="right") - 1
        for column, feature, part in zip(block, features, parts, strict=True):
            column[:] = self.read(self.parts[part][:, feature - self.part_starts[part]], rows)
        return block

    def widened(self, part: Array) -> "DenseTable":
        """This table with further columns, which have a value for each of its rows."""
        if self.rows is None:
            return DenseTable((*self.parts, part), cells=self.cells)
        cells = {column: self.cells_of(column) for column in self.cells}
        return DenseTable((*(each[self.rows] for each in self.parts), part), cells=cells)

    def matrix(self) -> Array:
        """The whole table as one array."""
        if len(self.parts) == 1:
            return self.read(self.parts[0], slice(None))
        return np.hstack([self.read(part, slice(None)) for part in self.parts])


@dataclass(frozen=True)
class SparseTable(_InMemory):
    """A SciPy CSR array without duplicate entries. An absent entry is zero."""

    csr: Any

    @property
    def n_rows(self) -> int:
        return self.csr.shape[0]

    @property
    def n_features(self) -> int:
        return self.csr.shape[1]

    @cached_property
    def csc(self) -> Any:
        return self.csr.tocsc()

    def take(self, rows: Array) -> Self:
        return type(self)(self.csr[rows])

    def strips(self, features: Array, n_threads: int) -> Iterator[Array]:
        yield features  # short columns hold the GIL, so threads would only contend

    def columns(self, features: Array) -> Iterator[Column]:
        for feature in features.tolist():
            entries = slice(*self.csc.indptr[feature : feature + 2])
            yield Column(as_floats(self.csc.data[entries]), self.csc.indices[entries])

    def filled(self) -> Array:
        return np.bincount(self.csr.indices[self.csr.data != 0], minlength=self.n_features) > 0

    def block(self, features: Array, rows: slice) -> Array:
        return np.ascontiguousarray(self.csr[rows][:, features].toarray().T, np.float64)

    def widened(self, part: Array) -> "SparseTable":
        return SparseTable(sparse.hstack([self.csr, sparse.csr_array(part)], format="csr"))

    def matrix(self) -> Any:
        return self.csr


Piece: TypeAlias = DenseTable | SparseTable


def as_dense(table: Piece) -> DenseTable:
    """For a few rows, or for a table of a model that was fitted on dense data."""
    return table if isinstance(table, DenseTable) else DenseTable((table.csr.toarray(),))


@dataclass(frozen=True)
class StreamedTable:
    """This process's rows of a table on a cluster or on disk. Each pass reads its pieces afresh."""

    global_rows: GlobalRows
    n_features: int
    pieces: Callable[[], Iterator[tuple[slice, Piece]]]

    in_memory = False

    @property
    def n_rows(self) -> int:
        return self.global_rows.n_local

    def take(self, rows: Array) -> Self:
        """`rows` ascend."""

        def pieces() -> Iterator[tuple[slice, Piece]]:
            for own, piece in self.pieces():
                start, stop = np.searchsorted(rows, [own.start, own.stop]).tolist()
                if stop > start:
                    yield slice(start, stop), piece.take(rows[start:stop] - own.start)

        return type(self)(self.global_rows.take(rows), self.n_features, pieces)

    def changed(self, change: Change, n_features: int) -> Self:
        def pieces() -> Iterator[tuple[slice, Piece]]:
            return ((rows, change(piece, rows)) for rows, piece in self.pieces())

        return type(self)(self.global_rows, n_features, pieces)

    def gathered(self) -> DenseTable:
        """On the leader, all rows; elsewhere, none. It is for samples."""
        nothing = np.empty((0, self.n_features), np.float32)
        own = np.concatenate([nothing, *(piece.matrix() for _, piece in self.pieces())])
        return DenseTable((self.global_rows.collect(own),))


Table: TypeAlias = Piece | StreamedTable
