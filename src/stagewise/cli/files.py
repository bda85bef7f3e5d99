"""Open a table file as batches of rows. The cells of a text file stay text, for `columns`."""

import codecs
import contextlib
import csv
import difflib
import functools
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.options import Reading
from stagewise.cli.terminal import remark

_BATCH_CHARACTERS, _BATCH_CELLS = 2**24, 2**21
_LONGEST_ROW = 2**28
_LINES_TO_SEARCH = 100
_SEPARATORS = ",;\t|"
_LIBSVM_LINE = re.compile(r"[-+.\deE]+(\s+(qid|\d+):\S+)+\s*(#.*)?")


class TableFile(NamedTuple):
    path: Path
    names: list[str]
    batches: Callable[..., Iterator[pl.DataFrame]]  # optionally of the columns known to be numeric
    separator: str | None  # None for Parquet, whose columns have types
    fractional: list[str]  # columns whose first rows hold numbers like 1.5


def kind_of(path: Path, reading: Reading) -> str:
    """ "parquet", "libsvm" or "text", by the contents."""
    with path.open("rb") as file:
        if not path.is_file():
            raise ValueError(f"{path} is not a regular file; save it to one first.")
        start = file.read(4)
    if start == b"PAR1":
        return "parquet"
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or an archive; save the table as CSV.")
    with open_text(path, reading) as text:
        lines = [line.strip() for line in itertools.islice(text, _LINES_TO_SEARCH)]
    rows = [line for line in lines if line and not line.startswith("#")]
    if not rows:
        raise ValueError(f"{path} is empty.")
    if ".arff" in path.suffixes:
        raise ValueError(f"{path} is an ARFF file; convert it to CSV or Parquet.")
    return (
        "libsvm"
        if sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in rows) * 2 > len(rows)
        else "text"
    )


