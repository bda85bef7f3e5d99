"""Write batches of predictions. A file appears only once it is whole."""

import gzip
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl

from stagewise.storage.container import replacing

# What a spreadsheet would run as a formula, unless it is just a number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def write_batches(batches: Iterable[pl.DataFrame], path: Path | None, as_json: bool) -> int:
    """Return the number of rows."""
    if path is None:
        return _write_text(batches, sys.stdout.buffer, None if as_json else ",")
    suffixes = [each.lower() for each in path.suffixes[-2:]]
    with replacing(path) as temporary:
        if suffixes[-1:] in ([".parquet"], [".pq"]):
            return _write_parquet(batches, temporary)
        opener: Any = gzip.open if suffixes[-1:] == [".gz"] else open
        with opener(temporary, "wb") as file:
            return _write_text(batches, file, "\t" if ".tsv" in suffixes else ",")


def _write_text(batches: Iterable[pl.DataFrame], file: IO[bytes], separator: str | None) -> int:
    n_rows = 0
    for number, batch in enumerate(batches):
        if separator is None:
            file.write(batch.write_ndjson().encode())
        else:
            safe = pl.DataFrame(
                [_as_text(column).alias(_as_text(pl.Series([column.name]))[0]) for column in batch]
            )
            file.write(safe.write_csv(separator=separator, include_header=not number).encode())
        n_rows += len(batch)
    file.flush()
    return n_rows


def _as_text(column: pl.Series) -> pl.Series:
    """A leading apostrophe tells a spreadsheet that a cell is text."""
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object):
        raise ValueError(
            f"Column {column.name!r} cannot be written as text; write Parquet instead."
        )
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = column.cast(pl.String)
    risky = (column.str.contains(_FORMULA) & ~column.str.contains(_NUMBER)).fill_null(False)
    return ("'" + column).zip_with(risky, column) if risky.any() else column


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> int:
    n_rows, parts = 0, []
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for number, batch in enumerate(batches):
            parts.append(Path(folder, f"{number}.parquet"))
            batch.write_parquet(parts[-1])
            n_rows += len(batch)
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)
    return n_rows
