"""Any table, in memory or in partitions that are read when needed, as a schema and numbers."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.names import feature_positions
from stagewise.data.schema import Field, Schema, naming
from stagewise.data.sources import Coded, Numbers, Source, open_source
from stagewise.data.spread import MOST_DISTINCT, Spread
from stagewise.data.table import StreamedTable, Table

_Seen = dict[int, tuple[set[Kind], set[str]]]  # the kinds and the levels of some columns


@dataclass(frozen=True)
class Partitions:
    """One process's view of a table that is spread over a cluster."""

    spread: Spread
    first_row: Any  # as a frame or an array
    load: Callable[[], Iterator[Any]]  # reads `spread.partitions()`, one at a time


def infer_table(X: Any, categorical: Any) -> tuple[Schema, Table]:
    """The schema of `X` and its table. `categorical` lists columns to read as categories."""
    source = open_source(X.first_row if isinstance(X, Partitions) else X, "X")
    marked = feature_positions(categorical, source.names, source.shape[1], "categorical_features")
    schema, table = Schema.infer(source, marked)
    if not isinstance(X, Partitions):
        return schema, table
    fields = list(schema.fields)
    seen = _survey(X, [at for at in range(len(fields)) if _is_open(source, at, marked)], marked)
    mixed = [column for column, (kinds, _) in seen.items() if len(kinds) > 1]
    for column, (kinds, levels) in (seen | _survey(X, mixed, mixed)).items():
        fields[column] = Field(min(kinds, default=Kind.NUMBER), tuple(sorted(levels)))
    schema = replace(schema, fields=tuple(fields))
    return schema, read_table(X, schema, "X", "the first partition")


def continue_table(X: Any, schema: Schema, reader: str) -> tuple[Schema, Table]:
    """The schema and the table for a warm start."""
    return schema, read_table(X, schema, "X", reader)


def read_table(X: Any, schema: Schema, argument: str, reader: str) -> Table:
    if not isinstance(X, Partitions):
        return schema.read(open_source(X, argument), argument, reader)

    def pieces() -> Iterator[tuple[slice, Any]]:
        for (_, rows), partition in zip(X.spread.partitions(), X.load(), strict=True):
            yield rows, read_table(partition, schema, argument, reader)

    return StreamedTable(X.spread, len(schema.fields), pieces)


def _is_open(source: Source, column: int, marked: Sequence[int]) -> bool:
    """Whether it takes more than a column's type to know its field."""
    return column in marked or (source.matrix is None and isinstance(source.column(column), Coded))


def _survey(X: Partitions, columns: list[int], marked: Sequence[int]) -> _Seen:
    seen: _Seen = {column: (set(), set()) for column in columns}
    for partition in X.load() if columns else ():
        source = open_source(partition, "X")
        for column, (kinds, levels) in seen.items():
            with naming(source.names, column):
                cells = source.column(column)
                field = Field.infer(cells, column in marked)
            if field.kind == Kind.CATEGORY or not _is_blank(cells):
                kinds.add(field.kind)
                levels.update(field.levels)
        _check_levels(seen, source.names)
    united = X.spread.cohort.combine([seen], operator.add, _unite)
    _check_levels(united, open_source(X.first_row, "X").names)
    return united


def _check_levels(seen: _Seen, names: list[str] | None) -> None:
    for column, (_, levels) in seen.items():
        if len(levels) > MOST_DISTINCT:
            raise ValueError(
                f"Column {names[column] if names else column!r} of X has more than the limit of "
                f"{MOST_DISTINCT:,} levels on a cluster: leave it out."
            )


def _is_blank(cells: Numbers | Coded) -> bool:
    return bool(np.isnan(cells.values).all()) if isinstance(cells, Numbers) else not cells.cells


def _unite(surveys: list[_Seen]) -> _Seen:
    united, *others = surveys
    for survey in others:
        for column, (kinds, levels) in survey.items():
            united[column][0].update(kinds)
            united[column][1].update(levels)
    return united
