"""Read the arguments that have a value for each row: targets, labels and groups."""

import decimal
import numbers
import operator
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from stagewise.data.cells import as_array, is_missing
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

MAX_CLASSES = 10_000
MAX_TARGET = 1e100  # its square must sum over the rows


def read_column(values: Any, argument: str, n_rows: int) -> Array:
    array = as_array(values)
    if array.ndim == 2 and array.shape[1] == 1 and argument.startswith("y"):
        array = column_or_1d(array, warn=True)
    if array.ndim != 1:
        raise ValueError(f"{argument} should be a 1d array; got the shape {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(
            f"{argument} has {len(array):,} values for {n_rows:,} rows: "
            "inconsistent numbers of samples."
        )
    return array


def read_numbers(values: Any, argument: str, n_rows: int) -> Array:
    array = read_column(values, argument, n_rows)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{argument} must hold real numbers; got the dtype {array.dtype}.")
    try:
        array = np.require(array, np.float64, ["C", "W", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"Input {argument} contains NaN or infinity.")
    return array


def read_values(y: Any, argument: str, n_rows: int) -> Array:
    values = read_numbers(y, argument, n_rows)
    if np.abs(values).max(initial=0) > MAX_TARGET:
        raise ValueError(f"{argument} holds a value beyond the limit of ±{MAX_TARGET:g}.")
    return values


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Of rows by which a model is judged."""
    if sample_weight is None:
        return None
    return read_numbers(sample_weight, "sample_weight", n_rows)


def read_labels(y: Any, argument: str, n_rows: int) -> Array:
    labels = read_column(y, argument, n_rows)
    if labels.dtype.kind == "T":  # NumPy's StringDType, which may hold missing values
        labels = labels.astype(object)
    if labels.dtype.kind == "O":
        distinct = list(dict.fromkeys(labels.tolist()))
        if any(map(is_missing, distinct)):
            raise ValueError(f"Input {argument} contains NaN or another missing label.")
        if all(isinstance(label, numbers.Real | np.bool_) for label in distinct):
            labels = labels.astype(np.array(distinct).dtype)
        elif all(isinstance(label, decimal.Decimal) for label in distinct):
            labels = labels.astype(np.float64)
    if labels.dtype.kind in "fc":
        values = read_numbers(labels, argument, n_rows)
        if (values != np.rint(values)).any():
            raise ValueError(
                f"Unknown label type: {argument} is continuous. Use GradientBoostingRegressor, "
                "or give the classes as integers or strings."
            )
    return labels


def find_classes(data: Dataset) -> Array:
    own = [_distinct(data.target.values)] if data.n_rows else []
    classes = data.network.allreduce(
        own, operator.add, lambda each: _distinct(np.concatenate(each))
    )
    if len(classes) < 2:
        raise ValueError(f"y holds only one class, {classes[0]!r}, among rows of positive weight.")
    return classes


def _distinct(labels: Array) -> Array:
    if labels.dtype.kind != "O":
        classes = np.unique(labels)
    else:
        try:
            classes = np.fromiter(sorted(set(labels.tolist())), object)
        except TypeError:
            raise ValueError("y mixes labels of different types, such as 1 and 'a'.") from None
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y holds {len(classes):,} classes, past the limit of {MAX_CLASSES:,}.")
    return classes


def number_classes(labels: Array, classes: Array, argument: str, known: str) -> Array:
    if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        numbers_ = np.searchsorted(classes[:-1], labels).astype(np.uint16)
        unknown = classes[numbers_] != labels
    else:
        number_of = {label: number for number, label in enumerate(classes.tolist())}
        numbers_ = np.array(
            [number_of.get(each, MAX_CLASSES) for each in labels.tolist()], np.uint16
        )
        unknown = numbers_ == MAX_CLASSES
    if unknown.any():
        raise ValueError(
            f"{argument} holds {labels[unknown].tolist()[0]!r}, which is not a class of {known}."
        )
    return numbers_


def read_groups(groups: Any, argument: str, n_rows: int) -> Array | None:
    if groups is None:
        return None
    groups = read_column(groups, argument, n_rows)
    return groups.astype(str) if groups.dtype.kind == "O" else groups
