"""What a single cell of a table is, by its type. `spelling` reads the cells that are text."""

import datetime
import decimal
import itertools
import math
import numbers
from collections.abc import Sequence
from enum import Enum, StrEnum
from typing import Any

import numpy as np

_NUMBERS = (float, int, numbers.Real, decimal.Decimal, np.bool_)
_WIDEST_STRINGS = 64  # characters, up to which NumPy may pad every string to the longest
LARGEST_EXACT = 2**53  # from here on, whole numbers share floats


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"  # held as seconds since 1970, on the column's own clock
    DURATION = "duration"  # held as seconds
    EMBEDDING = "embedding"  # held as its first number, beside its cells


class Doubt(Enum):
    """Why a cell cannot be read. Python and the command line each have a remedy for it."""

    STRAY = "stray"
    DECIMAL = "decimal"
    DATE_ORDER = "date order"
    CENTURY = "century"
    UNITS = "units"
    ZONE = "zone"


class CellError(ValueError, TypeError):
    """A cell that its column cannot hold. scikit-learn expects a TypeError for some of these."""


class Unreadable(CellError):
    """`reason` goes on from "the column holds this cell,"."""

    def __init__(self, cell: Any, reason: str, doubt: Doubt = Doubt.STRAY) -> None:
        super().__init__(cell, reason, doubt)
        self.cell, self.reason, self.doubt = cell, reason, doubt


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or `pandas.NA`, whose comparisons give neither True nor False."""
    if value is None:
        return True
    same = value == value
    return same is value if type(value).__name__ == "NAType" else same is False or same is np.False_


def as_array(values: Any) -> Any:
    """`np.asarray`, except that a list of strings stays objects if one is missing or long."""
    if isinstance(values, list | tuple) and holds_text(values):
        cells = np.array(values, dtype=object)
        if any(is_missing(cell) or len(str(cell)) > _WIDEST_STRINGS for cell in cells.flat):
            return cells
    return np.asarray(values)


def holds_text(values: Sequence[Any]) -> bool:
    """Of a list of cells, or of lists of cells."""
    types = set(map(type, values))
    if all(issubclass(each, list | tuple) for each in types):
        types = set(map(type, itertools.chain.from_iterable(values)))
    return any(issubclass(each, str | bytes) for each in types)


def kind_of(value: Any) -> Kind:
    if isinstance(value, str | bytes):
        return Kind.CATEGORY
    if isinstance(value, datetime.date | np.datetime64):
        return Kind.TIME
    if isinstance(value, datetime.timedelta | datetime.time | np.timedelta64):
        return Kind.DURATION
    if isinstance(value, _NUMBERS):
        return Kind.NUMBER
    if type(value).__name__ == "Period":
        return Kind.TIME
    raise CellError(
        "every cell of this argument must be a string, a date, a number or a list of numbers, "
        f"not {type(value).__name__}"
    )


def seconds(values: Any) -> Any:
    """NumPy dates or durations as seconds, with NaN for NaT."""
    origin = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
    return (values - origin) / np.timedelta64(1, "s")


def as_datetime(value: Any) -> datetime.datetime:
    """Any cell whose kind is time. A pandas `Period` stands for its start."""
    if isinstance(value, datetime.datetime):
        return value
    if isinstance(value, datetime.date):
        return datetime.datetime(value.year, value.month, value.day)
    if isinstance(value, np.datetime64):
        return as_datetime(value.astype("datetime64[us]").item())
    return value.start_time


def duration_seconds(value: Any) -> float:
    """Any cell whose kind is duration. A time of day counts from midnight."""
    if isinstance(value, np.timedelta64):
        return float(seconds(value))
    if isinstance(value, datetime.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return value.total_seconds()


def level_name(value: Any) -> str:
    """A category as text, so that 20, 20.0 and "20" are one."""
    if type(value) is str:
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_ | np.timedelta64) or not isinstance(value, _NUMBERS):
        return str(value)
    number: Any = value
    return str(int(number)) if math.isfinite(number) and number == int(number) else str(number)
