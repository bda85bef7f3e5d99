"""Write batches of predictions. A file appears only once it is whole."""

import bz2
import datetime
import gzip
import lzma
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl

from stagewise.cli.terminal import remark
from stagewise.storage.replacing import replacing

# What a spreadsheet would run as a formula, unless it is just a number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

_COMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SINKS: dict[str, Callable[[pl.LazyFrame, Path], None]] = {
    ".parquet": pl.LazyFrame.sink_parquet,
    ".pq": pl.LazyFrame.sink_parquet,
    ".feather": pl.LazyFrame.sink_ipc,
    ".arrow": pl.LazyFrame.sink_ipc,
}
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".zip", ".zst", ".arff")


def protect_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output that cannot be written, before any work is done. None is standard output."""
    written = output or Path("/dev/stdout")
    if written.exists() and any(
        each and each.is_file() and written.samefile(each) for each in inputs
    ):
        raise ValueError(f"{output or 'Standard output'} is also an input; choose another output.")
    for folder in inputs:
        if folder and folder.is_dir() and written.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"The output is within the input {folder}; choose another output.")
    if output and (output.is_dir() or not output.resolve().parent.is_dir()):
        raise ValueError(f"Cannot write {output}: it must be a file in a folder that exists.")


def write_batches(batches: Iterable[pl.DataFrame], path: Path | None, as_json: bool) -> int:
    """Return the number of rows."""
    if path is None:
        stream = sys.stdout.buffer
        return _write_json(batches, stream) if as_json else _write_text(batches, stream, ",")
    suffix = path.suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise ValueError(f"Cannot write {suffix} files; name a .csv, .tsv, .parquet or .feather.")
    with replacing(path) as temporary:
        if suffix in _SINKS:
            return _write_columnar(batches, temporary, _SINKS[suffix])
        separator = "\t" if ".tsv" in map(str.lower, path.suffixes[-2:]) else ","
        with _COMPRESSORS.get(suffix, open)(temporary, "wb") as file:
            return _write_text(batches, file, separator)


def _write_json(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> int:
    n_rows = 0
    for batch in batches:
        file.write(batch.write_ndjson().encode())
        n_rows += len(batch)
    return n_rows


def _write_text(batches: Iterable[pl.DataFrame], file: IO[bytes], separator: str) -> int:
    n_rows = n_altered = 0
    for number, batch in enumerate(batches):
        names, n_names = _inert(pl.Series(batch.columns))
        columns, counts = zip(*(_inert(_writable(column)) for column in batch), strict=True)
        safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
        file.write(safe.write_csv(separator=separator, include_header=number == 0).encode())
        n_rows += len(batch)
        n_altered += sum(counts) + (n_names if number == 0 else 0)
    file.flush()
    if n_altered:
        remark(
            f"Put an apostrophe before {n_altered:,} cell(s) that a spreadsheet would run as "
            "formulas. To keep them exact, as for a join, name an --output that ends in .parquet."
        )
    return n_rows


def _writable(column: pl.Series) -> pl.Series:
    """In a type that Polars can write as text."""
    dtype, cells = column.dtype, column.alias("")  # Polars takes a name such as ^a$ for a pattern
    if dtype.is_nested() or dtype in (pl.Duration, pl.Binary, pl.Object):
        raise ValueError(
            f"Column {column.name!r} cannot be written as text; write Parquet instead."
        )
    if isinstance(dtype, pl.Datetime) and (zone := dtype.time_zone or "").startswith(("+", "-")):
        shift = datetime.datetime.strptime(zone, "%z").utcoffset()
        clock = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) + shift
        return clock.dt.to_string(f"%FT%T%.f{zone}")
    return cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else cells


def _inert(cells: pl.Series) -> tuple[pl.Series, int]:
    """A leading apostrophe tells a spreadsheet that a cell is text. Also, how many needed one."""
    if cells.dtype != pl.String:
        return cells, 0
    risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)
    count = int(risky.sum())
    return ("'" + cells).zip_with(risky, cells) if count else cells, count


def _write_columnar(
    batches: Iterable[pl.DataFrame], path: Path, sink: Callable[[pl.LazyFrame, Path], None]
) -> int:
    n_rows, parts = 0, []
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        try:
            for number, batch in enumerate(batches):
                parts.append(Path(folder, f"{number}.parquet"))
                batch.write_parquet(parts[-1])
                n_rows += len(batch)
            sink(pl.scan_parquet(parts, glob=False, hive_partitioning=False), path)
        except pl.exceptions.ComputeError as error:  # such as a full disk
            raise ValueError(f"Cannot write the output: {error}") from None
    return n_rows
