"""Keep a data frame's index out of the features.

An index records the order in which rows were gathered, which often gives the target away.
"""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from stagewise.cli.terminal import remark

Marks = Mapping[str, str | None]  # columns, with the kind that an option gives them

_USUAL_NAMES = ("index", "level_0", "rownames")  # from pandas' reset_index, and from R
_FEWEST_ROWS_TO_DOUBT = 20


def without_index(features: Marks, index: Collection[str]) -> dict[str, str | None]:
    """A column that an option marks is wanted, and stays."""
    left_out = [name for name in index if name in features and features[name] is None]
    if left_out:
        remark(
            f"Left out {', '.join(map(repr, left_out))}: a data frame's index, which labels the "
            "rows. To learn from it, pass it to --numeric or --categorical."
        )
    return {name: kind for name, kind in features.items() if name not in left_out}


def may_number_rows(features: Marks, named_index: Collection[str]) -> list[str]:
    """An index with a name is data, such as a date or a shop, unless it `numbers_rows`."""
    return [name for name in features if name in named_index or name in _USUAL_NAMES]


def numbers_rows(column: pl.Series) -> bool:
    """Whether each row has a whole number of its own."""
    if not column.dtype.is_numeric() or column.null_count():
        return False
    values = column.cast(pl.Float64).to_numpy()
    return bool((values == np.rint(values)).all()) and column.n_unique() == len(column)


def doubt_row_numbers(first: pl.Series) -> None:
    """Text cannot show whether a first column that counts the rows was an index, or is a time."""
    if len(first) >= _FEWEST_ROWS_TO_DOUBT and numbers_rows(first):
        values = first.cast(pl.Float64).to_numpy()
        if values.min() in (0, 1) and np.ptp(values) == len(values) - 1:
            remark(
                f"Column {first.name!r} numbers the rows. Unless their order is something to learn "
                "from, pass it to --ignore."
            )
