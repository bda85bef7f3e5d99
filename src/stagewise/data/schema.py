"""The columns that a model was fitted on, and how to read any table as those columns."""

import keyword
import warnings
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stagewise.data.cells import CellError, Kind, level_name
from stagewise.data.columns import Coded, Numbers, code_cells
from stagewise.data.fields import Field as Field
from stagewise.data.fields import column_name, naming
from stagewise.data.names import Header, feature_positions, label_name
from stagewise.data.sources import Source
from stagewise.data.spelling import UNKNOWN
from stagewise.data.table import DenseTable, Piece, SparseTable
from stagewise.runtime.arrays import Array

_FEWEST_UNSEEN = 5  # cells, below which chance may have brought them together
_LOW_NOVELTY = 0.2


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    names: tuple[str, ...] | None  # the labels as text
    array_dtype: str | None = None  # "float32" or "float64", if the table was one numeric array
    string_labels: bool = True  # see `Header`
    constant: tuple[int, ...] = ()  # the columns that had one value in every training row
    empty: tuple[int, ...] = ()  # and those that had none

    @cached_property
    def categories(self) -> tuple[int, ...]:
        if self.all_numbers:
            return ()
        return tuple(at for at, field in enumerate(self.fields) if field.kind == Kind.CATEGORY)

    @cached_property
    def texts(self) -> tuple[int, ...]:
        return tuple(at for at in self.categories if self.fields[at].text)

    @cached_property
    def embeddings(self) -> tuple[int, ...]:
        if self.all_numbers:
            return ()
        return tuple(at for at, field in enumerate(self.fields) if field.kind == Kind.EMBEDDING)

    @cached_property
    def _with_cells(self) -> frozenset[int]:
        return frozenset((*self.texts, *self.embeddings))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The columns' names, or x0, x1, … if they have none."""
        return self.names or tuple(f"x{at}" for at in range(len(self.fields)))

    @cached_property
    def all_numbers(self) -> bool:
        return {field.kind for field in self.fields} <= {Kind.NUMBER}

    def positions(self, columns: Any, argument: str) -> list[int]:
        """Of the columns that a parameter lists."""
        header = Header(self.names, self.string_labels)
        return feature_positions(columns, header, len(self.fields), argument)

    def reference(self, position: int) -> int | str:
        """What `positions` takes for this column, even if another is labelled with its position."""
        return position if self.string_labels or not self.names else self.names[position]

    def locate(self, source: Source, argument: str, reader: str) -> Sequence[int]:
        """Where the source has our columns: by label if both sides have labels, or else in turn."""
        width, theirs = source.shape[1], self._names_to_match(source)
        if theirs is not None and theirs != self._tuple_fields:
            position_of = {name: position for position, name in enumerate(theirs)}
            self._require(position_of, argument)
            return (
                range(width)
                if theirs == self._keys
                else [*map(position_of.__getitem__, self._keys)]
            )
        if width != len(self.fields):
            raise ValueError(
                f"{argument} has {width} features, but {reader} is expecting "
                f"{len(self.fields)} features as input."
            )
        return range(width)

    def read(self, source: Source, argument: str, reader: str) -> Piece:
        positions = self.locate(source, argument, reader)
        if source.matrix is not None and self.all_numbers:
            in_place = positions == range(source.shape[1])
            return table_of(source.matrix if in_place else source.matrix[:, positions])
        parts, cells = [], {}
        for index, (field, position) in enumerate(zip(self.fields, positions, strict=True)):
            try:
                column = source.column(position)
                if index in self._with_cells:
                    column = cells[index] = field.cells_of(column)
                parts.append(field.read(column)[:, None])
            except CellError:  # entering `naming` for every column would slow a single row
                with naming(self.names, index):
                    raise
            if source.shape[0] >= _FEWEST_UNSEEN and self._may_be_unseen(index, parts[-1]):
                self._warn_of_unseen(index, column, parts[-1][:, 0])
        return DenseTable(tuple(parts), cells=cells)

    def read_records(self, records: Sequence[Mapping[Any, Any]]) -> Piece:
        """Read a list of dicts cell by cell. Every record needs every column; None is missing."""
        if not self.string_labels:
            records = [{label_name(key): cell for key, cell in each.items()} for each in records]
        elif self.names is None:
            raise ValueError("X has dicts for rows, but the model was fitted without column names.")
        values = []
        for record in records:
            try:
                for name, field in zip(self._keys, self.fields, strict=True):
                    values.append(field.read_cell(record[name]))
            except (KeyError, TypeError):
                self._require(record if isinstance(record, Mapping) else {}, "A record of X")
                with naming(self.names, len(values) % len(self.fields)):
                    raise
        matrix = np.array(values).reshape(len(records), -1)
        if len(records) >= _FEWEST_UNSEEN:
            for index in self.categories:
                if self._may_be_unseen(index, matrix[:, index]):
                    self._warn_of_unseen(index, self._cells_in(records, index), matrix[:, index])
        cells = {index: self._cells_in(records, index) for index in self._with_cells}
        return DenseTable((matrix,), cells=cells)

    def _cells_in(self, records: Sequence[Mapping[Any, Any]], index: int) -> Coded:
        return self.fields[index].cells_of(
            code_cells([each[self._keys[index]] for each in records])
        )

    @cached_property
    def _keys(self) -> tuple[str, ...]:
        """The labels as text, also of a frame that was labelled 0, 1, 2, …"""
        return self.names or tuple(map(str, range(len(self.fields))))

    def _names_to_match(self, source: Source) -> tuple[str, ...] | None:
        """Labels 0, 1, 2, … count as no labels, except against labels that are numbers too."""
        names, string_labels = source.header
        if self.string_labels:
            return names if self.names else None
        if self.names is None:
            return names if names and (not string_labels or set(self._keys) <= set(names)) else None
        if names or string_labels:
            return names
        numbers = tuple(map(str, range(source.shape[1])))
        return numbers if set(self.names) <= set(numbers) else None

    @cached_property
    def _tuple_fields(self) -> tuple[str, ...]:
        """The labels as a named tuple has them, which is _1 for a second one like "unit price"."""

        def as_field(position: int, key: str) -> str:
            valid = key.isidentifier() and not (keyword.iskeyword(key) or key.startswith("_"))
            return key if valid else f"_{position}"

        return tuple(as_field(at, key) for at, key in enumerate(self._keys))

    def _require(self, present: Container[str], argument: str) -> None:
        absent = [name for name in self._keys if name not in present]
        if absent:
            listed = ", ".join(map(repr, absent[:10])) + ", …" * (len(absent) > 10)
            raise ValueError(f"{argument} is missing column(s) that the model needs: {listed}.")

    def _may_be_unseen(self, index: int, codes: Array) -> bool:
        """Whether a category with few new levels in training may be mostly unseen here."""
        field = self.fields[index]
        foresaw_few = bool(field.levels) and field.novelty < _LOW_NOVELTY and not field.text
        return foresaw_few and int(np.isnan(codes).sum()) >= _FEWEST_UNSEEN

    def _warn_of_unseen(self, index: int, column: Numbers | Coded, codes: Array) -> None:
        field, lost = self.fields[index], np.isnan(codes)
        coded = field.cells_of(column)
        counts, n_known = coded._replace(codes=coded.codes[lost]).counts(), np.sum(~lost)
        if counts.sum() <= n_known:
            return
        names = {at: level_name(coded.cells[at]) for at in np.flatnonzero(counts)}
        unseen = [at for at, name in names.items() if not UNKNOWN.is_marker(name)]
        if (n_unseen := counts[unseen].sum()) >= _FEWEST_UNSEEN and n_unseen > n_known:
            example = names[max(unseen, key=counts.__getitem__)]
            known = ", ".join(f"{level!r:.30}" for level in field.levels[:3])
            warnings.warn(
                f"{column_name(self.names, index)} is mostly levels that the model has not seen, "
                f"such as {example!r:.60}. They count as missing. It knows levels like {known}.",
                stacklevel=2,
            )


def table_of(matrix: Any) -> Piece:
    return SparseTable(matrix) if sparse.issparse(matrix) else DenseTable((matrix,))
