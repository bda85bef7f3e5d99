"""Print results and remarks. The user's text is never markup, and holds no control codes."""

import contextlib
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_FIRST_CLAUSE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^,.])*""")


def printable(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_each_warning_once() -> None:
    """Every batch may raise the same warning, with an example of its own after the first clause."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        gist = _FIRST_CLAUSE.findall(str(message))[0]
        if gist not in shown:
            shown.add(gist)
            remark(f"Warning: {' '.join(str(message).split())}")

    warnings.showwarning = show


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """Raise if standard output cannot take all that is written to it."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        yield
        return
    if isinstance(sys.stdout.buffer, io.RawIOBase):  # it drops the rest of a short write
        buffered = io.BufferedWriter(sys.stdout.buffer)
        sys.stdout = io.TextIOWrapper(buffered, sys.stdout.encoding, line_buffering=True)
    sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot show
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would retry
            raise


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 400)
    console.print(table)
    console.print()


def print_json(value: Any) -> None:
    print(
        json.dumps(
            value,
            indent=2,
            default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each),
        )
    )
