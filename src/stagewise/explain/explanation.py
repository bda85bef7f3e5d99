"""SHAP values as a `shap.Explanation`, with each column's cells in the forms that its plots need.

Plots place and colour a row by its `data`, unless that is text, and label it by `display_data`.
"""

import contextlib
import datetime
import textwrap
from typing import Any, NamedTuple, Self

import numpy as np
import shap

from stagewise.boosting.results import Fitted
from stagewise.data.cells import Kind, level_name
from stagewise.data.clocks import to_datetime
from stagewise.data.fields import Field
from stagewise.data.matching import GAP
from stagewise.data.recipes import DAY
from stagewise.data.table import Piece, as_dense
from stagewise.explain.shap import expected_value
from stagewise.runtime.arrays import Array

_YEAR = 365.2425 * DAY
_LONGEST_TEXT = 40
_MISSING = "missing"


class _Shown(NamedTuple):
    data: Array
    labels: Array


class _Labelled(float):
    """A number that prints as words. A label of text would get a tick of its own in a scatter."""

    words: str

    @classmethod
    def of(cls, number: float, words: str) -> Self:
        made = cls(number)
        made.words = words
        return made

    def __str__(self) -> str:
        return self.words


def explanation(fitted: Fitted, table: Piece, values: Array) -> Any:
    """`values` are the table's `shap_values`."""
    schema, objective = fitted.schema, fitted.result.settings.objective
    data, labels = table.block(np.arange(len(schema.fields)), slice(None)).T, None
    if not schema.all_numbers:
        shown = [_show(field, data[:, at], table, at) for at, field in enumerate(schema.fields)]
        data, labels = map(_side_by_side, zip(*shown, strict=True))
    outputs = list(objective.score_names or map(str, fitted.classes.tolist()))
    return shap.Explanation(
        values,
        base_values=np.full((len(values), *values.shape[2:]), expected_value(fitted)),
        data=data,
        display_data=labels,
        feature_names=list(schema.labels),
        output_names=outputs if objective.has_score_axis else None,
    )


def _side_by_side(columns: tuple[Array, ...]) -> Array:
    return np.stack(columns, axis=1)


def _show(field: Field, numbers: Array, table: Piece, column: int) -> _Shown:
    """`numbers` are the column as the model reads it."""
    if field.kind is Kind.NUMBER:
        return _Shown(numbers, numbers)
    if field.kind in (Kind.TIME, Kind.DURATION):
        return _times(field.kind, numbers)
    if field.kind is Kind.EMBEDDING:
        return _named(["embedding", _MISSING], np.isnan(numbers).astype(int))
    if field.text:
        coded = as_dense(table).cells_of(column)
        return _named([*(_shorten(level_name(cell)) for cell in coded.cells), ""], coded.codes)
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    others = "rare or new" if GAP in field.levels else "missing or new"
    shown = _named([*field.levels, others], codes)
    if not field.order:
        return shown
    ranks = {level: rank for rank, level in enumerate(field.order)}
    places = [ranks.get(level, np.nan) for level in field.levels]
    return shown._replace(data=np.array([*places, np.nan])[codes])


def _named(names: list[str], codes: Array) -> _Shown:
    names = [name or _MISSING for name in names]
    return _Shown(np.array(names, object)[codes], np.array([*map(_label, names)], object)[codes])


def _label(name: str) -> str:
    """Matplotlib reads dollars as mathematics, and a bar plot trims the zeros that end a label."""
    return name.replace("$", r"\$") + " " * name.endswith("0")


def _shorten(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _LONGEST_TEXT else f"{textwrap.wrap(words, _LONGEST_TEXT)[0]}…"


def _times(kind: Kind, seconds: Array) -> _Shown:
    """A date is placed by its year, with a fraction, and a duration by its days."""
    distinct, codes = np.unique(seconds, return_inverse=True)
    places = 1970 + distinct / _YEAR if kind is Kind.TIME else distinct / DAY
    words = (_time_in_words(kind, each) for each in distinct.tolist())
    labels = np.fromiter(map(_Labelled.of, places, words), object)
    return _Shown(places[codes], labels[codes])


def _time_in_words(kind: Kind, seconds: float) -> str:
    if np.isnan(seconds):
        return _MISSING
    with contextlib.suppress(OverflowError):
        if kind is Kind.DURATION:
            return "-" * (seconds < 0) + str(datetime.timedelta(seconds=abs(seconds)))
        return str(to_datetime(seconds, None)).removesuffix(" 00:00:00")
    return f"{seconds:g} s"
