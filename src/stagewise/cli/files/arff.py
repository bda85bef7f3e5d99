"""Weka's ARFF: a list of attributes, and then rows that are dense or sparse."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from stagewise.cli.files.names import matched_names
from stagewise.cli.files.rows import Row, frames_of, not_a_row
from stagewise.cli.files.streams import open_text
from stagewise.cli.files.table import Notes, TableFile
from stagewise.cli.options import Reading

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_CELL = re.compile(rf"(?:^|[,\t])\s*({_QUOTED}|[^,\t%]*) *(?:%.*)?")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    levels: list[str]  # if it is nominal


def open_arff(path: Path, reading: Reading, needed: Collection[str], usual: Notes) -> TableFile:
    with open_text(path, reading) as text:
        attributes = _attributes(_statements(text), path)
    names = matched_names(needed, [each.name for each in attributes], path)
    omitted = [each.levels[0] if each.levels else "0" for each in attributes]

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        with open_text(path, reading) as text:
            lines = _statements(text)
            _attributes(lines, path)
            rows = (_row(number, line, omitted, path) for number, line in lines)
            for frame in frames_of(rows, len(names), path):
                frame.columns = names
                yield frame

    nominal = {name for name, each in zip(names, attributes, strict=True) if each.levels}
    return TableFile(path, names, batches, ",", categorical=nominal)


def _statements(text: Iterator[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank or comments, with their numbers."""
    lines = enumerate(map(str.strip, text), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("%"))


def _attributes(lines: Iterator[tuple[int, str]], path: Path) -> list[_Attribute]:
    """Read up to and including @data."""
    attributes: list[_Attribute] = []
    for _, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if match := _ATTRIBUTE.match(line):
            name, kind = _value(match[1]), match[2]
            if kind.lower().startswith("relational"):
                raise ValueError(f"Attribute {name!r} of {path} is relational, and so no column.")
            nominal = re.match(r"\{([^}]*)", kind)
            attributes.append(_Attribute(name, _cells(nominal[1]) if nominal else []))
    raise ValueError(f"{path} is an ARFF file without @attribute lines and then @data.")


def _row(number: int, line: str, omitted: list[str], path: Path) -> Row:
    if not line.startswith("{"):
        return Row(number, _cells(line))
    if re.search(r"\}\s*,\s*\{[^{]*\}$", line):
        raise not_a_row(path, number, "it has a weight; make that an attribute, for --weight")
    cells = omitted.copy()
    for at, cell in _SPARSE_CELL.findall(line):
        if int(at) >= len(cells):
            raise not_a_row(path, number, f"there is no attribute {at}")
        cells[int(at)] = _value(cell)
    return Row(number, cells)


def _cells(line: str) -> list[str]:
    return list(map(_value, _CELL.findall(line)))


def _value(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return "" if cell == "?" else cell
