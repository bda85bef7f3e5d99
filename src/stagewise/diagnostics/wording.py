"""How figures are written for a reader, on the page and in the terminal."""

import math
from collections.abc import Callable
from typing import Any

import polars as pl

UNDEFINED = "–"
_LEAST_SHARE, _ROUNDING = 1e-5, 1e-12


def figure(value: float) -> str:
    """A measurement, to four digits or to a whole number."""
    if math.isnan(value):
        return UNDEFINED
    return f"{value:,.0f}" if 1e4 <= abs(value) + 0.5 < 1e15 else f"{value:,.4g}"


def percentage(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if math.isnan(share):
        return UNDEFINED
    if 0 < share < _LEAST_SHARE or 1 - _LEAST_SHARE < share < 1 - _ROUNDING:
        return f"<{_LEAST_SHARE:.3%}" if share < 0.5 else f">{1 - _LEAST_SHARE:.3%}"
    nearest = min(share, 1 - share)
    digits = 1 if nearest < _LEAST_SHARE else max(1, -2 - math.floor(math.log10(nearest)))
    return f"{share:.{digits}%}"


def _exactly(value: float) -> str:
    """A threshold, which must flag the same rows when it is typed in."""
    return repr(value).removesuffix(".0")


_SHARES = ("share", "flagged", "answered", "precision", "recall", "false_positive_rate", "accuracy")
_WRITERS: dict[str, Callable[[Any], str]] = {
    "class": str,
    **dict.fromkeys(_SHARES, percentage),
    **dict.fromkeys(("threshold", "best_threshold"), _exactly),
    **dict.fromkeys(("f1", "best_f1", "roc_auc", "average_precision"), "{:.3f}".format),
    **dict.fromkeys(("lift", "actual_over_expected"), "{:,.2f}".format),
}


def in_words(table: pl.DataFrame) -> dict[str, list[str]]:
    """The columns of a table by threshold, by class or by decile."""
    return {
        name: [UNDEFINED if each is None else _WRITERS.get(name, figure)(each) for each in cells]
        for name, cells in table.to_dict(as_series=False).items()
    }
