"""Excel and OpenDocument workbooks. A sheet is read as though it were saved as text."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from stagewise.cli.files.header import LINES_TO_SEARCH, Top, find_top, table_under
from stagewise.cli.files.merged_cells import unmerged
from stagewise.cli.files.rows import Row, schema_of
from stagewise.cli.files.table import Notes, TableFile
from stagewise.cli.options import Reading


def open_workbook(path: Path, reading: Reading, needed: Collection[str], usual: Notes) -> TableFile:
    """Of the visible sheets, the one that holds the `needed` columns."""
    best: dict[str, Top] = {}
    table, most = pl.DataFrame(), (0, False)
    for name, cells in _sheets(path, reading):
        rows = enumerate(cells.head(LINES_TO_SEARCH).fill_null("").rows(), 1)
        top = find_top((Row(line, list(row)) for line, row in rows), reading, needed, usual)
        merit = (top.n_found, top.width > 1 and bool(top.body))
        if merit > most or not best:
            best, table, most = {}, cells, merit
        if merit == most:
            best[name] = top
    if not best:
        raise ValueError(f"{path} is empty.")
    top, *others = best.values()
    if others and (top.n_found == len(needed) or top.header is None):
        sheets = ", ".join(map(repr, best))
        raise ValueError(f"{path} has tables in the sheets {sheets}. Choose one with --sheet.")
    body = table[top.n_lines_before :]
    return table_under(top, path, needed, usual, "\t", lambda _: iter([body.clone()]))


def _sheets(path: Path, reading: Reading) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())  # so that its name does not matter
        if reading.sheet and reading.sheet not in book.sheet_names:
            sheets = ", ".join(map(repr, book.sheet_names))
            raise ValueError(f"{path} has no sheet {reading.sheet!r}. It has {sheets}.")
        for name in [reading.sheet] if reading.sheet else book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (reading.sheet or sheet.visible == "visible"):
                numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                cells = _as_text(sheet, numbers, reading.decimal or ".")
                yield name, unmerged(cells, path, name, sheet.selected_columns[0].absolute_index)
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"Cannot read {path} as a workbook: {cause}") from None


def _as_text(texts: Any, numbers: Any, decimal: str) -> pl.DataFrame:
    """The library's own text has nine decimals, so a number that it rounds is written anew."""
    columns = []
    for text, number in zip(texts.to_polars(), numbers.to_polars(), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        text = number.cast(pl.String).zip_with(rounded, text)
        text = text.zip_with(number.is_null(), text.str.replace(".", decimal, literal=True))
        if not text.str.contains(r"^\d{4}-\d\d-\d\d[ T].*[1-9]").any():  # dates alone
            text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$", "$1")
        columns.append(text)
    return pl.DataFrame(dict(zip(schema_of(len(columns)), columns, strict=True)))
