"""Interaction values agree with brute force over every set of known columns."""

import itertools
import math

import dask.array as da
import numpy as np
import pytest
from business import grants, sales
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, customers, graded, lifetimes, problems, regression, several
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier
from test_pair_credit import cases, equal_shares, fit_with_pairs, scores_of
from test_shap import by_enumeration, expectation, worths

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
)
from stagewise.explain import interactions


def halves(worth, names):
    """Half of Shapley's interaction index for each two names, and 0 on the diagonal."""
    count = len(names)
    found = np.zeros((count, count, *np.shape(worth[frozenset()])))
    for (i, a), (j, b) in itertools.permutations(enumerate(names), 2):
        for known in (each for each in worth if not each & {a, b}):
            joint = worth[known | {a, b}] - worth[known | {a}] - worth[known | {b}] + worth[known]
            found[i, j] += joint / (2 * (count - 1) * math.comb(count - 2, len(known)))
    return found


def brute_force(model, row):
    found, diagonal = halves(worths(model, row), list(row)), np.arange(len(row))
    found[diagonal, diagonal] = by_enumeration(model, row) - found.sum(axis=1)
    return found


def off_diagonal(values):
    return np.moveaxis(values, 0, -1)[~np.eye(values.shape[1], dtype=bool)]


def consistent(model, X):
    """The values, once they are seen to be symmetric and to sum to the SHAP values."""
    values, sums = model.shap_interaction_values(X), model.shap_values(X)
    assert values.shape == (*sums.shape[:2], *sums.shape[1:])
    assert_array_equal(values, values.swapaxes(1, 2))
    assert_allclose(values.sum(axis=2), sums, atol=1e-11 * np.abs(sums).max())
    return values


@pytest.mark.filterwarnings("ignore:No weak")
@settings(max_examples=40)
@given(problems(st.sampled_from([0, 2, 4])), st.integers(1, 8), st.booleans())
def test_values_are_shapley_interactions(problem, depth, adaboost):
    X, y, weights = problem
    classifier = AdaBoostClassifier if adaboost else GradientBoostingClassifier
    kind = GradientBoostingRegressor if y.dtype == float else classifier
    model = kind(n_estimators=2, max_depth=depth).fit(X, y, weights)
    values = consistent(model, X)
    if model.n_estimators_:
        row = {f"x{at}": value for at, value in enumerate(X[-1])}
        assert_allclose(values[-1], brute_force(model, row), atol=1e-9)


def test_a_tree_for_each_class_is_centred():
    X, y = classification(n_classes=3, n_features=3)
    model = GradientBoostingClassifier(n_estimators=2, multiclass="per_class").fit(X, y)
    trees = [tree.to_dicts() for tree in model.dump_trees().partition_by("tree")]
    row, worth = {f"x{at}": value for at, value in enumerate(X[0])}, {}
    for known in worths(model, row):
        scores = np.reshape([expectation(nodes, row, known) for nodes in trees], (-1, 3)).sum(0)
        worth[known] = scores - scores.mean()
    expected = halves(worth, list(row))[None]
    assert_allclose(off_diagonal(consistent(model, X)[:1]), off_diagonal(expected), atol=1e-12)


@pytest.mark.parametrize("rounds", [3, "auto"])
def test_levels_gaps_and_several_runs(rounds):
    frame, signal = customers()
    frame = frame[["spend", "plan", "zip", "active"]]
    y = np.digitize(signal, [0, 1]) if rounds == "auto" else signal
    if rounds == "auto":
        model = GradientBoostingClassifier(learning_rate=0.9, n_runs=2, feature_pairs=False)
    else:
        model = GradientBoostingRegressor(n_estimators=rounds)
    values = consistent(model.fit(frame, y), frame)
    assert model.dump_trees()["categories"].is_not_null().any()
    for row in (1, 11):
        expected = brute_force(model, frame.iloc[row].to_dict())
        expected = expected - expected.mean(axis=2, keepdims=True) if y is not signal else expected
        assert_allclose(values[row], expected, atol=1e-9)


