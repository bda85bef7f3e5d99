"""A cell finds its level whatever it has been through, and a new one is noticed."""

import datetime
import decimal
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from samples import customers

from stagewise import GradientBoostingRegressor, load
from stagewise.data.cells import Kind
from stagewise.data.fields import Field
from stagewise.data.partitions import Declared, continue_table, infer_table, read_table

IDS = [1_500_000_000_000_000_000 + each for each in range(6)]
DAYS = pd.date_range("2024-03-29", periods=4)
SIZES = ["small", "medium", "large", "huge"]


def codes(schema, X):
    return read_table(X, schema, "X", "").column(0)


def field_of(*levels):
    return Field(Kind.CATEGORY, levels)


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids: pd.DataFrame({"id": pd.array(ids, "Int64")}),
        lambda ids: pd.DataFrame({"id": pd.array(ids, "uint64[pyarrow]")}),
        lambda ids: pl.DataFrame({"id": ids}),
        lambda ids: pl.DataFrame({"id": ids}, {"id": pl.Int128}),
        lambda ids: pa.table({"id": ids}),
        lambda ids: pa.table({"id": [each and decimal.Decimal(each) for each in ids]}),
        lambda ids: [{"id": each} for each in ids],
        lambda ids: [[each or np.nan] for each in ids],
    ],
)
def test_large_identifiers_are_exact_beside_a_gap(convert):
    schema, table = infer_table(convert([*IDS, None]), Declared([0]))
    assert schema.fields[0].levels == tuple(map(str, IDS))
    assert_array_equal(table.column(0), [*range(6), np.nan])
    assert_array_equal(codes(schema, convert([*IDS, IDS[-1] + 1])), [*range(6), np.nan])


@pytest.mark.parametrize(
    "column",
    [
        np.array([0.1, 0.7, 1.3, 250.01], np.float32),
        pd.Categorical(np.array([0.1, 0.7, 1.3, 250.01], np.float32)),
        DAYS,
        DAYS.date,
        DAYS.astype(str),
        DAYS + pd.Timedelta("90min"),
        DAYS.tz_localize("Europe/Berlin"),
        pd.Categorical(DAYS),
        DAYS - DAYS[1] + pd.Timedelta("90min"),
        [False, True],
    ],
    ids=lambda column: str(column[0]),
)
def test_a_category_comes_back_from_records_and_json(column):
    frame = pd.DataFrame({"c": column})
    schema, table = infer_table(frame, Declared(["c"]))
    assert_array_equal(table.column(0), range(len(frame)))
    from_json = json.loads(frame.to_json(orient="records", date_format="iso"))
    for records in (frame.to_dict("records"), from_json, frame.astype(str).to_dict("records")):
        assert_array_equal(schema.read_records(records).column(0), range(len(frame)))
        assert_array_equal(codes(schema, pd.DataFrame(records)), range(len(frame)))


def test_a_period_as_a_category():
    frame = pd.DataFrame({"c": pd.period_range("2024-01-01", periods=3, freq="W")})
    schema, _ = infer_table(frame, Declared(["c"]))
    assert_array_equal(schema.read_records(frame.to_dict("records")).column(0), range(3))


@pytest.mark.parametrize(
    ("levels", "cell", "code"),
    [
        (("basic", "plus"), "PLUS", 1),
        (("basic", "plus"), " plus ", 1),
        (("basic", " Größe"), "GRÖSSE", 1),
        (("Boston", "New York"), "New\xa0York", 1),
        (("Boston", "New  York"), "new york", 1),
        (("plus", "PLUS"), "PLUS ", 1),
        (("plus", "PLUS"), "Plus", np.nan),
        (("04", "05"), "5", 1),
        (("04", "05"), 5, 1),
        (("4", "5"), "05", 1),
        (("4", "5"), "5.0", 1),
        (("5", "05"), "05", 1),
        (("5", "05"), "005", np.nan),
        (("0", "1"), "TRUE", 1),
        (("2024-01-12", "13/01/2024"), datetime.date(2024, 1, 13), 1),
        (("a", "b"), "", np.nan),
    ],
)
def test_a_variant_has_the_one_level_that_it_can_mean(levels, cell, code):
    assert_array_equal(field_of(*levels).read_cell(cell), code)


def test_a_pickled_field_of_format_1_reads_as_it_did():
    def unpickled(kind, *levels):
        field = Field.__new__(Field)
        field.__setstate__({"kind": kind, "levels": levels})
        return pickle.loads(pickle.dumps(field))

    plan = unpickled(Kind.CATEGORY, "plus", "05")
    assert_array_equal([*map(plan.read_cell, ["plus", "PLUS", "5", 5])], [0, np.nan, np.nan, 1])
    assert unpickled(Kind.TIME).read_cell("1970-01-01 02:00+01:00") == 3600


def test_a_mostly_unseen_column_is_named_unless_training_foresaw_it():
    frame, y = customers()
    frame["ticket"] = [f"t{row % 500}" for row in range(len(frame))]
    model = GradientBoostingRegressor(n_estimators=2).fit(frame, y)
    renamed = frame.assign(plan=frame.plan.replace({"basic": "B", "plus": "P", "pro": "P"}))
    for X in (renamed, renamed.to_dict("records")):
        with pytest.warns(UserWarning, match="Column 'plan' is mostly .* such as 'P'"):
            model.predict(X)
    with warnings.catch_warnings(action="error"):
        model.predict(frame.assign(ticket="new", plan=frame.plan.replace({"basic": "B"})))
        model.predict(frame.assign(plan=""))
        model.predict(renamed[:3])


def arrow_sizes():
    sizes = pa.DictionaryArray.from_arrays(pa.array([2, 0, None]), pa.array(SIZES), ordered=True)
    return pa.table({"c": sizes})


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"c": pd.Categorical(["large", "small", None], SIZES, ordered=True)}),
        pl.DataFrame({"c": ["large", "small", None]}, {"c": pl.Enum(SIZES)}),
        arrow_sizes(),
        arrow_sizes().to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_an_ordered_category_has_every_declared_level(X):
    schema, table = infer_table(X, Declared())
    assert schema.fields[0].order == schema.fields[0].levels == tuple(SIZES)
    assert_array_equal(table.column(0), [2, 0, np.nan])


def test_the_order_is_saved_and_only_an_ordered_type_has_one(tmp_path):
    sizes = pd.Categorical(SIZES[2::-1] * 9, SIZES)
    frame = pd.DataFrame({"ordered": sizes.as_ordered(), "plain": sizes})
    GradientBoostingRegressor(n_estimators=1).fit(frame, sizes.codes).save(tmp_path / "m")
    fields = load(tmp_path / "m")._fitted.schema.fields
    assert [field.order for field in fields] == [tuple(SIZES), ()]


def test_a_warm_start_adds_new_levels_after_the_earlier_ones():
    earlier, _ = infer_table(pd.DataFrame({"shop": ["m", "b"], "x": [1.0, 2.0]}), Declared())
    more = pd.DataFrame({"x": 0.0, "shop": ["z", "B", None, "a", "m", ""]})
    schema, table = continue_table(more, earlier, "")
    assert schema.fields[0].levels == ("m", "b", "a", "z")
    assert_array_equal(table.column(0), [3, 1, np.nan, 2, 0, np.nan])
