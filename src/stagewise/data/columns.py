"""One column of whatever the user passed, before anything is known of what its cells mean."""

import datetime
from typing import Any, NamedTuple

import numpy as np

from stagewise.data.cells import Kind, is_missing, seconds
from stagewise.data.clocks import to_datetime
from stagewise.runtime.arrays import Array


class Numbers(NamedTuple):
    """A column that is already numeric. Times and durations are seconds."""

    values: Array
    kind: Kind
    zone: str | None = None  # of times, whose values are then in UTC


class Coded(NamedTuple):
    """Any other column, as indices into its distinct cells. -1 is missing."""

    codes: Array
    cells: Any  # a list; or for an embedding that has been read, a matrix
    declared: bool = False  # its type says that it holds categories
    order: tuple[Any, ...] = ()  # every category, if its type ranks them

    def counts(self) -> Array:
        """The rows of each cell."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.cells) + 1)[1:]


def open_values(values: Array, zone: str | None = None) -> Numbers | Coded:
    if values.dtype.kind in "biuf":
        return Numbers(values, Kind.NUMBER)
    if values.dtype.kind in "Mm":
        kind = Kind.TIME if values.dtype.kind == "M" else Kind.DURATION
        return Numbers(seconds(values), kind, zone)
    return code_cells(values.tolist())


def code_cells(cells: list[Any]) -> Coded:
    try:
        code_of = dict.fromkeys(cells, -1)
    except TypeError:  # a list or the like, which the schema will read or refuse
        return Coded(np.arange(len(cells)), cells)
    present: list[Any] = []
    for cell in code_of:
        if not is_missing(cell):
            code_of[cell] = len(present)
            present.append(cell)
    return Coded(np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)), present)


def as_coded(column: Numbers | Coded) -> Coded:
    if isinstance(column, Coded):
        return column
    booleans = column.values.dtype == np.bool_  # named 0 and 1, as they are beside a null
    values, codes = np.unique(column.values + 0 if booleans else column.values, return_inverse=True)
    cells: list[Any] = list(values[values == values])  # NaN sorts last
    if column.kind == Kind.TIME:
        cells = [_date_if_midnight(to_datetime(cell, column.zone)) for cell in cells]
    elif column.kind == Kind.DURATION:
        cells = [datetime.timedelta(seconds=cell) for cell in cells]
    return Coded(np.where(codes < len(cells), codes, -1), cells)


def _date_if_midnight(moment: datetime.datetime) -> datetime.date:
    return moment if moment.tzinfo or moment.time() != datetime.time() else moment.date()
