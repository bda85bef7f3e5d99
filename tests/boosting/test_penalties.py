"""L1 and the least gain, against the oracle, against LightGBM and against first principles."""

import itertools

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor, load

PLAIN = {
    "n_estimators": 3,
    "max_depth": 3,
    "learning_rate": 0.5,
    "criterion": "newton",
    "l2_regularization": 0.5,
    "min_child_weight": 0.0,
    "min_samples_leaf": 1,
    "max_delta_step": None,
    "max_leaf_nodes": None,
}
STUMP = {"n_estimators": 1, "max_depth": 1, "learning_rate": 1.0, "init": "zero"}


def table(n_rows, n_classes=0):
    random = np.random.default_rng(0)
    X = random.integers(0, 12, (n_rows, 3)).astype(float)
    y = np.sin(X[:, 0]) + X[:, 1] / 6 * (X[:, 2] > 4) + random.normal(0, 0.5, n_rows)
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // n_rows
    return X, y, random.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize(
    "changes",
    [
        {"l1_regularization": 1.5},
        {"min_split_gain": 2.5},
        {"l1_regularization": 0.7, "min_split_gain": 0.4, "max_leaf_nodes": 5},
        {"l1_regularization": 1.0, "l2_regularization": 0.0, "min_samples_leaf": 4},
        {"l1_regularization": 1.0, "min_split_gain": 0.5, "criterion": "squared_error"},
    ],
)
@pytest.mark.parametrize(
    ("n_classes", "multiclass"), [(0, None), (2, "shared"), (3, "shared"), (3, "per_class")]
)
def test_against_the_oracle(n_classes, multiclass, changes):
    X, y, weights = table(90, n_classes)
    X[::9, 1] = np.nan
    settings = PLAIN | changes | ({"multiclass": multiclass} if n_classes else {})
    kind = GradientBoostingClassifier if n_classes else GradientBoostingRegressor

    def scores(**more):
        model = kind(init="zero", **settings | more).fit(X, y, weights)
        return model.decision_function(X) if n_classes else model.predict(X)

    assert_allclose(scores(), oracle.gradient_boosting(X, y, weights, **settings), atol=1e-9)
    assert not np.allclose(scores(), scores(l1_regularization=0, min_split_gain=0))


@pytest.mark.parametrize(("n_classes", "gain"), [(0, 20), (2, 20), (3, 0)])
def test_the_units_are_lightgbms(n_classes, gain):
    """Shallow trees, since LightGBM drops a feature below a node where it gained too little."""
    lightgbm = pytest.importorskip("lightgbm")
    X, y, _ = table(6000, n_classes)
    factor = 1.5 if n_classes == 3 else 1.0
    shared = {"n_estimators": 4, "max_depth": 2, "learning_rate": 0.5, "n_jobs": 1}
    peer = (lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor)(
        **shared,
        reg_alpha=9.0,
        reg_lambda=3.0,
        min_split_gain=gain,
        min_child_samples=0,
        verbose=-1,
    )
    peer.set_params(boost_from_average=False).fit(X, y)
    ours = {"l1_regularization": 9, "l2_regularization": 3 / factor, "min_split_gain": gain}
    ours |= shared | {"init": "zero", "max_delta_step": None}
    if n_classes:
        model = GradientBoostingClassifier(**ours, multiclass="per_class").fit(X, y)
        found = model.predict_proba(X)[:, 1] if n_classes == 2 else model.predict_proba(X)
    else:
        found = GradientBoostingRegressor(**ours).fit(X, y).predict(X)
    assert_allclose(found, peer.booster_.predict(X), atol=1e-5)


