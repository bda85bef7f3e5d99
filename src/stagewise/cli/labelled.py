"""Read a whole file of labelled rows, into memory or into a `Spill`."""

import contextlib
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.columns import CATEGORY, NUMBER, Interpreter
from stagewise.cli.options import Reading
from stagewise.cli.outcomes import outcome_frame
from stagewise.cli.roles import Roles
from stagewise.cli.row_keys import RowKeys
from stagewise.cli.terminal import remark
from stagewise.data.spill import Spill, is_large
from stagewise.estimators.parameters.domains import either
from stagewise.estimators.progress import counting_rows
from stagewise.runtime.arrays import Array

_NAMES_NOT_NUMBERS = r"(?i)^\s*(true|false|\d{16,})\s*$"  # as labels


class Labelled(NamedTuple):
    X: Any
    y: Any  # a column; or a frame, of several targets or of `time` and `event`
    sample_weight: Array | None = None
    offset: Array | None = None
    groups: Array | None = None

    @property
    def has_several_columns(self) -> bool:
        return len(self.y.shape) > 1


def read_labelled(
    interpret: Interpreter,
    features: Mapping[str, str | None],
    roles: Roles,
    target_kind: str | None,
    resources: contextlib.ExitStack | None = None,
    keys: RowKeys | None = None,
) -> Labelled:
    """The file must have been opened with all of these columns as needed.

    `target_kind` is that of a `y` of one column. None leaves it to the cells. Given
    `resources` to close it, the `X` of a large file is a `Spill`. `keys` takes note of the rows.
    """
    path, weight, offset, group = interpret.file.path, roles.weight, roles.offset, roles.group
    frame = _typed_rows(interpret, features, roles, target_kind, resources, keys)
    has_one_column = len(roles.outcomes) == 1
    y = frame[roles.targets[0]].to_frame() if has_one_column else outcome_frame(frame, roles, path)
    if (unlabelled := without_label(list(map(is_missing, y)), roles, interpret.reading)).any():
        where = f", the first being data row {unlabelled.arg_true()[0] + 1:,}"
        account_for_unlabelled(int(unlabelled.sum()), path, roles, where, interpret.reading)
        frame, y = frame.filter(~unlabelled), y.filter(~unlabelled)
        if keys:
            keys.retain(~unlabelled)
    for name in filter(None, (weight, offset, group if roles.ranks else None)):
        if is_missing(frame[name]).any():
            raise ValueError(f"Column {name!r} of {path} has a missing value.")
    return Labelled(
        select(frame, features),
        to_array(y.to_series()) if has_one_column else y,
        to_array(frame[weight]) if weight else None,
        to_array(frame[offset]) if offset else None,
        _group_names(frame[group]) if group else None,
    )


def _typed_rows(
    interpret: Interpreter,
    features: Mapping[str, str | None],
    roles: Roles,
    target_kind: str | None,
    resources: contextlib.ExitStack | None,
    keys: RowKeys | None,
) -> pl.DataFrame | Spill:
    outcomes = dict.fromkeys(roles.outcomes, target_kind if len(roles.outcomes) == 1 else None)
    extras = {roles.weight: NUMBER, roles.offset: NUMBER, roles.group: CATEGORY}
    kinds = outcomes | {name: kind for name, kind in extras.items() if name} | dict(features)
    whole = keys.noting(interpret, kinds) if keys else interpret.batches(kinds)
    with counting_rows("Reading", None) as count:
        batches = (count(select(batch, kinds)) for batch in whole)
        frame = _joined(batches, resources)
    if not len(frame):
        raise ValueError(f"{interpret.file.path} has no rows.")
    for name in roles.outcomes:
        if kinds[name] is None and _holds_names(frame[name]):
            kinds[name] = CATEGORY
    if isinstance(frame, pl.DataFrame):
        return interpret(frame, kinds)
    interpret.type_columns(frame, kinds)
    return frame


def _joined(
    batches: Iterator[pl.DataFrame], resources: contextlib.ExitStack | None
) -> pl.DataFrame | Spill:
    held, n_rows = [], 0
    for batch in batches:
        held.append(batch)
        n_rows += len(batch)
        if resources and is_large(n_rows, batch.width):
            spill = resources.enter_context(contextlib.closing(Spill()))
            spill.extend(held)
            held.clear()
            spill.extend(batches)
            return spill
    return pl.concat(held, how="vertical_relaxed") if held else pl.DataFrame()


def select(frame: Any, names: Iterable[str]) -> Any:
    """Of a frame or a `Spill`. Polars would take a name like ^a$ for a pattern."""
    if isinstance(frame, Spill):
        return frame.select(names)
    return pl.DataFrame([frame[name] for name in names])


def _holds_names(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.alias("").str.contains(_NAMES_NOT_NUMBERS).any()


def to_array(column: pl.Series) -> Array:
    numpy_lacks_type = column.dtype in (pl.Decimal, pl.Int128)
    return (column.cast(pl.Float64) if numpy_lacks_type else column).to_numpy()


def _group_names(column: pl.Series) -> Array:
    return (
        column.cast(pl.String) if column.dtype in (pl.Decimal, pl.Int128) else column
    ).to_numpy()


def without_label(gaps: list[Any], roles: Roles, reading: Reading) -> Any:
    """(rows), from where each of the `outcomes` is missing. Those are series of Polars or Dask.

    A time needs its event. Several targets may all be missing, unless such rows are to be skipped.
    """
    if len(roles.targets) == 1:
        return functools.reduce(operator.or_, gaps)
    return functools.reduce(operator.and_, gaps) & reading.skip_unlabelled


def account_for_unlabelled(
    count: int, path: Path, roles: Roles, where: str, reading: Reading
) -> None:
    lacking = either(list(map(repr, roles.outcomes)))
    if not reading.skip_unlabelled:
        raise ValueError(
            f"{count:,} row(s) of {path} have no {lacking}{where}. Pass --skip-unlabelled to "
            "leave them out, or --na-values if it is a real label."
        )
    remark(f"Left out {count:,} row(s) without a {lacking}.")


def whole_numbers_as_integers(y: Array) -> Array:
    whole = y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y == np.rint(y)).all()
    return y.astype(np.int64) if whole else y


def is_missing(column: pl.Series) -> pl.Series:
    column = column.alias("")  # Polars takes a name such as ^a$ for a pattern
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
