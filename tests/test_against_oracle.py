"""Each algorithm against its brute-force twin."""

import numpy as np
import oracle
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import classification, problems, regression

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

gradient_settings = st.fixed_dictionaries(
    {
        "n_estimators": st.integers(1, 3),
        "max_depth": st.integers(1, 4),
        "learning_rate": st.sampled_from([0.3, 1.0]),
        "criterion": st.sampled_from(["newton", "squared_error"]),
        "l2_regularization": st.sampled_from([0.0, 1.5]),
        "min_child_weight": st.sampled_from([0.0, 0.71]),
        "min_samples_leaf": st.sampled_from([1, 4]),
        "max_delta_step": st.sampled_from([None, 1.0]),
        "max_leaf_nodes": st.sampled_from([None, 3, 6]),
    }
)


def check_adaboost(problem, depth, criterion, rate, algorithm):
    X, y, weights = problem
    scores, errors = oracle.adaboost(X, y, weights, 5, depth, criterion, rate, algorithm == "real")
    assume(len(errors))
    model = AdaBoostClassifier(
        n_estimators=len(errors),
        max_depth=depth,
        criterion=criterion,
        learning_rate=rate,
        algorithm=algorithm,
    ).fit(X, y, weights)
    assert_allclose(model.estimator_errors_, errors, rtol=1e-9)
    assert_allclose(model.decision_function(X), scores, atol=1e-9)


@given(problems(), st.integers(1, 3), st.sampled_from(["error", "gini"]), st.sampled_from([0.5, 1]))
def test_discrete_adaboost_and_samme(problem, depth, criterion, rate):
    check_adaboost(problem, depth, criterion, rate, "discrete")


@given(problems(st.just(2)), st.integers(1, 3), st.sampled_from([0.5, 1]))
def test_real_adaboost(problem, depth, rate):
    check_adaboost(problem, depth, "exponential", rate, "real")


@given(problems(st.integers(3, 9)), st.integers(1, 3), st.sampled_from([0.3, 1]))
def test_samme_r(problem, depth, rate):
    check_adaboost(problem, depth, "gini", rate, "real")


@pytest.mark.parametrize("multiclass", ["shared", "per_class"])
@given(problem=problems(st.sampled_from([2, 3, 4, 9])), settings=gradient_settings)
def test_deviance(multiclass, problem, settings):
    X, y, weights = problem
    weights = weights + np.linspace(0, 1, len(y)) ** 2  # so that no two leaves tie for a turn
    expected = oracle.gradient_boosting(X, y, weights, multiclass=multiclass, **settings)
    assume(np.abs(expected).max() < 15)  # a diverging run magnifies rounding
    model = GradientBoostingClassifier(init="zero", multiclass=multiclass, **settings)
    assert_allclose(model.fit(X, y, weights).decision_function(X), expected, atol=1e-7)


@given(problems(st.just(0)), gradient_settings)
def test_squared_error(problem, settings):
    X, y, weights = problem
    model = GradientBoostingRegressor(init="zero", **settings).fit(X, y, weights)
    assert_allclose(
        model.predict(X), oracle.gradient_boosting(X, y, weights, **settings), atol=1e-9
    )


@pytest.mark.parametrize(
    ("n_classes", "min_samples_leaf", "max_leaf_nodes"),
    [(0, 1, None), (0, 30, 40), (2, 1, 25), (2, 30, None), (3, 1, None), (10, 30, 12)],
)
def test_large_tables_in_narrow_lanes_with_subtraction(n_classes, min_samples_leaf, max_leaf_nodes):
    X, y = classification(12_000, 5, n_classes) if n_classes else regression(12_000)
    X = np.round(X * 3)
    X[::7, 1] = np.nan
    settings = {
        "n_estimators": 2,
        "max_depth": 6,
        "learning_rate": 0.5,
        "criterion": "newton",
        "l2_regularization": 1.0,
        "min_child_weight": 0.0,
        "min_samples_leaf": min_samples_leaf,
        "max_delta_step": None,
        "max_leaf_nodes": max_leaf_nodes,
    }
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    kind = GradientBoostingClassifier if n_classes else GradientBoostingRegressor
    settings |= {"multiclass": "shared"} if n_classes else {}
    model = kind(init="zero", n_jobs=3, **settings).fit(X, y, weights)
    found = model.decision_function(X) if n_classes else model.predict(X)
    assert_allclose(found, oracle.gradient_boosting(X, y, weights, **settings), atol=1e-8)
