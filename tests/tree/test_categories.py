"""Trees know which level a row has, and learn no row's label through it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import STUMP, named, rmse
from sklearn.metrics import mean_poisson_deviance

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)
from stagewise.model.sieve import MOST_SIFTED_SPLITS


@pytest.mark.parametrize(
    ("n_levels", "n_classes", "rows_per_level"),
    [(100, 20, 20), (50, 50, 20), (150, 150, 5), (900, 12, 4)],
)
def test_a_class_that_follows_from_the_level(n_levels, n_classes, rows_per_level):
    levels = np.random.default_rng(0).permutation(n_levels * rows_per_level) % n_levels
    X, y = pd.DataFrame({"product": named(levels)}), levels % n_classes
    assert GradientBoostingClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("n_shops", "n_rows", "most_error"), [(40, 4000, 0.16), (200, 10_000, 0.17), (600, 9000, 0.4)]
)
def test_a_slope_for_each_level(n_shops, n_rows, most_error):
    random = np.random.default_rng(0)
    shops, x = random.integers(0, n_shops, 2 * n_rows), random.normal(size=2 * n_rows)
    X, y = pd.DataFrame({"shop": named(shops), "x": x}), (shops % 2 * 2 - 1) * x
    model = GradientBoostingRegressor().fit(X[:n_rows], y[:n_rows])
    assert rmse(model.predict(X[n_rows:]), y[n_rows:]) < most_error


def test_two_categories_that_matter_only_together():
    origins, destinations = np.tile(np.indices((6, 6)).reshape(2, -1), 20)
    X = pd.DataFrame({"from": named(origins), "to": named(destinations)})
    y = origins == destinations
    assert GradientBoostingClassifier().fit(X, y).score(X, y) == 1


@given(st.integers(0, 2**32 - 1), st.integers(5, 9))
def test_a_stump_finds_the_set_of_least_error(seed, n_levels):
    random = np.random.default_rng(seed)
    levels = np.arange(90) % n_levels
    y, weights = random.random(90) < random.random(n_levels)[levels], random.uniform(1, 3, 90)
    y[:2] = True, False
    model = AdaBoostClassifier(n_estimators=1).fit(named(levels)[:, None], y, weights)
    sets = np.array(list(itertools.product([False, True], repeat=n_levels)))
    least = ((sets[:, levels] != y) @ weights).min() / weights.sum()
    assert model.estimator_errors_[0] == pytest.approx(least)


@given(st.integers(0, 2**32 - 1), st.integers(5, 9))
def test_a_stump_finds_the_set_of_least_squares(seed, n_levels):
    random = np.random.default_rng(seed)
    levels = np.r_[np.arange(n_levels), random.integers(0, n_levels, 60)]
    X, y = named(levels)[:, None], random.normal(size=len(levels))
    predicted = GradientBoostingRegressor(**STUMP).fit(X, y).predict(X)
    sides = np.array(list(itertools.product([False, True], repeat=n_levels)))[1:-1, levels]
    least = min(sum(y[rows].var() * rows.sum() for rows in (left, ~left)) for left in sides)
    assert np.sum((predicted - y) ** 2) == pytest.approx(least)


@pytest.mark.parametrize("n_levels", [30, 200, 1000])
def test_noise_among_the_levels_is_not_learnt(n_levels):
    errors = []
    for random in map(np.random.default_rng, range(3)):
        X = pd.DataFrame({"x": random.normal(size=10_000)})
        X["noise"], y = (
            named(random.integers(0, n_levels, 10_000)),
            X.x + random.normal(size=10_000),
        )
        model = GradientBoostingRegressor().fit(X[:5000], y[:5000])
        errors.append(rmse(model.predict(X[5000:]), X.x[5000:]))
        assert model.history_["validation_loss"].min() > 0.45
    assert np.mean(errors) < 0.2
    assert max(errors) < 0.25  # LightGBM has 0.28 and more


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 30},
        {"n_estimators": 30, "max_bins": 1000},
        {"n_estimators": 1, "max_depth": None, "l2_regularization": 0},
    ],
    ids=["sifted", "two-byte bins", "walked"],
)
def test_every_way_of_routing_follows_the_sets(parameters, tmp_path):
    random = np.random.default_rng(0)
    shops, x = random.integers(0, 255, 9000), random.normal(size=9000)
    X = pd.DataFrame({"shop": np.where(shops, named(shops), None), "x": x})
    y = random.normal(size=255)[shops] * (1 + x) + random.normal(size=9000)
    first, second = (GradientBoostingRegressor(n_jobs=n, **parameters).fit(X, y) for n in (1, 3))
    forest, batch = first._fitted.result.model, first.predict(X)
    assert len(forest.level_sets) > 20
    assert (len(forest.splits) > MOST_SIFTED_SPLITS) == ("max_depth" in parameters)
    assert np.mean((batch - y) ** 2) / 2 == pytest.approx(first.history_["train_loss"][-1])
    assert_array_equal(
        [first.predict([each])[0] for each in X[:300].to_dict("records")], batch[:300]
    )
    assert_array_equal(list(first.staged_predict(X))[-1], batch)
    second.save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict(X), batch)


@pytest.mark.parametrize("n_rows", [1500, 9000])
def test_level_statistics_respect_the_offset(n_rows):
    random = np.random.default_rng(0)
    fleets = random.integers(0, 150, 2 * n_rows)
    exposures, rates = random.lognormal(0, 1.5, 150)[fleets], random.lognormal(0, 0.5, 150)[fleets]
    X, claims = pd.DataFrame({"fleet": named(fleets)}), random.poisson(exposures * rates)
    old, new, model = slice(n_rows), slice(n_rows, None), GradientBoostingRegressor(loss="poisson")
    model.fit(X[old], claims[old], offset=np.log(exposures[old]))
    by_offset = model.predict(X[new], offset=np.log(exposures[new]))
    model.fit(X[old], (claims / exposures)[old], exposures[old])
    by_weight = model.predict(X[new]) * exposures[new]
    deviances = [mean_poisson_deviance(claims[new], each) for each in (by_offset, by_weight)]
    assert deviances[0] < min(1.02 * deviances[1], 1.1)


def test_a_class_offset_is_not_taken_for_the_effect_of_a_level():
    random = np.random.default_rng(0)
    shops = random.integers(0, 800, 16_000)
    offset, effects = 2 * random.normal(size=800)[shops], random.normal(size=800)[shops]
    X, y = named(shops)[:, None], offset + effects + random.logistic(size=16_000) > 0
    model = GradientBoostingClassifier().fit(X[:8000], y[:8000], offset=offset[:8000])
    assert np.corrcoef(model.decision_function(X[8000:], offset=0), effects[8000:])[0, 1] > 0.65


@pytest.mark.parametrize("n_estimators", ["auto", 50])
def test_the_order_of_a_category_can_be_constrained(n_estimators):
    random, order = np.random.default_rng(0), ["XS", "S", "M", "L", "XL", "XXL"]
    ranks = random.choice([0, 1, 2, 4, 5], 1000)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(ranks, order, ordered=True)})
    y = ranks - 2.5 * (ranks == 2) + random.normal(size=1000)
    model = GradientBoostingRegressor(n_estimators=n_estimators, monotonic_cst={"size": 1})
    predicted = model.fit(X, y).predict(pd.DataFrame({"size": order}))
    assert (np.diff(predicted) >= 0).all()
    assert_allclose(predicted[-2:], [4, 5], atol=0.2)


@pytest.mark.parametrize("n_estimators", ["auto", 100])
def test_lone_or_light_levels_do_not_hide_the_others(n_estimators):
    model = GradientBoostingRegressor(n_estimators=n_estimators)
    lone, light = np.r_[np.arange(120) % 4, 4:11], np.arange(200) % 12
    for levels, weights in ((lone, None), (light, np.where(light < 2, 100, 1))):
        X = named(levels)[:, None]
        assert model.fit(X, levels, weights).score(X, levels) > 0.9


def test_a_tree_for_one_class_splits_on_only_that_class_s_share_of_rare_levels():
    random = np.random.default_rng(0)
    levels = random.integers(0, 600, 4000)
    labels = np.minimum(levels % 7, 3)  # the last class is the commonest
    X = pd.DataFrame({"level": pd.Categorical(levels), "noise": random.normal(size=4000)})
    model = GradientBoostingClassifier(n_estimators=10, multiclass="per_class")
    assert model.fit(X[:3000], labels[:3000]).score(X[3000:], labels[3000:]) > 0.9
    fitted = model._fitted
    for number in range(8):
        used = fitted.features.classes[fitted.result.model.tree(number).splits["feature"]]
        assert set(used) - {-1} == {number % 4}
