"""Mostly zero data takes its own path through the grower, to the same model."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from stagewise import AdaBoostClassifier, GradientBoostingClassifier
from stagewise.boosting import problem


def mostly_zero(n_rows, n_features, density, n_classes):
    random = np.random.default_rng(0)
    X = np.round(random.normal(size=(n_rows, n_features)), 2)
    X[random.random(X.shape) < 0.05] = np.nan
    X[:, 1:][random.random((n_rows, n_features - 1)) > density] = 0
    signal = np.nansum(X[:, :20], axis=1) + np.isnan(X[:, 3]) + random.normal(size=n_rows)
    return X, np.digitize(signal, np.linspace(-1, 1, n_classes + 1)[1:-1])


@pytest.mark.parametrize(("n_rows", "n_features", "density"), [(500, 12, 0.3), (9000, 80, 0.1)])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (GradientBoostingClassifier(max_depth=9, max_features=0.5, subsample=0.8, max_bins=60), 2),
        (GradientBoostingClassifier(max_leaf_nodes=40, min_samples_leaf=5, max_bins=500), 9),
        (AdaBoostClassifier(max_depth=5), 6),
    ],
)
def test_dense_csr_and_stored_zeros_give_one_model(model, n_classes, n_rows, n_features, density):
    X, y = mostly_zero(n_rows, n_features, density, n_classes)
    stored_zeros = sparse.csr_matrix(np.ones_like(X))
    stored_zeros.data[:] = X.ravel()
    weights = np.linspace(1, 2, n_rows)
    model.set_params(n_estimators=5, n_jobs=3, n_iter_no_change=5)
    expected = model.fit(X, y, weights).predict_proba(X)
    for form in (sparse.csr_array(X), sparse.coo_array(X), stored_zeros):
        assert_array_equal(model.fit(form, y, weights).predict_proba(form), expected)


def test_duplicate_entries_add_up_and_the_input_is_left_alone():
    X = sparse.csr_array(([1.0, 1.0, 1.0], [0, 0, 0], [0, 2, 3]), shape=(2, 1))
    model = AdaBoostClassifier().fit(X, [1, 0])
    assert_array_equal(model.predict([[2], [1]]), [1, 0])
    assert_allclose(X.data, 1)
    assert X.nnz == 3


@pytest.mark.parametrize("n_estimators", ["auto", 5])
def test_empty_columns_cost_no_bins(n_estimators, monkeypatch):
    binned, choose = [], problem.choose_edges
    monkeypatch.setattr(
        problem, "choose_edges", lambda *given: binned.append(len(given[1])) or choose(*given)
    )
    y, rows = np.arange(200) % 2, np.arange(200)
    X = sparse.csr_array((rows + 1.0, (rows, 2**20 - 1 - y)), shape=(200, 2**20))
    assert GradientBoostingClassifier(n_estimators=n_estimators).fit(X, y).score(X, y) == 1
    assert 0 < max(binned) < 10


def test_a_short_wide_table_keeps_no_histograms():
    X = np.random.default_rng(0).standard_normal((200, 6000), np.float32)
    model = GradientBoostingClassifier(n_estimators=2).fit(X[:, :9], X[:, 0] > 0)  # compiles
    tracemalloc.start()
    model.fit(X, X[:, 0] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
