"""The derived features, by the library's operations in its order, so that every bit agrees."""

import numpy as np

from stagewise.data.features import DAY, Features, Operation
from stagewise.export.builder import Tensor
from stagewise.runtime.arrays import Array


def extend(columns: Tensor, features: Features) -> Tensor:
    """The matrix with the derived features after its columns."""
    operations = features.recipes["operation"]
    runs = np.split(features.recipes, np.flatnonzero(np.diff(operations)) + 1)
    derived = [_derive(columns, run, features.lookups) for run in runs if len(run)]
    rounded = [each.astype(np.float32).astype(np.float64) for each in derived]
    return columns.add.side_by_side([columns, *rounded])


def _derive(columns: Tensor, recipes: Array, lookups: Array) -> Tensor:
    """The recipes have one operation."""
    operation, x = recipes["operation"][0], columns.columns(recipes["first"])
    if operation == Operation.LOOKUP:
        return x.add("Gather", lookups, (x + (recipes["start"] + 1)).astype(np.int64))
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


def _month_and_day(seconds: Tensor) -> tuple[Tensor, Tensor]:
    """See its twin in `data.features`."""
    days = (seconds // DAY + 719_468) % 146_097
    days -= (days // 36_524).clip(0, 3) * 36_524
    days %= 1461
    days -= (days // 365).clip(0, 3) * 365
    months = (days * 5 + 2) // 153
    return (months + 2) % 12 + 1, days - (months * 153 + 2) // 5 + 1
