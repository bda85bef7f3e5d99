import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import regression
from scipy import sparse

from stagewise import GradientBoostingRegressor

X, _ = regression(6000, 40)
X = X.round(1)
Y = X.sum(axis=1)


def features_by_tree(model):
    nodes = model.dump_trees().drop_nulls("feature")
    return [{int(name[1:]) for name in own["feature"]} for own in nodes.partition_by("tree")]


@pytest.mark.parametrize(("wanted", "count"), [(0.3, 12), (1, 1), (0.9, 36)])
def test_a_tree_is_the_best_on_the_features_that_it_draws(wanted, count):
    settings = {"n_estimators": 1, "max_depth": 9}
    model = GradientBoostingRegressor(max_features_per_tree=wanted, **settings).fit(X, Y)
    (used,) = map(sorted, features_by_tree(model))
    assert len(used) == count
    alone = GradientBoostingRegressor(**settings).fit(X[:, used], Y)
    assert_array_equal(model.predict(X), alone.predict(X[:, used]))


def test_each_tree_draws_anew_whatever_the_layout():
    table = np.where(X > 1, X, 0)
    model = GradientBoostingRegressor(n_estimators=30, max_features_per_tree=0.25, subsample=0.5)
    expected = model.fit(table, Y).predict(table)
    assert max(map(len, used := features_by_tree(model))) == 10
    assert len(set().union(*used)) == 40
    assert_array_equal(model.fit(sparse.csr_array(table), Y).predict(table), expected)


@pytest.mark.parametrize("max_bins", [255, 700])
@pytest.mark.parametrize("count", [1, 3, 8, 13])
def test_a_tree_of_some_features_is_the_tree_of_those_alone(count, max_bins):
    X = np.random.default_rng(0).normal(size=(9000, 27))
    plain = {"n_estimators": 1, "max_depth": 7, "max_bins": max_bins}
    drawn = GradientBoostingRegressor(max_features_per_tree=count, **plain).fit(X, X.sum(axis=1))
    used = np.flatnonzero(drawn.feature_importances_)
    alone = GradientBoostingRegressor(**plain).fit(X[:, used], X.sum(axis=1))
    assert len(used) == count
    assert np.array_equal(drawn.predict(X), alone.predict(X[:, used]))
