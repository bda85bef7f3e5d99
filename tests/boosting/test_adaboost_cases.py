"""Inputs on which AdaBoost degenerates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, column, pairs
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from stagewise import AdaBoostClassifier

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
both_algorithms = pytest.mark.parametrize("algorithm", ["discrete", "real"])


@both_algorithms
def test_a_perfect_first_tree_is_the_model(algorithm):
    X, y = pairs()
    model = AdaBoostClassifier(algorithm=algorithm).fit(X, y)
    assert (model.n_estimators_, model.stop_reason_) == (1, "perfect_fit")
    assert_array_equal(model.estimator_errors_, [0])
    assert model.estimator_weights_.shape == (1,)
    assert np.isfinite(model.decision_function(X)).all()
    assert_array_equal(model.predict(X), y)


def test_a_later_perfect_tree_outvotes_those_before_it():
    X, y = classification(n_features=30)
    X[:, 17] = y
    model = AdaBoostClassifier(n_estimators=200, max_features=1, learning_rate=0.05).fit(X, y)
    assert model.n_estimators_ > 1
    assert model.stop_reason_ == "perfect_fit"
    assert model.estimator_weights_[-1] > model.estimator_weights_[:-1].sum()
    assert_array_equal(model.predict(X), y)


@both_algorithms
def test_stumps_on_xor_warn_and_give_the_prior(algorithm):
    with pytest.warns(UserWarning, match="better than chance"):
        model = AdaBoostClassifier(algorithm=algorithm).fit(*XOR)
    assert_allclose(model.predict_proba(XOR[0]), 0.5)
    assert model.stop_reason_ == "no_better_than_chance"


def test_a_useless_estimator_gives_the_prior():
    X, y = column(0, 1, 2, 3), [0, 0, 0, 1]
    with pytest.warns(UserWarning, match="better than chance"):
        model = AdaBoostClassifier(DummyClassifier(strategy="constant", constant=1)).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], 0.25)


@both_algorithms
def test_depth_two_fits_xor(algorithm):
    model = AdaBoostClassifier(algorithm=algorithm, max_depth=2).fit(*XOR)
    assert model.n_estimators_ == 1
    assert_array_equal(model.predict(XOR[0]), XOR[1])


@both_algorithms
@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_large_rate_warns_and_stays_finite(algorithm, n_classes):
    X, y = classification(n_classes=n_classes)
    with pytest.warns(UserWarning, match="learning_rate of 2 or more"):
        model = AdaBoostClassifier(algorithm=algorithm, learning_rate=3, n_estimators=30).fit(X, y)
    for values in (model.decision_function(X), model.predict_proba(X), model.feature_importances_):
        assert np.isfinite(values).all()


@both_algorithms
def test_weights_survive_thousands_of_rounds(algorithm):
    X, y = classification(200)
    model = AdaBoostClassifier(algorithm=algorithm, max_depth=3, n_estimators=2000).fit(X, y)
    assert model.n_estimators_ == 2000
    assert np.isfinite(model.decision_function(X)).all()
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_a_tiny_weight_is_still_a_wrong_row():
    X = column(0, 1, 2, 3)
    model = AdaBoostClassifier(n_estimators=5).fit(X, [0, 0, 1, 0], [1, 1, 1, 1e-300])
    assert model.stop_reason_ != "perfect_fit"
    assert (model.estimator_errors_ > 0).all()
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("weight", [1e308, 1e-300])
def test_equal_extreme_weights_change_nothing(weight):
    X, y = classification()
    weighted = AdaBoostClassifier().fit(X, y, np.full(len(y), weight))
    assert_allclose(
        weighted.decision_function(X), AdaBoostClassifier().fit(X, y).decision_function(X)
    )


def test_missing_against_present():
    model = AdaBoostClassifier().fit(column(0, 1, np.nan, np.nan), [0, 0, 1, 1])
    assert model.n_estimators_ == 1
    assert_array_equal(model.predict(column(0, 1, 99, np.inf, np.nan)), [0, 0, 0, 0, 1])


def test_a_constant_tree_is_a_valid_round():
    model = AdaBoostClassifier().fit(column(1, 1, 1, 1), [0, 1, 1, 1])
    assert_allclose(model.estimator_errors_, [0.25])
    assert_allclose(model.predict_proba(column(1)), [[0.25, 0.75]])


def test_one_real_round_over_another_classifier_gives_its_probabilities():
    X, y = classification(n_classes=3)
    model = AdaBoostClassifier(GaussianNB(), algorithm="real", n_estimators=1).fit(X, y)
    assert_allclose(model.predict_proba(X), GaussianNB().fit(X, y).predict_proba(X), atol=1e-9)
