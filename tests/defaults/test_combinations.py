"""Pairs and triples of categories in a default fit."""

import numpy as np
import pytest
from business import grants
from numpy.testing import assert_allclose, assert_array_equal

from stagewise import GradientBoostingRegressor, load
from stagewise.data import combination_learning

X, Y = grants(4000)
X_NEW, Y_NEW = grants(500, seed=1)


def combined(model):
    columns = model.columns_
    return [name for name, made in columns["name", "features"].rows() if "combinations" in made]


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor().fit(X, Y)


def test_a_pair_is_found(model):
    assert combined(model) == ["c0", "c1"]
    assert model.score(X_NEW, Y_NEW) > 0.9


def test_a_triple_is_found():
    fitted = GradientBoostingRegressor().fit(*grants(5000, (10, 10, 10)))
    assert "target mean of c0 × c1 × c2" in fitted.dump_trees()["feature"].to_list()
    assert fitted.score(*grants(500, (10, 10, 10), seed=1)) > 0.9


@pytest.mark.parametrize("copies", [1, 3])
def test_effects_that_only_add_make_no_combination(copies):
    effects = sum(X[name].str[1:].astype(int) % 7 for name in X)
    y = effects + np.random.default_rng(0).normal(size=len(X))
    rows = np.tile(np.arange(2000), copies)
    assert not combined(GradientBoostingRegressor().fit(X.iloc[rows], y.iloc[rows]))


@pytest.mark.parametrize("bar", [{"feature_pairs": False}, {"interaction_cst": "no_interactions"}])
def test_combinations_can_be_barred(bar):
    assert not combined(GradientBoostingRegressor(learning_rate=0.5, **bar).fit(X, Y))


def test_the_commonest_keys_are_kept(monkeypatch):
    monkeypatch.setattr(combination_learning, "MOST_KEYS", 700)
    fitted = GradientBoostingRegressor(learning_rate=0.3).fit(X, Y)
    (pair,) = fitted._model.fitted.features.extractors
    assert 500 < len(pair.keys) <= 700
    assert fitted.score(X_NEW, Y_NEW) > 0.6


def test_a_row_scores_the_same_however_it_comes(model, tmp_path):
    rows = X_NEW.copy()
    rows.loc[:1, "c0"] = [None, "new"]
    expected = model.predict(rows)
    model.save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict(rows), expected)
    assert_array_equal(model.predict(rows[:5].to_dict("records")), expected[:5])


def test_explanations_credit_both_columns(model):
    values = model.shap_values(X_NEW)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X_NEW), atol=1e-12)
    assert_allclose(
        np.abs(values).mean(axis=0) / np.abs(values).sum(axis=1).mean(), [0.5, 0.5, 0], atol=0.06
    )
    assert_allclose(model.feature_importances_, [0.5, 0.5, 0], atol=0.06)


def test_a_warm_start_takes_new_levels_as_missing_in_its_old_trees():
    fitted = GradientBoostingRegressor(learning_rate=0.3, warm_start=True).fit(X, Y)
    more, target = grants(1000, (40, 40), seed=2)
    before, n_rounds = fitted.predict(more), fitted.n_estimators_
    fitted.set_params(n_estimators=n_rounds + 3, early_stopping=False).fit(more, target)
    assert_array_equal([*fitted.staged_predict(more)][n_rounds - 1], before)
