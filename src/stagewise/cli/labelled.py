"""Read a whole file of labelled rows."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.columns import NUMBER, Interpreter
from stagewise.cli.files.names import find_columns
from stagewise.cli.options import Reading
from stagewise.cli.terminal import remark
from stagewise.runtime.arrays import Array

_NAMES_NOT_NUMBERS = r"(?i)^\s*(true|false|\d{16,})\s*$"  # as labels


class Labelled(NamedTuple):
    X: Any
    y: Array
    sample_weight: Array | None = None
    offset: Array | None = None
    groups: Array | None = None


def read_labelled(
    interpret: Interpreter,
    features: Mapping[str, str | None],
    target: str,
    target_kind: str | None,
    weight: str | None = None,
    offset: str | None = None,
    group: str | None = None,
) -> Labelled:
    """The file must have been opened with all of these columns as needed."""
    file = interpret.file
    extras = {target: target_kind, weight: NUMBER, offset: NUMBER, group: "category"}
    kinds = {name: kind for name, kind in (extras | dict(features)).items() if name is not None}
    batches = list(interpret.batches(kinds))
    if not batches:
        raise ValueError(f"{file.path} has no rows.")
    frame = pl.concat(batches, how="vertical_relaxed")
    if (
        target_kind is None
        and frame[target].dtype == pl.String
        and frame[target].alias("").str.contains(_NAMES_NOT_NUMBERS).any()
    ):
        kinds[target] = "category"
    frame = interpret(frame, kinds)
    unlabelled = is_missing(frame[target])
    if unlabelled.any():
        where = f", the first being data row {unlabelled.arg_true()[0] + 1:,}"
        account_for_unlabelled(int(unlabelled.sum()), file.path, target, where, interpret.reading)
        frame = frame.filter(~unlabelled)
    for name in filter(None, (weight, offset)):
        if is_missing(frame[name]).any():
            raise ValueError(f"Column {name!r} of {file.path} has a missing value.")
    return Labelled(
        pl.DataFrame([frame[name] for name in features]),
        to_array(frame[target]),
        to_array(frame[weight]) if weight else None,
        to_array(frame[offset]) if offset else None,
        _group_names(frame[group]) if group else None,
    )


def to_array(column: pl.Series) -> Array:
    numpy_lacks_type = column.dtype in (pl.Decimal, pl.Int128)
    return (column.cast(pl.Float64) if numpy_lacks_type else column).to_numpy()


def _group_names(column: pl.Series) -> Array:
    return (
        column.cast(pl.String) if column.dtype in (pl.Decimal, pl.Int128) else column
    ).to_numpy()


def account_for_unlabelled(
    count: int, path: Path, target: str, where: str, reading: Reading
) -> None:
    if not reading.skip_unlabelled:
        raise ValueError(
            f"{count:,} row(s) of {path} have no {target!r}{where}. Pass --skip-unlabelled to "
            "leave them out, or --na-values if it is a real label."
        )
    remark(f"Left out {count:,} row(s) without a {target!r}.")


def whole_numbers_as_integers(y: Array) -> Array:
    whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y == np.rint(y)).all()
    return y.astype(np.int64) if whole else y


def listed(values: Iterable[str], columns: Sequence[str], path: Path) -> list[str]:
    """Columns from an option that may be repeated, or hold several with commas between."""
    names = [
        name
        for value in values
        for name in ([value] if value in columns else map(str.strip, value.split(",")))
    ]
    return list(find_columns(names, columns, path).values())


def is_missing(column: pl.Series) -> pl.Series:
    column = column.alias("")  # Polars takes a name such as ^a$ for a pattern
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
