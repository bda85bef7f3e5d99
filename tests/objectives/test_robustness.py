"""Robust losses beside outliers, and in large units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss

from stagewise import GradientBoostingRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 5))
TRUTH = 2 * X[:, 0] + np.sin(2 * X[:, 1])
Y = TRUTH + 0.3 * RANDOM.normal(size=3000)


def spoilt(every):
    y = Y.copy()
    y[::every] += 1e4
    return y


def fit(y, n_rows=2000, weights=None, **parameters):
    return GradientBoostingRegressor(**parameters).fit(X[:n_rows], y[:n_rows], weights)


def error(model, unit=1):
    """The best constant has 1.7."""
    return np.abs(model.predict(X[2000:]) / unit - TRUTH[2000:]).mean()


@pytest.mark.parametrize("n_estimators", ["auto", 100])
@pytest.mark.parametrize(
    ("loss", "every", "most_error"),
    [
        ("absolute_error", 20, 0.17),
        ("absolute_error", 5, 0.3),
        ("quantile", 20, 0.17),
        ("huber", 100, 0.2),
        ("huber", 20, 0.4),
    ],
)
def test_outliers_reach_no_leaf(loss, every, most_error, n_estimators):
    assert error(fit(spoilt(every), loss=loss, n_estimators=n_estimators)) < most_error


def test_a_tiny_table_with_outliers_is_still_split():
    assert error(fit(spoilt(10), 50, loss="absolute_error", n_estimators=100)) < 1


def test_the_least_leaf_follows_the_outliers_unless_it_is_set():
    def least_leaf(y, **parameters):
        model = fit(y, loss="absolute_error", n_estimators=40, **parameters)
        return model.dump_trees()["cover"].min()

    assert least_leaf(Y) == 1
    assert least_leaf(spoilt(20)) == 20
    assert least_leaf(spoilt(20), min_child_weight=0.0) == 1


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_least_leaf_is_in_the_unit_of_the_weights(unit):
    weights = np.linspace(1, 3, 2000)
    usual, scaled = (
        fit(spoilt(20), weights=each, loss="absolute_error", n_estimators=20, l2_regularization=0)
        for each in (weights, unit * weights)
    )
    assert_allclose(scaled.predict(X), usual.predict(X))


@pytest.mark.parametrize("threshold", [2, 2.6])
def test_a_rare_real_step_keeps_its_small_leaves(threshold):
    on_step = X[:, 2] > threshold
    model = fit(np.where(on_step, Y + 100, Y), loss="huber")
    assert model.params_["min_child_weight"] == 0
    assert np.median(model.predict(X[on_step])) > 50


@pytest.mark.parametrize("unit", [1e3, 1e30])
def test_log_cosh_is_as_good_in_large_units(unit):
    assert error(fit(unit * Y, loss="log_cosh"), unit) < 0.105


def test_a_low_quantile_of_mostly_zeros_beats_the_constant():
    y = np.where(X[:, 0] + 0.3 * X[:, 1] > 1, np.exp(1 + 0.5 * X[:, 2] + Y - TRUTH), 0)
    predicted = fit(y, loss="quantile", quantile=0.1, n_estimators=100).predict(X[2000:])
    loss, of_zero = (mean_pinball_loss(y[2000:], p, alpha=0.1) for p in (predicted, 0 * predicted))
    assert loss < 0.85 * of_zero
