"""A table has the same schema however it is cut."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from stagewise.data.global_rows import GlobalRows
from stagewise.data.partitions import Declared, Partitions, continue_table, infer_table
from stagewise.runtime.network import LOCAL

N_ROWS = 6000


def uneven_table():
    """In each column, what settles its reading is in only some of the rows."""
    rows = np.arange(N_ROWS)
    times = pd.date_range("2024-01-01", periods=N_ROWS, freq="h", tz="Europe/Berlin")
    return pd.DataFrame(
        {
            "parsed": rows / 2,
            "late marker": [*(rows[1:] % 1500).astype(str), "?"],
            "codes": (rows % 1500).astype(str),
            "late decimals": [*["1.234"] * 5000, *["1,5"] * 1000],
            "late order": times.strftime("%m/%d/%Y"),
            "summer": times.astype(str),
            "zoned": times,
            "late dates": pd.Series([None] * 3000 + list(times.date[3000:]), dtype=object),
            "late words": pd.Series([1.5] * 3000 + ["a", "b"] * 1500, dtype=object),
            "key": [f"k{row}" for row in rows],
            "size": pd.Categorical.from_codes(rows // 2500, list("SMLX"), ordered=True),
            "marked": pd.array([*(2**60 + rows[1:] // 2000), None], "Int64"),
        }
    )


def cut(frame, *stops):
    bounds = [0, *stops, len(frame)]
    global_rows = GlobalRows(LOCAL, np.diff(bounds), np.arange(len(stops) + 1))
    return Partitions(
        global_rows, frame[:1], lambda: (frame[rows] for _, rows in global_rows.partitions())
    )


def with_sorted_levels(schema):
    return [replace(field, levels=tuple(sorted(field.levels))) for field in schema.fields]


@pytest.mark.parametrize("stops", [(3000,), (1, 24, 2000, 5999)])
def test_the_schema_is_that_of_the_whole(stops):
    frame = uneven_table()
    whole, _ = infer_table(frame, Declared(["marked"]))
    kinds = "number number category number time time time time category category category category"
    assert [field.kind for field in whole.fields] == kinds.split()
    assert with_sorted_levels(
        infer_table(cut(frame, *stops), Declared(["marked"]))[0]
    ) == with_sorted_levels(whole)


def test_a_warm_start_finds_the_same_new_levels():
    frame = uneven_table()[["key", "late words", "size"]]
    earlier, _ = infer_table(frame[:100], Declared(["late words"]))
    (whole, table), (shared, pieces) = (
        continue_table(X, earlier, "") for X in (frame[::-1], cut(frame[::-1], 10, 4000))
    )
    assert shared == whole
    assert whole.fields[1].levels == ("1.5", "a", "b")
    assert_array_equal(pieces.gathered().matrix(), table.matrix())
