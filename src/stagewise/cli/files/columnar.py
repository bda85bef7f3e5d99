"""Parquet and Feather files, whose columns have types."""

import contextlib
import glob
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from stagewise.cli.files.names import index_positions, matched_names
from stagewise.cli.files.streams import first_bytes
from stagewise.cli.files.table import Notes, TableFile
from stagewise.cli.options import Reading

_BATCH_CELLS = 2**21

# Arrow allows a zone such as +05:30, which Polars opens only under this setting.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def open_parquet(path: Path, reading: Reading, needed: Collection[str], usual: Notes) -> TableFile:
    with _naming_errors(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        return _table(path, scan, _parquet_index(path), needed, _markers(reading, usual))


def open_parquet_folder(
    path: Path, reading: Reading, needed: Collection[str], usual: Notes
) -> TableFile:
    """The parts of one table. A subfolder such as `shop=7` gives a column."""
    parts = sorted(filter(Path.is_file, path.rglob("[!._]*")))  # without _SUCCESS and the like
    if not parts or not all(first_bytes(part).startswith(b"PAR1") for part in parts):
        raise ValueError(f"{path} is a folder, and not one of Parquet files alone; name a file.")
    with _naming_errors(path):
        scan = pl.scan_parquet(parts, glob=False, hive_partitioning=True)
        return _table(path, scan, _parquet_index(parts[0]), needed, _markers(reading, usual))


def open_feather(path: Path, reading: Reading, needed: Collection[str], usual: Notes) -> TableFile:
    with _naming_errors(path):
        scan = pl.scan_ipc(glob.escape(str(path)), hive_partitioning=False)
        scan.collect_schema()  # which checks the footer
        return _table(path, scan, _feather_index(path), needed, _markers(reading, usual))


def _parquet_index(path: Path) -> Any:
    with path.open("rb") as file:
        about = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    return about.get("index_columns", [])


def _feather_index(path: Path) -> list[Any]:
    """Polars does not show this metadata. The file ends with a footer, its size and ARROW1."""
    with path.open("rb") as file:
        file.seek(-10, os.SEEK_END)
        file.seek(-10 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
        _, found, rest = file.read().decode(errors="replace").partition('"index_columns": ')
    return json.JSONDecoder().raw_decode(rest)[0] if found else []


def _table(
    path: Path, scan: pl.LazyFrame, levels: list[Any], needed: Collection[str], markers: list[str]
) -> TableFile:
    """pandas describes each of its index's `levels` by a column's name, or as a range."""
    own, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    ranges = {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in levels
        if isinstance(level, dict) and level["name"] not in (None, *own)
    }
    ranges = {name: labels for name, labels in ranges.items() if len(labels) == n_rows}
    own += ranges
    names = matched_names(needed, own, path)

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        size = max(_BATCH_CELLS // max(len(names), 1), 1000)
        with _naming_errors(path):
            for start in range(0, n_rows, size):
                labels = [pl.Series(name, each[start:][:size]) for name, each in ranges.items()]
                frame = scan.slice(start, size).collect().hstack(labels)
                if markers:
                    frame = pl.DataFrame([_without(markers, column) for column in frame])
                frame.columns = names
                yield frame

    index = [names[at] for at in index_positions(own)]
    named = [name for name, old in zip(names, own, strict=True) if old in [*levels, *ranges]]
    return TableFile(path, names, batches, None, unnamed_index=index, named_index=named)


def _markers(reading: Reading, usual: Notes) -> list[str]:
    """A model of format 1, whose notes have no encoding, knows of markers in text files only."""
    return [] if "na_values" in usual and "encoding" not in usual else reading.markers


def _without(markers: list[str], column: pl.Series) -> pl.Series:
    """With nulls in place of the cells that mean missing."""
    cells, gaps = column.alias(""), pl.Series(markers)
    if column.dtype.is_numeric():
        gaps = gaps.cast(column.dtype, strict=False).drop_nulls()
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    else:
        return column
    return column.zip_with(~cells.is_in(gaps.implode()), column.clear(len(column)))


@contextlib.contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
