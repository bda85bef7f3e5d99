"""A table of the page, and how values are written in it."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.fields import Field, level_in_words
from stagewise.explain.conditions import time_in_words

_NUMBER = re.compile(r"[-<>]?[\d,.]+(e[-+]\d+)?%?|–|missing")
_HEADINGS = {
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "best_f1": "Best F1",
    "best_threshold": "At threshold",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "actual_over_expected": "Actual / expected",
}


class Table(NamedTuple):
    title: str
    explanation: str
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, explanation: str, columns: Mapping[str, list[str]]) -> Self:
        """From the cells under each heading."""
        return cls(
            title, explanation, list(columns), list(map(list, zip(*columns.values(), strict=True)))
        )

    @property
    def holds_numbers(self) -> list[bool]:
        """By column. Those are set flush right."""
        return [all(map(_NUMBER.fullmatch, cells)) for cells in zip(*self.rows, strict=True)]


def heading(name: str) -> str:
    """Of a figure, from its name in the code."""
    return _HEADINGS.get(name) or name.replace("_", " ").capitalize()


def number(value: float) -> str:
    """A value from the data."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def cell(value: float, field: Field) -> str:
    """A value of a column of `X`."""
    if field.kind == Kind.CATEGORY:
        return level_in_words(field, value)
    if np.isnan(value):
        return "missing"
    if field.kind == Kind.EMBEDDING:
        return f"[{number(value)}, …]"
    return (
        time_in_words(value).removesuffix("T00:00:00").replace("T", " ")
        if field.kind == Kind.TIME
        else number(value)
    )
