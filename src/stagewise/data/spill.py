"""A table that is too large for memory, kept in a temporary file while a model is fitted."""

import contextlib
import copy
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import polars as pl

_MOST_CELLS_IN_MEMORY = 2**26  # 512 MB of float64


def is_large(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns > _MOST_CELLS_IN_MEMORY


class Spill:
    """Is read by batches of rows, or by whole columns under the names that a Polars frame uses.

    Its file has no name, so the system removes it even if the process is killed. One thread at a
    time may read it.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._positions: dict[str, list[int]] = {}  # by column: where each batch's cells start
        self.schema: dict[str, pl.DataType] = {}
        self.sizes: list[int] = []  # the rows of each batch

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk has been reported already
            self._file.close()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.schema)

    def __len__(self) -> int:
        return sum(self.sizes)

    def extend(self, batches: Iterable[pl.DataFrame]) -> None:
        for batch in filter(len, batches):
            for column in batch:
                self._positions.setdefault(column.name, []).append(self._write(column))
                self.schema[column.name] = column.dtype
            self.sizes.append(len(batch))

    def batches(self) -> Iterator[pl.DataFrame]:
        for positions in zip(*self._positions.values(), strict=True):
            yield pl.DataFrame(dict(zip(self._positions, map(self._read, positions), strict=True)))

    def __getitem__(self, name: str) -> pl.Series:
        """Batches that differ in type give the type that holds them all."""
        parts = [self._read(at).to_frame("cells") for at in self._positions[name]]
        return pl.concat(parts, how="vertical_relaxed").to_series().alias(name)

    def __setitem__(self, name: str, column: pl.Series) -> None:
        self._positions[name] = list(map(self._write, self._cut(column)))
        self.schema[name] = column.dtype

    def select(self, names: Iterable[str]) -> Self:
        """Some columns, in the same file."""
        selected = copy.copy(self)
        selected.schema = {name: self.schema[name] for name in names}
        selected._positions = {name: self._positions[name] for name in selected.schema}  # noqa: SLF001
        return selected

    def filter(self, kept: pl.Series) -> Self:
        """The marked rows, which are added to the same file."""
        filtered = self.select([])
        filtered.sizes = []
        filtered.extend(map(pl.DataFrame.filter, self.batches(), self._cut(kept)))
        return filtered

    def _cut(self, column: pl.Series) -> Iterator[pl.Series]:
        starts = (np.cumsum(self.sizes) - self.sizes).tolist()
        return map(column.slice, starts, self.sizes)

    def _write(self, cells: pl.Series) -> int:
        """A pickle keeps every type, and costs a twentieth of an Arrow file of one short column."""
        try:
            position = self._file.seek(0, os.SEEK_END)
            pickle.dump(cells, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot keep the table in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR "
                "to a folder with room for it."
            ) from None
        return position

    def _read(self, position: int) -> pl.Series:
        self._file.seek(position)
        return pickle.load(self._file)