@pytest.mark.parametrize(
    "name", ["a · (b + 3)", "tanh(a − b) + c / 3", "three classes, a tree for each"]
)
def test_a_pairs_columns_interact_as_over_the_columns(name):
    X, *rest = cases()[name]
    model, rows, background, worth = fit_with_pairs(X, *rest), X[:40], X[-400:], {}
    for known in itertools.product([False, True], repeat=3):
        scores = scores_of(model, np.where(known, rows[:, None], background).reshape(-1, 3))
        worth[frozenset(np.flatnonzero(known).tolist())] = scores.reshape(40, 400, -1).mean(axis=1)
    expected = off_diagonal(np.moveaxis(halves(worth, range(3)), 2, 0)).squeeze()
    errors = []
    for each in (model, equal_shares(model)):
        found = off_diagonal(consistent(each, rows))
        found = found if found.ndim == 2 else found.swapaxes(1, 2)
        wanted = expected if expected.ndim == 2 else expected.swapaxes(1, 2)
        errors.append(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    assert errors[0] < (0.4 if "classes" in name else 0.2) < errors[1]


@pytest.mark.parametrize("n_levels", [(20, 20), (8, 8, 8)])
def test_a_combination_is_an_interaction_of_its_columns(n_levels):
    X, y = grants(3000, n_levels)
    model = GradientBoostingRegressor(learning_rate=0.5, n_runs=1).fit(X, y)
    assert model._fitted.features.extractors
    values, effects = consistent(model, X[:200]), y[:200] - y.mean()
    # The target is a game that is worth nothing until all of the columns are known.
    expected = effects / (2 * (len(n_levels) - 1))
    for i, j in itertools.combinations(range(len(n_levels)), 2):
        assert np.linalg.norm(values[:, i, j] - expected) < 0.3 * np.linalg.norm(expected)
    assert np.abs(values[:, -1]).mean() < 0.05 * np.abs(effects).mean()


def test_a_series_slope_is_an_interaction_of_its_key_and_the_time():
    X, y, later, _ = sales("trend")
    model = GradientBoostingRegressor(learning_rate=0.5, n_runs=1).fit(X, y)
    assert model._fitted.features.trend.key == 1
    days = (later.date - X.date.mean()).dt.days
    assert_allclose(consistent(model, later)[:, 0, 1], days * (later.shop - 1.5) / 20, atol=1.5)


def test_every_task_is_consistent():
    frame, signal = customers(300)
    grades, queries = graded(signal)
    for model, arguments in (
        (GradientBoostingRanker(), {"y": grades, "groups": queries}),
        (GradientBoostingSurvival(), {"y": lifetimes(signal)}),
        (GradientBoostingRegressor(), {"y": several(frame, signal)}),
        (GradientBoostingRegressor(loss="normal", offset_column="age"), {"y": signal}),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.49, 0.5]), {"y": signal}),
    ):
        values = consistent(model.set_params(n_estimators=10).fit(frame, **arguments), frame)
        assert off_diagonal(values).any()


def test_a_row_depends_on_neither_its_batch_nor_the_threads():
    X, y = regression(1000)
    X[np.abs(X) < 0.5] = 0
    model = GradientBoostingRegressor(n_estimators=10, n_jobs=3).fit(X, y)
    values = model.shap_interaction_values(X)
    assert_array_equal(model.set_params(n_jobs=1).shap_interaction_values(X[-1:]), values[-1:])
    assert_array_equal(model.shap_interaction_values(sparse.csr_array(X)), values)


def test_stumps_and_a_constant_have_no_interactions():
    X, y = regression()
    for target in (y, np.ones(len(y))):
        model = GradientBoostingRegressor(n_estimators=5, max_depth=1).fit(X, target)
        assert not off_diagonal(consistent(model, X)).any()


def test_what_is_refused(monkeypatch):
    X, y = classification(n_classes=3)
    model = GradientBoostingClassifier(n_estimators=2).fit(X, y)
    with pytest.raises(ValueError, match=r"4,000,000 rows × 5² columns × 3 .* most 3,579,139 rows"):
        model.shap_interaction_values(np.broadcast_to(X[0], (4_000_000, 5)))
    with pytest.raises(ValueError, match="needs X in memory"):
        model.shap_interaction_values(da.from_array(X))
    with pytest.raises(ValueError, match="needs the built-in trees"):
        AdaBoostClassifier(DecisionTreeClassifier()).fit(X, y).shap_interaction_values(X)
    monkeypatch.setattr(interactions, "MOST_VALUES", 75)
    with pytest.raises(ValueError, match="would track"):
        model.shap_interaction_values(X[:1])
    monkeypatch.setattr(interactions, "MOST_VALUES", 74)
    with pytest.raises(ValueError, match="Fit on fewer columns"):
        model.shap_interaction_values(X[:1])
