"""Default models have rounded leaves, and as many runs as the user says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, regression

from stagewise import Checkpoint, GradientBoostingClassifier, GradientBoostingRegressor, load
from stagewise.defaults import sizes
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.persistence import from_bytes, to_bytes

X, LABELS = classification(600, n_classes=11)


@pytest.mark.parametrize("n_runs", [1, 3, 4, 20])
def test_a_model_of_bytes_predicts_alike_in_every_way(n_runs, tmp_path):
    model = GradientBoostingClassifier(n_runs=n_runs, learning_rate=0.5)
    model.fit(X, LABELS, callbacks=[Checkpoint(tmp_path / "fit", 3), lambda at: at.round == 5])
    forest, expected = fitted_model(model).forest("this test"), model.predict_proba(X)
    assert forest.codes.dtype == np.int8
    assert model.apply(X).size == len(X) * model.n_estimators_ * n_runs
    assert_array_equal(model.predict_proba(X[:3]), expected[:3])
    assert_array_equal(list(model.staged_predict_proba(X))[-1], expected)
    assert_array_equal(from_bytes(to_bytes(model)).predict_proba(X), expected)
    resumed = load(tmp_path / "fit").fit(X, LABELS, callbacks=[lambda at: at.round == 5])
    assert_array_equal(resumed.predict_proba(X), expected)
    scores = model.decision_function(X[:9])
    assert_allclose(scores.sum(axis=1), 0, atol=1e-12)
    assert_allclose(model.expected_value_ + model.shap_values(X[:9]).sum(axis=1), scores, atol=1e-9)


def test_the_saved_leaves_are_those_that_were_trained_with():
    model = GradientBoostingClassifier(n_runs=1, learning_rate=0.5)
    model.fit(X[:400], LABELS[:400], X_val=X[400:], y_val=LABELS[400:])
    loss = -np.log(model.predict_proba(X[400:])[np.arange(200), LABELS[400:]]).mean()
    assert loss == pytest.approx(model.history_["validation_loss"].min(), rel=1e-12)


def test_a_file_takes_a_few_bytes_for_each_leaf():
    model = GradientBoostingRegressor().fit(*regression(3000))
    assert len(to_bytes(model)) < 12 * len(fitted_model(model).forest("this test").codes)


def test_huge_leaves_do_not_round_the_others_away():
    X, y = regression(2000)
    X[:, 2] = is_huge = np.arange(2000) % 50 == 0
    model = GradientBoostingRegressor(n_runs=1).fit(
        X, y + 1e6 * is_huge, callbacks=[lambda _: True]
    )
    sizes = np.abs(fitted_model(model).forest("this test").values)
    assert sizes.min() > 0
    assert_array_equal(np.frexp(sizes)[0] * 64 % 1, 0)


def test_runs_are_refused_in_a_plain_fit():
    with pytest.raises(ValueError, match="n_runs=2 would be ignored by a plain run"):
        GradientBoostingClassifier(n_estimators=5, n_runs=2).fit(X, LABELS)


def test_a_plain_warm_start_keeps_the_scores_centred():
    model = GradientBoostingClassifier(n_runs=2, learning_rate=0.5).fit(X, LABELS)
    assert GradientBoostingClassifier(**model.params_).fit(X, LABELS).n_estimators_
    model.set_params(warm_start=True, n_runs="auto", n_estimators=model.n_estimators_ + 2)
    scores = model.fit(X, LABELS).decision_function(X)
    assert_allclose(scores.sum(axis=1), 0, atol=1e-12)


def test_a_long_table_is_sampled_by_gradient(monkeypatch, tmp_path):
    X, y = regression(6000, 12)
    bagged = GradientBoostingRegressor(n_runs=1).fit(X[:5000], y[:5000])
    monkeypatch.setattr(sizes, "_LONG", 4000)
    monkeypatch.setattr(sizes, "_SAMPLE_PER_ROOT", 20)
    model, alone = (
        GradientBoostingRegressor(n_runs=1, n_jobs=n).fit(X[:5000], y[:5000]) for n in (3, 1)
    )
    assert model.params_["subsample"] == pytest.approx(20 / 5000**0.5)
    assert model.score(X[5000:], y[5000:]) > bagged.score(X[5000:], y[5000:]) - 0.01
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), alone.predict(X))
    bounded = GradientBoostingRegressor(n_runs=1, min_samples_leaf=5).fit(X[:5000], y[:5000])
    assert bounded.params_["subsample"] == 0.7
