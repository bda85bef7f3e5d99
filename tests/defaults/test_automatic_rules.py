"""What "auto" becomes follows from a table's content, at the extremes too."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, named, noisy_rows, regression, rmse
from scipy import sparse
from sklearn.metrics import log_loss

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

NEW_ROWS, NEW_LABELS = noisy_rows(10_000, seed=1)  # the truth has a loss of 0.57


def loss_on_new_rows(model, **columns):
    return log_loss(NEW_LABELS, model.predict_proba(NEW_ROWS.assign(**columns)))


@pytest.mark.parametrize("parameters", [{}, {"n_estimators": 300, "early_stopping": True}])
def test_heavy_weights_do_not_let_an_identifier_leak(parameters):
    X, y = noisy_rows(2000)
    model = GradientBoostingClassifier(**parameters)
    model.fit(X.assign(id=[f"u{row}" for row in range(2000)]), y, np.full(2000, 200))
    assert loss_on_new_rows(model, id=None) < (0.63 if parameters else 0.59)
    assert model.feature_importances_[-1] == 0


@pytest.mark.parametrize("unit", [1e-6, 0.3, 200, 1e12])
@pytest.mark.parametrize("n_rows", [12, 500])
def test_the_unit_of_the_weights_changes_no_default_model(unit, n_rows):
    X, y = noisy_rows(n_rows)
    X["shop"] = (np.arange(n_rows) % 37).astype(str).astype(object) + "s"
    uneven = np.random.default_rng(0).uniform(1, 5, n_rows)
    for weights, scaled in ((None, np.full(n_rows, unit)), (uneven, unit * uneven)):
        first, second = (GradientBoostingClassifier().fit(X, y, each) for each in (weights, scaled))
        assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_penalty_that_the_user_sets_is_in_the_unit_of_the_weights():
    X, y = regression()
    model = GradientBoostingRegressor(min_child_weight=30_000).fit(X, y, np.full(300, 1000))
    assert model.dump_trees()["cover"].min() >= 30_000
    assert model.score(X, y) > 0.3


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingRegressor(n_estimators=3),
        GradientBoostingClassifier(n_estimators=3),
        AdaBoostClassifier(n_estimators=3, max_depth=6),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_rows", [1000, 6000])
def test_the_least_leaf_counts_rows(model, n_rows):
    X, y = classification(n_rows, n_classes=3)
    weights = np.random.default_rng(0).uniform(500, 1500, n_rows)
    leaves = model.set_params(min_samples_leaf=50).fit(X, y, weights).apply(X)
    assert 50 <= min(np.bincount(tree).min() for tree in leaves.T) < 70


@pytest.mark.parametrize("parameters", [{}, {"n_estimators": 300, "early_stopping": True}])
@pytest.mark.parametrize("copies", ["twice", "ten times", "resampled", "oversampled"])
def test_copies_stay_on_one_side_of_every_split(copies, parameters):
    X, y = noisy_rows(1000)
    random, every = np.random.default_rng(0), np.arange(1000)
    rows = {
        "twice": np.tile(every, 2),
        "ten times": np.repeat(every, 10),
        "resampled": random.choice(every, 3000),
        "oversampled": np.r_[every[y == 0], random.choice(every[y == 1][:150], 500)],
    }[copies]
    model = GradientBoostingClassifier(**parameters).fit(X.iloc[rows], y[rows])
    assert loss_on_new_rows(model) < (0.69 if parameters else 0.61)


@pytest.mark.parametrize("copied", [True, False])
def test_copies_leak_through_no_identifier(copied):
    """Whether a copy has its original's identifier, or one of its own."""
    X, y = noisy_rows(600)
    rows = np.r_[np.arange(600), np.repeat(np.flatnonzero(y)[:20], 30)]
    names = [f"u{each}" for each in (rows if copied else range(len(rows)))]
    model = GradientBoostingClassifier().fit(X.iloc[rows].assign(id=names), y[rows])
    assert model.feature_importances_[-1] == 0
    assert model.history_["validation_loss"].min() > 0.4


