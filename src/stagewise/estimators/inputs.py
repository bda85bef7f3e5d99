"""Check the arguments of `fit`, and gather them into datasets."""

import math
import numbers
import operator
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from stagewise.data.cells import as_array, is_missing
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

MAX_ROWS = 2**31 - 1
MAX_CLASSES = 10_000
MAX_TARGET = 1e100  # its square must sum over the rows
_HEAVIEST = 2.0**100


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
        raise ValueError(f"{argument} must hold numbers, none of them missing: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"Input {argument} contains NaN or infinity.")
    return array


def read_values(y: Any, argument: str, n_rows: int) -> Array:
    values = read_numbers(y, argument, n_rows)
    if np.abs(values).max(initial=0) > MAX_TARGET:
        raise ValueError(f"{argument} holds a value beyond the limit of ±{MAX_TARGET:g}.")
    return values


def read_labels(y: Any, argument: str, n_rows: int) -> Array:
    labels = read_column(y, argument, n_rows)
    if labels.dtype.kind == "O":
        distinct = list(dict.fromkeys(labels.tolist()))
        if any(map(is_missing, distinct)):
            raise ValueError(f"Input {argument} contains NaN or another missing label.")
        if all(isinstance(label, numbers.Real | np.bool_) for label in distinct):
            labels = labels.astype(np.array(distinct).dtype)
    if labels.dtype.kind in "fc":
        values = read_numbers(labels, argument, n_rows)
        if (values != np.rint(values)).any():
            raise ValueError(
                f"Unknown label type: {argument} is continuous. Use GradientBoostingRegressor, "
                "or give the classes as integers or strings."
            )
    return labels


def find_classes(data: Dataset) -> Array:
    own = [_distinct(data.target)] if data.n_rows else []
    classes = data.cohort.combine(own, operator.add, lambda each: _distinct(np.concatenate(each)))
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


def number_classes(labels: Array, classes: Array, argument: str) -> Array:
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
            f"{argument} holds {labels[unknown].tolist()[0]!r}, which is not a class of y."
        )
    return numbers_


def read_groups(groups: Any, n_rows: int) -> Array | None:
    if groups is None:
        return None
    groups = read_column(groups, "groups", n_rows)
    return groups.astype(str) if groups.dtype.kind == "O" else groups


def read_offset(offset: Any, argument: str, n_rows: int) -> Any:
    """None, or an array of shape (rows, any)."""
    if offset is None:
        return None
    array = np.asarray(offset)
    columns = array.T if array.ndim == 2 else [np.full(n_rows, array) if array.ndim == 0 else array]
    return np.column_stack([read_numbers(column, argument, n_rows) for column in columns])


def fit_offset(offset: Array, n_scores: int, n_classes: int, argument: str) -> Array:
    """The offset with a column for each score. One column serves every quantile."""
    if offset.shape[1] != n_scores and (n_classes or offset.shape[1] != 1):
        raise ValueError(f"{argument} must have {n_scores} column(s), one for each score.")
    return offset - offset.mean(axis=1, keepdims=True) if n_classes > 2 else offset


def shape_offsets(
    data: Dataset, validation: Dataset | None, given: dict[str, Any]
) -> tuple[Dataset, Dataset | None]:
    if validation is not None and (data.offset is None) != (validation.offset is None):
        raise ValueError("offset and offset_val must be given together when X_val is given.")
    n_classes, quantile = given["n_classes"], given.get("quantile")
    n_scores = n_classes if n_classes > 2 else len(quantile) if isinstance(quantile, tuple) else 1

    def shaped(rows: Dataset, argument: str) -> Dataset:
        return (
            rows
            if rows.offset is None
            else replace(rows, offset=fit_offset(rows.offset, n_scores, n_classes, argument))
        )

    return shaped(data, "offset"), validation and shaped(validation, "offset_val")


def weigh_rows(data: Dataset, sample_weight: Any, argument: str) -> Dataset:
    """Drop the rows of weight zero, and scale weights whose mean is below 1 up to 1."""
    if data.total_rows > MAX_ROWS:
        raise ValueError(f"X has {data.total_rows:,} rows, past the limit of {MAX_ROWS:,}.")
    if sample_weight is None:
        return data
    if np.ndim(np.asarray(sample_weight)) == 0:
        sample_weight = np.full(data.n_rows, sample_weight)
    counts, cohort = read_numbers(sample_weight, argument, data.n_rows), data.cohort
    if counts.min(initial=0) < 0:
        raise ValueError(f"{argument} holds a negative weight.")
    if not (heaviest := cohort.largest(counts.max(initial=0))):
        raise ValueError(f"{argument} must contain at least one non-zero weight; all are zero.")
    if cohort.any(not counts.all()):
        data, counts = data.take(np.flatnonzero(counts)), counts[counts > 0]
    relative = counts / heaviest
    mean = data.spread.mean(relative, None)
    if heaviest > _HEAVIEST or heaviest * mean < 1:
        scale = _HEAVIEST if heaviest > _HEAVIEST else 1 / mean
        counts = np.maximum(relative * scale, np.finfo(float).tiny)
    return replace(data, counts=counts, weights=counts) if cohort.any((counts != 1).any()) else data


def class_factors(class_weight: Any, classes: Array, data: Dataset) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        return data.total_count / len(classes) / data.class_sums(data.counts)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
    factors = [class_weight.get(label, 1.0) for label in labels]
    if not all(
        isinstance(f, numbers.Real) and 0 <= float(f) < math.inf for f in factors
    ) or not any(factors):
        raise ValueError("class_weight must hold finite numbers of at least 0, not all of them 0.")
    return np.array(factors, float)


def weigh_classes(data: Dataset, factors: Array | None) -> Dataset:
    if factors is None:
        return data
    weights = factors[data.target] * (1.0 if data.counts is None else data.counts)
    data = replace(data, weights=weights)
    return data.take(np.flatnonzero(weights)) if data.cohort.any(not weights.all()) else data
