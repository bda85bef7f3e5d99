"""Results that can be worked by hand, and published ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import TEXTBOOK, classification, column
from sklearn.datasets import make_hastie_10_2

from stagewise import AdaBoostClassifier, GradientBoostingClassifier
from stagewise.diagnostics import error_bounds


def test_three_discrete_stumps():
    X, y = column(0, 1, 2, 3, 4), [0, 0, 1, 1, 0]
    model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    assert_allclose(model.estimator_errors_, [1 / 5, 1 / 4, 1 / 6])
    assert_allclose(model.estimator_weights_, np.log([4, 3, 5]))
    assert error_bounds(model).product_bound[-1] == pytest.approx(0.5164, abs=1e-4)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("n_rounds", [1, 2])
def test_real_leaves_are_half_log_odds_and_a_second_round_adds_nothing(n_rounds):
    model = AdaBoostClassifier(algorithm="real", smoothing=0, n_estimators=n_rounds)
    model.fit(column(0, 0, 0, 0, 1, 1, 1, 1), [0, 0, 0, 1, 1, 1, 1, 0])
    assert_allclose(model.decision_function(column(0, 1)), [-0.5493, 0.5493], atol=1e-4)
    assert model.predict_proba(column(1))[0, 1] == pytest.approx(0.75)


def test_samme_probabilities_come_from_the_population_minimiser():
    x = np.repeat(np.arange(10), 100)
    y = x.copy()
    y[::100] = (y[::100] + 1) % 10
    model = AdaBoostClassifier(n_estimators=1, max_leaf_nodes=10).fit(x[:, None], y)
    assert_allclose(np.diag(model.predict_proba(column(*range(10)))), 0.99)


@pytest.mark.parametrize("multiclass", ["shared", "per_class"])
def test_one_textbook_round_on_three_classes(multiclass):
    model = GradientBoostingClassifier(
        n_estimators=1, max_depth=1, multiclass=multiclass, **TEXTBOOK
    )
    model.fit(column(0, 0, 0, 1, 1, 1), [0, 0, 1, 1, 2, 2])
    assert_allclose(model.decision_function(column(0, 1)), [[1, 0, -1], [-1, 0, 1]], atol=1e-12)


@pytest.mark.parametrize(
    ("algorithm", "low", "high"), [("real", 5.0, 5.6), ("discrete", 11.6, 13.1)]
)
def test_nested_spheres(algorithm, low, high):
    errors = []
    for seed in range(5):
        X, y = make_hastie_10_2(12_000, random_state=seed)
        model = AdaBoostClassifier(n_estimators=400, algorithm=algorithm, max_bins=2000)
        errors.append(100 * (1 - model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])))
    assert low <= np.mean(errors) <= high


@pytest.mark.parametrize("n_classes", [2, 4])
def test_exponential_loss_is_real_adaboost(n_classes):
    X, y = classification(n_classes=n_classes)
    shared = {"n_estimators": 10, "max_depth": 2, "learning_rate": 0.5}
    gradient = GradientBoostingClassifier(loss="exponential", init="zero", **shared).fit(X, y)
    real = AdaBoostClassifier(algorithm="real", **shared).fit(X, y)
    assert_array_equal(gradient.predict_proba(X), real.predict_proba(X))
