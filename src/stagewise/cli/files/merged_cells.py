"""Give each row of a merged cell its value, which an .xlsx file stores only in the first."""

import functools
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def unmerged(cells: pl.DataFrame, path: Path, sheet: str, first_column: int) -> pl.DataFrame:
    """`cells` start at the sheet's first row, and at `first_column`, counting from 0."""
    sources: dict[int, list[int]] = {}  # for a column, the row from which each takes its value
    for letters, top, bottom in _MERGED.findall(_sheet_xml(path, sheet)):
        column = functools.reduce(lambda n, letter: 26 * n + letter - ord("A") + 1, letters, 0)
        if 0 <= (at := column - 1 - first_column) < cells.width:
            if at not in sources:
                sources[at] = list(range(len(cells)))
            for row in range(int(top), min(int(bottom), len(cells))):
                sources[at][row] = int(top) - 1
    return cells.with_columns(cells.to_series(at).gather(rows) for at, rows in sources.items())


def _sheet_xml(path: Path, name: str) -> bytes:
    """Empty for the other kinds of workbook."""
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return b""
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheet = next(each for each in sheets if each.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