@pytest.mark.parametrize(("n_classes", "factor", "rate"), [(2, 1, 0.5), (3, 2, 0.375)])
def test_the_units_are_xgboosts(n_classes, factor, rate):
    xgboost = pytest.importorskip("xgboost")
    X, y, _ = table(6000, n_classes)
    shared = {"n_estimators": 4, "max_depth": 4, "min_child_weight": 0, "n_jobs": 1}
    theirs = {"learning_rate": 0.5, "reg_alpha": 9, "reg_lambda": 3, "gamma": 6, "base_score": 0.5}
    ours = {"l1_regularization": 9, "l2_regularization": 3 / factor, "min_split_gain": 6 * factor}
    ours |= {"learning_rate": rate, "init": "zero", "multiclass": "per_class"}
    assert_allclose(
        GradientBoostingClassifier(**shared, **ours).fit(X, y).predict_proba(X),
        xgboost.XGBClassifier(**shared, **theirs).fit(X, y).predict_proba(X),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    ("loss", "of_row"),
    [("poisson", lambda y, f: np.exp(f) - y * f), ("gamma", lambda y, f: y * np.exp(-f) + f)],
)
def test_a_leaf_under_a_log_link_minimises_the_penalised_loss(loss, of_row):
    X, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.r_[np.full(10, 0.3), np.full(10, 4.0)]
    model = GradientBoostingRegressor(loss=loss, l1_regularization=2, l2_regularization=0, **STUMP)
    for own, found in zip((0.3, 4.0), model.fit(X, y).predict([[0], [1]]), strict=True):
        best = minimize_scalar(lambda f, own=own: 10 * of_row(own, f) + 2 * abs(f)).x
        assert np.log(found) == pytest.approx(best, abs=1e-6)


def test_the_best_of_all_sets_of_levels_is_found():
    random = np.random.default_rng(3)
    codes = random.integers(0, 6, 600)
    y = random.normal(size=6)[codes] + random.normal(0, 0.1, 600)
    X = pd.DataFrame({"level": pd.Categorical(codes.astype(str))})

    def steps(left):
        means = [oracle.soft_threshold(y[own].sum(), 40) / own.sum() for own in (left, ~left)]
        return np.where(left, *means)

    sets = [each for size in range(1, 6) for each in itertools.combinations(range(6), size)]
    best = max((steps(np.isin(codes, each)) for each in sets), key=lambda f: f @ f)
    model = GradientBoostingRegressor(l1_regularization=40, l2_regularization=0, **STUMP)
    assert_allclose(model.fit(X, y).predict(X), best, atol=1e-9)


def test_a_constraint_rejects_splits_in_the_wrong_direction():
    X, y = np.r_[np.zeros(2), np.ones(20)][:, None], np.r_[np.full(2, 1.2), np.ones(20)]
    free = GradientBoostingRegressor(l1_regularization=3, l2_regularization=0, **STUMP)
    X, y = np.r_[X, np.full((20, 1), 2)], np.r_[y, np.full(20, -1.0)]
    assert_allclose(free.fit(X, y).predict([[0], [2]]), [19.4 / 22, -0.85])
    assert_allclose(free.set_params(monotonic_cst=[-1]).fit(X, y).predict([[2]]), [-0.85])
    assert np.ptp(free.set_params(monotonic_cst=[1]).fit(X, y).predict(X)) == 0


def test_an_outlier_does_not_hide_the_other_rows_gains():
    X, y, _ = table(6000)
    X[0], y[0] = 99, 1e9
    settings = {"n_estimators": 1, "learning_rate": 1.0, "init": "zero", "l2_regularization": 0}
    model = GradientBoostingRegressor(**settings, l1_regularization=1, min_split_gain=1).fit(X, y)
    assert model.score(X[1:], y[1:]) > 0.5


def test_a_default_fit_obeys_and_saves_them(tmp_path):
    X, y, _ = table(300)
    model = GradientBoostingRegressor(l1_regularization=2.0, min_split_gain=5.0, n_runs=1)
    model.fit(X, y).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.dump_trees()["gain"].min() > 5 * 0.95  # gains are rounded to five bits
    assert loaded.params_["l1_regularization"] == 2.0


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingClassifier(loss="exponential", l1_regularization=1),
        GradientBoostingClassifier(loss="exponential", min_split_gain=1),
        GradientBoostingRegressor(loss="huber", criterion="squared_error", l1_regularization=1),
    ],
)
def test_a_penalty_without_effect_is_refused(model):
    with pytest.raises(ValueError, match="would be ignored"):
        model.fit(*table(40, 2))
