"""A large `LazyFrame` is never collected, and gives the model that its rows give in memory."""

import errno
import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from business import embedded, grants, reviews, sales
from samples import customers, graded, lifetimes, regression, several
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
)
from stagewise.data import spill
from stagewise.estimators import streaming
from stagewise.estimators.persistence import to_bytes

QUICK = {"learning_rate": 1.0, "n_iter_no_change": 2}


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """Makes tables of over 500 cells large, and lists the batches read in each pass."""
    monkeypatch.setattr(spill, "_MOST_CELLS_IN_MEMORY", 500)
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 0)
    monkeypatch.setattr(streaming, "_FEWEST_BATCH_ROWS", 130)
    passes, batches = [], spill.Spill.batches

    def counted(self):
        passes.append(own := [])
        for batch in batches(self):
            own.append(len(batch))
            yield batch

    monkeypatch.setattr(spill.Spill, "batches", counted)
    return passes


@pytest.fixture
def assert_same_fit(passes):
    def lazy(values):
        return pl.DataFrame(values).lazy()

    def check(estimator, X, y, **arguments):
        X = pl.DataFrame(X)
        in_memory = clone(estimator).fit(X, y, **arguments)
        lazy_arguments = {name: lazy(each) for name, each in arguments.items()}
        streamed = clone(estimator).fit(X.lazy(), lazy(y), **lazy_arguments)
        assert max(map(len, passes)) > 1
        assert in_memory.n_estimators_ > 0
        assert to_bytes(streamed, quietly=True) == to_bytes(in_memory, quietly=True)
        return streamed

    return check


def test_a_default_classifier_on_every_type(assert_same_fit):
    frame, signal = customers(400)
    X = pl.DataFrame(frame).with_columns(
        pl.col("zip").cast(pl.Categorical),
        pl.col("joined").dt.replace_time_zone("Asia/Tokyo"),
        pl.col("plan").cast(pl.Enum(["basic", "plus", "pro", "größe"])).alias("tier"),
        pl.Series("late", [None] * 200 + list(range(200)), pl.Int16),
        pl.Series("written", [f"{each:.2f}" for each in signal]),
    )
    labels = np.where(signal + np.random.default_rng(0).normal(0, 3, 400) > 0, "a", "b")
    assert_same_fit(GradientBoostingClassifier(**QUICK), X, pl.Series(labels))


def test_texts_and_combinations(assert_same_fit):
    (texts, of_words), (categories, of_pairs) = reviews(900), grants(900, (14, 14))
    estimator = GradientBoostingRegressor(**QUICK)
    model = assert_same_fit(estimator, texts.join(categories), of_words + 4 * of_pairs)
    assert {"topics", "combinations"} <= set(model.columns_["features"].explode())


def test_a_trend(assert_same_fit):
    X, y, *_ = sales("trend", n_days=200)
    model = assert_same_fit(GradientBoostingRegressor(**QUICK), X, y.to_numpy())
    assert "linear trend" in model.columns_["features"][0]


def test_an_embedding(assert_same_fit):
    X, y = embedded(300)
    assert_same_fit(GradientBoostingRegressor(n_estimators=3), X, y)


def test_ranking_cox_and_several_targets(assert_same_fit):
    X, signal = customers(400)
    relevances, queries = graded(signal)
    assert_same_fit(GradientBoostingRanker(**QUICK), X, relevances, groups=queries)
    assert_same_fit(GradientBoostingSurvival(**QUICK), X, lifetimes(signal))
    assert_same_fit(GradientBoostingRegressor(**QUICK), X, several(X, signal))


def test_weights_offsets_validation_rows_and_a_splitter(assert_same_fit):
    frame, y = customers(700)
    X, weights = pl.DataFrame(frame), np.arange(700) % 3
    estimator = GradientBoostingRegressor(n_estimators=4, n_iter_no_change=2)
    by_row = {"sample_weight": weights[:400], "offset": y[:400] / 9, "offset_val": y[400:] / 9}
    assert_same_fit(estimator, X[:400], y[:400], X_val=X[400:], y_val=y[400:], **by_row)
    assert_same_fit(estimator.set_params(validation_split=KFold(3)), X, y)


def test_a_plain_run_reads_the_rows_twice(passes):
    X, y = regression(400)
    GradientBoostingRegressor(n_estimators=2).fit(pl.LazyFrame(X), y)
    assert passes.count([130, 130, 130, 10]) == 2


def test_small_frames_and_outside_learners_are_collected(passes):
    X, y = regression(400)
    GradientBoostingRegressor(n_estimators=2).fit(pl.LazyFrame(X[:100]), pl.LazyFrame(y[:100]))
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=2).fit(
        pl.LazyFrame(X), y > 0
    )
    assert not passes


def test_predictions_are_made_by_batch(monkeypatch):
    frame, y = customers(400)
    X, offset = pl.DataFrame(frame), y / 9
    model = GradientBoostingClassifier(n_estimators=3).fit(X, y > 0)
    methods = (model.predict, model.predict_proba, model.apply, model.shap_values)
    expected = [method(X) for method in methods]
    scores, accuracy = model.decision_function(X, offset=offset), model.score(X, y > 0)

    sizes, read = set(), type(model._model).columns_of
    monkeypatch.setattr(
        type(model._model), "columns_of", lambda self, X: sizes.add(len(X)) or read(self, X)
    )
    for method, result in zip(methods, expected, strict=True):
        assert np.array_equal(method(X.lazy()), result)
    assert np.array_equal(model.decision_function(X.lazy(), offset=offset), scores)
    assert model.score(X.lazy(), pl.LazyFrame(y > 0)) == accuracy
    assert sizes == {130, 10}


def test_a_query_that_changes_is_refused():
    X, y = regression(400)
    frame, model, runs = (
        pl.DataFrame(X),
        GradientBoostingRegressor(n_estimators=2),
        itertools.count(),
    )

    def changing(change):
        return frame.lazy().map_batches(
            lambda rows: change(rows, next(runs)), projection_pushdown=False
        )

    shuffled = changing(lambda rows, run: rows.sample(fraction=1, shuffle=True, seed=run))
    for query in (shuffled, changing(lambda rows, run: rows[run:])):
        with pytest.raises(ValueError, match="rows of X changed between two runs"):
            model.fit(query, y)
    rounded_otherwise = changing(lambda rows, run: rows * (1 + run * 1e-12))
    assert model.fit(rounded_otherwise, y).n_estimators_ == 2


def test_a_full_disk_is_named_and_the_file_is_closed(monkeypatch):
    files = []

    def dump(cells, file, protocol):
        files.append(file)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pickle, "dump", dump)
    X, y = regression(400)
    with pytest.raises(OSError, match=r"No space left on device\. Set TMPDIR"):
        GradientBoostingRegressor().fit(pl.LazyFrame(X), y)
    assert files[0].closed


@pytest.mark.parametrize("verbose", [True, False])
def test_a_terminal_shows_the_reading(verbose, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    X, y = regression(400)
    GradientBoostingRegressor(n_estimators=2, verbose=verbose).fit(pl.LazyFrame(X), y)
    shown = capsys.readouterr().err
    assert [each in shown for each in ("Reading X", "Preparing", "400 rows")] == [verbose] * 3
