"""Find the header among the first rows of a text file or a sheet, and name the columns by it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stagewise.cli.files.names import folded, index_positions, matched_names
from stagewise.cli.files.rows import Row, data_rows, is_short_note
from stagewise.cli.files.table import Notes, TableFile, noted_outcomes
from stagewise.cli.options import Reading
from stagewise.cli.terminal import remark

LINES_TO_SEARCH = 100

_RULE = re.compile(r"[-=:+]+")
_NUMERIC = re.compile(r"[-+.\deE]*")
_NO_HEADER = " If it has no header, pass --no-header"


class Top(NamedTuple):
    """The first rows of a table, parted at the header."""

    header: list[str] | None  # a cell for each column
    body: list[list[str]]
    n_lines_before: int = 0  # the body
    n_found: int = 0  # of the needed columns
    n_titles: int = 0  # rows above the header
    has_rule: bool = False  # a row of dashes below it

    @property
    def width(self) -> int:
        return len(self.header) if self.header else _usual_width(self.body)

    @property
    def whole_rows(self) -> list[list[str]]:
        width = self.width
        return [cells for cells in self.body if len(cells) == width]


def find_top(
    rows: Iterable[Row],
    reading: Reading,
    needed: Collection[str],
    usual: Notes,
    row_names: bool = False,
) -> Top:
    """The header is the first row that holds the `needed` columns.

    With `row_names`, it may lack its first cell, as R writes it.
    """
    stripped = (Row(line, [cell.strip() for cell in cells]) for line, cells in rows)
    filled = [row for row in stripped if any(row.cells)]
    headerless = Top(None, [row.cells for row in filled])
    if not (reading.header and filled):
        return headerless
    at, n_found = _likeliest_header(headerless.body, set(map(folded, needed)))
    widths = (headerless.width, headerless.width + (len(noted_outcomes(usual)) or 1))
    if not n_found and usual.get("headerless_width") in widths:
        return headerless
    (line, header), *below = filled[at:]
    has_rule = bool(below and _RULE.fullmatch("".join(below[0].cells)))
    if has_rule:
        line, _ = below.pop(0)
    body = [row.cells for row in below if not is_short_note(row.cells, len(header))]
    return Top(_fitted(header, body, row_names), body, line, n_found, at, has_rule)


def table_under(
    top: Top,
    path: Path,
    needed: Collection[str],
    usual: Notes,
    separator: str,
    frames: Callable[[list[int]], Iterator[pl.DataFrame]],
) -> TableFile:
    """`frames` gives the rows below the header, given the positions of the numeric columns."""
    names = _column_names(top, path, needed, usual)
    if top.n_titles:
        remark(f"Passed over {top.n_titles:,} row(s) above the header of {path}.")
    if top.has_rule:
        remark(f"Passed over the row of dashes below the header of {path}.")

    def batches(numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        positions = [at for at, name in enumerate(names) if name in numeric]
        levels = [usual.get("levels", {}).get(name, ()) for name in names]
        for frame in data_rows(frames(positions), top.header, path, levels):
            frame.columns = names
            yield frame

    rows = top.whole_rows
    index = [names[at] for at in index_positions(top.header or []) if any(row[at] for row in rows)]
    return TableFile(
        path,
        names,
        batches,
        separator,
        fractional=_fractional(names, rows),
        unnamed_index=index,
        headerless=top.header is None,
    )


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells. A row of one is likely a title."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] * (width - 1), default=0)


def _likeliest_header(rows: list[list[str]], wanted: set[str]) -> tuple[int, int]:
    """Its position, and how many of the wanted names it holds."""
    width, most_filled = _usual_width(rows), max(len(row) - row.count("") for row in rows)
    merits: list[tuple[int, bool]] = []
    for at, cells in enumerate(rows):
        n_filled = len(cells) - cells[1:].count("")  # the first may be blank, above an index
        spans_table = abs(len(cells) - width) <= 1 and n_filled * 2 > min(width, most_filled)
        found = [cell for cell in cells if folded(cell) in wanted]
        if len(found) == 1 and (0, True) in merits and _recurs(found[0], rows, at):
            found = []  # a value, such as the y of y and n, below what must be the header
        merits.append((len(set(map(folded, found))), spans_table))
        if merits[-1] == (len(wanted), True):
            break
    return merits.index(max(merits)), max(merits)[0]


def _recurs(cell: str, rows: list[list[str]], at: int) -> bool:
    """Whether a cell of the row `at` is also in another row of its column."""
    column = rows[at].index(cell)
    return sum(row[column : column + 1] == [cell] for row in rows) > 1


def _fitted(header: list[str], body: list[list[str]], row_names: bool) -> list[str]:
    """Mend a header that has one cell more or fewer than every row."""
    surplus = {len(header) - len(cells) for cells in body}
    if surplus == {1} and header[-1] == "":
        return header[:-1]
    if surplus == {1} and header[0] == "#":
        return header[1:]
    if surplus == {-1} and not any(cells[-1] for cells in body):
        return [*header, ""]
    if surplus == {-1} and row_names and len({cells[0] for cells in body}) == len(body):
        return ["", *header]
    return header


def _column_names(top: Top, path: Path, needed: Collection[str], usual: Notes) -> list[str]:
    if not top.width:
        raise ValueError(f"{path} is empty.")
    if top.header is None:
        return matched_names(needed, _numbered(top.width, usual, path), path)
    from_pandas = top.header == ["", *map(str, range(top.width - 1))]
    if not needed and not from_pandas and all(map(_NUMERIC.fullmatch, top.header)):
        raise ValueError(f"{path} starts with numbers.{_NO_HEADER}.")
    # A model fitted in Python knows a column without a name as pandas does.
    names = [
        name or (f"Unnamed: {at}" if f"Unnamed: {at}" in needed else f"column_{at + 1}")
        for at, name in enumerate(top.header)
    ]
    return matched_names(needed, names, path, f"{_NO_HEADER} and use column_1, column_2, …")


def _numbered(width: int, usual: Notes, path: Path) -> list[str]:
    outcomes = set(noted_outcomes(usual))
    names = [f"column_{at + 1}" for at in range(width + len(outcomes))]
    if outcomes and usual.get("headerless_width") == len(names) and outcomes <= set(names):
        fewer = "one column" if len(outcomes) == 1 else f"{len(outcomes)} columns"
        remark(f"{path} has {fewer} fewer than the training file; took that for the target.")
        return [name for name in names if name not in outcomes]
    return names[:width]


def _fractional(names: list[str], rows: list[list[str]]) -> set[str]:
    """Beside a cell such as 1,5 the number 1.234 may be a thousand, so that row is no evidence."""
    columns = zip(*(row for row in rows if not re.search(r"\d,\d", " ".join(row))), strict=True)
    return {
        name
        for name, cells in zip(names, columns, strict=False)
        if _NUMERIC.fullmatch("".join(cells)) and re.search(r"\.0*[1-9]", " ".join(cells))
    }
