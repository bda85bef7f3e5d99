"""Gather rows of text into frames, and leave out those that hold no data.

The columns of these frames are named by their positions, since Polars takes some names, such as
`^a$`, for patterns.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.terminal import remark
from stagewise.runtime.arrays import Array

_BATCH_CELLS = 2**19
_TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum):?\s*")
_LETTER = re.compile(r"[^\W\d_eE]")  # other than that of an exponent
_FEWEST_TERMS = 10


class Row(NamedTuple):
    line: int  # on which it ends, from 1
    cells: list[str]


def schema_of(width: int, numeric: Collection[int] = ()) -> pl.Schema:
    types = {str(at): pl.String for at in range(width)}
    return pl.Schema(types | {str(at): pl.Float64 for at in numeric})


def checked(rows: Iterable[Row], width: int, path: Path) -> Iterator[list[str]]:
    """Raise unless each row is blank, or has a cell for each column."""
    for line, cells in rows:
        if len(cells) == width:
            yield cells
        elif not any(map(str.strip, cells)):
            yield [""] * width
        else:
            problem = f"it starts with {cells[0][:30]!r} and has {len(cells)} cell(s)"
            raise not_a_row(path, line, f"{problem} where the table has {width}")


def not_a_row(path: Path, line: int, problem: object) -> ValueError:
    return ValueError(f"Line {line:,} of {path} is not a row of the table: {problem}.")


def frames_of(rows: Iterable[Row], width: int, path: Path) -> Iterator[pl.DataFrame]:
    whole = checked(rows, width, path)
    while batch := list(itertools.islice(whole, _BATCH_CELLS // width + 1)):
        frame = pl.DataFrame(batch, schema_of(width), orient="row")
        yield frame.select(pl.all().replace("", None))


def data_rows(
    frames: Iterable[pl.DataFrame], header: list[str] | None, path: Path
) -> Iterator[pl.DataFrame]:
    """Without blank rows, repeats of the header, or totals at the end."""
    skipped = Counter[str]()
    totals = None
    for frame in frames:
        for what, tests in (("blank", _blank(frame)), ("header", _like(frame, header))):
            kept = _without(frame, tests)
            skipped[what] += len(frame) - len(kept)
            frame = kept
        if not len(frame):
            continue
        if totals is not None:  # more rows follow, so it was data after all
            yield totals
        totals = frame[-1:] if _ends_in_totals(frame) else None
        yield frame if totals is None else frame[:-1]
    for what, count in (+skipped).items():
        remark(f"Skipped {count:,} {what} row(s) of {path}.")
    if totals is not None:
        remark(f"Skipped the last row of {path}, which holds totals.")


def _without(frame: pl.DataFrame, tests: Iterator[pl.Expr]) -> pl.DataFrame:
    """Leave out the rows that pass every test. The first test usually shows that none does."""
    first = next(tests, None)
    if first is None or not frame.select(first.any()).item():
        return frame
    return frame.filter(~pl.all_horizontal(first, *tests))


def _trimmed(name: str) -> pl.Expr:
    return pl.col(name).str.strip_chars().fill_null("")


def _blank(frame: pl.DataFrame) -> Iterator[pl.Expr]:
    for name, dtype in frame.schema.items():
        yield _trimmed(name) == "" if dtype == pl.String else pl.col(name).is_null()
    if frame.dtypes == [pl.String]:  # in a table of one column, "" is how a gap is written
        yield pl.col("0").ne_missing("")


def _like(frame: pl.DataFrame, header: list[str] | None) -> Iterator[pl.Expr]:
    """A row of data may equal a header of one name, or of numbers such as 0,1."""
    has_words = header and len(header) > 1 and _LETTER.search("".join(header))
    if header and has_words and set(frame.dtypes) == {pl.String}:
        for name, cell in zip(frame.columns, header, strict=True):
            yield _trimmed(name).str.strip_prefix("\ufeff") == cell


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    """Whether the last row holds sums, beside at most one word."""
    last = frame.row(-1)
    words = [cell for cell in last if isinstance(cell, str) and _LETTER.search(cell)]
    if len(words) > 1 or len(frame) < 3 or frame.width < 2:
        return False
    parsed = pl.Series(last, dtype=pl.String, strict=False).cast(pl.Float64, strict=False)
    numbers = {at: number for at, number in enumerate(parsed) if number is not None}
    columns = ((number, _terms(frame.to_series(at)[:-1])) for at, number in numbers.items())
    if words and _TOTAL.fullmatch(words[0]):
        return not numbers or any(_may_be_sum(total, terms) for total, terms in columns)
    return bool(numbers) and all(_is_sum(total, terms) for total, terms in columns)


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
