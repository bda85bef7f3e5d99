"""The ways in which a line of text is cut into cells."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from stagewise.cli.files.rows import Row

LONGEST_ROW = 2**28

_SPACES = "  "  # how a model's notes tell any number of spaces from exactly one
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_QUOTED = re.compile(r'^\s*"([^"]*)"\s*$')
_BEFORE_A_CLOCK = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")


class BadLine(Exception):
    def __init__(self, line: int, problem: object) -> None:
        self.line, self.problem = line, problem


@dataclass(frozen=True)
class Delimited:
    """One character between cells."""

    separator: str
    quote: str = '"'

    def rows(self, lines: Iterable[str], first: int = 1, strict: bool = True) -> Iterator[Row]:
        csv.field_size_limit(LONGEST_ROW)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=self.separator != " ",
            strict=strict,
        )
        try:
            for cells in reader:
                yield Row(first + reader.line_num - 1, cells)
        except csv.Error as error:
            problem = f"{error}. A {self.quote} inside a quoted cell must be doubled"
            raise BadLine(first + reader.line_num - 1, problem) from None


@dataclass(frozen=True)
class Unescaped:
    """One character between cells, whose quotes protect nothing and may not pair up."""

    separator: str

    def rows(self, lines: Iterable[str], first: int = 1) -> Iterator[Row]:
        for number, line in enumerate(lines, first):
            cells = line.rstrip("\n").split(self.separator)
            yield Row(number, [_QUOTED.sub(r"\1", cell) for cell in cells])


@dataclass(frozen=True)
class Spaced:
    """Any number of spaces and tabs between cells."""

    separator: ClassVar = _SPACES

    def rows(self, lines: Iterable[str], first: int = 1, strict: bool = True) -> Iterator[Row]:
        for number, line in enumerate(lines, first):
            if '"' in line:
                words = _WORD.findall(line)
                yield Row(number, [bare or quoted.replace('""', '"') for quoted, bare in words])
            else:
                yield Row(number, line.split())


@dataclass(frozen=True)
class Aligned:
    """Each column in its own place on the line, so that a cell may be blank or hold spaces."""

    gaps: tuple[tuple[int, int], ...]  # the start and stop of the space between two columns
    separator: ClassVar = _SPACES

    @classmethod
    def fitting(cls, lines: list[str]) -> Self:
        """The gaps are where every line has a space, other than one within a timestamp."""
        inked = np.zeros(max(map(len, lines), default=0), bool)
        for line in lines:
            for word in re.finditer(r"\S+", _BEFORE_A_CLOCK.sub("T", line)):
                inked[word.start() : word.end()] = True
        edges = np.flatnonzero(np.diff(inked, prepend=False, append=False)).tolist()
        return cls(tuple(zip(edges[1:-1:2], edges[2::2], strict=True)))

    def rows(self, lines: Iterable[str], first: int = 1, strict: bool = True) -> Iterator[Row]:
        for number, line in enumerate(lines, first):
            cuts = [_cut(line.rstrip(), *gap) for gap in self.gaps]
            if -1 not in cuts:
                spans = itertools.pairwise([0, *cuts, len(line)])
                yield Row(number, [line[start:stop].strip() for start, stop in spans])
            elif strict:
                raise BadLine(number, "it is not aligned with the lines above")
            else:
                yield Row(number, [line])


Dialect = Delimited | Spaced | Aligned


def _cut(line: str, start: int, stop: int) -> int:
    """Where to cut within a gap, into which a long cell may reach; or -1 if one crosses it."""
    if len(line) <= stop:
        return stop
    wide = line.find("  ", start, stop)
    return wide if wide >= 0 else line.find(" ", start, stop)
