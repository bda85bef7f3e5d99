"""Numbers that trip boosting libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, classification, column, pairs, regression

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor


def stump(**changes):
    return GradientBoostingRegressor(**STUMP | changes)


@pytest.mark.parametrize("n_estimators", ["auto", 100])
def test_a_rare_mixed_group_gets_its_own_rate(n_estimators):
    X = np.repeat([0, 1], [9980, 20])[:, None]
    y = np.repeat([0, 1], [9990, 10])
    model = GradientBoostingClassifier(n_estimators=n_estimators).fit(X, y)
    assert model.predict_proba([[1]])[0, 1] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("dtype", ["float64", "int64", "datetime64[s]"])
def test_neighbouring_large_values_are_separated(dtype):
    _, y = pairs()
    X = (y[:, None] + 1_700_000_000).astype(dtype)
    assert_allclose(stump().fit(X, y).predict(X), y, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_adjacent_floats_are_separated(dtype):
    _, y = pairs()
    X = np.array([dtype(0.3), np.nextafter(dtype(0.3), dtype(1))])[y, None]
    assert_allclose(stump().fit(X, y).predict(X), y, atol=1e-12)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e-4, 0), (1e40, 0), (1, 1e9)])
def test_targets_of_any_scale(scale, shift):
    X, y = pairs()
    predicted = stump().fit(X, y * scale + shift).predict(X)
    assert_allclose((predicted - shift) / scale, y, atol=1e-6)


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize(("first", "others"), [(1e6, 1), (1e-6, 1e-6)])
def test_extreme_weights_still_split(first, others, repeats):
    X, y = (each.repeat(repeats, axis=0) for each in pairs())
    weights = np.r_[first, np.full(len(y) - 1, others)]
    assert_allclose(stump().fit(X, y, weights).predict(X), y, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [AdaBoostClassifier(subsample=0.5), GradientBoostingClassifier(subsample=0.5, max_bins=16)],
)
def test_rows_of_weight_zero_change_nothing(model):
    X, y = classification()
    expected = model.fit(X, y).predict_proba(X)
    places = np.random.default_rng(0).integers(0, len(y), 50)
    weights = np.insert(np.ones(len(y)), places, 0)
    model.fit(np.insert(X, places, 1e3, axis=0), np.insert(y, places, 7), weights)
    assert_array_equal(model.predict_proba(X), expected)


def test_weights_count_as_repeats():
    X, y = regression(400)
    repeats = np.random.default_rng(0).integers(1, 5, len(y))
    model = GradientBoostingRegressor(n_estimators=10, max_bins=20, min_child_weight=9)
    expected = model.fit(X.repeat(repeats, axis=0), y.repeat(repeats)).predict(X)
    assert_allclose(model.fit(X, y, repeats).predict(X), expected, atol=1e-10)


@pytest.mark.parametrize("rows_each", [25, 5000])
def test_an_outlier_does_not_hide_the_other_rows(rows_each):
    y = np.repeat(np.arange(4.0), rows_each)
    X = np.c_[y, np.arange(len(y)) == 0]
    y[0] = 1e6
    assert_allclose(stump(max_depth=4).fit(X, y).predict(X), y, atol=1e-6)


def test_far_apart_clusters_keep_their_detail():
    X = np.array([(far, near) for far in range(2) for near in range(4)] * 1000)
    y = 1e7 * X[:, 0] + X[:, 1]
    assert_allclose(stump(max_depth=3).fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("values", [(1, np.inf), (-np.inf, 1), (-np.inf, np.inf), (np.inf, np.nan)])
def test_infinity_is_a_value(values):
    _, y = pairs()
    X = column(*values)[y]
    model = stump().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-12)
    assert_allclose(model.predict(X[:2]), y[:2], atol=1e-12)


@pytest.mark.parametrize("heavier", [0, 1])
def test_a_new_gap_follows_the_training_weight(heavier):
    y = np.repeat([heavier, 1 - heavier], [10, 30])
    weights = np.where(y == heavier, 4, 1)
    assert_allclose(stump().fit(y[:, None], y, weights).predict([[np.nan]]), heavier, atol=1e-12)


def test_splits_are_exact_up_to_max_bins_values():
    x = np.r_[np.zeros(150_000), np.arange(1.0, 200)]  # a sample of the rows would miss values
    assert_allclose(stump().fit(x[:, None], x > 77).predict(column(77, 78)), [0, 1], atol=1e-9)
    x = np.arange(65_535.0)
    model = stump(max_bins=65_535).fit(x[:, None], x > 40_000)
    assert_allclose(model.predict(column(40_000, 40_001)), [0, 1], atol=1e-9)


X, Y = pairs()


@pytest.mark.parametrize("kind", [AdaBoostClassifier, GradientBoostingRegressor])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.r_[np.nan, Y[1:]]}, "y contains NaN"),
        ({"y": np.r_[np.inf, Y[1:]]}, "y contains NaN or infinity"),
        ({"y": [None, *Y[1:]]}, "y contains NaN"),
        ({"y": Y[1:]}, "y has 39 values for 40 rows"),
        ({"sample_weight": Y - 0.5}, "sample_weight holds a negative"),
        ({"sample_weight": Y[1:]}, "sample_weight has 39"),
        ({"sample_weight": Y * np.nan}, "sample_weight contains NaN"),
        ({"groups": Y[1:]}, "groups has 39"),
        ({"X": X[:0], "y": Y[:0]}, "X has 0 sample"),
        ({"X_val": X}, "X_val and y_val"),
        ({"X_val": np.c_[X, X], "y_val": Y}, "X_val has 2 features"),
        ({"X_val": X, "y_val": Y[1:]}, "y_val has 39"),
        ({"callbacks": print}, "callbacks"),
    ],
)
def test_bad_input_names_the_argument_and_fits_nothing(kind, arguments, message):
    model = kind()
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    assert vars(model) == vars(kind())
