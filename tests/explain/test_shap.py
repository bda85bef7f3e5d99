import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import classification, customers, problems, regression
from scipy import sparse
from sklearn.inspection import partial_dependence, permutation_importance

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.explain.main_effects import main_effects


def expectation(nodes, row, known, at=0):
    """Follow the row at known columns, and average by training weight at the others."""
    node = nodes[at]
    if node["feature"] is None:
        return np.array(node["value"])
    children = (node["left"], node["right"])
    if node["feature"] not in known:
        return (
            sum(nodes[each]["cover"] * expectation(nodes, row, known, each) for each in children)
            / node["cover"]
        )
    value = row[node["feature"]]
    if value != value:
        left = node["missing_left"]
    else:
        left = (
            value <= node["threshold"]
            if node["categories"] is None
            else value in node["categories"]
        )
    return expectation(nodes, row, known, children[not left])


def worths(model, row):
    """The expected score, for each set of the row's columns that may be known."""
    trees = [tree.to_dicts() for tree in model.dump_trees().partition_by("tree")]
    subsets = [
        frozenset(each)
        for size in range(len(row) + 1)
        for each in itertools.combinations(row, size)
    ]
    return {known: sum(expectation(nodes, row, known) for nodes in trees) for known in subsets}


def by_enumeration(model, row):
    worth = worths(model, row)
    return [
        sum(
            (worth[known | {name}] - worth[known]) / len(row) / math.comb(len(row) - 1, len(known))
            for known in worth
            if name not in known
        )
        for name in row
    ]


@pytest.mark.filterwarnings("ignore:No weak")
@given(problems(st.sampled_from([0, 2, 4])), st.integers(1, 8), st.booleans())
def test_values_are_shapley_values(problem, depth, adaboost):
    X, y, weights = problem
    kind = (
        GradientBoostingRegressor
        if y.dtype == float
        else AdaBoostClassifier
        if adaboost
        else GradientBoostingClassifier
    )
    model = kind(n_estimators=2, max_depth=depth).fit(X, y, weights)
    if model.n_estimators_:
        expected = by_enumeration(model, {f"x{at}": value for at, value in enumerate(X[3])})
        assert_allclose(model.shap_values(X)[3], expected, atol=1e-9)


@given(problems(st.sampled_from([0, 3])), st.integers(1, 8), st.booleans())
def test_a_main_effect_is_the_expectation_given_one_column(problem, depth, per_class):
    X, y, weights = problem
    model = (
        GradientBoostingRegressor()
        if y.dtype == float
        else GradientBoostingClassifier(multiclass="per_class" if per_class else "shared")
    )
    forest = model.set_params(n_estimators=2, max_depth=depth).fit(X, y, weights)._model.forest("")
    trees = [tree.to_dicts() for tree in model.dump_trees().partition_by("tree")]

    def scores(row):
        by_tree = np.array([expectation(nodes, row, row) for nodes in trees])
        return by_tree.reshape(-1, len(forest.baseline)).sum(axis=0)

    used = np.unique(forest.splits["feature"]).tolist()
    for at, effect in zip(used, main_effects(forest, used) if used else [], strict=True):
        values = np.r_[X[:9, at], np.nan, np.inf, -np.inf]
        expected = [scores({f"x{at}": value}) - scores({}) for value in values]
        assert_allclose(effect.heights[effect.slots(values)], expected, atol=1e-9)


def test_a_category_is_one_player_however_many_features_it_has():
    frame, signal = customers()
    frame = frame[["age", "plan", "zip", "active"]]
    model = GradientBoostingRegressor(n_estimators=3).fit(frame, signal)
    for row in range(3):
        assert_allclose(
            model.shap_values(frame)[row],
            by_enumeration(model, frame.iloc[row].to_dict()),
            atol=1e-9,
        )


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (AdaBoostClassifier(max_depth=3), 3),
        (GradientBoostingClassifier(), 2),
        (GradientBoostingClassifier(), 3),
        (GradientBoostingClassifier(multiclass="per_class"), 3),
        (GradientBoostingRegressor(), 0),
        (GradientBoostingRegressor(n_estimators=3, max_depth=None), 0),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9], min_samples_leaf=400), 0),
        (GradientBoostingRegressor(loss="quantile", quantile=[0.49, 0.5], n_estimators=30), 0),
    ],
)
def test_values_sum_to_the_scores(model, n_classes):
    frame, signal = customers()
    model.fit(frame, np.digitize(signal, [0, 1][: n_classes - 1]) if n_classes else signal)
    scores, values = (
        getattr(model, "decision_function", model.predict)(frame),
        model.shap_values(frame),
    )
    assert values.shape == frame.shape + scores.shape[1:]
    assert_allclose(values.sum(axis=1) + model.expected_value_, scores, atol=1e-9)


def test_a_pair_shares_its_credit_and_sparse_rows_agree():
    X, _ = regression(2000)
    model = GradientBoostingRegressor().fit(X, np.sign(X[:, 1] - X[:, 3]))
    credit = np.abs(model.shap_values(X)).mean(axis=0)
    assert_allclose(credit / credit.sum(), [0, 0.5, 0, 0.5, 0], atol=0.05)
    model = GradientBoostingClassifier(n_estimators=5).fit(*classification())
    assert_allclose(model.shap_values(sparse.csr_array(X)), model.shap_values(X))


def test_an_offset_column_is_credited_with_what_it_adds():
    X, y = classification()
    model = GradientBoostingClassifier(n_estimators=5, offset_column=2).fit(X, y)
    values = model.shap_values(X)
    assert_allclose(values[:, 2], X[:, 2])
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.decision_function(X))


def test_scikit_learns_inspection_works_on_frames_with_strings():
    frame, signal = customers()
    frame = frame.dropna()
    model = GradientBoostingRegressor(n_estimators=30).fit(frame, signal[frame.index])
    effect = partial_dependence(model, frame, ["plan"], categorical_features=["plan"])
    assert effect["grid_values"][0][effect["average"][0].argmax()] == "plus"
    assert (
        permutation_importance(model, frame, signal[frame.index], random_state=0).importances_mean
        > 0
    ).all()
