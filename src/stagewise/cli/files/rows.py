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

import polars as pl

from stagewise.cli.terminal import remark

_BATCH_CELLS = 2**19
_TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum):?\s*")
_FEWEST_SUMMED = 10  # of fewer rows, the last may be their sum by chance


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
            if tests and frame.select(tests[0].any()).item():  # one column usually settles it
                kept = frame.filter(~pl.all_horizontal(tests))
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


def _trimmed(name: str) -> pl.Expr:
    return pl.col(name).str.strip_chars().fill_null("")


def _blank(frame: pl.DataFrame) -> list[pl.Expr]:
    """A test for each column. In a table of one, `""` is how a missing value is written."""
    if frame.dtypes == [pl.String]:
        return [(_trimmed("0") == "") & pl.col("0").ne_missing("")]
    return [
        _trimmed(name) == "" if dtype == pl.String else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    ]


def _like(frame: pl.DataFrame, header: list[str] | None) -> list[pl.Expr]:
    """A test for each column, or none if no row can be the header over again."""
    if header is None or len(header) < 2 or set(frame.dtypes) != {pl.String}:
        return []
    if all(re.fullmatch(r"[-+.\d]*", cell) for cell in header):  # such as 0,1, which a row may be
        return []
    cells = zip(frame.columns, header, strict=True)
    return [_trimmed(name).str.strip_prefix("\ufeff") == cell for name, cell in cells]


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    """The last row has at most one word. That is a lone "Total", or the numbers are sums."""
    words = {
        name: cell
        for name, cell in frame.row(-1, named=True).items()
        if isinstance(cell, str) and re.search(r"[^\W\d_eE]", cell)
    }
    if len(words) > 1 or len(frame) < 3 or frame.width < 2:
        return False
    for name, word in words.items():
        if _TOTAL.fullmatch(word):
            return bool((frame[name] == word).sum() == 1)
    last = frame[-1:].cast(pl.Float64, strict=False).row(0, named=True)
    numbers = {name: number for name, number in last.items() if number is not None}
    if len(frame) <= _FEWEST_SUMMED or not numbers:
        return False
    return all(_is_sum(number, frame[name][:-1]) for name, number in numbers.items())


def _is_sum(total: float, cells: pl.Series) -> bool:
    terms = cells.cast(pl.Float64, strict=False).fill_nan(None)
    many = terms.n_unique() > 3 and (terms != 0).sum() >= _FEWEST_SUMMED / 2
    return many and math.isclose(total, terms.sum(), rel_tol=1e-6) and not (terms == total).any()
