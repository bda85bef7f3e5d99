"""Tell rows of totals, and of averages and the like beside them, from rows of data."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from stagewise.cli.files.names import folded
from stagewise.runtime.arrays import Array

Levels = Sequence[Collection[object]]  # of each column, as far as a model knows them

LETTER = re.compile(r"[^\W\d_eE]")  # other than that of an exponent

_TOTAL = re.compile(r"((grand )?totals?|sum):?")
_MEAN = re.compile(r"(average|avg|mean)[.:]?")
_OTHER_STATISTIC = re.compile(r"(count|median|min(imum)?|max(imum)?|sd|std?\.? ?(dev)?)[.:]?")
_FEWEST_TERMS = 10
_ROUNDING = 0.01  # of a mean, in standard deviations


def count_totals(frame: pl.DataFrame, levels: Levels) -> int:
    """How many of the last rows sum up the others. Their numbers must bear it out."""
    count = 0
    for at in range(len(frame) - 1, 1, -1):
        label = _label(frame, at, levels)
        if label is not None and _sums_up(frame, at, label):
            count = len(frame) - at
        if not any(each.fullmatch(label or "") for each in (_TOTAL, _MEAN, _OTHER_STATISTIC)):
            break
    return count


def _label(frame: pl.DataFrame, at: int, levels: Levels) -> str | None:
    """A row's one word, or "" if it has none. None if it has several, or a category's level."""
    words = _words(frame, at)
    if len(words) != 1 or frame.width < 2:
        return None if words or frame.width < 2 else ""
    ((column, word),) = words.items()
    recurs = (frame.to_series(column)[1:at] == word).any()  # the first row may be totals too
    is_level = recurs or any(folded(str(level)) == folded(word) for level in levels[column])
    return None if is_level else folded(word)


def _words(frame: pl.DataFrame, at: int) -> dict[int, str]:
    cells = enumerate(frame.row(at))
    return {column: cell for column, cell in cells if isinstance(cell, str) and LETTER.search(cell)}


def _sums_up(frame: pl.DataFrame, at: int, label: str) -> bool:
    """Whether a row holds the sums or the means of those above it."""
    starts_with_totals = any(_TOTAL.fullmatch(folded(word)) for word in _words(frame, 0).values())
    above = frame[1:at] if starts_with_totals and at > 2 else frame[:at]
    if _TOTAL.fullmatch(label):
        numbers = _numbers(frame.row(at))
        return not numbers or any(
            _may_be_sum(total, _terms(above.to_series(column))) for column, total in numbers.items()
        )
    if not _MEAN.fullmatch(label):
        return _agrees(_is_sum, frame.row(at), above)
    # Means may be too coarsely rounded to tell, but then totals below them leave them out.
    below = frame[at + 1 :].rows()
    return _agrees(_is_mean, frame.row(at), above) or any(
        _agrees(_is_sum, row, above) for row in below
    )


def _agrees(test: Callable[[float, Array], bool], row: Sequence[Any], above: pl.DataFrame) -> bool:
    """Whether the row has numbers, and each passes the test against its column."""
    numbers = _numbers(row)
    return bool(numbers) and all(
        test(number, _terms(above.to_series(column))) for column, number in numbers.items()
    )


def _numbers(row: Sequence[Any]) -> dict[int, float]:
    parsed = pl.Series(row, dtype=pl.String, strict=False).cast(pl.Float64, strict=False)
    return {column: number for column, number in enumerate(parsed) if number is not None}


def _terms(cells: pl.Series) -> Array:
    return cells.cast(pl.Float64, strict=False).drop_nulls().drop_nans().to_numpy()


def _may_be_sum(total: float, terms: Array) -> bool:
    """Of these terms, or of earlier batches as well."""
    return total != 0 and (
        total > np.abs(terms).sum() or math.isclose(total, terms.sum(), rel_tol=1e-3)
    )


def _is_sum(total: float, terms: Array) -> bool:
    """And not by chance, as it may be among few terms or if they cancel."""
    if np.count_nonzero(terms) < _FEWEST_TERMS or not math.isfinite(total) or total in terms:
        return False
    return math.isclose(total, terms.sum(), rel_tol=1e-6)


def _is_mean(mean: float, terms: Array) -> bool:
    if len(terms) < _FEWEST_TERMS or not np.isfinite(terms).all():
        return False
    return bool(abs(mean - terms.mean()) < _ROUNDING * terms.std())
