"""What a single cell of a table means."""

import datetime
import decimal
import math
import numbers
from enum import StrEnum
from typing import Any

import numpy as np

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_NUMBERS = (float, int, numbers.Real, decimal.Decimal, np.bool_)


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TIME = "time"  # held as seconds since 1970, in UTC
    DURATION = "duration"  # held as seconds


class CellError(ValueError, TypeError):
    """A cell that its column cannot hold. scikit-learn expects a TypeError for some of these."""


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or `pandas.NA`, whose comparisons give neither True nor False."""
    if value is None:
        return True
    same = value == value
    return same is value if type(value).__name__ == "NAType" else same is False or same is np.False_


def as_array(values: Any) -> Any:
    """`np.asarray`, except that a NaN among strings does not become the text "nan"."""
    array = np.asarray(values)
    strings = array.dtype.kind in "US" and isinstance(values, list | tuple)
    return np.array(values, dtype=object) if strings and any(map(is_missing, values)) else array


def kind_of(value: Any) -> Kind:
    if isinstance(value, str | bytes):
        return Kind.CATEGORY
    if isinstance(value, datetime.date | np.datetime64):
        return Kind.TIME
    if isinstance(value, datetime.timedelta | datetime.time | np.timedelta64):
        return Kind.DURATION
    if isinstance(value, _NUMBERS):
        return Kind.NUMBER
    raise CellError(
        "every cell of this argument must be a string, a date or a number, "
        f"not {type(value).__name__}"
    )


def seconds(values: Any) -> Any:
    """NumPy dates or durations as seconds, with NaN for NaT."""
    origin = np.datetime64(0, "s") if values.dtype.kind == "M" else np.timedelta64(0, "s")
    return (values - origin) / np.timedelta64(1, "s")


def to_float(value: Any, kind: Kind) -> float:
    """The value that a column of this kind holds for a cell. Text is parsed; blanks are missing."""
    if is_missing(value) or (isinstance(value, str) and not value.strip()):
        return math.nan
    try:
        if isinstance(value, str) and kind == Kind.NUMBER:
            return float(_BOOLEANS.get(value.strip().lower(), value))
        if isinstance(value, str) and kind == Kind.TIME:
            value = datetime.datetime.fromisoformat(value.strip())
        if kind_of(value) == kind:
            return float(value) if kind == Kind.NUMBER else _to_seconds(value)
    except (ValueError, OverflowError):
        pass
    raise CellError(f"{value!r} is not a {kind}" + " (ISO 8601)" * (kind == Kind.TIME))


_BOOLEANS: dict[str, Any] = {"true": 1, "false": 0}


def _to_seconds(value: Any) -> float:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(seconds(value))
    if isinstance(value, datetime.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime(value.year, value.month, value.day)
    return (value.replace(tzinfo=value.tzinfo or datetime.UTC) - _EPOCH).total_seconds()


def level_name(value: Any) -> str:
    """A category as text, so that 20, 20.0 and "20" are one."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | np.bool_) or not isinstance(value, _NUMBERS):
        return str(value)
    number: Any = value
    return str(int(number)) if math.isfinite(number) and number == int(number) else str(number)
