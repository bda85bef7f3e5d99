"""Stream the rows of a text file. Polars parses them, and the dialect is asked when in doubt."""

import codecs
import functools
import io
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stagewise.cli.files.dialects import LONGEST_ROW, BadLine, Delimited, Unescaped
from stagewise.cli.files.header import Top, table_under
from stagewise.cli.files.layout import Layout, find_layout
from stagewise.cli.files.rows import checked, frames_of, is_short_note, not_a_row, schema_of
from stagewise.cli.files.streams import open_text
from stagewise.cli.files.table import Notes, TableFile
from stagewise.cli.options import Reading

_BATCH_CHARACTERS = 2**24


def open_delimited(
    path: Path, reading: Reading, needed: Collection[str], usual: Notes
) -> TableFile:
    layout = find_layout(path, reading, needed, usual)
    frames = functools.partial(_frames, path, reading, layout)
    return table_under(layout.top, path, needed, usual, layout.dialect.separator, frames)


def _frames(
    path: Path, reading: Reading, layout: Layout, numeric: list[int]
) -> Iterator[pl.DataFrame]:
    dialect, top = layout
    try:
        with open_text(path, reading) as text:
            if isinstance(dialect, Delimited):
                yield from _parsed(path, text, dialect, top, numeric if top.width > 1 else [])
            else:
                lines = itertools.islice(text, top.n_lines_before, None)
                yield from frames_of(dialect.rows(lines, top.n_lines_before + 1), top.width, path)
    except BadLine as error:
        raise not_a_row(path, error.line, error.problem) from None


def _parsed(
    path: Path, text: io.TextIOWrapper, dialect: Delimited, top: Top, numeric: list[int]
) -> Iterator[pl.DataFrame]:
    """The `numeric` columns are parsed at once, which is faster, for as long as that succeeds."""
    line, width = top.n_lines_before + 1, top.width
    for data in _pieces(text, dialect, top):
        frame = _parse(data, dialect, schema_of(width, numeric))
        if frame is None and numeric:
            frame, numeric = _parse(data, dialect, schema_of(width)), []
        n_lines = _count_lines(data, dialect, frame)
        if frame is not None and _plainly_whole(frame, data, dialect, n_lines):
            yield frame
        else:
            yield from _line_by_line(path, data, line, dialect, width, frame)
        line += n_lines


def _line_by_line(
    path: Path, data: bytes, first: int, dialect: Delimited, width: int, frame: pl.DataFrame | None
) -> Iterator[pl.DataFrame]:
    """Check a piece that Polars read as `frame`, or read one whose quotes it cannot take."""
    try:
        # Polars would spread a note over the columns, so the count must differ if there is one.
        rows = dialect.rows(_lines(data), first)
        others = (row for row in rows if not is_short_note(row.cells, width))
        n_rows = sum(1 for _ in checked(others, width, path))
    except BadLine:
        if any(line.count(dialect.separator) != width - 1 for line in _lines(data) if line.strip()):
            raise
        return frames_of(Unescaped(dialect.separator).rows(_lines(data), first), width, path)
    if frame is not None and len(frame) == n_rows:
        return iter([frame])
    return frames_of(dialect.rows(_lines(data), first), width, path)


def _pieces(text: io.TextIOWrapper, dialect: Delimited, top: Top) -> Iterator[bytes]:
    """The rows as UTF-8, in pieces that end outside quotes, each under a heading of numbers."""
    heading = (dialect.separator.join(map(str, range(top.width))) + "\n").encode()
    text.readline()
    as_is = text.encoding == "utf-8-sig" and text.newlines in ("\n", "\r\n")  # needs no decoding
    stream: Any = text.buffer if as_is else text
    stream.seek(0)
    lines = (line if as_is else line.encode() for line in iter(stream.readline, stream.read(0)))
    for _ in range(top.n_lines_before):
        next(lines)
    quote = dialect.quote.encode()
    while piece := stream.read(_BATCH_CHARACTERS):
        parts, size = [piece if as_is else piece.encode(), next(lines, b"")], 0
        n_quotes = sum(part.count(quote) for part in parts if quote in part)
        while n_quotes % 2 and size < LONGEST_ROW and (line := next(lines, b"")):
            parts.append(line)
            n_quotes, size = n_quotes + line.count(quote), size + len(line)
        data = b"".join([heading, parts[0].removeprefix(codecs.BOM_UTF8), *parts[1:]])
        yield data.replace(b"\r\n", b"\n") if b"\r" in data else data


def _parse(data: bytes, dialect: Delimited, schema: pl.Schema) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            data, schema=schema, separator=dialect.separator, quote_char=dialect.quote
        )
    except pl.exceptions.PolarsError:
        return None


def _lines(data: bytes) -> Iterator[str]:
    """After the heading."""
    return itertools.islice(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1, None)


def _count_lines(data: bytes, dialect: Delimited, frame: pl.DataFrame | None) -> int:
    """After the heading. Only quotes can make Polars take several lines as one row."""
    if frame is not None and dialect.quote.encode() not in data:
        return len(frame)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) - data.endswith(b"\n")


def _plainly_whole(frame: pl.DataFrame, data: bytes, dialect: Delimited, n_lines: int) -> bool:
    """Polars pads a short row, and can run past a stray quote."""
    if len(frame) != n_lines:
        return False
    if not frame[:, -1].null_count():
        return True
    n_separators = data.count(dialect.separator.encode())
    if dialect.quote.encode() in data:
        within = pl.col(pl.String).str.count_matches(dialect.separator, literal=True).sum()
        n_separators -= sum(column.item() for column in frame.select(within))
    return n_separators == (len(frame) + 1) * (frame.width - 1)