@pytest.mark.parametrize("form", ["row numbers", "a join", "float32", "whole numbers", "in order"])
def test_copies_in_other_forms(form):
    (X, y), new, model = noisy_rows(1000), NEW_ROWS, GradientBoostingClassifier()
    other = np.random.default_rng(2).normal(size=10_000)
    X, y = pd.concat([X, X.astype("f4") if form == "float32" else X]), np.tile(y, 2)
    if form == "row numbers":
        X, new = X.assign(id=np.arange(2000)), new.assign(id=np.arange(10_000) % 2000)
    elif form == "a join":
        X, new = X.assign(load=np.arange(2000) // 1000, n=other[:2000]), new.assign(load=0, n=other)
    elif form == "whole numbers":
        X, new = (1.2 * X).round(), (1.2 * new).round()
    elif form == "in order":
        model.set_params(validation_split="last")
    assert log_loss(NEW_LABELS, model.fit(X, y).predict_proba(new)) < 0.61


def test_copies_of_one_measurement_and_a_category():
    X, y = noisy_rows(1000)
    shops, rows = named(np.arange(10_000) % 40), np.tile(np.arange(1000), 2)
    model = GradientBoostingClassifier().fit(X[["a"]].assign(shop=shops[:1000]).iloc[rows], y[rows])
    assert loss_on_new_rows(model, shop=shops) < 0.63


def test_rows_of_zeros_do_not_hide_the_copies():
    random = np.random.default_rng(0)
    X = random.exponential(size=(6000, 10)) * (random.random((6000, 10)) < 0.2)
    y, rows = random.random(6000) < 0.5, random.integers(0, 1000, 2000)
    model = GradientBoostingClassifier().fit(X[rows], y[rows])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < 0.71


@pytest.mark.parametrize("n_products", [100, 300, 800])
def test_a_catalogue_with_names_and_prices_has_no_copies(n_products):
    random = np.random.default_rng(0)
    ids = named(range(n_products))
    products = pd.DataFrame({"id": ids, "name": ids + "x", "price": random.random(n_products)})
    rows, labels = random.integers(0, n_products, 2000), random.integers(0, 2, n_products)
    model = GradientBoostingClassifier().fit(products.iloc[rows], labels[rows])
    assert model.score(products.iloc[rows], labels[rows]) > 0.9


def test_rows_that_are_equal_by_chance_are_evidence():
    random = np.random.default_rng(0)
    X, chances = random.integers(0, 10, (2, 6000, 2)), random.choice([0.1, 0.9], (10, 10))
    truth = chances[X[..., 0], X[..., 1]]
    model = GradientBoostingClassifier().fit(X[0], random.random(6000) < truth[0])
    assert rmse(model.predict_proba(X[1])[:, 1], truth[1]) < 0.06


def test_draws_from_a_catalogue_are_not_copies():
    random = np.random.default_rng(0)
    products, labels = random.normal(size=(100, 4)), random.integers(0, 2, 100)
    rows = random.integers(0, 100, 3000)
    model = GradientBoostingClassifier().fit(products[rows], labels[rows])
    assert model.score(products, labels) == 1


def test_one_column_among_thousands():
    X = np.random.default_rng(0).normal(size=(1200, 5000))
    y = X[:, 7] > 0
    assert GradientBoostingClassifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.98


@pytest.mark.parametrize(
    ("shape", "signal", "noise", "most_error"),
    [
        ((4000, 160), lambda X: X[:, 3] * X[:, 90] + np.sin(3 * X[:, 150]), 0.02, 0.06),
        ((2500, 40), lambda X: np.sin(40 * X[:, 5]), 0.05, 0.1),
        ((600, 2), lambda X: np.floor(4 * X[:, 0]) + 2 * (X[:, 1] > 0.3), 0.01, 0.16),
    ],
    ids=["few columns matter", "a fast wave", "steps"],
)
def test_features_and_bins_follow_the_content(shape, signal, noise, most_error):
    random = np.random.default_rng(0)
    X, new = random.uniform(-1, 1, (2, *shape))
    model = GradientBoostingRegressor().fit(X, signal(X) + random.normal(0, noise, len(X)))
    assert rmse(model.predict(new), signal(new)) < most_error


def test_a_wave_that_no_one_split_reveals():
    X, new = np.random.default_rng(0).uniform(-1, 1, (2, 1200, 60))
    model = GradientBoostingClassifier().fit(X, np.sin(40 * X[:, 9]) > 0)
    assert model.score(new, np.sin(40 * new[:, 9]) > 0) > 0.9


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson"])
@pytest.mark.parametrize("n_outliers", [1, 6])
def test_wild_targets_do_not_hide_the_line(loss, n_outliers):
    X, new = np.random.default_rng(0).uniform(-3, 3, (2, 3000, 3))
    y = 100 + 30 * X[:, 0] + np.random.default_rng(1).normal(size=3000)
    y[:n_outliers] = 30_000
    with pytest.warns(UserWarning, match=rf"{n_outliers} row\(s\) were left out.* 30000"):
        model = GradientBoostingRegressor(loss=loss).fit(X, y)
    assert rmse(model.predict(new), 100 + 30 * new[:, 0]) < 1


@pytest.mark.filterwarnings("error")
def test_large_targets_stay_if_they_are_foretold_or_are_all_there_is():
    random = np.random.default_rng(0)
    X = random.uniform(size=(3000, 3))
    spikes = random.normal(size=3000) + 1000 * (X[:, 1] > 0.996)
    assert GradientBoostingRegressor().fit(X, spikes).predict([[0.5, 0.999, 0.5]]) > 700
    flagged, groups = np.arange(3000) < 5, np.arange(3000) // 5
    model = GradientBoostingRegressor().fit(
        np.c_[X, flagged], X[:, 0] + 1000 * flagged, groups=groups
    )
    assert model.dump_trees()["cover"].max() > 2800  # and no warning says that rows were left out
    claims = np.r_[1, 2, 5000, 9000, 20_000, np.zeros(2995)]
    total = GradientBoostingRegressor().fit(X, claims).predict(X).sum()
    assert total == pytest.approx(claims.sum(), rel=0.2)


@pytest.mark.filterwarnings("error")
def test_a_long_tail_is_not_wild():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    for seed in range(20):
        y = np.random.default_rng(seed).lognormal(0, 2, 1000) * (np.arange(1000) < 100)
        model = GradientBoostingRegressor(learning_rate=0.2, n_iter_no_change=1).fit(X, y)
        assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.3)