@contextlib.contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[IO[str]]:
    try:
        encoding = (
            codecs.lookup(reading.encoding)
            .name.replace("utf-8", "utf-8-sig")
            .replace("-sig-sig", "-sig")
        )
    except LookupError:
        raise ValueError(f"--encoding {reading.encoding} is not an encoding.") from None
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise ValueError(
            f"{path} is not {reading.encoding} text. Name its encoding with --encoding, such as "
            "cp1252 or utf-16."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def open_table(path: Path, reading: Reading, needed: Sequence[str]) -> TableFile:
    """The header of a text file is the first line that holds the `needed` columns."""
    if kind_of(path, reading) == "parquet":
        with _naming_errors(path):
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            names = scan.collect_schema().names()
        require_columns(needed, names, path)
        return TableFile(path, names, lambda *_: _parquet_batches(path, scan, len(names)), None, [])
    with open_text(path, reading) as text:
        lines = list(itertools.islice(text, _LINES_TO_SEARCH))
    layout = _find_layout(path, lines, reading, needed)
    return TableFile(
        path,
        layout.names,
        functools.partial(_text_batches, path, reading, layout),
        layout.separator,
        _fractional(lines, layout),
    )


def require_columns(
    needed: Iterable[str], names: Sequence[str], path: Path, advice: str = ""
) -> None:
    for name in needed:
        if name not in names:
            by_lower = {each.lower(): each for each in names}
            close = difflib.get_close_matches(name.lower(), by_lower, 1)
            shown = ", ".join(map(repr, names[:8]))[:200] + ", …" * (len(names) > 8)
            hint = f"Did you mean {by_lower[close[0]]!r}?" if close else f"It has {shown}.{advice}"
            raise ValueError(f"{path} has no column {name!r}. {hint}")


class _Layout(NamedTuple):
    separator: str
    quote: str
    n_lines_before: int  # the first row
    names: list[str]


def _find_layout(path: Path, lines: list[str], reading: Reading, needed: Sequence[str]) -> _Layout:
    separators = {"tab": "\t", "\\t": "\t"}.get(
        reading.separator or "", reading.separator
    ) or _SEPARATORS
    if reading.separator and len(separators.encode()) != 1:
        raise ValueError("--separator must be one ASCII character, or tab.")
    if any("\0" in line for line in lines[:2]):
        raise ValueError(f"{path} holds NUL bytes. If it is UTF-16 text, pass --encoding utf-16.")
    quote = (
        "'" if all(re.match(r"'[^']*'[,;\t|\n]", line) for line in lines if line.strip()) else '"'
    )
    wanted, found = set(needed), []
    for separator in separators:
        rows = csv.reader(
            lines, delimiter=separator, quotechar=quote, skipinitialspace=separator != " "
        )
        with contextlib.suppress(csv.Error):
            found += [
                _Layout(separator, quote, rows.line_num, [cell.strip() for cell in row])
                for row in rows
                if any(row)
            ]
    if not found:
        raise ValueError(f"{path} has no header and no rows.")
    # The table's own lines are the commonest shape, by their number of cells.
    shapes = Counter((each.separator, len(each.names)) for each in found)
    usual = max(shapes, key=lambda shape: (shapes[shape] * (shape[1] - 1), shapes[shape]))
    typical = next(each for each in found if (each.separator, len(each.names)) == usual)
    if not reading.header:
        layout = typical._replace(
            n_lines_before=0, names=[f"column_{at + 1}" for at in range(usual[1])]
        )
        require_columns(needed, layout.names, path)
        return layout
    layout = max(
        found,
        key=lambda each: (
            len(wanted & set(each.names)),
            sum(map(bool, each.names)) > 1,
            -each.n_lines_before,
            len(each.names),
        ),
    )
    names = (layout if wanted & set(layout.names) else typical).names
    require_columns(
        needed, names, path, " If it has no header, pass --no-header and use column_1, column_2, …"
    )
    if not needed and all(re.fullmatch(r"[-+.\deE]*", name) for name in names):
        raise ValueError(f"{path} starts with numbers. If it has no header, pass --no-header.")
    names = [name or f"column_{at + 1}" for at, name in enumerate(names)]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns named {name!r}.")
    return layout._replace(names=names)


def _fractional(lines: list[str], layout: _Layout) -> list[str]:
    rows = (
        line.split(layout.separator)
        for line in lines[layout.n_lines_before :]
        if layout.quote not in line
    )
    columns = zip(*(row for row in rows if len(row) == len(layout.names)), strict=True)
    return [
        name
        for name, cells in zip(layout.names, columns, strict=False)
        if all(re.fullmatch(r"[-+.\deE]*\s*", cell) for cell in cells)
        and any(re.search(r"\.0*[1-9]", cell) for cell in cells)
    ]


def _text_batches(
    path: Path, reading: Reading, layout: _Layout, numeric: Collection[str] = ()
) -> Iterator[pl.DataFrame]:
    """The `numeric` columns are parsed at once, which is faster, for as long as that succeeds."""
    line, n_blank = layout.n_lines_before + 1, 0
    with open_text(path, reading) as text:
        for data in _whole_rows(text, layout):
            frame = _parse(data, layout, numeric)
            if frame is None and numeric:
                frame, numeric = _parse(data, layout, ()), ()
            n_lines = _count_lines(data, layout, frame)
            # Polars pads a short row and can run past a stray quote, so look closer when in doubt.
            if frame is None or len(frame) != n_lines or frame[:, -1].null_count():
                _check_rows(path, data.decode().partition("\n")[2], line, layout, frame)
            assert frame is not None
            if frame[:, :1].select(_all_blank(frame[:, :1])).to_series().any():
                blank = frame.select(_all_blank(frame)).to_series()
                frame, n_blank = frame.filter(~blank), n_blank + int(blank.sum())
            line += n_lines
            yield frame
    if n_blank:
        remark(f"Skipped {n_blank:,} blank row(s) of {path}.")


def _whole_rows(text: Any, layout: _Layout) -> Iterator[bytes]:
    """The rows as UTF-8, in pieces that end outside quotes, each under a heading of numbers."""
    heading = (layout.separator.join(map(str, range(len(layout.names)))) + "\n").encode()
    text.readline()
    as_is = text.encoding == "utf-8-sig" and text.newlines in ("\n", "\r\n")  # needs no decoding
    stream, quote = text.buffer if as_is else text, layout.quote.encode()
    stream.seek(0)
    lines = (line if as_is else line.encode() for line in iter(stream.readline, stream.read(0)))
    for _ in range(layout.n_lines_before):
        next(lines)
    while piece := stream.read(_BATCH_CHARACTERS):
        parts, size = [piece if as_is else piece.encode(), next(lines, b"")], 0
        n_quotes = sum(part.count(quote) for part in parts if quote in part)
        while n_quotes % 2 and size < _LONGEST_ROW and (line := next(lines, b"")):
            parts.append(line)
            n_quotes, size = n_quotes + line.count(quote), size + len(line)
        data = b"".join([heading, parts[0].removeprefix(codecs.BOM_UTF8), *parts[1:]])
        yield data.replace(b"\r\n", b"\n") if b"\r" in data else data


def _parse(data: bytes, layout: _Layout, numeric: Collection[str]) -> pl.DataFrame | None:
    schema = {
        str(at): pl.Float64 if name in numeric else pl.String
        for at, name in enumerate(layout.names)
    }
    try:
        frame = pl.read_csv(
            data, schema=schema, separator=layout.separator, quote_char=layout.quote
        )
    except pl.exceptions.PolarsError:
        return None
    frame.columns = layout.names
    return frame


def _count_lines(data: bytes, layout: _Layout, frame: pl.DataFrame | None) -> int:
    """After the heading. Only quotes can make Polars take several lines as one row."""
    if frame is not None and layout.quote.encode() not in data:
        return len(frame)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) - data.endswith(b"\n")


