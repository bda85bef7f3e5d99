"""Conformal intervals, calibrated quantiles, and a normal distribution for each row."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import NEWTON, regression, several
from scipy.stats import norm

from stagewise import GradientBoostingRegressor
from stagewise.data.table import DenseTable
from stagewise.model.forest import Forest
from stagewise.model.intervals import Intervals

RANDOM = np.random.default_rng(0)
X, X_NEW = RANDOM.normal(size=(2400, 4)), RANDOM.normal(size=(20_000, 4))


def spread(X):
    """It depends on a column that the mean does not."""
    return np.where(X[:, 1] > 0, 2.0, 0.3)


Y, Y_NEW = (2 * each[:, 0] + RANDOM.normal(0, spread(each)) for each in (X, X_NEW))


def covered(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"loss": "normal"},
        {"early_stopping": False},
        {"validation_split": "last", "validation_fraction": 0.3},
    ],
    ids=str,
)
def test_intervals_cover_and_follow_the_noise(parameters):
    model, noisy = GradientBoostingRegressor(**parameters).fit(X, Y), X_NEW[:, 1] > 0
    for coverage in (0.8, 0.95):
        inside = covered(bounds := model.predict_interval(X_NEW, coverage), Y_NEW)
        assert inside.mean() == pytest.approx(coverage, abs=0.03)
        assert min(inside[noisy].mean(), inside[~noisy].mean()) > coverage - 0.07
    widths = np.ptp(bounds, axis=1)
    assert widths[noisy].mean() > 3.5 * widths[~noisy].mean()


def test_the_ranks_are_those_of_split_conformal_prediction():
    errors, no_limits = np.arange(1.0, 20)[:, None], np.array([[-np.inf], [np.inf]])
    intervals = Intervals(np.empty(0, int), Forest.of(np.zeros(1), 1, []), errors, no_limits)
    row = (DenseTable((np.zeros((1, 1)),)), np.zeros((1, 1)), np.full((1, 1), 100.0))
    assert intervals.bounds(*row, 0.9, 1).tolist() == [[[101, 119]]]
    assert intervals.bounds(*row, 0.75, 1).tolist() == [[[102, 118]]]
    with pytest.raises(ValueError, match=r"needs 39 held-out errors.* has 19.* up to 0\.9\."):
        intervals.bounds(*row, 0.95, 1)


def test_counts_with_an_exposure_stay_positive_and_are_covered():
    random = np.random.default_rng(0)
    offset, new_offset = (random.uniform(-1, 2, len(each)) for each in (X, X_NEW))
    y, y_new = (
        random.poisson(np.exp(X[:, 0] + offset)),
        random.poisson(np.exp(X_NEW[:, 0] + new_offset)),
    )
    model = GradientBoostingRegressor(loss="poisson").fit(X, y, offset=offset)
    bounds = model.predict_interval(X_NEW, offset=new_offset)
    assert bounds.min() == 0
    assert 0.87 < covered(bounds, y_new).mean() < 0.96


def test_each_of_several_targets_has_its_own_interval():
    y, y_new = several(X, Y), several(X_NEW, Y_NEW).to_numpy()
    bounds = GradientBoostingRegressor().fit(X, y[["a", "b"]]).predict_interval(X_NEW, 0.8)
    shares = covered(bounds, y_new[:, :2]).sum(axis=0) / np.isfinite(y_new[:, :2]).sum(axis=0)
    assert_allclose(shares, 0.8, atol=0.04)


def test_default_quantiles_are_calibrated():
    X, y = regression(12_000, 8)
    model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]).fit(X[:2000], y[:2000])
    assert_allclose(
        (y[2000:, None] <= model.predict(X[2000:])).mean(axis=0), [0.1, 0.9], atol=0.025
    )


@pytest.mark.parametrize(
    ("parameters", "n_rows", "coverage", "message"),
    [
        ({"n_estimators": 3}, 99, 0.9, "n_estimators='auto'"),
        ({}, 9, 0.9, "at least 16 rows"),
        ({}, 99, 90, "coverage must be"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(parameters, n_rows, coverage, message):
    model = GradientBoostingRegressor(**parameters).fit(X[:n_rows], Y[:n_rows])
    with pytest.raises(ValueError, match=message):
        model.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="loss='normal'"):
        model.predict_distribution(X)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_normal_loss_equals_the_oracle(seed):
    X, y = regression(70, 3, seed)
    y, unit = 1e5 * y, 1e5 * y.std()

    def derivatives(f):
        z, slope = (f[:, 0] - y) / np.exp(f[:, 1]), unit / np.exp(f[:, 1])
        return np.c_[z * slope, 1 - z**2], np.c_[slope**2, np.full(len(y), 2)]

    shape = {"n_estimators": 3, "max_depth": 2, "shared": False, "units": np.array([unit, 1])}
    f = oracle.newton_boosting(X, [y.mean(), np.log(unit)], derivatives, **shape)
    model = GradientBoostingRegressor(loss="normal", **NEWTON).fit(X, y)
    expected = norm(f[:, 0], np.exp(f[:, 1]))
    assert_allclose(model.predict_distribution(X).stats(), expected.stats(), rtol=1e-7)
    assert_allclose(model.predict(X), f[:, 0], rtol=1e-7)
    assert model.history_["train_loss"][-1] == pytest.approx(-expected.logpdf(y).mean())


def test_the_default_normal_model_is_near_the_truth():
    found = GradientBoostingRegressor(loss="normal").fit(X, Y).predict_distribution(X_NEW)
    truth = norm(2 * X_NEW[:, 0], spread(X_NEW))
    assert found.logpdf(Y_NEW).mean() > truth.logpdf(Y_NEW).mean() - 0.08


def test_a_target_without_noise_leaves_a_positive_spread():
    y = (X[:300, 0] > 0).astype(float)
    model = GradientBoostingRegressor(loss="normal", n_estimators=300).fit(X[:300], y)
    assert_allclose(model.predict_distribution(X[:300]).std(), y.std() * np.exp(-7))


def test_intervals_cover_new_groups():
    random, groups = np.random.default_rng(0), np.arange(12_000) // 10
    X = np.c_[random.normal(size=12_000), random.normal(size=(1200, 3))[groups]]
    y = X[:, 0] + random.normal(size=1200)[groups] + random.normal(0, 0.3, 12_000)
    model = GradientBoostingRegressor().fit(X[:4000], y[:4000], groups=groups[:4000])
    assert covered(model.predict_interval(X[4000:], 0.95), y[4000:]).mean() > 0.9


def test_quantiles_do_not_stop_just_short_of_a_common_value():
    y, y_new = (np.clip(np.rint(1 + each / 3), 0, 3) for each in (Y, Y_NEW))
    model = GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]).fit(X, y)
    assert covered(model.predict(X_NEW), y_new).mean() > 0.78
    assert model.predict(X_NEW).min() == 0


def test_what_is_added_to_an_offset_may_be_negative():
    model = GradientBoostingRegressor(loss="quantile", quantile=0.1, learning_rate=0.3)
    model.fit(X[:400], 100 + Y[:400], offset=100)
    assert model.predict(X, offset=0).min() < -1
    assert model.predict_interval(X, offset=0).min() < -1