@pytest.mark.parametrize("n_positives", [1, 2, 4, 20])
def test_a_very_rare_class_keeps_its_share(n_positives):
    X, new = np.random.default_rng(n_positives).normal(size=(2, 20_000, 6))
    model = GradientBoostingClassifier().fit(X, np.arange(20_000) < n_positives)
    assert 0.5 < model.predict_proba(new)[:, 1].sum() / n_positives < 2


def test_a_few_dozen_noisy_rows_are_not_learnt_by_heart():
    models = [GradientBoostingClassifier().fit(*noisy_rows(60, seed)) for seed in range(2, 7)]
    assert np.mean([loss_on_new_rows(model) for model in models]) < 0.7


@pytest.mark.parametrize("split", ["auto", "last"])
def test_without_early_stopping_every_row_is_fitted_for_the_right_rounds(split):
    model = GradientBoostingClassifier(early_stopping=False, validation_split=split)
    model.fit(*noisy_rows(2000))
    assert loss_on_new_rows(model) < 0.59
    assert (model.stop_reason_, len(model.history_["round"])) == (
        "n_estimators",
        model.n_estimators_,
    )
    assert_allclose(model.dump_trees().filter(depth=0)["cover"], 2000)


def test_validation_rows_cost_no_accuracy():
    (X, y), (X_val, y_val), (new, truth) = (regression(1500, seed=seed) for seed in range(3))
    alone = GradientBoostingRegressor().fit(X, y)
    given = GradientBoostingRegressor().fit(X, y, X_val=X_val, y_val=y_val)
    assert given.apply(X).shape[2] == alone.apply(X).shape[2] == 8
    assert rmse(given.predict(new), truth) < 1.01 * rmse(alone.predict(new), truth)


def test_many_classes_make_a_model_in_proportion():
    random = np.random.default_rng(0)
    y = np.arange(2000) % 100
    X = 3 * random.normal(size=(100, 10))[y] + random.normal(size=(2000, 10))
    model = GradientBoostingClassifier().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.95
    assert len(pickle.dumps(model)) < 18e6


def test_a_pair_adds_to_its_own_columns():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.lognormal(size=(8000, 2)), columns=["debt", "income"])
    X["sex"] = random.integers(1, 3, 8000)
    y = np.log(X.debt / X.income) + random.normal(0, 0.2, 8000)
    made = GradientBoostingRegressor().fit(X, y).columns_["features"].to_list()
    assert made == [["pairs"], ["pairs"], []]
    without = GradientBoostingRegressor(feature_pairs=False).fit(X, y)
    assert without.columns_["features"].to_list() == [[], [], []]


def test_a_sparse_table_stays_sparse_beside_its_pairs(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 100)) * (random.random((2000, 100)) < 0.1)
    X[:, :2] = random.normal(size=(2000, 2))
    y, dense = X[:, 0] * X[:, 1], sparse.csr_array.toarray

    def only_narrow(matrix):
        assert matrix.shape[1] < 100
        return dense(matrix)

    expected = GradientBoostingRegressor().fit(X, y)
    monkeypatch.setattr(sparse.csr_array, "toarray", only_narrow)
    model = GradientBoostingRegressor().fit(sparse.csr_array(X), y)
    assert "pairs" in model.columns_["features"][0]
    assert_array_equal(model.predict(sparse.csr_array(X)), expected.predict(X))
