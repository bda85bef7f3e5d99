"""A table of the page, and how values are written in it."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.fields import Field, level_in_words
from stagewise.explain.conditions import time_in_words

UNDEFINED = "–"


class Table(NamedTuple):
    title: str
    explanation: str
    headings: list[str]
    rows: list[list[str]]


def number(values: Any) -> str:
    return ", ".join(f"{float(each):,.6g}" for each in np.atleast_1d(values))


def figure(value: float) -> str:
    """A measurement, to four digits or to a whole number."""
    if np.isnan(value):
        return UNDEFINED
    return f"{value:,.0f}" if 1e4 <= abs(value) + 0.5 < 1e15 else f"{value:,.4g}"


def percentage(share: float) -> str:
    return UNDEFINED if np.isnan(share) else f"{share:.1%}"


def cell(value: float, field: Field) -> str:
    """A value of a column of `X`."""
    if field.kind == Kind.CATEGORY:
        return level_in_words(field, value)
    if np.isnan(value):
        return "missing"
    if field.kind == Kind.EMBEDDING:
        return f"[{number(value)}, …]"
    return time_in_words(value) if field.kind == Kind.TIME else number(value)
