"""`importances` agrees with counting the dump's splits, and with shuffling the user's own table."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from business import embedded, grants, reviews, sales
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, customers, graded, lifetimes, multilabel, regression, several
from scipy import sparse
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from test_pair_credit import Operation, fit_with_pairs, pair

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
)

FRAME, SIGNAL = customers(400)
GRADES, QUERIES = graded(SIGNAL)
WEIGHTS = np.random.default_rng(0).choice([1, 2.5], len(FRAME))
TASKS = {
    "squares": (GradientBoostingRegressor(), {"y": SIGNAL, "offset": FRAME.age / 50}),
    "poisson": (GradientBoostingRegressor(loss="poisson"), {"y": GRADES}),
    "quantiles": (GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9]), {"y": SIGNAL}),
    "normal": (GradientBoostingRegressor(loss="normal"), {"y": SIGNAL}),
    "classes": (GradientBoostingClassifier(class_weight="balanced"), {"y": GRADES.astype(str)}),
    "adaboost": (AdaBoostClassifier(), {"y": SIGNAL > 0}),
    "samme": (AdaBoostClassifier(max_depth=2), {"y": GRADES}),
    "ranking": (GradientBoostingRanker(), {"y": GRADES, "groups": QUERIES}),
    "cox": (GradientBoostingSurvival(), {"y": lifetimes(SIGNAL)}),
    "aft": (GradientBoostingSurvival(loss="aft"), {"y": lifetimes(SIGNAL).round(1)}),
    "numbers": (GradientBoostingRegressor(), {"y": several(FRAME, SIGNAL)}),
    "labels": (GradientBoostingClassifier(), {"y": multilabel(FRAME, SIGNAL)}),
}


def shuffled(frame, name, order):
    return frame.assign(**{name: frame[name].array[order]})


def rises(model, frame, loss, n_repeats=1):
    random = np.random.default_rng(model._model.settings.random_state)
    orders = [random.permutation(len(frame)) for _ in range(n_repeats)]
    losses = [[loss(shuffled(frame, name, order)) for name in frame] for order in orders]
    return np.mean(losses, axis=0) - loss(frame)


@pytest.mark.parametrize("task", TASKS)
def test_permutation_is_the_rise_in_the_validation_loss(task):
    estimator, arguments = TASKS[task]
    arguments = arguments | {"sample_weight": WEIGHTS}
    model = clone(estimator).set_params(n_estimators=6, early_stopping=False)

    def validation_loss(frame):
        held_out = {f"{name}_val": value for name, value in arguments.items()}
        return model.fit(FRAME, **arguments, X_val=frame, **held_out).history_["validation_loss"][
            -1
        ]

    validation_loss(FRAME)
    found = model.importances("permutation", FRAME, **arguments, n_repeats=1)
    assert found.max() > 0
    assert_allclose(found, rises(model, FRAME, validation_loss), atol=1e-12)
    assert_array_equal(model.importances("gain"), model.feature_importances_)
    assert model.importances("split").sum() == pytest.approx(model.dump_trees()["gain"].count())


def derived_features():
    X, _ = regression(1000, 3)
    return {
        "pairs": (pd.DataFrame(X).add_prefix("x"), np.sign(X[:, 0] - X[:, 2])),
        "combinations": grants(2000, (15, 15)),
        "fit to words": reviews(500),
        "linear fit": embedded(400, 16),
        "linear trend": sales("trend")[:2],
    }


@pytest.mark.parametrize("kind", derived_features())
def test_derived_features_follow_their_shuffled_column(kind):
    X, y = derived_features()[kind]
    model = GradientBoostingRegressor(learning_rate=0.6, n_runs=1).fit(X, y)
    assert kind in model.columns_["features"][0]
    weights = np.arange(len(y)) % 3  # rows of no weight take no part
    kept = weights > 0

    def loss(frame):
        return mean_squared_error(y[kept], model.predict(frame), sample_weight=weights[kept]) / 2

    found = model.importances("permutation", X, y, weights, n_repeats=2)
    assert_allclose(found, rises(model, X[kept], loss, 2), rtol=1e-9, atol=1e-12)
    assert model.importances("split").sum() == pytest.approx(model.dump_trees()["gain"].count())


def test_a_default_normal_model_is_judged_at_its_own_spreads():
    model = GradientBoostingRegressor(loss="normal", learning_rate=0.6, offset_column="spend")
    X = FRAME.assign(spend=np.log(FRAME.spend).fillna(3))
    model.fit(X, SIGNAL)

    def loss(frame):
        distribution = model.predict_distribution(frame)
        return -norm.logpdf(SIGNAL, distribution.mean(), distribution.std()).mean()

    assert_allclose(model.importances("permutation", X, SIGNAL), rises(model, X, loss, 5))


def test_arrays_and_sparse_tables_agree_and_are_left_as_they_were():
    X, y = classification()
    X = np.c_[np.where(X > 0, X, 0), np.zeros(len(X))]
    model = fit_with_pairs(X, y, [pair(Operation.SUM, 0, 1)], n_estimators=10)
    frame, stored = pd.DataFrame(X.copy()).add_prefix("x"), sparse.csr_array(X)
    expected = rises(model, frame, lambda own: log_loss(y, model.predict_proba(own.values)), 5)
    assert expected[-1] == pytest.approx(0, abs=1e-15)
    for table in (X, stored):
        assert_allclose(model.importances("permutation", table, y), expected, atol=1e-12)
    assert_array_equal(X, frame)
    assert_array_equal(stored.toarray(), frame)


def test_splits_are_counted_by_column():
    model = GradientBoostingRegressor(n_estimators=10).fit(FRAME, SIGNAL)
    features = model.dump_trees()["feature"].drop_nulls()
    assert features.n_unique() > FRAME.shape[1]
    expected = [features.str.contains(rf"\b{name}\b").sum() for name in FRAME]
    assert_array_equal(model.importances("split"), expected)


def test_a_weak_learner_from_outside_has_only_a_permutation():
    X, y = classification()
    model = AdaBoostClassifier(LogisticRegression(), n_estimators=3).fit(X, y)
    assert model.importances("permutation", X, y).argmax() == 0
    with pytest.raises(ValueError, match="needs the built-in trees"):
        model.importances("split")
    with pytest.raises(ValueError, match=r"LogisticRegression.* Use 'permutation'"):
        model.importances("gain")


X, Y = classification(40)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("weight", {}, "must be 'gain', 'split' or 'permutation'; got 'weight'"),
        ("gain", {"X": X}, "X is ignored by kind='gain'"),
        ("split", {"n_repeats": 2}, "n_repeats is ignored"),
        ("permutation", {"X": X}, "needs X and y"),
        ("permutation", {"X": X, "y": Y, "n_repeats": 0}, "at least 1"),
        ("permutation", {"X": X, "y": Y[1:]}, "39 values for 40 rows"),
        ("permutation", {"X": X, "y": Y + 1}, "2, which is not a class of the fitted model"),
        ("permutation", {"X": X, "y": Y, "groups": Y}, "groups is ignored"),
        ("permutation", {"X": X, "y": Y, "sample_weight": -Y}, "negative weight"),
        ("permutation", {"X": X, "y": Y}, "needs offset="),
        ("permutation", {"X": X[:1], "y": Y[:1]}, "at least two rows"),
        ("permutation", {"X": da.from_array(X), "y": Y}, "needs X in memory"),
    ],
)
def test_bad_arguments(kind, arguments, message):
    model = GradientBoostingClassifier(n_estimators=1).fit(X, Y, offset=X[:, 0])
    with pytest.raises(ValueError, match=message):
        model.importances(kind, **arguments)
