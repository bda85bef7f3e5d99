"""A classifier on the plane of two columns: its rows as points, and its scores on a grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stagewise.boosting.results import predictor_for
from stagewise.data.cells import Kind
from stagewise.data.schema import Schema
from stagewise.data.table import DenseTable, Piece
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.plot.canvas import evenly, require_task
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

MAX_CLASSES = 10  # each has a colour and a marker
_SIDE = 300  # cells of the grid
_BORDER = 0.08  # around the points, as a share of their range
_TYPICAL_ROWS = 400
_VALUES_AT_ONCE = 2**22


class Slice:
    """Two columns vary over the grid, and any other stays at its median or commonest level."""

    def __init__(self, model: Any, X: Any, y: Any, features: Sequence[Any] | None) -> None:
        require_task(model, "classification")
        self._trained, self._n_jobs = fitted_model(model), model.n_jobs
        fitted = self._trained.fitted
        if not 2 <= len(fitted.classes) <= MAX_CLASSES:
            raise ValueError(f"This plot needs one column of 2 to {MAX_CLASSES} classes as y.")
        if fitted.needs_offset:
            raise ValueError("This plot cannot show a model that was fitted with offset=.")
        self._columns = _two_columns(fitted.schema, features)
        self._table = table = self._trained.columns_of(X)
        self.names = [fitted.schema.labels[column] for column in self._columns]
        self.classes, self.labels = fitted.classes, known_target(model, y, None, table.n_rows)
        self.points = table.block(self._columns, slice(None)).T.astype(float)  # (rows, 2)
        self.placed = np.flatnonzero(np.isfinite(self.points).all(axis=1))  # rows without a gap
        if not len(self.placed):
            raise ValueError(f"No row of X has a number in both of {self.names}.")
        self.xs, self.ys = map(_span, self.points[self.placed].T)
        self._typical = _typical_row(table, fitted.schema)

    def on_rows(self, first: int, last: int) -> Array:
        """(rows, classes): what the rounds from `first` to `last` add. Round 0 is the baseline."""
        return self._scores([self._table], first, last)

    def on_grid(self, first: int, last: int) -> Array:
        """(ys, xs, classes): the same for each cell of the grid."""
        cells = np.stack(np.meshgrid(self.xs, self.ys), axis=-1).reshape(-1, 2)
        n_parts = 1 + len(cells) * len(self._typical) // _VALUES_AT_ONCE
        tables = map(self._rows_at, np.array_split(cells, min(n_parts, len(cells))))
        return self._scores(tables, first, last).reshape(_SIDE, _SIDE, -1)

    def _rows_at(self, cells: Array) -> Piece:
        rows = np.tile(self._typical, (len(cells), 1))
        rows[:, self._columns] = cells
        return DenseTable((rows,))

    def _scores(self, tables: Iterable[Piece], first: int, last: int) -> Array:
        trained, parts = self._trained, []
        trees = trained.fitted.result.model.rounds(max(first - 1, 0), last)
        predictor = predictor_for(trees)
        for columns in tables:
            table = trained.fitted.features.extend(columns, Team(1)).gathered()
            start = -trees.baseline if first else trained.offset(None, table)
            parts.append(predictor.predict(table, self._n_jobs) + start)
        scores = np.concatenate(parts)
        return np.c_[-scores, scores] if scores.shape[1] == 1 else scores


def _two_columns(schema: Schema, features: Sequence[Any] | None) -> Array:
    if schema.texts or schema.embeddings:
        raise ValueError("This plot cannot hold a text or an embedding at a typical value.")
    if len(schema.fields) < 2:
        raise ValueError("This plot needs a model of at least two columns.")
    if features is None and len(schema.fields) > 2:
        raise ValueError(
            f"The model has {len(schema.fields):,} columns, so name two of them, as in "
            f"features={[schema.reference(0), schema.reference(1)]}."
        )
    if isinstance(features, str) or not (features is None or np.iterable(features)):
        features = [features]
    columns = [0, 1] if features is None else schema.positions(features, "features")
    if len(columns) != 2 or columns[0] == columns[1]:
        raise ValueError(f"features must be two different columns; got {features!r:.60}.")
    for column in columns:
        if (kind := schema.fields[column].kind) != Kind.NUMBER:
            name = schema.labels[column]
            raise ValueError(f"An axis needs numbers, but {name!r} was read as a {kind.value}.")
    return np.array(columns)


def _span(values: Array) -> Array:
    border = _BORDER * np.ptp(values) or max(abs(values[0]) * _BORDER, 1.0)
    return np.linspace(values.min() - border, values.max() + border, _SIDE)


def _typical_row(table: Piece, schema: Schema) -> Array:
    sample = table.take(evenly(np.arange(table.n_rows), _TYPICAL_ROWS))
    typical = np.full(table.n_features, np.nan)
    for column, values in enumerate(sample.block(np.arange(table.n_features), slice(None))):
        if schema.fields[column].kind == Kind.CATEGORY:
            codes, counts = np.unique(values, return_counts=True)
            typical[column] = codes[counts.argmax()]
        elif len(known := np.sort(values[~np.isnan(values)])):
            typical[column] = known[len(known) // 2]
    return typical
