"""The columns of `predict --reasons`: those of each row with the largest SHAP values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.diagnostics.metrics import class_position
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.scoring import likeliest
from stagewise.explain.shap import Explainer
from stagewise.objectives.normal import Normal
from stagewise.runtime.arrays import Array

_VALUES_AT_ONCE, _FEWEST_ROWS = 2**21, 64
_DIRECTIONS = {"high": 1, "low": -1}
_PARTS = ("reason", "value", "contribution")


class _Strongest(NamedTuple):
    """Each is (outputs, reasons, rows)."""

    columns: Array  # or -1, in a row that has no more reasons
    contributions: Array


class Reasons:
    """An output is what one set of reasons explains: a class, a target or a quantile."""

    def __init__(self, model: Any, count: int, towards: str | None) -> None:
        """With `towards`, a class or a direction, only columns that push that way are reasons."""
        self._model, self._n_jobs, self._count = fitted_model(model), model.n_jobs, count
        fitted, objective = self._model.fitted, self._model.objective
        if count > (n_columns := fitted.features.n_columns):
            raise ValueError(f"--reasons is {count}, but the model has {n_columns} column(s).")
        self._classes = fitted.classes
        # None is each row's likeliest. Of two, that would nearly always be the commoner.
        self._class = 1 if len(self._classes) == 2 else None
        if len(self._classes) and towards is not None:
            are_booleans = self._classes.dtype == bool  # which the output writes in lower case
            self._class = class_position(model, towards.title() if are_booleans else towards)
        self._direction = 0 if towards is None else 1 if len(self._classes) else _sign(towards)
        has_one = isinstance(objective, Normal) or not objective.score_names
        self._suffixes = [""] if has_one else [f"_{name}" for name in objective.score_names]
        self._explainer = Explainer(fitted, self._model.trees)

    @property
    def names(self) -> list[str]:
        ranks = range(1, self._count + 1)
        names = [f"{part}_{at}{end}" for end in self._suffixes for at in ranks for part in _PARTS]
        return ["explained_class", *names] if len(self._classes) else names

    def compute(self, X: Any, offset: Array | None) -> Iterator[pl.Series]:
        """A column for each of `names`. `X` is a Polars frame or a sparse matrix."""
        classes = self._explained_classes(X, offset)
        if classes is not None:
            yield pl.Series(self._classes.tolist()).gather(classes)
        walk = self._explainer.walk
        size = (walk.n_players + len(self._explainer.columns) + 1) * walk.n_scores
        step = max(_VALUES_AT_ONCE // size, _FEWEST_ROWS)
        parts = [
            self._strongest(X[at : at + step], None if classes is None else classes[at : at + step])
            for at in range(0, X.shape[0], step)
        ]
        columns, contributions = (np.concatenate(each, axis=2) for each in zip(*parts, strict=True))
        by_rank = (each.reshape(-1, X.shape[0]) for each in (columns, contributions))
        for own, amounts in zip(*by_rank, strict=True):
            yield from self._cells(X, own)
            yield pl.Series(np.where(own < 0, np.nan, amounts), nan_to_null=True)

    def _explained_classes(self, X: Any, offset: Array | None) -> Array | None:
        if not len(self._classes):
            return None
        if self._class is not None:
            return np.full(X.shape[0], self._class)
        scores = self._model.predict(X, offset, self._n_jobs)
        return likeliest(scores, np.arange(len(self._classes)))

    def _strongest(self, X: Any, classes: Array | None) -> _Strongest:
        table = self._model.features_of(X, self._n_jobs)
        values = self._explainer.values(table, self._n_jobs)  # (used columns, scores, rows)
        if classes is None:
            values = values[:, : len(self._suffixes)]
        elif len(self._classes) == 2:
            values = values * (2 * classes - 1)
        else:
            values = np.take_along_axis(values, classes[None, None], axis=1)
        lacking = max(self._count - len(values), 0)
        values = np.pad(values, ((0, lacking), (0, 0), (0, 0))).swapaxes(0, 1)
        strengths = self._direction * values if self._direction else np.abs(values)
        order = np.argsort(-strengths, axis=1, kind="stable")[:, : self._count]
        columns = np.pad(self._explainer.columns, (0, lacking))[order]
        columns[np.take_along_axis(strengths, order, axis=1) <= 0] = -1
        return _Strongest(columns, np.take_along_axis(values, order, axis=1))

    def _cells(self, X: Any, columns: Array) -> tuple[pl.Series, pl.Series]:
        """The name of each row's column, and the row's cell in it as text."""
        rows = np.flatnonzero(columns >= 0)
        rows = rows[np.argsort(columns[rows], kind="stable")]
        distinct, sizes = np.unique(columns[rows], return_counts=True)
        cells = [pl.Series([None], dtype=pl.String)]
        if isinstance(X, pl.DataFrame):
            names = [X.columns[column] for column in distinct]
            groups = zip(distinct.tolist(), np.split(rows, sizes.cumsum()), strict=False)
            cells += [_as_text(X.to_series(column).gather(own)) for column, own in groups]
        else:
            names = [self._model.fitted.schema.labels[column] for column in distinct]
            cells += [_as_text(pl.Series(np.ravel(X[rows, columns[rows]])))] if len(rows) else []
        places = np.zeros(len(columns), np.int64)
        places[rows] = np.arange(1, len(rows) + 1)
        numbers = np.searchsorted(distinct, columns, side="right")
        return pl.Series([None, *names], dtype=pl.String)[numbers], pl.concat(cells)[places]


def _sign(towards: str) -> int:
    if towards not in _DIRECTIONS:
        raise ValueError(f"--reasons-for must be 'high' or 'low' for this model; got {towards!r}.")
    return _DIRECTIONS[towards]


def _as_text(cells: pl.Series) -> pl.Series:
    """An embedding has no text."""
    cells = cells.alias("")  # Polars would take a name like ^a$ for a pattern
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("polars")
    text = cells.cast(pl.String)
    if cells.dtype.is_float():
        return text.str.strip_suffix(".0")
    if cells.dtype == pl.Datetime:
        return text.str.replace(r"\.0+\b", "").str.strip_suffix(" 00:00:00")
    return text
