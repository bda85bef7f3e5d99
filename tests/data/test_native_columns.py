"""A column that is opened directly is what Narwhals makes of it."""

import datetime
import decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal, assert_equal
from samples import customers

from stagewise import GradientBoostingRegressor
from stagewise.data.frames import open_frame, open_series
from stagewise.data.native_columns import open_pandas, open_polars, pandas_array

WORDS = ["pear", None, "", "apple", "pear"]
LEVELS = ["unused", "pear", "apple", ""]
DAYS = pd.to_datetime(["2024-03-01", None, "2021-01-31", "2024-03-01"])
PANDAS = {
    "object": pd.Series(["b", np.nan, pd.NA, None, pd.NaT, "a", "b"], dtype=object),
    "mixed": pd.Series([1, "1", 1.0, np.float32(0.1), decimal.Decimal(2), b"1"], dtype=object),
    "flags": pd.Series([True, False, True], dtype=object),
    "dates": pd.Series([datetime.date(2024, 3, 1), None], dtype=object),
    "lists": pd.Series([[1.0, 2.0], None, [3.0, 4.0]]),
    "inferred": pd.Series(WORDS),
    "python strings": pd.Series(WORDS, dtype="string[python]"),
    "arrow strings": pd.Series(WORDS, dtype="string[pyarrow]"),
    "arrow": pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())),
    "category": pd.Series(pd.Categorical(WORDS, LEVELS)),
    "ordered": pd.Series(pd.Categorical(WORDS, pd.Index(LEVELS, object), ordered=True)),
    "numbered": pd.Series(pd.Categorical([30, None, 10], [10, 20, 30], ordered=True)),
    "fractions": pd.Series(np.float32([0.1, np.nan, 0.3])).astype("category"),
    "float32": pd.Series(np.float32([0.1, np.nan])),
    "times": pd.Series(DAYS),
    "durations": pd.Series(DAYS - DAYS[0]),
}
POLARS = {
    "strings": pl.Series(WORDS),
    "category": pl.Series(WORDS, dtype=pl.Categorical),
    "enum": pl.Series(WORDS, dtype=pl.Enum(LEVELS)),
    "null": pl.Series([None, None]),
    "float32": pl.Series([0.1, None], dtype=pl.Float32),
    "integers": pl.Series([3, 2**62 + 1]),
    "flags": pl.Series([True, False]),
}


def assert_opens_as_by_narwhals(column, series):
    expected = open_series(nw.from_native(series, series_only=True))
    assert type(column) is type(expected)
    assert_equal(tuple(column), tuple(expected))
    assert repr(column[1:]) == repr(expected[1:])  # a cell's type can decide its level


@pytest.mark.parametrize("has_shortcut", [True, False])
@pytest.mark.parametrize("series", PANDAS.values(), ids=PANDAS)
def test_pandas(series, has_shortcut):
    class Public:
        def __init__(self, frame):
            self.iloc = frame.iloc

    for rows in (series, series[:1], series[1:2]):
        frame = rows.to_frame()
        values = pandas_array(frame if has_shortcut else Public(frame), 0)
        assert_opens_as_by_narwhals(open_pandas(values), rows)


@pytest.mark.parametrize("series", POLARS.values(), ids=POLARS)
def test_polars(series):
    for rows in (series, series[:1], series[1:2]):
        assert_opens_as_by_narwhals(open_polars(rows), rows)


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([True, 1, 0, False], dtype=object),
        pd.Series(WORDS, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pd.Series(DAYS.tz_localize("Europe/Berlin")),
        pd.Series(DAYS).astype("category"),
        pd.Series([2**62 + 1, None], dtype="Int64"),
        pl.Series([2**62 + 1, None]),
    ],
)
def test_lookalikes_keep_their_meaning(series):
    assert_opens_as_by_narwhals(open_frame(series.to_frame()).column(0), series)


def test_a_row_alone_is_scored_and_refused_as_in_a_batch():
    frame, signal = customers()
    model = GradientBoostingRegressor(n_estimators=10).fit(frame, signal)
    expected = model.predict(frame)[:20]
    categorical = frame.astype({"plan": "category", "zip": "category"})
    for table in (frame, frame.astype(object), categorical, pl.from_pandas(frame)):
        assert_array_equal([model.predict(table[at : at + 1])[0] for at in range(20)], expected)
    for rows in (frame[:1], frame):
        with pytest.raises(ValueError, match="Column 'age' of X holds 'old'"):
            model.predict(rows.assign(age="old"))
    with pytest.warns(UserWarning, match="Column 'plan' is mostly"):
        model.predict(frame[:5].assign(plan="new"))
    with pytest.raises(ValueError, match="X has 2 columns named 'age'"):
        model.predict(frame[[*frame, "age"]][:1])
