"""The columns that a model was fitted on, and how to read any table as those columns."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stagewise.data.cells import CellError, Kind, is_missing, kind_of, level_name, to_float
from stagewise.data.names import feature_positions
from stagewise.data.sources import Coded, Numbers, Source
from stagewise.data.table import DenseTable, Piece, SparseTable
from stagewise.runtime.arrays import Array


@dataclass(frozen=True)
class Field:
    """One column. A category is read as its index in `levels`, or as missing if it is new or ""."""

    kind: Kind = Kind.NUMBER
    levels: tuple[str, ...] = ()
    order: tuple[str, ...] = ()  # every declared level from the lowest up, if they have an order

    def keeping(self, codes: Sequence[int]) -> Self:
        """The same column with only these levels, numbered in this order."""
        return replace(self, levels=tuple(self.levels[code] for code in codes))

    @classmethod
    def infer(cls, column: Numbers | Coded, categorical: bool) -> Self:
        if isinstance(column, Numbers) and not categorical:
            return cls(column.kind)
        coded = _as_coded(column)
        if not (categorical or coded.declared):
            kinds = {kind_of(cell) for cell in {type(cell): cell for cell in coded.cells}.values()}
            if Kind.CATEGORY not in kinds and len(kinds) <= 1:
                return cls(kinds.pop() if kinds else Kind.NUMBER)
        return cls(Kind.CATEGORY, tuple(filter(None, dict.fromkeys(map(level_name, coded.cells)))))

    def read(self, column: Numbers | Coded) -> Array:
        if isinstance(column, Numbers) and column.kind == self.kind:
            return column.values
        if isinstance(column, Numbers) and self.kind != Kind.CATEGORY:
            if not np.isnan(column.values).all():
                raise CellError(f"it holds a {column.kind} where the model has a {self.kind}")
            return column.values
        coded = _as_coded(column)
        return np.array([*map(self.read_cell, coded.cells), math.nan])[coded.codes]

    def read_cell(self, cell: Any) -> float:
        if self.kind != Kind.CATEGORY:
            return (
                cell
                if type(cell) is float and self.kind == Kind.NUMBER
                else to_float(cell, self.kind)
            )
        if type(cell) is str:
            return self._code_of_name.get(cell) or self._code_of_spelling(cell)
        return math.nan if is_missing(cell) else self._code_of_spelling(cell)

    def _code_of_spelling(self, cell: Any) -> float:
        """Match by name, or else by numeric value unless that would drop a leading zero."""
        name = level_name(cell)
        if name in self._code_of_name:
            return self._code_of_name[name]
        if isinstance(cell, str) and (name.isdigit() or _as_number(name) is None):
            return math.nan
        return self._code_of_number.get(_as_number(name), math.nan)

    @cached_property
    def _code_of_name(self) -> dict[str, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @cached_property
    def _code_of_number(self) -> dict[float | None, float]:
        codes: dict[float | None, float] = {}
        for level, code in self._code_of_name.items():
            number = _as_number(level)
            codes[number] = math.nan if number in codes or number is None else code
        return codes


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    names: tuple[str, ...] | None
    array_dtype: str | None = None  # "float32" or "float64", if the table was one numeric array

    @classmethod
    def infer(cls, source: Source, categorical: Sequence[int]) -> tuple[Self, Piece]:
        """The schema of a table, and the table read by it."""
        names = None if source.names is None else tuple(source.names)
        dtype = None
        if source.matrix is not None and names is None:
            dtype = "float32" if source.matrix.dtype == np.float32 else "float64"
        if source.matrix is not None and not len(categorical):
            return cls((Field(),) * source.shape[1], names, dtype), _table_of(source.matrix)
        if source.matrix is not None and not isinstance(source.matrix, np.ndarray):
            raise ValueError("categorical_features cannot mark the columns of a sparse matrix.")
        fields, parts = [], []
        for index in range(source.shape[1]):
            with naming(names, index):
                column = source.column(index)
                fields.append(Field.infer(column, index in categorical))
                parts.append(fields[-1].read(column)[:, None])
        return cls(tuple(fields), names, dtype), DenseTable(tuple(parts))

    @cached_property
    def categories(self) -> tuple[int, ...]:
        return tuple(at for at, field in enumerate(self.fields) if field.kind == Kind.CATEGORY)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, … if they have none."""
        return self.names or tuple(f"x{at}" for at in range(len(self.fields)))

    @cached_property
    def all_numbers(self) -> bool:
        return all(field.kind == Kind.NUMBER for field in self.fields)

    def positions(self, columns: Any, argument: str) -> list[int]:
        """Of the columns that a parameter lists."""
        return feature_positions(columns, self.names, len(self.fields), argument)

    def read(self, source: Source, argument: str, reader: str) -> Piece:
        """Match columns by name where both sides have names, and by position otherwise."""
        positions: Sequence[int] = range(len(self.fields))
        if self.names is not None and source.names is not None:
            position_of = {name: position for position, name in enumerate(source.names)}
            self._require(position_of, argument)
            positions = [position_of[name] for name in self.names]
        elif source.shape[1] != len(self.fields):
            raise ValueError(
                f"{argument} has {source.shape[1]} features, but {reader} is expecting "
                f"{len(self.fields)} features as input."
            )
        in_place = list(positions) == list(range(source.shape[1]))
        if source.matrix is not None and self.all_numbers and in_place:
            return _table_of(source.matrix)
        parts = []
        for index, (field, position) in enumerate(zip(self.fields, positions, strict=True)):
            with naming(self.names, index):
                parts.append(field.read(source.column(position))[:, None])
        return DenseTable(tuple(parts))

    def read_records(self, records: Sequence[Mapping[str, Any]]) -> Piece:
        """Read a list of dicts cell by cell. Every record needs every column; None is missing."""
        if self.names is None:
            raise ValueError("X is a list of dicts, but the model was fitted without column names.")
        values = []
        for record in records:
            try:
                for name, field in zip(self.names, self.fields, strict=True):
                    values.append(field.read_cell(record[name]))
            except (KeyError, TypeError):
                self._require(record if isinstance(record, Mapping) else {}, "A record of X")
                with naming(self.names, len(values) % len(self.fields)):
                    raise
        return DenseTable((np.array(values).reshape(len(records), -1),))

    def _require(self, present: Mapping[str, Any], argument: str) -> None:
        absent = [name for name in self.names or () if name not in present]
        if absent:
            listed = ", ".join(map(repr, absent[:10])) + ", …" * (len(absent) > 10)
            raise ValueError(f"{argument} is missing column(s) that the model needs: {listed}.")


def _table_of(matrix: Any) -> Piece:
    return DenseTable((matrix,)) if isinstance(matrix, np.ndarray) else SparseTable(matrix)


def _as_coded(column: Numbers | Coded) -> Coded:
    if isinstance(column, Coded):
        return column
    booleans = column.values.dtype == np.bool_  # named 0 and 1, as they are beside a null
    cells, codes = np.unique(column.values + 0 if booleans else column.values, return_inverse=True)
    present = cells[cells == cells]  # NaN sorts last
    return Coded(np.where(codes < len(present), codes, -1), list(present))


def _as_number(name: str) -> float | None:
    try:
        return float({"true": "1", "false": "0"}.get(name.lower(), name))
    except ValueError:
        return None


@contextlib.contextmanager
def naming(names: Sequence[str] | None, index: int) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise CellError(f"Column {names[index] if names else index!r} of X: {error}.") from None
