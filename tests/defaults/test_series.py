"""Predicting the future of a table with dates."""

import numpy as np
import pandas as pd
import pytest
from business import sales
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error as rmse

from stagewise import GradientBoostingRegressor, load

X, Y, X_LATER, Y_LATER = sales("trend")


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor().fit(X, Y)


def made_from_date(model):
    return model.columns_["features"][0].to_list()


def test_each_series_goes_on_with_its_own_trend(model):
    assert "linear trend" in made_from_date(model)
    assert rmse(Y_LATER, model.predict(X_LATER)) < 1.3


@pytest.mark.parametrize(
    "parameters",
    [
        {"validation_split": "last"},
        {"early_stopping": False},
        {"loss": "absolute_error"},
        {"loss": "quantile", "quantile": [0.4, 0.6], "max_depth": 3},
    ],
)
def test_the_trend_under_other_settings(parameters):
    fitted = GradientBoostingRegressor(learning_rate=0.3, **parameters).fit(X, Y)
    assert rmse(Y_LATER, fitted.predict(X_LATER).reshape(len(X_LATER), -1).mean(axis=1)) < 1.5


@pytest.mark.parametrize("stops", [True, False])
def test_validation_rows_start_from_the_trend(stops):
    fitted = GradientBoostingRegressor(learning_rate=0.3, early_stopping=stops)
    fitted.fit(X, Y, X_val=X_LATER, y_val=Y_LATER)
    assert fitted.history_["validation_loss"][-1] < 1.5


@pytest.mark.parametrize("stray", ["1970-01-01", "9999-12-31"])
def test_a_stray_date_neither_hides_the_trend_nor_follows_it(stray):
    rows = X.astype({"date": "datetime64[s]"})
    rows.loc[5, "date"] = np.datetime64(stray, "s")
    fitted = GradientBoostingRegressor(learning_rate=0.3).fit(rows, Y)
    assert rmse(Y_LATER, fitted.predict(X_LATER)) < 1.5
    assert Y.min() < fitted.predict(rows[5:6])[0] < Y.max()


def test_transactions_have_a_slope_for_each_category():
    named = {"shop": "category"}
    rows, y = pd.concat([X, X.assign(promotion=0.0)]), np.r_[Y, Y - 3 * X["promotion"] + 0.1]
    fitted = GradientBoostingRegressor(learning_rate=0.3).fit(rows.astype(named), y)
    assert rmse(Y_LATER, fitted.predict(X_LATER.astype(named))) < 1.5


def test_a_falling_count_stops_at_zero():
    days = np.arange(900)
    rows = pd.DataFrame({"date": np.datetime64("2020-01-01", "s") + days * 86_400})
    counts = np.random.default_rng(0).poisson(np.maximum(75 - days / 10, 0))
    fitted = GradientBoostingRegressor().fit(rows[:730], counts[:730])
    assert "linear trend" in made_from_date(fitted)
    assert abs(fitted.predict(rows[750:]).mean()) < 2  # the line would give -7.5


@pytest.mark.parametrize("kind", ["shift", "late shift"])
def test_a_shift_in_level_is_neither_trend_nor_season(kind):
    rows, y, later, y_later = sales(kind, n_days=900)
    fitted = GradientBoostingRegressor().fit(rows, y)
    assert "linear trend" not in made_from_date(fitted)
    assert rmse(y_later, fitted.predict(later)) < 1.3


def test_growth_that_levels_off_is_not_taken_for_a_season():
    days = np.repeat(np.arange(910), 3)
    rows = pd.DataFrame({"date": np.datetime64("2021-01-01", "s") + days * 86_400})
    random = np.random.default_rng(0)
    rows["x"] = random.normal(size=len(days))
    y, past = np.minimum(days, 650) / 5 + random.normal(0, 3, len(days)), days < 730
    fitted = GradientBoostingRegressor(learning_rate=0.2).fit(rows[past], y[past])
    assert rmse(y[~past], fitted.predict(rows[~past])) < 4


@pytest.mark.parametrize("stray", [None, "9999-12-31"])
def test_an_event_on_the_last_days_is_not_carried_on(stray):
    rows, y, later, y_later = sales("fairs", n_days=1600, n_shops=2)
    if stray:
        rows = rows.astype({"date": "datetime64[s]"})
        rows.loc[5, "date"] = np.datetime64(stray, "s")
    fitted = GradientBoostingRegressor(learning_rate=0.2).fit(rows, y)
    assert "earlier seasons for later dates" in made_from_date(fitted)
    assert np.median(fitted.predict(later) - y_later) < 4  # the fair adds 9
    assert rmse(y, fitted.predict(rows)) < 1.1


def test_a_row_scores_the_same_however_it_comes(model, tmp_path):
    rows = X_LATER[:50].copy()
    rows.iloc[0], rows.iloc[1, 1], rows.iloc[2, 2] = None, 99, np.inf
    expected = model.predict(rows)
    model.save(tmp_path / "m")
    assert np.isfinite(expected).all()
    assert_array_equal(load(tmp_path / "m").predict(rows), expected)
    assert_array_equal(model.predict(rows[:5].to_dict("records")), expected[:5])
    assert_allclose([*model.staged_predict(rows)][-1], expected)


def test_explanations_include_the_trend(model):
    values = model.shap_values(X_LATER)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X_LATER))
    assert model.feature_importances_[2] < 0.02 < 0.05 < model.feature_importances_[0]


def test_a_warm_start_keeps_the_trend():
    fitted = GradientBoostingRegressor(learning_rate=0.3, warm_start=True).fit(X, Y)
    fitted.set_params(n_estimators=fitted.n_estimators_ + 20, early_stopping=False).fit(X, Y)
    assert rmse(Y_LATER, fitted.predict(X_LATER)) < 1.5


def test_the_days_between_two_dates_are_a_feature():
    random = np.random.default_rng(0)
    ordered = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 999, 600), "D")
    days = random.integers(0, 9, 600)
    rows = pd.DataFrame({"ordered": ordered, "sent": ordered + pd.to_timedelta(days, "D")})
    fitted = GradientBoostingRegressor(n_estimators=60).fit(rows[:400], days[:400] > 4)
    assert fitted.score(rows[400:], days[400:] > 4) > 0.99
    assert fitted.dump_trees()["feature"][0] == "days from ordered to sent"


def test_a_lone_series_gets_its_whole_trend():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1200)})
    y = 100 + 0.2 * np.arange(1200) + np.random.default_rng(0).normal(size=1200)
    predicted = GradientBoostingRegressor().fit(days[:1000], y[:1000]).predict(days[1000:])
    assert abs(predicted[-20:].mean() - y[-20:].mean()) < 3
