import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import NEWTON, graded, named, regression
from sklearn import config_context
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold, PredefinedSplit, cross_val_score

from stagewise import GradientBoostingRanker
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.data.table import DenseTable
from stagewise.estimators.targets import relevances
from stagewise.objectives.ndcg import Queries

X, SIGNAL = regression(400)
Y, QUERIES = graded(SIGNAL)


def by_scikit_learn(y, scores, queries, k, weights=None):
    own = [rows for rows in (queries == each for each in np.unique(queries)) if y[rows].any()]
    values = [ndcg_score([2.0 ** y[rows] - 1], [scores[rows]], k=k) for rows in own]
    return np.average(values, weights=None if weights is None else [weights[r].mean() for r in own])


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([5, 30, 120]), st.sampled_from([1, 10, 200]))
def test_a_plain_run_equals_the_oracle(seed, per_query, cutoff):
    X, signal = regression(120, 3, seed)
    X, (y, queries) = X.round(1), graded(signal, per_query, seed)
    weights = np.random.default_rng(seed).uniform(1, 3, len(y))
    model = GradientBoostingRanker(ndcg_at=cutoff, **NEWTON).fit(X, y, weights, groups=queries)

    def derivatives(f):
        both = oracle.lambdas(f[:, 0], y, queries, max(3 * cutoff, 30))
        return [(weights * each)[:, None] for each in both]

    expected = oracle.newton_boosting(X, 0, derivatives, n_estimators=3, max_depth=2)[:, 0]
    assert_allclose(model.predict(X), expected, atol=1e-9)
    ndcg = by_scikit_learn(y, model.predict(X), queries, cutoff, weights)
    assert model.score(X, y, weights, groups=queries) == pytest.approx(ndcg)
    assert model.history_["train_loss"][-1] == pytest.approx(1 - ndcg)


def test_the_order_of_the_rows_and_the_names_of_the_queries_do_not_matter():
    model, order = GradientBoostingRanker(n_estimators=10), np.argsort(-Y)
    expected = model.fit(X, Y, groups=QUERIES).predict(X)
    found = model.fit(X[order], Y[order], groups=named(QUERIES[order])).predict(X)
    assert_allclose(found, expected, atol=1e-12)


def test_the_default_learns_what_only_orders_rows_within_a_query():
    X, signal = regression(3000)
    y, queries = graded(signal, 15)
    new = queries < 60
    model = GradientBoostingRanker().fit(X[~new], y[~new], groups=queries[~new])
    assert model.stop_reason_ == "early_stopping"
    assert model.score(X[new], y[new], groups=queries[new]) > 0.88


def test_validation_queries_are_their_own():
    """They may have the names of training queries."""
    X_val, signal = regression(80, seed=1)
    y_val, queries = graded(signal)
    model = GradientBoostingRanker(n_estimators=5, early_stopping=False)
    model.fit(X, Y, groups=QUERIES, X_val=X_val, y_val=y_val, groups_val=queries)
    ndcg = model.score(X_val, y_val, groups=queries)
    assert model.history_["validation_loss"][-1] == pytest.approx(1 - ndcg)


def test_queries_stay_whole_in_samples_and_hold_outs():
    target = relevances(Y, QUERIES, "groups")
    data = Dataset(DenseTable((X,)), target, groups=target.queries)
    held = [data.take(hold_out(data, split, 0.2, 0)[1]) for split in ("auto", "last")]
    for rows in (data.sample(100), *held):
        assert 50 < rows.n_rows <= 100
        assert set(np.unique(rows.target.queries, return_counts=True)[1]) == {8}


def test_bagging_draws_whole_queries():
    """Two queries disagree, so a stump's side tells which was drawn, and both leave no split."""
    X, y = np.tile([[0.0], [1.0]], (200, 1)), np.r_[[0, 1] * 100, [1, 0] * 100]
    model = GradientBoostingRanker(n_estimators=40, subsample=0.5, max_depth=1)
    nodes = model.fit(X, y, groups=np.arange(400) // 200).dump_trees()
    gains = nodes["gain"].drop_nulls().to_numpy()
    assert 8 < len(gains) < 32
    assert_allclose(gains, gains[0])


def test_one_long_query():
    X, signal = regression(50_000, 2)
    y, queries = graded(signal, len(signal))
    model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=queries)
    assert model.score(X, y, groups=queries) > 0.9


def test_the_reciprocal_rank_takes_ties_in_random_order():
    queries = Queries(np.array([[0, 0], [0, 0], [1, 0], [0, 0], [1, 1], [0, 2]], float), None)
    found = queries.reciprocal_rank(np.array([5, 1, 1, 1, 0, 0.0]))
    assert found == pytest.approx((np.mean([1 / 2, 1 / 3, 1 / 4]) + 1) / 2)


def test_a_scoring_function_sees_the_queries():
    def ndcg(y, prediction, _):
        return by_scikit_learn(y["relevance"], prediction, y["query"], 10)

    model = GradientBoostingRanker(n_estimators=3, early_stopping=True, scoring=ndcg)
    history = model.set_params(validation_split=GroupKFold(3)).fit(X, Y, groups=QUERIES).history_
    assert_allclose(history["validation_score"], 1 - history["validation_loss"])


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"groups": None}, "needs groups="),
        ({}, {"groups": np.arange(400)}, "Every query has one row"),
        ({}, {"groups": [8] * 50}, "sizes of the queries"),
        ({}, {"groups": np.where(QUERIES == 3, np.nan, QUERIES)}, "lacks the query"),
        ({}, {"y": QUERIES % 3}, "No query has rows of different relevance"),
        ({}, {"y": Y - 1}, "negative relevance"),
        ({}, {"y": 100 * Y}, "past the limit of 31"),
        ({}, {"X_val": X, "y_val": Y}, "needs groups_val="),
        (
            {"validation_split": PredefinedSplit(np.arange(400) % 2)},
            {},
            "parts the rows of a query",
        ),
        ({"scoring": "r2"}, {}, "not for ranking"),
        ({"device": "cuda"}, {}, "cannot fit with loss='lambdarank'"),
    ],
)
def test_bad_input_is_named(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRanker(**parameters).fit(X, **{"y": Y, "groups": QUERIES} | arguments)


def test_queries_are_routed_in_cross_validation():
    with config_context(enable_metadata_routing=True):
        model = GradientBoostingRanker(n_estimators=10)
        model.set_fit_request(groups=True).set_score_request(groups=True)
        scores = cross_val_score(model, X, Y, cv=GroupKFold(2), params={"groups": QUERIES})
    assert scores.min() > 0.8


def test_a_rehearsal_on_few_queries_does_not_stop_at_a_lucky_round():
    y = np.random.default_rng(0).permutation(Y)
    model = GradientBoostingRanker(early_stopping=False, learning_rate=0.5)
    assert model.fit(X, y, groups=QUERIES).n_estimators_ >= 19
