"""How each column was read, what was made from it, and why it went unused if it did."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.cells import Kind
from stagewise.data.fields import Field
from stagewise.data.matching import GAP
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array

IDENTIFIER_NOTE = "unusable: identifier"
_IDENTIFIER = 0.9  # the share of rows alone in their level, from which the levels say nothing
_DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}


class Column(NamedTuple):
    """A row of `columns_`."""

    name: str
    kind: str
    text: str | None  # how its numbers or times were written, if that was as text
    zone: str | None
    levels: int | None
    features: list[str]  # those made from it
    used: bool
    note: str | None


def describe_columns(fitted: Fitted) -> Any:
    import polars as pl

    text = pl.String
    kinds = (text, text, text, text, pl.Int64, pl.List(text), pl.Boolean, text)
    schema: dict[str, Any] = dict(zip(Column._fields, kinds, strict=True))
    return pl.DataFrame(list(columns(fitted)), schema, orient="row")


def columns(fitted: Fitted) -> Iterator[Column]:
    schema, features = fitted.schema, fitted.features
    causes = dict.fromkeys(schema.constant, "constant") | dict.fromkeys(schema.empty, "empty")
    rows = zip(schema.labels, schema.fields, used_columns(fitted).tolist(), strict=True)
    for at, (name, field, used) in enumerate(rows):
        is_offset = at == features.offset_column
        yield Column(
            name,
            "text" if field.text else field.kind.value,
            _spelling(field),
            str(field.clock) or None,
            sum(level != GAP or field.literal for level in field.levels)
            if field.kind == Kind.CATEGORY
            else None,
            features.made_from(at),
            used,
            "offset: added to the scores" if is_offset else _note(field, used, causes.get(at)),
        )


def used_columns(fitted: Fitted) -> Array:
    """Marks them. An `estimator=` does not show its splits, so all that it was given counts."""
    model, features = fitted.result.model, fitted.features
    used = np.zeros(features.n_columns, bool)
    chosen = model.splits["feature"] if isinstance(model, Forest) else model.columns
    chosen = np.unique(chosen)
    used[features.sources[chosen]] = True
    for feature in chosen[chosen >= features.n_columns].tolist():
        used[list(features.columns_of(feature))] = True
    used[list(features.trend.sources if features.trend else ())] = True
    if features.offset_column is not None:
        used[features.offset_column] = True
    return used


def _spelling(field: Field) -> str | None:
    if (spelling := field.spelling) is None:
        return None
    facts = (
        spelling.decimal == "," and "decimal comma",
        spelling.date_order and _DATE_ORDERS[spelling.date_order],
        spelling.last_year and f"years {spelling.last_year - 99} to {spelling.last_year}",
        spelling.markers and f"missing: {' '.join(spelling.markers)}",
    )
    return ", ".join(fact for fact in facts if isinstance(fact, str) and fact) or "plain"


def _note(field: Field, split_on: bool, cause: str | None) -> str | None:
    if cause and not split_on:
        return f"unusable: {cause}"
    if field.kind == Kind.CATEGORY and not field.text:
        known_novelty = 0.0 if field.literal else field.novelty  # format 1 did not record it
        if not field.levels or (known_novelty >= _IDENTIFIER and not split_on):
            return IDENTIFIER_NOTE
        if known_novelty > 0.5:
            return f"{known_novelty:.0%} of rows are alone in their level"
    return None if split_on else "never split on"
