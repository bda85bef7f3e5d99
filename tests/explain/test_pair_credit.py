"""Each column of a pair is credited for its own part, as brute force over the columns finds."""

import itertools
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import Operation, join_recipes, recipe
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import adopt
from stagewise.explain.importances import column_importances

SETTINGS = {"n_estimators": 60, "max_depth": 4, "learning_rate": 0.15}


def pair(operation, first, second, d=1.0):
    return recipe(operation, first, second, c=1.0, d=d)


def with_features(model, features, schema=None):
    fitted = model._fitted._replace(features=features, schema=schema or model._fitted.schema)
    changed = clone(model)
    adopt(changed, FittedModel(fitted, type(model).__name__, model.get_params()))
    return changed


def fit_with_pairs(X, y, pairs, multiclass="auto", **settings):
    """A model that was offered these pairs, whether or not a default fit would choose them."""
    features = Features(X.shape[1], recipes=join_recipes(pairs))
    ranks = (2 * np.arange(N_QUANTILES) + 1) * len(X) // (2 * N_QUANTILES)
    features = replace(features, quantiles=np.sort(X.T[features.paired_columns])[:, ranks])
    model = (
        GradientBoostingRegressor(**SETTINGS)
        if y.dtype == float
        else GradientBoostingClassifier(**SETTINGS, multiclass=multiclass)
    )
    schema = model.set_params(**settings).fit(features.extend_few(X), y)._fitted.schema
    return with_features(model, features, replace(schema, fields=schema.fields[: X.shape[1]]))


def equal_shares(model):
    """As a model of format 1 is."""
    features = model._fitted.features
    return with_features(model, replace(features, quantiles=features.quantiles[:0]))


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def brute_force(model, rows, background):
    count, worth = rows.shape[1], {}
    for known in itertools.product([False, True], repeat=count):
        scores = scores_of(model, np.where(known, rows[:, None], background).reshape(-1, count))
        worth[known] = scores.reshape(len(rows), len(background), *scores.shape[1:]).mean(axis=1)
    by_column = [
        sum(
            (worth[(*known[:at], True, *known[at + 1 :])] - worth[known])
            / (count * math.comb(count - 1, sum(known)))
            for known in worth
            if not known[at]
        )
        for at in range(count)
    ]
    return np.stack(by_column, axis=1)


def error(values, expected):
    """Centred, since a sample of rows has a mean score of its own."""
    differences = values - expected
    return np.linalg.norm(differences - differences.mean(axis=0)) / np.linalg.norm(expected)


def loans():
    """Debt, income and sex, of which the last is noise."""
    random = np.random.default_rng(0)
    X = np.c_[random.lognormal([9, 10], [1, 0.5], (8000, 2)), random.integers(1, 3, 8000)]
    return X, np.log(X[:, 0] / X[:, 1]) + random.normal(0, 0.3, 8000)


def cases():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    a, b, c = X.T
    gaps = np.where(np.random.default_rng(1).random(X.shape) < 0.15, np.nan, X)
    plus, minus = pair(Operation.SUM, 0, 1), pair(Operation.SUM, 0, 1, -1)
    ratios = [pair(Operation.RATIO, 0, 1), pair(Operation.RATIO, 0, 2)]
    classes = np.argmax([a + b, a - b, c], axis=0)
    return {
        "log(debt / income)": (*loans(), ratios),
        "tanh(a − b) + c / 3": (X, np.tanh(a - b) + c / 3, [minus]),
        "tanh(a + b / 10)": (X, np.tanh(a + b / 10), [pair(Operation.SUM, 0, 1, 0.1)]),
        "a · (b + 3)": (X + np.array([0, 3, 0]), a * (b + 3), [pair(Operation.PRODUCT, 0, 1)]),
        "tanh(a − b), with gaps": (gaps, np.tanh(a - b), [minus]),
        "three classes": (X, classes, [plus, minus], "shared"),
        "three classes, a tree for each": (X, classes, [plus, minus], "per_class"),
        "sign(c) · (a + b)": (X, np.sign(c) * (a + b), [plus]),
    }


@pytest.mark.parametrize("name", cases())
def test_values_agree_with_brute_force(name):
    X, *rest = cases()[name]
    model, rows = fit_with_pairs(X, *rest), X[:100]
    values, expected = model.shap_values(rows), brute_force(model, rows, X[-400:])
    ours, halves = error(values, expected), error(equal_shares(model).shap_values(rows), expected)
    assert ours < (0.4 if name.startswith("sign") else 0.15)
    assert ours < halves
    assert_allclose(values.sum(axis=1) + model.expected_value_, scores_of(model, rows), atol=1e-9)


def test_a_noise_column_is_not_blamed_for_its_partner():
    X, signal = loans()
    y = np.random.default_rng(1).logistic(size=len(X)) < 2 * (signal + 1)
    model, rows = fit_with_pairs(X, y, [pair(Operation.RATIO, 0, 2)], max_features=0.5), X[:500]
    ours, halves, expected = (
        np.corrcoef(values[:, 2], np.log(rows[:, 0]))[0, 1]
        for values in (
            model.shap_values(rows),
            equal_shares(model).shap_values(rows),
            brute_force(model, rows, X[-200:]),
        )
    )
    assert ours == pytest.approx(expected, abs=0.15)
    assert halves > 0.7


def test_importances_follow_each_columns_part():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    model = fit_with_pairs(X, X[:, 0] + X[:, 2] / 3, [pair(Operation.SUM, 0, 2, 1 / 3)])
    assert_allclose(column_importances(model._fitted), [0.9, 0, 0.1], atol=0.03)
    assert_allclose(column_importances(equal_shares(model)._fitted), [0.5, 0, 0.5], atol=0.03)


def test_a_row_does_not_depend_on_its_batch():
    X, y, pairs = cases()["tanh(a − b), with gaps"]
    model, rows = fit_with_pairs(X, y, pairs), np.tile(X, (6, 1))
    rows[-3:] = [[np.inf, 1, 0], [-np.inf, -np.inf, 0], [1e300, np.nan, 0]]
    values = model.set_params(n_jobs=2).shap_values(rows)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(rows), atol=1e-9)
    for at in (0, 7, 17_000, -3, -2, -1):
        assert_array_equal(model.shap_values(rows[[at]])[0], values[at])


def test_a_wide_sparse_matrix_stays_sparse():
    X = np.zeros((300, 10_000))
    X[:, [5, 9000]] = np.random.default_rng(0).normal(size=(300, 2))
    model = fit_with_pairs(X, X[:, 5] + X[:, 9000] / 3, [pair(Operation.SUM, 5, 9000, 1 / 3)])
    stored, expected = sparse.csr_array(X), model.shap_values(X)
    model.shap_values(stored[:30])  # compiles
    tracemalloc.start()
    values = model.shap_values(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes + X.nbytes / 4
    assert_array_equal(values, expected)
