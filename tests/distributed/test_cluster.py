"""Fits on a real cluster of processes, against the same fits on one machine."""

import copy
import os
import signal
import subprocess
import sys
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from business import embedded, grants, reviews, sales
from distributed import Client, LocalCluster
from samples import classification, customers, lifetimes, multilabel, named, regression, several
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

import stagewise
from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
)
from stagewise.distributed import cluster as cluster_module
from stagewise.distributed import leader
from stagewise.estimators.persistence import to_bytes

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=3, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def however_few_the_rows():
    with dask.config.set({"stagewise.gather-below": 0}):
        yield


def cut(value, *stops):
    """A Dask collection whose partitions end at these rows."""
    bounds = list(zip((0, *stops), (*stops, len(value)), strict=True))
    if isinstance(value, np.ndarray):
        return da.from_array(
            value, (tuple(stop - start for start, stop in bounds), -1)[: value.ndim]
        )
    parts = [dask.delayed(value.iloc[start:stop]) for start, stop in bounds]
    return dd.from_delayed(parts, meta=value.iloc[:0])


def assert_same_fit(estimator, X, y, stops, **arguments):
    """The model files hold the trees, the encodings and the history, so they must be equal."""
    alone = clone(estimator).fit(X, y, **arguments)
    lazy = {name: cut(value, *stops) for name, value in arguments.items() if "_val" not in name}
    shared = clone(estimator).fit(cut(X, *stops), cut(y, *stops), **arguments | lazy)
    assert alone.n_estimators_ > 0
    assert to_bytes(shared, quietly=True) == to_bytes(alone, quietly=True)
    return shared


def assert_nothing_is_left(client):
    def leftovers(dask_worker):
        threads = [each for each in threading.enumerate() if each.name.startswith("stagewise")]
        return len(dask_worker.data) + len(dask_worker.state.actors) + len(threads)

    def live_tasks():
        """Dask can keep the bare name of a released task when two of its graphs overlap."""
        tasks = list(client.cluster.scheduler.tasks.values())
        return [task for task in tasks if task.state != "released" or task.who_wants]

    deadline = time.monotonic() + 20
    while any(client.run(leftovers).values()) or live_tasks():
        assert time.monotonic() < deadline, live_tasks()
        time.sleep(0.1)


def test_the_default_model_is_the_same(client):
    frame, signal_ = customers(400)
    labels = pd.Series(np.where(signal_ + np.random.default_rng(0).normal(0, 6, 400) > 0, "a", "b"))
    model = assert_same_fit(
        GradientBoostingClassifier(learning_rate=0.5), frame, labels, (0, 7, 7, 300)
    )
    assert model.stop_reason_ == "early_stopping"
    assert_nothing_is_left(client)


def test_metrics_and_a_refit_are_the_same(client):
    X, y = customers(400)
    estimator = GradientBoostingRegressor(learning_rate=1.0, n_iter_no_change=2, n_runs=2)
    model = assert_same_fit(estimator.set_params(metrics=["mae"]), X, pd.Series(y), (0, 150))
    assert np.isfinite(model.history_["validation_mae"]).all()
    alone, y = copy.copy(model), pd.Series(-y)
    model.refit(cut(X, 99), cut(y, 99), decay_rate=0.5)
    assert to_bytes(model) == to_bytes(alone.refit(X, y, decay_rate=0.5))
    lazy = model.predict(cut(X, 99), n_rounds=1)
    assert np.array_equal(lazy.compute(), next(model.staged_predict(X)))


def test_a_small_default_fit_runs_on_the_client(client, monkeypatch):
    monkeypatch.setattr("stagewise.distributed.fitting.Leader", None)
    frame, y = customers(400)
    extras = {"sample_weight": np.arange(400.0) % 3, "X_val": frame[:99], "y_val": y[:99]}
    model = GradientBoostingRegressor(learning_rate=0.5)
    with dask.config.set({"stagewise.gather-below": "1 MB"}):
        assert_same_fit(model, frame, pd.Series(y), (0, 7, 7, 300), **extras)
        shuffled = cut(pd.DataFrame({"key": np.arange(400) % 50, "x": y}), 200).shuffle("key")
        rows = shuffled.compute()
        assert model.fit(shuffled, shuffled["x"] * 2).score(rows, rows["x"] * 2) > 0.9
    with dask.config.set({"stagewise.gather-below": "1 kB"}), pytest.raises(TypeError):
        model.fit(cut(frame, 200), y)
    assert_nothing_is_left(client)


def test_texts_and_combinations_are_the_same(client):
    (texts, of_words), (categories, of_pairs) = reviews(900), grants(900, (14, 14))
    estimator = GradientBoostingRegressor(learning_rate=1.0, n_iter_no_change=2)
    model = assert_same_fit(
        estimator, texts.join(categories), pd.Series(of_words + 4 * of_pairs), (300, 310)
    )
    assert {"topics", "combinations"} <= set(model.columns_["features"].explode())


