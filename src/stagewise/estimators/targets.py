"""Read a `y` that is more than one number or label for each row."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from stagewise.data.cells import as_array, is_missing
from stagewise.data.dataset import Dataset
from stagewise.data.named_columns import named_columns
from stagewise.data.targets import Lifetimes, Relevances, Several, Target
from stagewise.estimators.inputs import read_column, read_values
from stagewise.runtime.arrays import Array

MAX_TARGETS = 10_000


def read_several(y: Any, argument: str, n_rows: int) -> Several | None:
    """None, unless `y` has at least two columns."""
    columns = named_columns(y, argument)
    if columns is None:
        array = y.toarray() if sparse.issparse(y) else as_array(y)
        if array.ndim != 2:
            return None
        columns = dict(zip(_unnamed(array.shape[1]), array.T, strict=True))
    if len(columns) < 2:
        return None
    if len(columns) > MAX_TARGETS:
        raise ValueError(
            f"{argument} has {len(columns):,} columns, past the limit of {MAX_TARGETS:,}."
        )
    values = [_with_gaps(own, f"{argument}[{name!r}]", n_rows) for name, own in columns.items()]
    return Several(np.column_stack(values), tuple(columns))


def _with_gaps(values: Array, argument: str, n_rows: int) -> Array:
    values = read_column(values, argument, n_rows)
    if values.dtype.kind == "O":
        gaps = np.fromiter(map(is_missing, values), bool, len(values))
    else:
        gaps = np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
    numbers = np.full(len(values), np.nan)
    numbers[~gaps] = read_values(values[~gaps], argument, int(np.sum(~gaps)))
    return numbers


def _unnamed(count: int) -> tuple[str, ...]:
    return tuple(f"y{at}" for at in range(count))


def check_labels(target: Several, argument: str) -> Several:
    for name, values in zip(target.names, target.by_score, strict=True):
        if len(others := values[(values != 0) & (values != 1) & ~np.isnan(values)]):
            raise ValueError(
                f"{argument} has several columns, so each must be a label of 0 or 1, but "
                f"{name!r} holds {others[0]:g}. For classes, give {argument} one column."
            )
    return target


def aligned(target: Target, names: tuple[str, ...], argument: str) -> Target:
    """As the targets of these `names`, which are none for one: by name, if both sides have any."""
    own = target.names
    if len(own) != len(names):
        raise ValueError(
            f"{argument} has {len(own) or 1} column(s), but the model has {len(names) or 1}."
        )
    if not names:
        return target
    if _unnamed(len(names)) in (own, names) and set(own) != set(names):
        return Several(target.values, names)
    if lacking := [name for name in names if name not in own]:
        raise ValueError(f"{argument} lacks the target {lacking[0]!r}.")
    return Several(target.values[:, [own.index(name) for name in names]], names)


def read_lifetimes(y: Any, argument: str, n_rows: int) -> Lifetimes:
    times, events = _time_and_event(y, argument)
    times = read_values(times, f"{argument}['time']", n_rows)
    events = read_values(events, f"{argument}['event']", n_rows)
    if (times < 0).any():
        raise ValueError(f"{argument} holds a negative time, {times.min():g}.")
    if len(others := events[(events != 0) & (events != 1)]):
        raise ValueError(
            f"An event in {argument} is {others[0]:g}. It must be 1 or True where the event was "
            "seen, and 0 or False where the row is censored."
        )
    return Lifetimes(np.c_[times, events])


def _time_and_event(y: Any, argument: str) -> tuple[Array, Array]:
    columns = named_columns(y, argument) or {}
    if columns.keys() >= {"time", "event"}:
        return columns["time"], columns["event"]
    flags = [name for name, values in columns.items() if values.dtype == bool]
    # scikit-survival's have any names. In a frame, a flag may as well mean "censored".
    if isinstance(y, np.ndarray) and len(columns) == 2 and len(flags) == 1:
        events = columns.pop(*flags)
        return columns.popitem()[1], events
    found = f"it has the columns {list(columns)}" if columns else "it has no named columns"
    raise ValueError(
        f"{argument} must be a data frame with the columns 'time' and 'event', or "
        f"scikit-survival's structured array, but {found}."
    )


def with_queries(data: Dataset, argument: str) -> Dataset:
    """From rows whose `groups` are their queries, and whose target is their relevance."""
    target = relevances(data.target.values, data.groups, argument)
    return replace(data, target=target, groups=target.queries)


def relevances(grades: Array, groups: Array | None, argument: str) -> Relevances:
    if groups is None:
        raise ValueError(f"A ranker needs {argument}=, the query of each row.")
    _, firsts, query_of_row = np.unique(groups, return_index=True, return_inverse=True)
    return Relevances(np.c_[grades, np.argsort(np.argsort(firsts))[query_of_row]])


def read_queries(groups: Any, argument: str, n_rows: int) -> Array | None:
    if groups is None:
        return None
    values = as_array(groups)
    are_counts = values.ndim == 1 and len(values) < n_rows and values.dtype.kind in "iu"
    if are_counts and values.sum() == n_rows:
        raise ValueError(
            f"{argument} holds the sizes of the queries, but must give each row's query. "
            "Pass np.repeat(np.arange(len(sizes)), sizes)."
        )
    values = read_column(values, argument, n_rows)
    if any(
        map(is_missing, set(values.tolist()) if values.dtype.kind in "OT" else np.unique(values))
    ):
        raise ValueError(f"{argument} lacks the query of a row.")
    return values.astype(str) if values.dtype.kind == "O" else values
