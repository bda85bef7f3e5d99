import numpy as np
import oracle
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import NEWTON, multilabel, regression, several
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import cross_val_predict

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

X, SIGNAL = regression(300)
Y, LABELS = several(X, SIGNAL), multilabel(X, SIGNAL)


def weights_and_means(y, seed):
    weights = np.random.default_rng(seed).uniform(1, 3, len(y))
    known = weights[:, None] * ~np.isnan(y)
    return weights, known, np.average(np.nan_to_num(y), axis=0, weights=known)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_numbers_equal_the_oracle(seed):
    X, signal = regression(70, 3, seed)
    y = several(X, signal).to_numpy()
    weights, known, means = weights_and_means(y, seed)
    units = np.sqrt(np.average(np.nan_to_num(y - means) ** 2, axis=0, weights=known))

    def derivatives(f):
        return known * np.nan_to_num(f - y) / units, known

    f = oracle.newton_boosting(X, means, derivatives, n_estimators=3, max_depth=2, units=units)
    model = GradientBoostingRegressor(**NEWTON).fit(X, y, weights)
    assert_allclose(model.predict(X) / units, f / units, atol=1e-9)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["shared", "per_class"]))
def test_labels_equal_the_oracle(seed, trees):
    X, signal = regression(70, 3, seed)
    y = multilabel(X, signal).to_numpy()
    weights, known, shares = weights_and_means(y, seed)

    def derivatives(f):
        return known * np.nan_to_num(expit(f) - y), known * expit(f) * expit(-f)

    shape = {"n_estimators": 3, "max_depth": 2, "shared": trees == "shared"}
    f = oracle.newton_boosting(X, logit(shares), derivatives, **shape)
    model = GradientBoostingClassifier(multiclass=trees, **NEWTON).fit(X, y, weights)
    # A row that lacks a tree's only label may as well lie on either side of a split.
    assert_allclose(model.predict_proba(X)[known > 0], expit(f)[known > 0], atol=1e-9)
    assert_array_equal(model.predict(X)[known > 0], f[known > 0] > 0)


def test_the_default_fits_each_target_in_its_own_unit_and_rows():
    X, signal = regression(2000)
    y = several(X, signal).assign(constant=7.0)
    y.loc[200:1500, "c"] = np.nan
    model = GradientBoostingRegressor().fit(X[:1500], y[:1500])
    predicted, known = model.predict(X[1500:]), y[1500:].notna().all(axis=1).to_numpy()
    r2 = r2_score(y[1500:][known], predicted[known], multioutput="raw_values")
    assert r2[:3].min() > 0.7
    assert_allclose(predicted[:, 3], 7)


def test_the_score_is_the_mean_of_the_targets():
    model = GradientBoostingRegressor(n_estimators=5).fit(X, Y)
    own = [
        r2_score(y[y.notna()], f[y.notna()])
        for (_, y), f in zip(Y.items(), model.predict(X).T, strict=True)
    ]
    assert model.score(X, Y) == pytest.approx(np.mean(own))


def test_targets_are_matched_by_name():
    model = GradientBoostingRegressor(n_estimators=3)
    expected = model.fit(X, Y, X_val=X, y_val=Y).history_["validation_loss"]
    for y_val in (Y[["c", "a", "b"]], Y.to_numpy(), pl.from_pandas(Y), Y.convert_dtypes()):
        assert_allclose(model.fit(X, Y, X_val=X, y_val=y_val).history_["validation_loss"], expected)


def test_a_label_that_no_row_has_is_unlikely_and_labels_may_be_sparse():
    y = sparse.csr_array(LABELS.fillna(0).assign(never=0.0).to_numpy())
    probabilities = GradientBoostingClassifier().fit(X, y).predict_proba(X)
    assert probabilities.shape == (300, 4)
    assert 0 < probabilities[:, 3].min() <= probabilities[:, 3].max() < 0.002


@pytest.mark.parametrize("scoring", ["roc_auc", "f1_micro", "accuracy"])
def test_scorers_take_two_labels(scoring):
    y = LABELS.fillna(0).astype(int)[["a", "c"]]
    model = GradientBoostingClassifier(n_estimators=4, scoring=scoring).fit(X, y, X_val=X, y_val=y)
    assert model.history_["validation_score"].max() == pytest.approx(
        get_scorer(scoring)(model, X, y)
    )


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (GradientBoostingRegressor(loss="huber"), {"y": Y}, "takes one target, but y has 3"),
        (GradientBoostingRegressor(), {"y": Y.assign(b=np.nan)}, "'b' is missing in every row"),
        (GradientBoostingRegressor(), {"y": Y.assign(b=np.inf)}, "'b'.* infinity"),
        (GradientBoostingRegressor(), {"y": Y.assign(b="text")}, "'b'.* must hold numbers"),
        (GradientBoostingRegressor(), {"y": Y, "X_val": X, "y_val": SIGNAL}, "y_val has 1 col"),
        (GradientBoostingRegressor(monotonic_cst={0: 1}), {"y": Y}, "for several targets"),
        (GradientBoostingClassifier(), {"y": 2 * LABELS}, "label of 0 or 1, but 'a' holds 2"),
        (GradientBoostingClassifier(class_weight="balanced"), {"y": LABELS}, "would be ignored"),
        (AdaBoostClassifier(), {"y": LABELS}, "1d array"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, **arguments)


def test_a_wild_cell_is_taken_as_missing():
    y = Y.copy()
    y.loc[[5, 50], "a"] = 9999
    with pytest.warns(UserWarning, match=r"2 cell.* y\['a'\], such as 9999") as caught:
        model = GradientBoostingRegressor(learning_rate=0.3).fit(X, y)
    assert caught[0].filename == __file__
    assert model.score(X, Y) > 0.8


def test_a_mostly_missing_target_keeps_up():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    truth = np.c_[X[:, 0] * X[:, 1], np.sin(2 * X[:, 2]), 2 * X[:, 3]]
    y = truth + np.random.default_rng(1).normal(0, 0.3, truth.shape)
    y[100:, 2] = np.nan
    predicted = (
        GradientBoostingRegressor(learning_rate=0.2).fit(X[:2000], y[:2000]).predict(X[2000:])
    )
    assert r2_score(truth[2000:], predicted, multioutput="raw_values").min() > 0.75


def test_probabilities_of_labels_are_cross_validated():
    model, y = GradientBoostingClassifier(n_estimators=3), LABELS.fillna(0).astype(int)
    assert cross_val_predict(model, X, y, cv=2, method="predict_proba").shape == (300, 3)
