"""What a model knows of one column, and how it reads that column's cells as numbers."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stagewise.data.cells import (
    CellError,
    Doubt,
    Kind,
    Unreadable,
    as_datetime,
    duration_seconds,
    is_missing,
    kind_of,
    level_name,
    seconds,
)
from stagewise.data.clocks import Clock
from stagewise.data.columns import Coded, Numbers, as_coded
from stagewise.data.embeddings import as_vectors
from stagewise.data.matching import GAP, Levels, LiteralLevels
from stagewise.data.spelling import UNKNOWN, Spelling
from stagewise.runtime.arrays import Array

_NO_ZONE = Clock()
_OR_MARK = "or fit with the column in categorical_features"
_REMEDIES = {
    Doubt.STRAY: f"Correct it, replace it with None if it means missing, {_OR_MARK}",
    Doubt.DECIMAL: f"Convert the column to numbers, {_OR_MARK}",
    Doubt.DATE_ORDER: f"Convert the column to dates or write them like 2024-01-31, {_OR_MARK}",
    Doubt.CENTURY: "Write the year with four digits",
    Doubt.UNITS: f"Write bare numbers of one unit, {_OR_MARK}",
    Doubt.ZONE: "Convert the times to the training rows' clock, and drop their zone",
}


@dataclass(frozen=True)
class Field:
    """One column. A category is read as its index in `levels`, or as NaN if it has none."""

    kind: Kind = Kind.NUMBER
    levels: tuple[str, ...] = ()
    order: tuple[str, ...] = ()  # every declared level from the lowest up, if they have an order
    novelty: float = 1.0  # the share of training rows alone in their level: about as many are new
    literal: bool = False  # levels are matched as in format 1
    spelling: Spelling | None = None  # if its numbers or times were written as text
    clock: Clock = _NO_ZONE
    text: bool = False  # a category whose words are used too
    length: int = 0  # of an embedding

    @classmethod
    def of_format_1(cls, kind: Kind, levels: tuple[str, ...] = ()) -> Self:
        if kind == Kind.TIME:
            return cls(kind, clock=Clock("UTC"))
        return cls(kind, levels, literal=kind == Kind.CATEGORY)

    @property
    def zone(self) -> str | None:
        """The zone on whose wall clock times are read. `clocks.find_zone` has its rules."""
        return self.clock.zone

    def keeping(self, codes: Sequence[int]) -> Self:
        """The same column with only these levels, numbered in this order."""
        return replace(self, levels=tuple(self.levels[code] for code in codes))

    def read(self, column: Numbers | Coded) -> Array:
        if self.kind is Kind.EMBEDDING:
            vectors = self.cells_of(column)
            return vectors.cells[vectors.codes, 0]
        if isinstance(column, Numbers) and self.kind != Kind.CATEGORY:
            if column.kind != self.kind and not np.isnan(column.values).all():
                raise CellError(f"it holds a {column.kind} where the model has a {self.kind}")
            return self.clock.read_all(column.values, column.zone)
        coded = self.cells_of(column)
        read = self._levels.code if self.kind == Kind.CATEGORY else self.read_cell
        return np.array([*map(read, coded.cells), read(None)])[coded.codes]

    def cells_of(self, column: Numbers | Coded) -> Coded:
        if self.literal and isinstance(column, Numbers):  # times are named by their seconds
            return as_coded(Numbers(column.values, Kind.NUMBER))
        coded = as_coded(column)
        if self.kind is Kind.EMBEDDING and isinstance(coded.cells, list):
            return Coded(coded.codes, as_vectors(coded.cells, self.length))
        return coded

    def read_cell(self, cell: Any) -> float:
        if self.kind is Kind.CATEGORY:
            return self._levels.code(cell)
        if type(cell) is float and self.kind is Kind.NUMBER:
            return cell
        if self.kind is Kind.EMBEDDING:
            return float(as_vectors([cell], self.length)[0, 0])
        if isinstance(cell, str):
            return self._read_text(cell, self.spelling or UNKNOWN)
        if isinstance(cell, bytes):
            return self.read_cell(level_name(cell))
        return math.nan if is_missing(cell) else self._read_typed(cell)

    def _read_text(self, text: str, spelling: Spelling) -> float:
        if self.kind is Kind.NUMBER:
            return spelling.number(text)
        if self.kind is Kind.DURATION:
            return spelling.duration(text)
        moment = spelling.moment(text)
        return math.nan if moment is None else self.clock.read(moment)

    def _read_typed(self, cell: Any) -> float:
        if kind_of(cell) is not self.kind:
            raise Unreadable(cell, f"which is not a {self.kind}")
        if self.kind is Kind.DURATION:
            return duration_seconds(cell)
        if isinstance(cell, np.datetime64):
            return float(seconds(cell))
        if self.kind is Kind.TIME:
            return self.clock.read(as_datetime(cell))
        try:
            return float(cell)
        except OverflowError:
            raise CellError("it holds a number that is too large") from None

    @cached_property
    def _levels(self) -> Levels:
        return LiteralLevels(self.levels) if self.literal else Levels(self.levels)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model that holds code is pickled as it is, and may be as old as format 1."""
        if "clock" not in state:
            state = vars(self.of_format_1(state["kind"], state["levels"]))
        vars(self).update(state)


def column_name(names: Sequence[str] | None, index: int) -> str:
    return f"Column {names[index] if names else index!r}"


@contextlib.contextmanager
def naming(names: Sequence[str] | None, index: int) -> Iterator[None]:
    """Adds the column, and what to do, to an error about a cell."""
    try:
        yield
    except Unreadable as error:
        raise CellError(
            f"{column_name(names, index)} of X holds {error.cell!r:.60}, {error.reason}. "
            f"{_REMEDIES[error.doubt]}."
        ) from None
    except CellError as error:
        raise CellError(f"{column_name(names, index)} of X: {error}.") from None


def level_in_words(field: Field, code: float) -> str:
    if math.isnan(code):
        return "rare or new" if GAP in field.levels else "missing"
    return field.levels[int(code)] or "missing"
