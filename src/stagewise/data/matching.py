"""Find a cell's level, although it may have changed its type or its spelling on the way."""

import contextlib
import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stagewise.data.cells import is_missing, level_name
from stagewise.data.notation import ANY_YEAR, DATE_ORDERS, parse_date, parse_duration

MANY_LEVELS = 64  # above this, a level of a single row is not kept, and counts as new
GAP = ""  # the level of a missing cell, in a column where it must be told from such rare ones

_FIGURE = re.compile(r"[-+.]?\d|P-?[\dT]|true$|false$", re.IGNORECASE)  # starts a number or a time
_WHOLE = re.compile(r"[-+]?\d{1,400}")
_Index = dict[Hashable, float]  # a code, or NaN for a key that several levels share


class Levels:
    """A cell has the level of its name, or else the only one that is the same thing.

    That is the same text but for spacing, case or how accents are encoded; or the same number, time
    or duration.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._code_of_name = {name: float(code) for code, name in enumerate(names)}
        self._code_of_gap = self._code_of_name.get(GAP, math.nan)

    def code(self, cell: Any) -> float:
        """NaN if the cell is new; or if it is missing, unless there is a level for gaps."""
        if type(cell) is not str and is_missing(cell):
            return self._code_of_gap
        name = level_name(cell)
        code = self._code_of_name.get(name)
        return self._code_of_variant(cell, name) if code is None else code

    def _code_of_variant(self, cell: Any, name: str) -> float:
        name = name.strip()
        if not name:
            return math.nan
        if (code := self._by_folded_text.get(_folded(name))) is not None:
            return code if code == code else self._by_text.get(name, math.nan)
        codes = (self._by_value[value] for value in _values(name) if value in self._by_value)
        return next(codes, math.nan)

    @cached_property
    def _by_text(self) -> _Index:
        return self._index(lambda name: [name.strip()])

    @cached_property
    def _by_folded_text(self) -> _Index:
        return self._index(lambda name: [_folded(name)])

    @cached_property
    def _by_value(self) -> _Index:
        return self._index(_values_of_level)

    def _index(self, keys_of: Callable[[str], Iterable[Hashable]]) -> _Index:
        index: _Index = {}
        for name, code in self._code_of_name.items():
            for key in keys_of(name):
                index[key] = math.nan if key in index else code
        return index


class LiteralLevels(Levels):
    """As format 1 matches: by name, or else by value unless that would drop a leading zero."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self._code_of_gap = math.nan

    def _code_of_variant(self, cell: Any, name: str) -> float:
        number = _as_float(name)
        if number is None or (isinstance(cell, str) and name.isdigit()):
            return math.nan
        return self._by_value.get(number, math.nan)

    @cached_property
    def _by_value(self) -> _Index:
        return self._index(lambda name: [_as_float(name)])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.casefold().split()))


def _values(name: str) -> list[Hashable]:
    """What a name may stand for, with the most exact first."""
    if not _FIGURE.match(name):
        return []
    if _WHOLE.fullmatch(name):
        return [int(name)]
    if (number := _as_float(name)) is not None:
        if number.is_integer() or abs(number) > 1e38:
            return [number]
        return [number, ("float32", np.float32(number))]
    if (duration := parse_duration(name)) is not None:
        return [("seconds", duration)]
    moments = {parse_date(name, order, ANY_YEAR) for order in DATE_ORDERS} - {None}
    return [*moments] if len(moments) == 1 else []


def _values_of_level(name: str) -> list[Hashable]:
    """A time is also found without its zone, or in UTC if it has none."""
    values = _values(name.strip())
    if values and isinstance(moment := values[0], datetime.datetime):
        values.append(moment.replace(tzinfo=datetime.UTC if moment.utcoffset() is None else None))
    return values


def _as_float(name: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(name.lower(), name))
    return None