def test_a_trend_is_the_same(client):
    X, y, *_ = sales("trend", n_days=200)
    estimator = GradientBoostingRegressor(learning_rate=1.0, n_iter_no_change=2)
    assert "linear trend" in assert_same_fit(estimator, X, y, (0, 300)).columns_["features"][0]


@pytest.mark.parametrize(
    ("estimator", "make_target"),
    [
        (GradientBoostingRegressor(), several),
        (GradientBoostingClassifier(n_estimators=3), multilabel),
        (GradientBoostingRegressor(loss="normal", n_estimators=3), lambda _, y: pd.Series(y)),
        (GradientBoostingSurvival(loss="aft"), lambda _, y: lifetimes(y)),
    ],
)
def test_other_tasks_are_the_same(client, estimator, make_target):
    X, signal_ = customers(400)
    estimator.set_params(learning_rate=1.0, n_iter_no_change=2)
    model = assert_same_fit(estimator, X, make_target(X, signal_), (0, 150))
    for name, argument in (("predict_interval", 0.5), ("predict_survival", [1, 2])):
        if model.n_estimators == "auto" and (method := getattr(model, name, None)):
            assert np.array_equal(method(cut(X, 99), argument).compute(), method(X, argument))


@pytest.mark.parametrize("survival", [False, True])
def test_a_fit_that_the_client_stops_is_calibrated(client, survival):
    X, y = customers(400)
    estimator = (
        GradientBoostingSurvival(loss="aft", n_estimators=9)
        if survival
        else GradientBoostingRegressor()
    )
    y, stop = lifetimes(y) if survival else pd.Series(y), [lambda state: state.round == 2]
    shared = clone(estimator).fit(cut(X, 150), cut(y, 150), callbacks=stop)
    assert to_bytes(shared) == to_bytes(estimator.fit(X, y, callbacks=stop))


@pytest.mark.parametrize("estimator", [GradientBoostingRanker(), GradientBoostingSurvival()])
def test_losses_that_compare_rows_are_refused(estimator):
    with pytest.raises(ValueError, match=f"{estimator.loss}.* cannot be fitted on a Dask"):
        estimator.fit(da.zeros((9, 2)), da.zeros(9))


def test_an_embedding_is_the_same(client):
    X, y = embedded(300)
    with dask.config.set({"dataframe.convert-string": False}):
        assert_same_fit(GradientBoostingRegressor(n_estimators=3), X, pd.Series(y), (0, 100))


def test_partitions_may_lack_classes_and_levels(client):
    frame, signal_ = customers(900)
    frame["id"] = [f"row {number % 700}" for number in range(900)]
    frame["late"] = pd.Series([None] * 500 + [1.5] * 200 + ["text"] * 200, dtype=object)
    order = np.argsort(signal_)
    labels = pd.Series(np.r_[np.zeros(400), np.ones(499), 2].astype(int))
    weights = np.random.default_rng(0).choice([0, 0.01, 0.3], 900)
    weights[-1] = 1
    estimator = GradientBoostingClassifier(
        n_estimators=12,
        n_iter_no_change=3,
        subsample=0.6,
        max_features=0.5,
        class_weight="balanced",
    )
    with dask.config.set({"dataframe.convert-string": False}):
        assert_same_fit(
            estimator,
            frame.iloc[order].assign(late=frame["late"].to_numpy()),
            labels,
            (100, 400, 400, 650, 899),
            sample_weight=weights,
            groups=np.arange(900) // 7,
        )


def test_sampled_edges_and_narrow_lanes_are_the_same(client):
    X, y = classification(70_000, 45)
    X[:, 2:44] *= np.random.default_rng(0).random((70_000, 42)) < 0.02  # sparse panels
    X[:, 1] = X[:, 1].round(1)
    X[-1, 1], X[:9, 0] = 50, np.nan  # seen by one partition alone
    weights = np.random.default_rng(1).uniform(1, 3, len(y))
    estimator = GradientBoostingClassifier(n_estimators=4, subsample=0.8)
    assert_same_fit(estimator, X, y, (1000, 33_333, 60_001), sample_weight=weights)


class Cosh:
    def loss(self, y, scores):
        return np.cosh(scores - y)

    def derivatives(self, y, scores):
        return np.sinh(scores - y), np.cosh(scores - y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "quantile", "quantile": [0.2, 0.8]},
        {"loss": "huber", "monotonic_cst": [1, 0, 0, 0, 0]},
        {"loss": "poisson", "max_leaf_nodes": 9, "min_samples_leaf": 5},
        {"n_iter_no_change": 2, "validation_split": "last", "scoring": "r2"},
    ],
    ids=str,
)
def test_regressors_are_the_same(client, parameters):
    X, y = regression(500)
    estimator = GradientBoostingRegressor(n_estimators=4, **parameters)
    assert_same_fit(estimator, X, np.abs(y), (130, 131), offset=X[:, 2] / 10)


