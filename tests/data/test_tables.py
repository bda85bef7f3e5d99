"""Tables as they come."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import customers, regression

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)

FRAME, SIGNAL = customers()
Y = SIGNAL > 0


@pytest.fixture(
    scope="module", params=[AdaBoostClassifier(max_depth=3), GradientBoostingClassifier()], ids=repr
)
def model(request):
    return request.param.fit(FRAME, Y)


def test_every_kind_of_column_is_learnt_from(model):
    frame, signal = customers(seed=1)
    assert model.score(frame, signal > 0) > 0.8
    assert (model.feature_importances_ > 0.01).all()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: (
            pl.from_pandas(frame).cast({"plan": pl.Categorical, "joined": pl.Date}).lazy()
        ),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.assign(
            plan=pd.Categorical(frame.plan, ["pro", "größe", "plus", "basic"])
        ),
        lambda frame: frame.assign(joined=frame.joined.dt.tz_localize("UTC")),
        pa.RecordBatch.from_pandas,
    ],
)
def test_any_container_gives_the_same_model_and_predictions(model, convert):
    expected = model.predict_proba(FRAME)
    assert_array_equal(model.predict_proba(convert(FRAME)), expected)
    refitted = type(model)(**model.get_params()).fit(convert(FRAME), Y)
    assert_array_equal(refitted.predict_proba(FRAME), expected)


def test_cells_convert_without_loss_or_name_their_column(model):
    as_text = FRAME.assign(
        age=FRAME.age.astype(str), joined=FRAME.joined.astype(str), zip=FRAME.zip.astype(float)
    )
    assert_array_equal(model.predict_proba(as_text), model.predict_proba(FRAME))
    record = FRAME.iloc[1].to_dict()
    assert_array_equal(model.predict_proba([record]), model.predict_proba(FRAME)[1:2])
    for bad in ([record | {"age": "old"}], FRAME.assign(age="old"), FRAME.assign(age=FRAME.joined)):
        with pytest.raises(ValueError, match="Column 'age'"):
            model.predict(bad)


def test_an_unseen_category_is_missing(model):
    with pytest.warns(UserWarning, match="Column 'plan' is mostly"):
        unseen = model.predict_proba(FRAME.assign(plan="new"))
    assert_array_equal(unseen, model.predict_proba(FRAME.assign(plan=None)))


def test_renaming_levels_changes_nothing(model):
    renamed = FRAME.assign(plan=FRAME.plan.str[::-1], zip=FRAME.zip.str[::-1] + "x")
    refitted = type(model)(**model.get_params()).fit(renamed, Y)
    assert_array_equal(refitted.predict_proba(renamed), model.predict_proba(FRAME))


def test_columns_are_matched_by_name(model):
    shuffled = FRAME[FRAME.columns[::-1]].assign(extra=1)
    assert_array_equal(model.predict_proba(shuffled), model.predict_proba(FRAME))
    for lacking in (FRAME.drop(columns="spend"), FRAME.drop(columns="spend").to_dict("records")):
        with pytest.raises(ValueError, match=r"missing column.*'spend'"):
            model.predict(lacking)


def test_every_kind_of_gap_is_one_missing_value():
    gaps = pd.DataFrame(
        {
            "text": pd.Series(["a", None, np.nan, pd.NA] * 10, dtype=object),
            "count": pd.array([1, None, None, None] * 10, "Int64"),
            "flag": pd.array([True, None, None, None] * 10, "boolean"),
            "wait": [datetime.timedelta(days=1), None, pd.NaT, None] * 10,
        }
    )
    for name in gaps:
        model = AdaBoostClassifier().fit(gaps[[name]], [0, 1, 1, 1] * 10)
        assert (model.n_estimators_, model.stop_reason_) == (1, "perfect_fit")


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
@pytest.mark.parametrize("rows_per_level", [1, 3])
def test_identifiers_leak_nothing(kind, rows_per_level):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": [f"u{row // rows_per_level}" for row in range(6000)], "x": random.normal(size=6000)}
    )
    y = frame.x + random.normal(size=6000) > 0
    model = kind(n_estimators=50).fit(frame, y)
    assert model.feature_importances_[0] < 0.15
    assert model.score(frame, y) < 0.8


def test_many_levels_carry_their_signal():
    random = np.random.default_rng(0)
    codes, effects = random.integers(0, 1000, (2, 10_000)), random.normal(size=1000)
    y = effects[codes] + random.normal(0, 0.5, codes.shape)
    model = GradientBoostingRegressor(categorical_features=[0]).fit(codes[0][:, None], y[0])
    assert model.score(codes[1][:, None], y[1]) > 0.74


def test_one_stump_splits_a_category_into_any_two_sets():
    levels = np.arange(400) % 40
    model = AdaBoostClassifier().fit(levels.astype(str)[:, None], levels % 3 == 0)
    assert (model.n_estimators_, model.stop_reason_) == (1, "perfect_fit")


def test_odd_names_survive_saving(tmp_path):
    X, y = regression(n_features=3)
    frame = pd.DataFrame(X, columns=["a[0],b:c", "a b", "größe"])
    GradientBoostingRegressor(n_estimators=2).fit(frame, y).save(tmp_path / "m")
    assert list(load(tmp_path / "m").feature_names_in_) == list(frame.columns)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingClassifier])
def test_a_class_of_one_row_stays_in_training(kind):
    y = np.where(Y, "yes", "no").astype("U5")
    y[7] = "maybe"
    model = kind(n_iter_no_change=10, max_depth=4).fit(FRAME, y)
    assert list(model.classes_) == ["maybe", "no", "yes"]
    assert model.predict_proba(FRAME)[:, 0].argmax() == 7


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", ">f8", "?"])
def test_any_numeric_dtype(dtype):
    X = np.random.default_rng(0).integers(0, 9, (200, 3)).astype(dtype)
    model = GradientBoostingRegressor(n_estimators=3)
    expected = model.fit(X.astype(float), SIGNAL[:200]).predict(X.astype(float))
    assert_allclose(model.fit(X, SIGNAL[:200]).predict(X), expected)


@pytest.mark.filterwarnings("ignore:Column 'plan' is mostly")
def test_validation_rows_teach_nothing():
    other, signal = customers(seed=2)
    model = GradientBoostingClassifier(n_estimators=10, early_stopping=False)
    expected = model.fit(FRAME, Y).predict_proba(other)
    model.fit(FRAME, Y, X_val=other.assign(plan="new"), y_val=signal < 0)
    assert_array_equal(model.predict_proba(other), expected)
