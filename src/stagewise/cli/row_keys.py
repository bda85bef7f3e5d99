"""Note what names each row of a file while it is read, for the report's hardest rows."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from stagewise.cli.columns import Interpreter
from stagewise.cli.files.names import listed

_MOST_CANDIDATES = 3  # of the columns that the model does not use, which are held in memory
_FRACTION = r"^\s*[-+]?\d*[.,]\d+([eE][-+]?\d+)?\s*$"


class RowKeys:
    """The `wanted` columns; or else the first unused one that has a value for each row alone."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self.wanted = wanted
        self._cells: dict[str, pl.Series] = {}
        self._numbers = pl.Series([], dtype=pl.Int64)  # of the data rows, from 1

    def noting(
        self, interpret: Interpreter, kinds: Mapping[str, str | None]
    ) -> Iterator[pl.DataFrame]:
        """The file's batches. `kinds` has the columns that the model reads."""
        file, n_rows = interpret.file, 0
        unused = [name for name in file.names if name not in kinds][:_MOST_CANDIDATES]
        names = listed(self.wanted, file.names, file.path) or unused
        parts: dict[str, list[pl.Series]] = {name: [] for name in names}
        for batch in interpret.batches({name: kinds[name] for name in kinds if name not in names}):
            for name, own in parts.items():
                own.append(batch[name].alias(""))
            n_rows += len(batch)
            yield batch
        self._numbers = pl.int_range(1, n_rows + 1, eager=True)
        self._cells = {name: _joined(own) for name, own in parts.items() if own}

    def retain(self, rows: pl.Series) -> None:
        self._numbers = self._numbers.filter(rows)
        self._cells = {name: cells.filter(rows) for name, cells in self._cells.items()}

    def columns(self) -> dict[str, pl.Series] | None:
        """By heading. None if the file had no columns."""
        if not len(self._numbers):
            return None
        names = [name for name, cells in self._cells.items() if self.wanted or _is_key(cells)]
        return {"Row": self._numbers} | {
            name or "Index": self._cells[name] for name in (names if self.wanted else names[:1])
        }


def _joined(parts: list[pl.Series]) -> pl.Series:
    return pl.concat((each.to_frame("cell") for each in parts), how="vertical_relaxed").to_series()


def _is_key(cells: pl.Series) -> bool:
    """A measurement, too, may differ in every row."""
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.null_count():
        return False
    if cells.dtype == pl.String and cells.str.contains(_FRACTION).any():
        return False
    return cells.n_unique() == len(cells)
