"""The derived features, by the library's operations in its order, so that every bit agrees."""

import functools
import math

import numpy as np

from stagewise.data.combinations import Combination
from stagewise.data.embeddings import Projection
from stagewise.data.features import Features
from stagewise.data.recipes import DAY, Operation
from stagewise.data.trend import Trend
from stagewise.export.builder import ML, Tensor
from stagewise.export.inputs import look_up
from stagewise.runtime.arrays import Array


def extend(columns: Tensor, embeddings: dict[int, Tensor], features: Features) -> Tensor:
    """The matrix with the derived features after its columns."""
    starts = np.flatnonzero(np.diff(features.recipes["operation"])) + 1
    runs = np.split(features.recipes, sorted({*starts, *(own.start for own in features.extracted)}))
    derived = [_derive(columns, embeddings, run, features) for run in runs if len(run)]
    rounded = [each.astype(np.float32).astype(np.float64) for each in derived]
    return columns.add.side_by_side([columns, *rounded])


def trend_of(columns: Tensor, trend: Trend) -> Tensor:
    """See `Trend.terms`."""
    add, (low, high, centre, slope) = columns.add, trend.lines.T
    values = columns.columns(trend.columns)
    clipped = add("Min", add("Max", values, low), high)
    is_stray = add("And", add("Not", add("Equal", clipped, values)), np.arange(len(low)) == 0)
    centred = add("Where", add("Or", add("IsNaN", values), is_stray), 0.0, clipped - centre)
    total = add("ReduceSum", centred * slope, [1])
    if trend.key is not None:
        places = look_up(columns.columns([trend.key]), trend.series, range(len(trend.series)))
        intercepts, slopes = (
            add("Gather", each, places.astype(np.int64)) for each in trend.by_series.T
        )
        total += intercepts + slopes * centred.columns([0])
    return total.clip(*trend.limits.tolist())


def _derive(
    columns: Tensor, embeddings: dict[int, Tensor], recipes: Array, features: Features
) -> Tensor:
    """The recipes have one operation, and any extractor is theirs alone."""
    operation, x = recipes["operation"][0], columns.columns(recipes["first"])
    if operation == Operation.LOOKUP:
        return x.add("Gather", features.lookups, (x + (recipes["start"] + 1)).astype(np.int64))
    if operation == Operation.EXTRACT:
        extractor = features.extractors[recipes["start"][0]]
        if isinstance(extractor, Projection):
            centred = embeddings[extractor.columns[0]] - extractor.centre.astype(np.float64)
            return x.add("MatMul", centred, extractor.weights.astype(np.float64))
        # A text's features only fill their places: a model that splits on them is refused.
        return _combine(columns, extractor) if isinstance(extractor, Combination) else x
    if operation == Operation.REWIND:
        since = x - recipes["a"]
        periods = x.add("Ceil", since / recipes["b"]) + recipes["c"]
        return x.add("Where", x.add("Greater", since, 0.0), since - periods * recipes["b"], since)
    if operation == Operation.CYCLE:
        return (x + recipes["a"]) % recipes["b"]
    if operation == Operation.CALENDAR:
        month, day = _month_and_day(x + recipes["a"])
        return month * recipes["b"] + day
    x = (x - recipes["a"]) * recipes["c"]
    y = (columns.columns(recipes["second"]) - recipes["b"]) * recipes["d"]
    if operation == Operation.SUM:
        return x + y
    return x * y if operation == Operation.PRODUCT else x / y


def _combine(columns: Tensor, combination: Combination) -> Tensor:
    add, n_keys = columns.add, len(combination.keys)
    parts, stride = [], math.prod(combination.sizes)
    for column, size in zip(combination.columns, combination.sizes, strict=True):
        stride //= size
        slots = (columns.columns([column]) + 1).clip(0, size).astype(np.int64)
        parts.append(add("Gather", np.r_[np.arange(size), 0] * stride, slots))
    places = add(
        "LabelEncoder",
        functools.reduce(lambda total, part: add("Add", total, part), parts),
        domain=ML,
        keys_tensor=combination.keys,
        values_tensor=np.arange(n_keys),
        default_tensor=np.array([n_keys]),
    )
    return add("Flatten", add("Gather", combination.values, places))


def _month_and_day(seconds: Tensor) -> tuple[Tensor, Tensor]:
    """See its twin in `data.recipes`."""
    days = (seconds // DAY + 719_468) % 146_097
    days -= (days // 36_524).clip(0, 3) * 36_524
    days %= 1461
    days -= (days // 365).clip(0, 3) * 365
    months = (days * 5 + 2) // 153
    return (months + 2) % 12 + 1, days - (months * 153 + 2) // 5 + 1
