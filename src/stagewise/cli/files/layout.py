"""Choose the dialect under which the first lines of a text file make a table."""

import itertools
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from stagewise.cli.files.dialects import Aligned, Delimited, Dialect, Spaced
from stagewise.cli.files.header import LINES_TO_SEARCH, Top, find_top
from stagewise.cli.files.streams import open_text
from stagewise.cli.files.table import Notes
from stagewise.cli.options import Reading

_CHARACTERS_TO_SEARCH, _FEWEST_LINES = 2**20, 5
_SEPARATORS = ",\t;|"
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_ONE_VALUE = re.compile(r"[^,\t;|]*|[-+]?[\d.]+,\d+")


class Layout(NamedTuple):
    dialect: Dialect
    top: Top


def find_layout(path: Path, reading: Reading, needed: Collection[str], usual: Notes) -> Layout:
    with open_text(path, reading) as text:
        lines = text.readlines(_CHARACTERS_TO_SEARCH)[:LINES_TO_SEARCH]
        if len(lines) < _FEWEST_LINES:
            lines += itertools.islice(text, _FEWEST_LINES - len(lines))
    if "\0" in "".join(lines[:1]):
        raise ValueError(f"{path} holds NUL bytes. If it is UTF-16 text, pass --encoding utf-16.")

    def under(dialect: Dialect) -> Layout:
        rows = dialect.rows(lines, strict=False)
        return Layout(dialect, find_top(rows, reading, needed, usual, _like_r(dialect, lines)))

    best = max(map(under, _delimited(lines, reading, usual)), key=_merit)
    is_good = _shape(best) == (len(needed) if best.top.header else 0, True)
    is_one_column = list(needed) == ["column_1"] and (usual.get("separator") or "").strip(" ")
    if is_good or is_one_column or _given_separator(reading) not in (None, " "):
        return best
    return max(best, _best_with_spaces(lines, under, usual), key=_shape)


def _best_with_spaces(lines: list[str], under: Callable[[Dialect], Layout], usual: Notes) -> Layout:
    """Two spaces may be one gap, or stand around an empty cell. The training file may tell."""
    spaced, single = under(Spaced()), under(Delimited(" "))
    has_runs = any(re.search(r"^ |  |\t| $", line) for line in lines)
    layouts = [spaced, single] if has_runs else [single]
    if usual.get("separator") == single.dialect.separator:
        layouts.reverse()
    aligned = under(Aligned.fitting(lines[_header_line(spaced.top, lines) :]))
    if "" not in (aligned.top.header or [])[1:]:  # else it has cut a column in two
        layouts.append(aligned)
    return max(layouts, key=lambda each: (_shape(each), len(each.top.whole_rows)))


def _given_separator(reading: Reading) -> str | None:
    separator = _SPELT_OUT.get(reading.separator or "", reading.separator)
    if separator and (len(separator.encode()) != 1 or separator in "\"'\r\n"):
        raise ValueError("--separator must be one ASCII character, tab or space.")
    return separator


def _delimited(lines: list[str], reading: Reading, usual: Notes) -> list[Delimited]:
    """The dialects worth a try, with the likeliest first."""
    text = "".join(lines)
    if given := _given_separator(reading):
        separators = [given]
    else:
        declared = re.findall(r"\Asep=([ -~])$", text, re.MULTILINE)  # a line for Excel
        known = dict.fromkeys([*declared, *_SEPARATORS, *(usual.get("separator") or "").strip()])
        separators = [each for each in known if each in ",\t" or each in text]
    if all(re.match(r"'[^']*'[,;\t|\n]", line) for line in lines if line.strip()):
        quotes = "'"
    else:
        quotes = "\"'" if re.search(r"(?m)(^|[,;\t| ])'", text) else '"'
    return [Delimited(separator, quote) for quote in quotes for separator in separators]


def _like_r(dialect: Dialect, lines: list[str]) -> bool:
    """Whether rows may start with names that the header leaves out, as `write.table` has it."""
    return dialect.separator == "\t" or all(line.startswith('"') for line in lines[:2])


def _header_line(top: Top, lines: list[str]) -> int:
    """Counting from 0."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    return filled[top.n_titles] if top.n_found else 0


def _shape(layout: Layout) -> tuple[int, bool]:
    """How many of the needed columns it finds, and whether nearly all of its rows are whole."""
    top = layout.top
    is_table = top.width > 1 or top.n_found > 0
    return top.n_found, is_table and len(top.whole_rows) >= 0.9 * len(top.body)


def _merit(layout: Layout) -> tuple[tuple[int, bool], bool, bool, float]:
    """Among tables of a good shape, the best leaves the fewest separators within its cells."""
    sample = [cell for cells in layout.top.whole_rows[:10] for cell in cells[:100]]
    single = sum(bool(_ONE_VALUE.fullmatch(cell)) for cell in sample) / max(len(sample), 1)
    double_quoted = isinstance(layout.dialect, Delimited) and layout.dialect.quote == '"'
    return _shape(layout), layout.top.width > 1, double_quoted, single
