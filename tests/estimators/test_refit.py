"""`refit` keeps the splits, and fits the leaves to new rows."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from stagewise import AdaBoostClassifier as Ada
from stagewise import GradientBoostingClassifier as Classifier
from stagewise import GradientBoostingRanker as Ranker
from stagewise import GradientBoostingRegressor as Regressor
from stagewise import GradientBoostingSurvival as Survival
from stagewise import load

SHORT = {"n_estimators": 6, "max_depth": 3}


def table(seed, n_rows=300, noise=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    y = X[:, 0] + np.abs(X[:, 1]) + random.normal(0, noise, n_rows)
    X[::11, 2] = np.nan
    return X, y


def scores(model, X, **options):
    return getattr(model, "decision_function", model.predict)(X, **options)


X, Y = table(0)
NEW_X, NEW_Y = table(1)
GRADES, QUERIES = np.digitize(Y, [0.3, 1.3]), np.arange(len(Y)) // 10
LIVES = {"time": np.exp(-Y), "event": np.arange(len(Y)) % 4 > 0}


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Regressor(**SHORT, subsample=0.6, l1_regularization=0.5, monotonic_cst=[1, 0, 0]), Y),
        (Regressor(**SHORT, loss="quantile", quantile=[0.2, 0.8]), Y),
        (Regressor(**SHORT, loss="huber"), Y),
        (Regressor(**SHORT, loss="poisson"), np.exp(Y)),
        (Regressor(**SHORT, loss="normal"), Y),
        (Regressor(**SHORT), np.c_[Y, 100 * X[:, 1]]),
        (Classifier(**SHORT, class_weight="balanced"), GRADES),
        (Classifier(**SHORT, multiclass="per_class"), GRADES),
        (Classifier(**SHORT, loss="exponential"), Y > 1),
        (Ada(**SHORT), GRADES),
        (Ada(**SHORT, algorithm="real"), GRADES),
        (Ranker(**SHORT), GRADES),
        (Survival(**SHORT), LIVES),
    ],
)
def test_the_same_rows_give_the_same_model_and_a_few_give_a_sound_one(model, y, tmp_path):
    before = scores(model.fit(X, y, groups=QUERIES), X)
    leaves, losses = model.apply(NEW_X), model.history_["train_loss"]
    assert_allclose(scores(model.refit(X, y, groups=QUERIES), X), before, atol=1e-12)
    assert_allclose(model.history_["train_loss"], losses)

    few = {name: each[:6] for name, each in y.items()} if isinstance(y, dict) else y[:6]
    model.refit(X[:6], few, groups=QUERIES[:6]).save(tmp_path / "model")
    after = scores(load(tmp_path / "model"), X)
    assert np.isfinite(after).all()
    assert not np.allclose(after, before)
    assert_array_equal(model.apply(NEW_X), leaves[:, : model.n_estimators_])


@pytest.mark.parametrize("decay_rate", [0.0, 0.7])
def test_against_newton_steps_written_out(decay_rate):
    """So few rows leave some leaves empty."""
    model = Classifier(n_estimators=5, max_depth=4, learning_rate=0.5).fit(X, Y > 1, offset=X[:, 0])
    old = model.dump_trees().drop_nulls("leaf").sort("tree", "leaf")
    rows, y, weights = NEW_X[:25], NEW_Y[:25] > 0.5, np.linspace(1, 2, 25)
    start = Classifier(n_estimators=1, learning_rate=1e-12).fit(rows, y, weights, offset=rows[:, 0])
    start = start.decision_function(rows[:1], offset=0)
    first = old.filter(tree=0)["value"].to_numpy()[model.apply(X[:1])[0, 0]]
    old_start = model.decision_function(X[:1], offset=0, n_rounds=1) - first
    start = decay_rate * old_start + (1 - decay_rate) * start
    f, elsewhere = start + rows[:, 0], np.repeat(start, len(X))
    for tree, (own, others) in enumerate(zip(model.apply(rows).T, model.apply(X).T, strict=True)):
        values, p = old.filter(tree=tree)["value"].to_numpy().copy(), expit(f)
        for leaf in np.unique(own):
            w = weights * (own == leaf)
            step = np.clip(w @ (y - p) / (w @ (p * (1 - p)) + 1), -3, 3)
            values[leaf] = decay_rate * values[leaf] + (1 - decay_rate) * 0.5 * step
        f, elsewhere = f + values[own], elsewhere + values[others]
    model.refit(rows, y, weights, offset=rows[:, 0], decay_rate=decay_rate)
    assert_allclose(model.decision_function(X, offset=0), elsewhere, atol=1e-8)


def test_it_agrees_with_lightgbm():
    lightgbm = pytest.importorskip("lightgbm")
    rows, new = (np.nan_to_num(each).clip(-2, 2).round() for each in (X, NEW_X))
    shared = {"n_estimators": 5, "max_depth": 2, "learning_rate": 0.5, "n_jobs": 1}
    peer = lightgbm.LGBMRegressor(
        **shared, min_child_samples=1, boost_from_average=False, verbose=-1
    )
    expected = peer.fit(rows, Y).booster_.refit(new, 2 * NEW_Y, decay_rate=0.9).predict(rows)
    model = Regressor(**shared, l2_regularization=0, init="zero").fit(rows, Y)
    assert_allclose(model.refit(new, 2 * NEW_Y, decay_rate=0.9).predict(rows), expected, atol=1e-6)


def test_a_default_regressor_is_calibrated_again():
    model = Regressor(n_runs=2, metrics="mae").fit(*table(0, 600))
    (rows, y), (test, truth) = table(1, 3000, noise=1.5), table(2, 3000, noise=1.5)
    model.refit(rows, y + 5)
    low, high = model.predict_interval(test, 0.8).T
    assert 0.76 < np.mean((low <= truth + 5) & (truth + 5 <= high)) < 0.85
    assert abs(np.mean(model.predict(test) - truth - 5)) < 0.15
    assert model.stop_reason_ == "refit"
    assert "refit" in model._repr_html_()
    assert len(model.history_["round"]) == model.n_estimators_
    assert 1 < model.history_["train_mae"][-1] < model.history_["validation_mae"][-1] * 1.1 < 1.6
    with pytest.raises(ValueError, match="refit needs 16 distinct rows"):
        model.refit(rows[:9], y[:9])


def test_a_default_models_spread_follows_the_new_noise():
    model = Regressor(loss="normal", n_runs=1).fit(X, Y).refit(*table(1, 2000, noise=2))
    assert model.predict_distribution(X).std().mean() == pytest.approx(2, rel=0.15)


def test_a_default_model_of_classes_keeps_its_runs_and_its_bytes(tmp_path):
    def frame(rows):
        return pd.DataFrame({"a": np.digitize(rows[:, 0], [-1, 0, 1]).astype(str), "b": rows[:, 1]})

    model = Classifier(n_runs=2).fit(frame(X), GRADES)
    rows, swapped = frame(NEW_X), 2 - np.digitize(NEW_Y, [0.3, 1.3])
    rows.loc[0, "a"] = "unseen"
    leaves, accuracy = model.apply(rows), model.score(rows, 2 - swapped)
    model.refit(rows, swapped).save(tmp_path / "model")
    assert_array_equal(model.apply(rows), leaves)
    assert model.score(frame(X), 2 - GRADES) > accuracy - 0.05
    assert model._fitted.result.model.codes.dtype == np.int8
    assert_array_equal(load(tmp_path / "model").predict_proba(rows), model.predict_proba(rows))
    assert model.refit(rows[swapped > 0], swapped[swapped > 0]).predict(rows).min() == 1


def test_a_trend_stays_and_is_counted_once():
    days = np.arange(900)
    frame = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y = days / 10 + np.random.default_rng(0).normal(size=900)
    model = Regressor(n_runs=1, validation_split="last").fit(frame[:600], y[:600])
    assert model._fitted.features.trend
    model.refit(frame[600:800], y[600:800] + 20)
    assert np.abs(model.predict(frame[800:]) - y[800:] - 20).mean() < 2


def test_survival_curves_follow_the_new_times():
    model = Survival(**SHORT).fit(X, LIVES)
    before = model.predict_survival(X, [1.0])
    model.refit(X, LIVES | {"time": 10 * LIVES["time"]})
    assert_allclose(model.predict_survival(X, [10.0]), before)


def test_constraints_hold_against_the_new_rows():
    rows = sparse.csr_array(np.nan_to_num(NEW_X))
    model = Regressor(**SHORT, monotonic_cst=[1, 0, 0]).fit(X, Y).refit(rows, -NEW_Y)
    assert (np.diff(model.predict(np.c_[np.linspace(-3, 3, 50), np.zeros((50, 2))])) >= 0).all()


def test_it_obeys_what_shapes_leaves_and_refuses_what_it_would_ignore():
    model = Regressor(**SHORT).fit(X, Y)
    flat = copy.deepcopy(model).set_params(l1_regularization=1e9).refit(NEW_X, NEW_Y)
    assert np.median(flat.predict(NEW_X)) == pytest.approx(NEW_Y.mean())
    with pytest.raises(ValueError, match="max_depth has changed since fit"):
        model.set_params(max_depth=2).refit(X, Y)


def test_what_cannot_be_refitted():
    with pytest.raises(NotFittedError):
        Regressor().refit(X, Y)
    with pytest.raises(ValueError, match="decay_rate must be a number in"):
        Regressor(**SHORT).fit(X, Y).refit(X, Y, decay_rate=1.5)
    with pytest.raises(ValueError, match="refit needs offset="):
        Regressor(**SHORT).fit(X, Y, offset=Y / 2).refit(X, Y)
    with pytest.raises(ValueError, match="cannot be blended"):
        Ada(**SHORT).fit(X, GRADES).refit(X, GRADES, decay_rate=0.5)
    with pytest.raises(ValueError, match="not a class of the fitted model"):
        Ada(**SHORT).fit(X, GRADES).refit(X, GRADES + 1)
    with pytest.raises(ValueError, match="refit needs the built-in trees"):
        Ada(DecisionTreeClassifier(max_depth=1), n_estimators=2).fit(X, GRADES).refit(X, GRADES)
    model = Regressor(n_runs=2).fit(X, Y)
    model.set_params(warm_start=True, n_runs="auto", n_estimators=model.n_estimators_ + 1).fit(X, Y)
    with pytest.raises(ValueError, match="to which warm_start has added"):
        model.refit(X, Y)
