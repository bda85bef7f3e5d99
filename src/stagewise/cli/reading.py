"""Read the table that `train` was given, with each column in its role."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.columns import CATEGORY, NUMBER, TIME, Interpreter
from stagewise.cli.files import is_libsvm, open_table
from stagewise.cli.files.libsvm import read_libsvm, require_queries
from stagewise.cli.labelled import Labelled, is_missing, read_labelled, select
from stagewise.cli.options import Reading
from stagewise.cli.roles import Roles
from stagewise.cli.row_labels import doubt_row_numbers, may_number_rows, numbers_rows, without_index
from stagewise.cli.terminal import remark
from stagewise.data.cells import Kind
from stagewise.runtime.arrays import Array


class Lesson(NamedTuple):
    """Labelled rows, and what the command needs to know about them."""

    data: Labelled
    n_rows: int
    labels: Array  # the distinct targets; on a cluster, a bounded number from each partition
    kinds: dict[str, str]  # of the named feature columns
    categorical: list[str]  # those that the estimator must take as categories
    notes: dict[str, Any]  # what later commands need to read a file alike
    declares_classes: bool = False  # whether the file or an option makes the target a category


def read_lesson(
    path: Path, reading: Reading, roles: Roles, resources: contextlib.ExitStack | None = None
) -> Lesson:
    """Given `resources` to close it, a large table is kept in a `Spill`."""
    if is_libsvm(path, reading):
        return _libsvm_lesson(path, reading, roles)
    target = roles.special[0]
    file = open_table(path, reading, roles.special)
    declared = dict.fromkeys(file.categorical, CATEGORY)
    marks = roles.features(file.names, path, file.unnamed_index)
    features = {name: kind or declared.get(name) for name, kind in marks.items()}
    target_kind = roles.marks(file.names, path).get(target) or declared.get(target)
    interpret = Interpreter(file, reading)
    data = read_labelled(interpret, features, roles, target_kind, resources)

    suspects = may_number_rows(features, file.named_index)
    features = without_index(features, [name for name in suspects if numbers_rows(data.X[name])])
    if features.get(file.names[0], NUMBER) is None:
        doubt_row_numbers(data.X[file.names[0]])
    filled = without_empty(
        {name: len(data.y) - int(is_missing(data.X[name]).sum()) for name in features}
    )
    data = data._replace(X=select(data.X, filled))

    notes = notes_on(roles, reading) | interpret.conventions
    if file.headerless:
        notes["headerless_width"] = len(file.names)
    labels = distinct_targets(data.y.to_numpy() if data.has_several_columns else data.y)
    kinds = column_kinds(data.X, features)
    decided = kinds if file.separator else features  # typed columns are read as in Python
    categorical = [name for name in kinds if decided[name] == CATEGORY]
    return Lesson(data, len(data.y), labels, kinds, categorical, notes, target_kind == CATEGORY)


def _libsvm_lesson(path: Path, reading: Reading, roles: Roles) -> Lesson:
    chosen = [
        roles.weight,
        roles.offset,
        roles.group,
        roles.ignore,
        roles.categorical,
        roles.numeric,
    ]
    if len(roles.outcomes) > 1 or roles.event or any(chosen):
        raise ValueError(f"{path} is in libsvm format, which has no named columns to choose.")
    rows, base = read_libsvm(path, reading)
    groups = require_queries(rows, path) if roles.ranks else None
    if not roles.ranks and (n_queries := len(np.unique(rows.queries))) > 1:
        groups = rows.queries
        remark(
            f"Each of the {n_queries:,} values of qid is a group, which is kept whole. To learn "
            "the order of the rows within each, pass --task ranking."
        )
    data = Labelled(rows.X, rows.y, groups=groups)
    notes = {"libsvm": True, "index_base": base, "encoding": reading.encoding}
    return Lesson(data, len(rows.y), distinct_targets(rows.y), {}, [], notes)


def distinct_targets(y: Array) -> Array:
    """Of all its columns together, where it has several."""
    if y.ndim > 1:
        return np.unique(y[~np.isnan(y)])
    return np.array([*set(y)], object) if y.dtype == object else np.unique(y)


def without_empty(counts: dict[str, int]) -> list[str]:
    """The columns that hold a value, given how many each holds."""
    if empty := [name for name, count in counts.items() if not count]:
        remark(f"Left out empty column(s): {', '.join(empty)}.")
    return [name for name, count in counts.items() if count]


def notes_on(roles: Roles, reading: Reading) -> dict[str, Any]:
    return roles.notes | {"na_values": reading.na_values, "encoding": reading.encoding}


def column_kinds(X: pl.DataFrame, marks: dict[str, str | None]) -> dict[str, str]:
    def kind(dtype: pl.DataType) -> str:
        if dtype in (pl.List, pl.Array):
            return Kind.EMBEDDING.value
        if dtype.is_temporal():
            return TIME if dtype in (pl.Date, pl.Datetime) else "duration"
        return NUMBER if dtype.is_numeric() or dtype == pl.Boolean else CATEGORY

    return {
        name: CATEGORY if marks[name] == CATEGORY else kind(dtype)
        for name, dtype in X.schema.items()
    }