@pytest.mark.parametrize(("n_classes", "algorithm"), [(2, "discrete"), (4, "real")])
def test_adaboost_is_the_same_with_validation_rows_in_memory(client, n_classes, algorithm):
    X, y = classification(700, n_classes=n_classes)
    estimator = AdaBoostClassifier(
        n_estimators=8, max_depth=2, algorithm=algorithm, min_samples_leaf=30
    )
    assert_same_fit(estimator, X[:600], y[:600], (250,), X_val=X[600:], y_val=y[600:])


def test_a_custom_loss_a_warm_start_and_labels_cut_otherwise(client):
    X, y = regression(500)
    estimator = GradientBoostingRegressor(loss=Cosh(), n_estimators=3, warm_start=True)
    alone = clone(estimator).set_params(n_estimators=6).fit(X, y)
    estimator.fit(cut(X, 100, 400).rechunk({1: 2}), cut(y, 250))
    estimator.set_params(n_estimators=6).fit(cut(X, 17).persist(), y)
    np.testing.assert_array_equal(estimator.predict(X), alone.predict(X))


def test_a_shuffled_frame_keeps_its_labels(client):
    _, y = regression(2000)
    frame = cut(pd.DataFrame({"key": np.arange(2000) % 50, "x": y, "y": y}), 500, 1000, 1500)
    frame = frame.shuffle("key")
    model = GradientBoostingRegressor(n_estimators=3, learning_rate=1.0)
    model.fit(frame[["key", "x"]], frame["y"])
    assert model.history_["train_loss"][-1] < 0.01 * y.var()
    assert_nothing_is_left(client)


def test_what_partitions_share_is_kept_but_not_the_table(client):
    X, y = regression(400)
    lazy, model = cut(X, 100, 200, 300), GradientBoostingRegressor(n_estimators=2)
    held = []

    def note(_):
        held.append(
            sum(task.nbytes for task in client.cluster.scheduler.tasks.values() if task.who_has)
        )

    model.fit(lazy - lazy.max(axis=0), y, callbacks=[note])
    assert held[-1] < X.nbytes / 4
    assert to_bytes(model) == to_bytes(clone(model).fit(X - X.max(axis=0), y))


def test_predictions_are_lazy_and_the_same(client):
    frame, signal_ = customers(300)
    labels = np.array(["low", "mid", "high"])[np.digitize(signal_, [-1, 1])]
    model, lazy = GradientBoostingClassifier(n_estimators=5).fit(frame, labels), cut(frame, 0, 120)
    for method in (model.predict, model.predict_proba, model.shap_values, model.apply):
        result = method(lazy)
        assert isinstance(result, da.Array)
        np.testing.assert_array_equal(result.compute(), method(frame))
    offset = np.random.default_rng(0).normal(size=(300, 3))
    np.testing.assert_array_equal(
        model.decision_function(lazy, offset=cut(offset, 200)).compute(),
        model.decision_function(frame, offset=offset),
    )
    assert lazy.assign(label=model.predict(lazy)).compute().label.tolist() == list(
        model.predict(frame)
    )


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class Broken(Cosh):
    def derivatives(self, y, scores):
        raise Unpicklable("no such", "loss")


def test_errors_reach_the_user_and_leave_nothing(client):
    X, y = classification(400)
    lazy, model = cut(X, 200), GradientBoostingClassifier(n_estimators=5)
    unsteady = lazy.map_blocks(lambda rows: rows + np.random.default_rng().random())

    def fail(state):
        raise KeyError("from a callback")

    for estimator, table, arguments, message in [
        (model, lazy, {"y": np.r_[y[:-1], np.nan]}, "y contains NaN"),
        (model, lazy, {"y": y[1:]}, "399 values for 400 rows"),
        (model, lazy, {"callbacks": [fail]}, "from a callback"),
        (model, lazy, {"y": ["a", "b", np.nan, "a"] * 100}, "missing label"),
        (GradientBoostingClassifier(loss=Broken(), n_estimators=1), lazy, {}, "no such loss"),
        (model, lazy[:0], {"y": y[:0]}, "0 sample"),
        (model, unsteady, {}, "changed between two readings"),
        (GradientBoostingClassifier(validation_split=KFold()), lazy, {}, "splitter"),
        (AdaBoostClassifier(DecisionTreeClassifier()), lazy, {}, "takes no cluster"),
    ]:
        with pytest.raises((KeyError, RuntimeError, ValueError), match=message):
            estimator.fit(table, **{"y": y} | arguments)
    assert_nothing_is_left(client)


