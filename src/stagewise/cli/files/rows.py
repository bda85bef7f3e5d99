"""Gather rows of text into frames, and leave out those that hold no data.

The columns of these frames are named by their positions, since Polars takes some names, such as
`^a$`, for patterns.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stagewise.cli.files.totals import LETTER, Levels, count_totals
from stagewise.cli.terminal import remark

_BATCH_CELLS = 2**19
_NOTE = (  # how a footer starts
    r"(?i)^\s*([(\[]?[\d,]+ (rows?|records?|row\(s\))(\W|$)|[#*]+ |©|copyright |end of "
    r"|(data )?(sources?|(foot)?notes?)\s*:|(generated|exported|downloaded|(last )?updated)[: ])"
)


class Row(NamedTuple):
    line: int  # on which it ends, from 1
    cells: list[str]


def schema_of(width: int, numeric: Collection[int] = ()) -> pl.Schema:
    types = {str(at): pl.String for at in range(width)}
    return pl.Schema(types | {str(at): pl.Float64 for at in numeric})


def is_short_note(cells: list[str], width: int) -> bool:
    return len(cells) < width and bool(re.match(_NOTE, " ".join(cells)))


def checked(rows: Iterable[Row], width: int, path: Path) -> Iterator[list[str]]:
    """Raise unless each row is blank, is a note, or has a cell for each column."""
    for line, cells in rows:
        if len(cells) == width:
            yield cells
        elif not any(map(str.strip, cells)):
            yield [""] * width
        elif is_short_note(cells, width):
            yield [" ".join(cells), *[""] * (width - 1)]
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
    frames: Iterable[pl.DataFrame], header: list[str] | None, path: Path, levels: Levels
) -> Iterator[pl.DataFrame]:
    """Without blank rows, repeats of the header, notes, or totals at either end."""
    skipped = Counter[str]()
    totals = None  # the last rows so far, which are data if more follow
    for frame in frames:
        kinds = {"blank": _blank(frame), "header": _like(frame, header), "footnote": _note(frame)}
        for what, tests in kinds.items():
            kept = _without(frame, tests)
            skipped[what] += len(frame) - len(kept)
            frame = kept
        if not len(frame):
            continue
        if totals is None:
            n_first = count_totals(frame.reverse(), levels)
            frame = frame[n_first:]
            if n_first:
                remark(f"Skipped {n_first} row(s) of totals at the top of {path}.")
        elif len(totals):
            yield totals
        n_rows = len(frame) - count_totals(frame, levels)
        totals = frame[n_rows:]
        yield frame[:n_rows]
    for what, count in (+skipped).items():
        remark(f"Skipped {count:,} {what} row(s) of {path}.")
    if totals is not None and len(totals):
        remark(f"Skipped {len(totals)} row(s) of totals at the end of {path}.")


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


def _note(frame: pl.DataFrame) -> Iterator[pl.Expr]:
    """A footer stands alone in the first cell."""
    if frame.width > 1 and frame.dtypes[0] == pl.String:
        yield _trimmed("0").str.contains(_NOTE)
        yield from itertools.islice(_blank(frame), 1, None)


def _like(frame: pl.DataFrame, header: list[str] | None) -> Iterator[pl.Expr]:
    """A row of data may equal a header of one name, or of numbers such as 0,1."""
    has_words = header and len(header) > 1 and LETTER.search("".join(header))
    if header and has_words and set(frame.dtypes) == {pl.String}:
        for name, cell in zip(frame.columns, header, strict=True):
            yield _trimmed(name).str.strip_prefix("\ufeff") == cell
