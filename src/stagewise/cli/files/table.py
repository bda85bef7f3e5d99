"""What the reader of every format with named columns returns."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

Notes = Mapping[str, Any]  # what a model records of the file that it was trained on


def noted_targets(notes: Notes) -> list[str]:
    target = notes.get("target") or []
    return [target] if isinstance(target, str) else list(target)


def noted_outcomes(notes: Notes) -> list[str]:
    """The columns that made up `y`, which a file of new rows need not have."""
    return [*noted_targets(notes), *filter(None, [notes.get("event")])]


class TableFile(NamedTuple):
    path: Path
    names: list[str]
    batches: Callable[..., Iterator[pl.DataFrame]]  # optionally of the columns known to be numeric
    separator: str | None  # None where the columns have types
    fractional: Collection[str] = ()  # columns whose first rows hold numbers like 1.5
    categorical: Collection[str] = ()  # columns of text that the file declares to be categories
    unnamed_index: Collection[str] = ()  # a data frame's row labels, which had no name
    named_index: Collection[str] = ()  # those that had one, and so may be data
    headerless: bool = False