def test_the_command_line_trains_on_a_glob(client, tmp_path):
    frame, signal_ = customers(600)
    frame["churn"] = (signal_ > 0) * 1.0
    frame.to_parquet(tmp_path / "whole.pq")
    for number in range(3):
        frame[200 * number :][:200].to_parquet(tmp_path / f"{number}.parquet")

    def train(data, model, *options):
        line = [sys.executable, "-m", "stagewise", "train", data, "--model", model, *options]
        line += ["--target", "churn", "--n-estimators", "5", "--json"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, stagewise.load(tmp_path / model).predict_proba(frame)

    alone = train("whole.pq", "model")
    shared = train(str(tmp_path / "*.parquet"), "model", "--scheduler", client.scheduler.address)
    assert shared[0] == alone[0]
    np.testing.assert_array_equal(shared[1], alone[1])


def test_killed_workers_cost_only_time(client, monkeypatch):
    monkeypatch.setattr(leader, "_CHILDREN", 1)  # so that a worker in the middle is lost too
    X, y = classification(6000)
    estimator = GradientBoostingClassifier(n_estimators=12, subsample=0.7, n_iter_no_change=5)
    rounds = []

    def kill(state):
        rounds.append(state.round)
        if state.round in (3, 7):
            busy = client.run(lambda dask_worker: len(dask_worker.state.actors) and os.getpid())
            os.kill(
                [pid for _, pid in sorted(busy.items()) if pid][state.round // 7], signal.SIGKILL
            )

    shared = clone(estimator).fit(cut(X, 2000, 4000), cut(y, 2000, 4000), callbacks=[kill])
    assert rounds == list(range(1, 13))
    assert to_bytes(shared) == to_bytes(estimator.fit(X, y))
    assert_nothing_is_left(client)


def test_a_worker_may_die_while_partitions_are_read(client, tmp_path):
    X, y = classification(3000)

    def read_or_die(rows, block_id=None):
        with (tmp_path / str(block_id)).open("a") as readings:
            readings.write(".")
            if block_id == (1, 0) and readings.tell() == 3:  # after the survey and the sample
                readings.flush()
                os.kill(os.getpid(), signal.SIGKILL)
        return rows

    estimator = GradientBoostingClassifier(n_estimators=3)
    shared = clone(estimator).fit(cut(X, 1000, 2000).map_blocks(read_or_die, meta=X[:0]), y)
    assert len((tmp_path / "(1, 0)").read_text()) > 3
    assert to_bytes(shared) == to_bytes(estimator.fit(X, y))


def test_a_survivor_takes_over_until_no_worker_is_left(client, monkeypatch):
    monkeypatch.setattr(leader, "_SECONDS_FOR_A_SPARE", 0)
    monkeypatch.setattr(cluster_module, "_SECONDS_WITHOUT_WORKERS", 1)
    X, y = classification(3000)
    estimator = GradientBoostingClassifier(n_estimators=6)

    def fit_shrinking_to(n_workers):
        def shrink(state):
            if state.round == 3:
                client.cluster.scale(n_workers)
                while len(client.nthreads()) > n_workers:
                    time.sleep(0.1)

        return clone(estimator).fit(cut(X, 1000, 2000), y, callbacks=[shrink])

    assert to_bytes(fit_shrinking_to(1)) == to_bytes(estimator.fit(X, y))
    with pytest.raises(ConnectionError, match="no workers"):
        fit_shrinking_to(0)
    assert_nothing_is_left(client)
    client.cluster.scale(3)


def _messy_rows():
    """Copies, weights, rare levels with a slope, a wave and two wild targets."""
    random = np.random.default_rng(0)
    shops, X = random.integers(0, 60, 500), random.uniform(-1, 1, (500, 3))
    frame = pd.DataFrame(X, columns=list("abc")).assign(shop=named(shops))
    y = (shops % 2 * 2 - 1) * X[:, 0] + np.sin(20 * X[:, 1])
    y[[3, 400]] = 5000
    rows = np.r_[np.arange(500), np.arange(100, 300)]
    return frame.iloc[rows].reset_index(drop=True), y[rows], random.uniform(100, 300, 700)


@pytest.mark.filterwarnings("ignore:2 row")
@pytest.mark.parametrize("early_stopping", ["auto", False])
def test_the_rules_for_messy_tables_are_the_same(client, early_stopping):
    frame, y, weights = _messy_rows()
    estimator = GradientBoostingRegressor(
        learning_rate=1.0, max_depth=2, tol=1.0, early_stopping=early_stopping, offset_column="c"
    )
    model = assert_same_fit(estimator, frame, y, (0, 150, 520), sample_weight=weights)
    lazy = model.score(cut(frame, 300), cut(pd.Series(y), 100))
    assert lazy == model.score(frame, y)
