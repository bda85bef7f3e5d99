"""Any table, in memory or in partitions that are read when needed, as a schema and numbers."""

import functools
import math
import operator
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from scipy import sparse

from stagewise.data.cells import CellError, Kind, level_name
from stagewise.data.clocks import Clock
from stagewise.data.columns import Coded, Numbers, as_coded
from stagewise.data.constants import constant_columns
from stagewise.data.embeddings import are_written_vectors, common_length
from stagewise.data.fields import Field, column_name, naming
from stagewise.data.global_rows import MOST_DISTINCT, GlobalRows
from stagewise.data.matching import GAP, MANY_LEVELS
from stagewise.data.names import feature_positions
from stagewise.data.schema import Schema
from stagewise.data.sources import Source, open_source
from stagewise.data.survey import FEW_CODES, Survey, common_spelling
from stagewise.data.table import StreamedTable, Table
from stagewise.data.words import is_text

Finding = TypeVar("Finding", Survey, "_Tally")


@dataclass(frozen=True)
class Partitions:
    """One process's view of a table that is spread over a cluster, or kept on disk."""

    global_rows: GlobalRows
    first_row: Any  # as a frame or an array
    load: Callable[[], Iterator[Any]]  # reads `global_rows.partitions()`, one at a time


class Declared(NamedTuple):
    """The parameters that list columns of a kind. Each may be "auto"."""

    categorical_features: Any = "auto"
    text_features: Any = "auto"


def infer_table(X: Any, declared: Declared) -> tuple[Schema, Table]:
    """The schema of `X` and its table."""
    whole = _Whole.of(X)
    source, (names, string_labels) = whole.source, whole.source.header
    categories, texts = (
        set(feature_positions(listed, source.header, source.shape[1], name))
        for name, listed in declared._asdict().items()
    )
    marked = categories | texts
    dtype = None
    if source.matrix is not None and names is None:
        dtype = "float32" if source.matrix.dtype == np.float32 else "float64"
    all_numbers = source.matrix is not None and not marked
    if marked and sparse.issparse(source.matrix):
        name = "categorical_features" if categories else "text_features"
        raise ValueError(f"{name} cannot mark the columns of a sparse matrix.")
    if all_numbers:
        fields = (Field(),) * source.shape[1]
    else:
        detects_text = isinstance(declared.text_features, str)
        fields = _infer_fields(whole, marked, None if detects_text else texts)
    return whole.read(Schema(fields, names, dtype, string_labels), "the first partition")


def continue_table(X: Any, schema: Schema, reader: str) -> tuple[Schema, Table]:
    """The schema and the table for a warm start. New levels follow the earlier ones."""
    whole, fields = _Whole.of(X), list(schema.fields)
    positions = schema.locate(whole.source, "X", reader)
    index_at = {positions[index]: index for index in schema.categories}

    def new_levels(position: int, column: Numbers | Coded) -> _Tally:
        field = fields[index_at[position]]
        coded = field.cells_of(column)
        unseen = [cell for cell in coded.cells if math.isnan(field.read_cell(cell))]
        return _Tally.of(unseen, [1] * len(unseen))

    for position, tally in whole.gather(index_at, new_levels).items():
        field = fields[index_at[position]]
        fields[index_at[position]] = replace(field, levels=(*field.levels, *sorted(tally.counts)))
    return whole.read(replace(schema, fields=tuple(fields)), reader)


def read_table(X: Any, schema: Schema, argument: str, reader: str) -> Table:
    if not isinstance(X, Partitions):
        return schema.read(open_source(X, argument), argument, reader)

    def pieces() -> Iterator[tuple[slice, Any]]:
        for (_, rows), partition in zip(X.global_rows.partitions(), X.load(), strict=True):
            yield rows, read_table(partition, schema, argument, reader)

    return StreamedTable(X.global_rows, len(schema.fields), pieces)


class _Whole(NamedTuple):
    """A table, wherever its rows are."""

    source: Source  # all of it, or the first row of its partitions
    partitions: Partitions | None

    @classmethod
    def of(cls, X: Any) -> Self:
        partitions = X if isinstance(X, Partitions) else None
        source = open_source(partitions.first_row if partitions else X, "X")
        return cls(source._replace(column=functools.cache(source.column)), partitions)

    def gather(
        self, columns: Collection[int], find: Callable[[int, Numbers | Coded], Finding]
    ) -> dict[int, Finding]:
        """For each of these columns, the sum of what `find` finds in each partition."""

        def look(source: Source) -> dict[int, Finding]:
            found = {}
            for at in columns:
                with naming(source.header.names, at):
                    found[at] = find(at, source.column(at))
            return found

        def add(total: dict[int, Finding], more: dict[int, Finding]) -> dict[int, Finding]:
            for at, finding in more.items():
                with naming(self.source.header.names, at):
                    total[at] = total[at] + finding if at in total else finding
            return total

        if self.partitions is None or not columns:
            return look(self.source)
        findings = (look(open_source(each, "X")) for each in self.partitions.load())
        own: dict[int, Finding] = functools.reduce(add, findings, {})
        network = self.partitions.global_rows.network
        return network.allreduce([own], operator.add, lambda each: functools.reduce(add, each, {}))

    def read(self, schema: Schema, reader: str) -> tuple[Schema, Table]:
        """The schema with its constant columns noted, and the table."""
        first = schema.read(self.source, "X", reader)
        table = read_table(self.partitions, schema, "X", reader) if self.partitions else first
        constant, empty = constant_columns(table, first)
        return replace(schema, constant=constant, empty=empty), table


