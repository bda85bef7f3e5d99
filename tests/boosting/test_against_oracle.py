"""Each algorithm against its brute-force twin."""

import numpy as np
import oracle
import pytest
from hypothesis import assume, given, reject
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import TEXTBOOK, classification, problems, regression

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
    if not len(errors):
        reject()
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


ONE_TREE = TEXTBOOK | {"n_estimators": 1, "max_depth": 3, "max_leaf_nodes": None}


def check_one_tree(X, y, **changes):
    model = GradientBoostingRegressor(**ONE_TREE | changes).fit(X, y)
    unused = ("init", "subsample", "max_features", "early_stopping")
    settings = {name: value for name, value in ONE_TREE.items() if name not in unused}
    expected = oracle.gradient_boosting(X, y, np.ones(len(y)), **settings)
    assert_allclose(model.predict(X), expected, atol=1e-8)


@pytest.mark.parametrize("n_features", range(1, 18))
@pytest.mark.parametrize("max_bins", [255, 300])
def test_every_width_of_panel(n_features, max_bins):
    random = np.random.default_rng(n_features)
    X = random.integers(0, 6, (1500, n_features)).astype(float)
    X[:, 0] = random.integers(0, max_bins, len(X))
    check_one_tree(
        X, X[:, -1] + X[:, n_features // 2] + random.normal(size=1500), max_bins=max_bins
    )


def one_hot(n_rows):
    """Mostly zeros, with a different number of entries from row to row."""
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(12)[random.integers(0, 12, n_rows)][:, 3:] for _ in range(4)])
    return X, X @ random.normal(size=X.shape[1]) + random.normal(size=n_rows)


@pytest.mark.parametrize("n_rows", [60, 3000, 9000])
def test_panels_that_list_their_entries(n_rows):
    check_one_tree(*one_hot(n_rows))


@pytest.mark.parametrize("table", [one_hot(3000), regression(3000)], ids=["sparse", "dense"])
def test_samme_from_histograms(table):
    X, y = np.round(table[0] * 2), np.argsort(np.argsort(table[1])) // 500
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    check_adaboost((X, y, weights), 3, "gini", 1, "discrete")


@pytest.mark.parametrize("table", [one_hot(3000), regression(3000)], ids=["sparse", "dense"])
def test_samme_counts_the_rows_of_its_leaves(table):
    X, y = table[0], np.argsort(np.argsort(table[1])) // 500
    model = AdaBoostClassifier(n_estimators=4, max_depth=6, min_samples_leaf=240).fit(X, y)
    sizes = [np.bincount(leaves) for leaves in model.apply(X).T]
    assert all(240 <= each.min() < 270 for each in sizes)
