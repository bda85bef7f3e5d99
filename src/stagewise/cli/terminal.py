"""Print results and remarks. The user's text is never markup, and holds no control codes."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def printable(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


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
