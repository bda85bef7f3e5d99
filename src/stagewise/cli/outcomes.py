"""Make a `y` of several columns: several targets, or a time and an event."""

from pathlib import Path

import polars as pl

from stagewise.cli.roles import Roles
from stagewise.data.spill import Spill

_YES, _NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
_FLAGS = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
_AS_FLAGS = "1 or 0, true or false, or yes or no"


def outcome_frame(rows: pl.DataFrame | Spill, roles: Roles, path: Path) -> pl.DataFrame:
    """As `fit` takes it: columns of float64, with null where a target is missing."""
    if roles.event is None:
        rule = f"Each of several targets must be numbers, or a label that is {_AS_FLAGS}."
        return pl.DataFrame({name: _numbers(rows[name], path, rule) for name in roles.targets})
    times = _numbers(rows[roles.targets[0]], path, "A time must be a number, such as of days.")
    if (times < 0).any():
        raise ValueError(f"Column {roles.targets[0]!r} of {path} holds a negative time.")
    return pl.DataFrame({"time": times, "event": _events(rows[roles.event], path)})


def _events(column: pl.Series, path: Path) -> pl.Series:
    """Codes such as 1 and 2, or dead and alive, do not say which of them is the event."""
    rule = f"An event must be {_AS_FLAGS}: the first if it was seen, the second if censored."
    events = _numbers(column, path, rule)
    if len(others := events.filter((events != 0) & (events != 1))):
        raise _refusal(column, f"{others[0]:g}", path, rule)
    return events


def _numbers(column: pl.Series, path: Path, rule: str) -> pl.Series:
    """Words for yes and no are 1 and 0. Any other word breaks the `rule`."""
    cells = column.alias("")  # Polars takes a name such as ^a$ for a pattern
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise _refusal(column, f"values of type {cells.dtype.base_type()}", path, rule)
    words = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    numbers = words.replace(_FLAGS).cast(pl.Float64, strict=False)
    if len(strays := cells.filter(numbers.is_null() & (words != ""))):
        raise _refusal(column, f"{strays[0]!r:.60}", path, rule)
    return numbers.fill_nan(None)


def _refusal(column: pl.Series, found: str, path: Path, rule: str) -> ValueError:
    return ValueError(f"Column {column.name!r} of {path} holds {found}. {rule}")