@dataclass
class _Tally:
    """The rows of each level of a category, and the orders that its partitions declare."""

    counts: dict[str, int]
    orders: set[tuple[str, ...]]

    @classmethod
    def of(
        cls, cells: Collection[Any], counts: Collection[int], order: tuple[Any, ...] = ()
    ) -> Self:
        names = list(map(level_name, cells))
        by_name = dict(zip(names, counts, strict=True))
        if len(by_name) < len(names):  # such as 20 and "20"
            by_name = dict.fromkeys(names, 0)
            for name, count in zip(names, counts, strict=True):
                by_name[name] += count
        by_name.pop("", None)
        return cls(by_name, {tuple(filter(None, dict.fromkeys(map(level_name, order))))})

    def __add__(self, other: Self) -> Self:
        """In place, since levels may be millions."""
        for name, count in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
        self.orders |= other.orders
        if len(self.counts) > MOST_DISTINCT:
            raise CellError(
                f"it has more than the limit of {MOST_DISTINCT:,} levels on a cluster or in a "
                "streamed table: leave it out"
            )
        return self

    def field(self, sort: bool) -> Field:
        """Partitions that each declare only a part of the order leave the category without one."""
        order = max(sorted(self.orders), key=len)
        if not (order and self.counts.keys() <= set(order)):
            order = ()
        counts = list(self.counts.values())
        levels = order or tuple(sorted(self.counts) if sort else self.counts)
        if len(levels) > MANY_LEVELS and 1 in counts and not order:
            levels = (*levels, GAP)  # it is dropped again if no row has it
        return Field(Kind.CATEGORY, levels, order, counts.count(1) / sum(counts) if counts else 1.0)


def _infer_fields(whole: _Whole, marked: set[int], texts: set[int] | None) -> tuple[Field, ...]:
    """`marked` columns are categories. Without `texts`, their content tells which are text."""
    source, names = whole.source, whole.source.header.names
    fields: dict[int, Field] = {}
    undecided = []
    for at in sorted(set(range(source.shape[1])) - marked):
        column = source.column(at)
        if isinstance(column, Numbers):
            fields[at] = _typed_field(column.kind, column.zone)
        elif not column.declared:
            undecided.append(at)
    surveys = whole.gather(undecided, lambda _, column: Survey.of(as_coded(column)))
    fields |= _surveyed_fields(surveys, names, Field() in fields.values())

    tallies = {
        at: _Tally.of(survey.counts, survey.counts.values())
        for at, survey in surveys.items()
        if at not in fields and survey.is_whole
    }
    others = [at for at in range(source.shape[1]) if at not in fields and at not in tallies]
    tallies |= whole.gather(others, lambda _, column: _tally(as_coded(column)))
    for at, tally in tallies.items():
        field = tally.field(whole.partitions is not None)
        text = not field.order and is_text(tally.counts) if texts is None else at in texts
        fields[at] = replace(field, text=text)
        if are_written_vectors(field.levels):
            warnings.warn(
                f"{column_name(source.header.names, at)} holds lists of numbers as text, which "
                "are read as levels or words. For an embedding, give it lists or arrays, as from "
                "Parquet.",
                stacklevel=2,
            )
    return tuple(fields[at] for at in range(source.shape[1]))


@functools.cache
def _typed_field(kind: Kind, zone: str | None) -> Field:
    return Field(kind, clock=Clock(zone))


def _surveyed_fields(
    surveys: Mapping[int, Survey], names: tuple[str, ...] | None, has_numbers: bool
) -> dict[int, Field]:
    """The fields of the columns that are not categories."""
    # Where no column was parsed, as in a file, being text says little about whole numbers.
    has_numbers = has_numbers or any(survey.is_typed_numbers for survey in surveys.values())
    unparsed = not has_numbers and any(survey.has_fractions for survey in surveys.values())
    usual, fields = common_spelling(surveys.values()), {}
    for at, survey in surveys.items():
        with naming(names, at):
            if survey.lengths:
                fields[at] = Field(Kind.EMBEDDING, length=common_length(survey.lengths))
                continue
            kind = survey.kind(FEW_CODES if unparsed else math.inf)
            if kind == Kind.CATEGORY:
                continue
            fields[at] = survey.field(kind, usual)
        if remark := survey.century_remark(fields[at]):
            warnings.warn(f"{column_name(names, at)} {remark}", stacklevel=2)
    return fields


def _tally(column: Coded) -> _Tally:
    return _Tally.of(column.cells, column.counts().tolist(), column.order)
