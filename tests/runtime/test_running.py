"""Threads, forks and signals."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import classification, regression
from scipy import sparse

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.runtime.team import Team, thread_count, thread_limit


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (AdaBoostClassifier(max_depth=3), 4),
        (GradientBoostingClassifier(max_depth=9, max_features=0.5), 2),
        (GradientBoostingClassifier(max_leaf_nodes=90), 5),
        (GradientBoostingClassifier(multiclass="per_class", max_features=0.5), 5),
    ],
)
def test_any_number_of_threads_gives_the_same_model(model, n_classes):
    X, y = classification(20_000, 20, n_classes)
    X[:, 19] = X[:, 0]
    X[::9, 1] = np.nan
    model.set_params(n_estimators=6, subsample=0.5, n_iter_no_change=3)
    first, *others = (
        (
            model.set_params(n_jobs=n_jobs).fit(X, y).predict_proba(X),
            model.history_["validation_loss"],
        )
        for n_jobs in (1, 2, 3, 7)
    )
    for probabilities, losses in others:
        assert_array_equal(probabilities, first[0])
        assert_array_equal(losses, first[1])


@pytest.mark.parametrize("outlier", [3000, 5000, 8000, 12_000, 20_000])
def test_expanding_ahead_does_not_change_when_lanes_go_wide(outlier):
    X, y = regression(6000, 20)
    y[0] = outlier
    one, eight = (
        GradientBoostingRegressor(n_estimators=12, max_leaf_nodes=255, n_jobs=n)
        .fit(X, y)
        .predict(X)
        for n in (1, 8)
    )
    assert_array_equal(one, eight)


def test_trees_side_by_side_go_wide_as_they_do_in_turn():
    X, y = classification(9000, 6, 5)
    model = GradientBoostingClassifier(
        multiclass="per_class", n_estimators=12, learning_rate=1.0, l2_regularization=0
    )
    y[X[:, 2] > 0] = 0  # soon fitted so well that rounding hides what is left to gain there
    one, three = (model.set_params(n_jobs=n).fit(X, y).decision_function(X) for n in (1, 3))
    assert model._fitted.result.records["wide_until"].any()
    assert_array_equal(one, three)


def fit_and_predict():
    X, y = classification(10_000)
    return GradientBoostingClassifier(n_estimators=5, n_jobs=2).fit(X, y).predict_proba(X)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_fits_too():
    expected = fit_and_predict()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict).get(timeout=120), expected)


def test_threads_share_a_model_and_fit_side_by_side():
    X, y = classification(30_000)
    model = GradientBoostingClassifier(n_estimators=30).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        predictions = list(pool.map(model.predict_proba, [X] * 8))
        fits = [pool.submit(fit_and_predict) for _ in range(4)]
    assert_array_equal(predictions, [model.predict_proba(X)] * 8)
    assert_array_equal([each.result() for each in fits], [fit_and_predict()] * 4)


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {"max_depth": 4}),
        (2, {"max_depth": 14, "max_bins": 1000, "l2_regularization": 0}),
        (5, {"multiclass": "shared"}),
        (5, {"multiclass": "per_class"}),
    ],
)
def test_a_row_alone_equals_its_value_in_a_batch(n_classes, parameters):
    X, y = classification(5000, n_classes=n_classes)
    X[::5, 0] = np.nan
    model = GradientBoostingClassifier(n_estimators=20, **parameters).fit(X, y)
    alone = np.vstack([model.predict_proba(row[None]) for row in X[:300]])
    assert_array_equal(alone, model.predict_proba(X)[:300])
    assert_array_equal(alone, model.predict_proba(sparse.csr_array(X[:300])))


@pytest.fixture
def interruptible():
    """A process started in the background ignores Ctrl-C."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_a_fit_and_its_threads():
    X, y = regression(50_000)
    model = GradientBoostingRegressor(n_estimators=2, n_jobs=3).fit(X, y)
    expected, threads = model.predict(X), threading.active_count()
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_estimators=20_000).fit(X, y)
    timer.join()
    assert threading.active_count() == threads
    busy = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - busy < 0.1
    assert_array_equal(model.set_params(n_estimators=2).fit(X, y).predict(X), expected)


def test_the_default_thread_count_honours_a_workers_limit(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(5)) == (1, 5)


def test_no_team_outnumbers_the_cores_allowed(monkeypatch):
    def start(team, size):
        sizes.append(size)
        usual(team, size)

    sizes, usual = [], Team.__init__
    monkeypatch.setattr(Team, "__init__", start)
    X, y = classification(20_000, 20)
    model = GradientBoostingClassifier(n_estimators=20, n_jobs=7)
    expected = model.fit(X, y).predict_proba(X)
    assert max(sizes) == 7

    sizes.clear()
    monkeypatch.setattr("stagewise.runtime.team.thread_limit", thread_limit)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert max(sizes) == 3
    assert [thread_count(n_jobs) for n_jobs in (1, 2, 64, -1, -2)] == [1, 2, 3, 3, 2]
