"""Columns are matched by their labels, of whatever type."""

import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from samples import regression

from stagewise import GradientBoostingRegressor, load
from stagewise.data.partitions import Declared, infer_table

X, Y = regression(n_features=3)


def fit(table, **parameters):
    return GradientBoostingRegressor(n_estimators=5, **parameters).fit(table, Y)


@pytest.fixture(scope="module")
def expected():
    return fit(X).predict(X)


@pytest.mark.parametrize(
    "labels",
    [
        ["age", 2023, 2024],
        [1, 2, 3],
        [2, 0, 1],
        pd.RangeIndex(3),
        [0.5, 1.0, None],
        [True, False, "x"],
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
        pd.date_range("2024-01-01", periods=3),
    ],
    ids=str,
)
def test_reordered_columns_are_found(labels, expected, tmp_path):
    frame = pd.DataFrame(X, columns=labels)
    fit(frame).save(tmp_path / "m")
    model, reordered = load(tmp_path / "m"), frame.iloc[:, [1, 2, 0]]
    for table in (reordered, reordered.astype(object), reordered.to_dict("records"), X):
        assert_array_equal(model.predict(table), expected)
    with pytest.raises(ValueError, match=r"missing column|has 2 features"):
        model.predict(frame.iloc[:, 1:])


def test_a_record_batch_has_names(expected):
    batch = pa.RecordBatch.from_pandas(pd.DataFrame(X, columns=["a", "b", "c"]))
    assert_array_equal(fit(batch).predict(batch.select(["c", "a", "b"])), expected)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3], None])
def test_a_frame_without_labels_is_an_array(labels, expected):
    frame = pd.DataFrame(X, columns=labels)
    assert_array_equal(fit(frame).predict(pd.DataFrame(X)), expected)
    assert_array_equal(fit(X).predict(frame), expected)


def test_a_model_of_a_frame_without_labels_is_that_of_an_array(expected):
    model = fit(pd.DataFrame(X))
    assert_array_equal(model.predict(pd.DataFrame(X, columns=["c", "b", "a"])), expected)
    assert not hasattr(model, "feature_names_in_")
    assert model._fitted.schema.array_dtype == "float64"


def test_labels_are_found_after_a_trip_through_text(expected):
    frame = pd.DataFrame(X, columns=["age", 2023, 2024])
    assert_array_equal(fit(frame).predict(frame.rename(columns=str).iloc[:, ::-1]), expected)


def test_a_number_in_a_parameter_is_a_label_if_there_is_such_a_label():
    by_label = fit(pd.DataFrame(X, columns=[1, 2, 3]), monotonic_cst={1: -1})
    assert_array_equal(by_label.predict(X), fit(X, monotonic_cst={0: -1}).predict(X))
    schema, _ = infer_table(pd.DataFrame(X, columns=[1, "a", ("b", 2)]), Declared())
    assert schema.positions([1, "a", ("b", 2)], "it") == [0, 1, 2]
    assert schema.positions([0, 2], "it") == [0, 2]
    assert schema.positions(map(schema.reference, range(3)), "it") == [0, 1, 2]
    with pytest.raises(ValueError, match="it names 2, which is not a column"):
        schema.positions([1, 2], "it")


def test_labels_that_are_the_same_text_are_refused():
    with pytest.raises(ValueError, match="2 columns named '1'"):
        fit(pd.DataFrame(X, columns=[1, "1", 2]))


def named_tuples(frame):
    return list(frame.itertuples(index=False))


@pytest.mark.parametrize("rows", [named_tuples, lambda frame: [row for _, row in frame.iterrows()]])
def test_rows_that_carry_labels(rows, expected):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    assert_array_equal(fit(frame).predict(rows(frame[["c", "a", "b"]])), expected)
    assert_array_equal(fit(rows(frame)).predict(frame[["c", "a", "b"]]), expected)
    assert_array_equal(fit(X).predict(rows(frame)), expected)


def test_a_named_tuple_that_lost_a_label_must_be_in_order(expected):
    frame = pd.DataFrame(X, columns=["a", "unit price", "class"])
    assert_array_equal(fit(frame).predict(named_tuples(frame)), expected)
    with pytest.raises(ValueError, match="missing column"):
        fit(frame).predict(named_tuples(frame.iloc[:, ::-1]))


def test_a_bare_dict_needs_a_model_with_labels_and_is_no_table_to_fit():
    record = {"a": 1.0, "b": 2.0, "c": 3.0}
    with pytest.raises(ValueError, match="fitted without column names"):
        fit(X).predict(record)
    with pytest.raises(ValueError, match="wrap it in a list"):
        fit(record)