def _all_blank(frame: pl.DataFrame) -> pl.Expr:
    return pl.all_horizontal(
        pl.nth(at).str.strip_chars().fill_null("") == ""
        if dtype == pl.String
        else pl.nth(at).is_null()
        for at, dtype in enumerate(frame.dtypes)
    )


def _check_rows(
    path: Path, chunk: str, first_line: int, layout: _Layout, frame: pl.DataFrame | None
) -> None:
    """Raise unless every row has a cell for each column, and Polars found as many rows."""
    width, n_rows = len(layout.names), 0
    if (
        frame is not None
        and layout.quote not in chunk
        and chunk.count(layout.separator) == len(frame) * (width - 1)
    ):
        return
    rows = csv.reader(
        io.StringIO(chunk), delimiter=layout.separator, quotechar=layout.quote, strict=True
    )
    csv.field_size_limit(_LONGEST_ROW)
    try:
        for row in rows:
            n_rows += 1
            if len(row) != width and any(map(str.strip, row)):
                raise csv.Error(f"it has {len(row)} cell(s) where the table has {width}")
    except csv.Error as error:
        raise ValueError(
            f"Line {first_line + rows.line_num - 1:,} of {path} is not a row of the table: {error}."
        ) from None
    if frame is None or len(frame) != n_rows:
        raise ValueError(
            f"{path} has a stray {layout.quote} inside a cell, after line {first_line - 1:,}. "
            "Such a cell must be quoted, with the mark doubled."
        )


def _parquet_batches(path: Path, scan: pl.LazyFrame, n_columns: int) -> Iterator[pl.DataFrame]:
    size = max(_BATCH_CELLS // max(n_columns, 1), 1000)
    with _naming_errors(path):
        for start in range(0, scan.select(pl.len()).collect().item(), size):
            yield scan.slice(start, size).collect()


@contextlib.contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None
