"""Figures and predictions by round: `metrics`, `n_rounds`, `staged_score` and progress lines."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

from stagewise import AdaBoostClassifier as Ada
from stagewise import GradientBoostingClassifier as Classifier
from stagewise import GradientBoostingRanker as Ranker
from stagewise import GradientBoostingRegressor as Regressor
from stagewise import GradientBoostingSurvival as Survival
from stagewise import load
from stagewise.boosting import validation
from stagewise.estimators import progress

RANDOM = np.random.default_rng(0)
X, X_VAL = RANDOM.normal(size=(2, 300, 3))
Y, Y_VAL = (each[:, 0] + np.abs(each[:, 1]) + RANDOM.normal(0, 0.5, 300) for each in (X, X_VAL))
GRADES, QUERIES = np.digitize(Y, [0.3, 1.3]), np.arange(300) // 10
LIVES = {"time": np.exp(-Y), "event": np.arange(300) % 4 > 0}


def worst(y, prediction, sample_weight):
    return np.abs(y - prediction).max()


@pytest.mark.parametrize("kind", [Classifier, Ada])
def test_metrics_of_both_sets_of_rows_match_scikit_learn(kind):
    y, y_val, weights = Y > 1, Y_VAL > 1, np.linspace(1, 2, 300)
    model = kind(n_estimators=4, early_stopping=False, metrics=["roc_auc", "log_loss", worst])
    states = []
    model.fit(X, y, X_val=X_VAL, y_val=y_val, sample_weight_val=weights, callbacks=[states.append])
    for prefix, rows, truth, own in (("train", X, y, None), ("validation", X_VAL, y_val, weights)):
        stages = [each[:, 1] for each in model.staged_predict_proba(rows)]
        functions = {"roc_auc": metrics.roc_auc_score, "log_loss": metrics.log_loss, "worst": worst}
        for name, function in functions.items():
            expected = [function(truth, each, sample_weight=own) for each in stages]
            assert_allclose(model.history_[f"{prefix}_{name}"], expected)
    assert states[-1].metrics["train_worst"] == model.history_["train_worst"][-1]


def test_metrics_of_the_other_tasks():
    ranker = Ranker(n_estimators=3, ndcg_at=3, metrics={"top": "ndcg_3", "first": "mrr"})
    ranker.fit(X, GRADES, groups=QUERIES)
    assert_allclose(
        ranker.history_["train_top"], list(ranker.staged_score(X, GRADES, groups=QUERIES))
    )
    assert "validation_first" not in ranker.history_
    survival = Survival(n_estimators=3, metrics="harrell_c").fit(X, LIVES)
    assert_allclose(survival.history_["train_harrell_c"], list(survival.staged_score(X, LIVES)))


def test_a_figure_that_the_validation_rows_leave_undefined_is_nan():
    model = Classifier(n_estimators=2, early_stopping=False, metrics=["lift_0.1", "roc_auc"])
    history = model.fit(X, Y > 1, X_val=X_VAL, y_val=np.zeros(300, bool)).history_
    assert np.isnan([history["validation_lift_0.1"], history["validation_roc_auc"]]).all()
    assert (history["train_lift_0.1"] > 1).all()


@pytest.mark.parametrize("given", [{}, {"X_val": X_VAL, "y_val": Y_VAL}])
def test_metrics_change_no_default_model(given):
    model = Regressor(n_runs=2, metrics=["neg_mean_squared_error"]).fit(X, Y, **given)
    assert_array_equal(model.predict(X), Regressor(n_runs=2).fit(X, Y, **given).predict(X))
    for prefix in ("train", "validation"):
        squares = model.history_[f"{prefix}_neg_mean_squared_error"]
        assert_allclose(squares, -2 * model.history_[f"{prefix}_loss"])


def test_metrics_outlast_a_file_a_pickle_and_a_warm_start(tmp_path):
    Regressor(n_estimators=2, metrics=["rmse"], warm_start=True).fit(X, Y).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    model.set_params(n_estimators=4, metrics=[*model.metrics, "mae"]).fit(X, Y)
    assert_allclose(model.history_["train_rmse"], np.sqrt(2 * model.history_["train_loss"]))
    assert np.isnan(model.history_["train_mae"]).tolist() == [True, True, False, False]


def test_metrics_of_many_rows_are_of_a_sample(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_MEASURED_ROWS", 100)
    model = Regressor(n_estimators=1, metrics={"rows": lambda y, *_: len(y), "r2": "r2"}).fit(X, Y)
    assert model.history_["train_rows"] == [100]
    assert model.history_["train_r2"][0] == pytest.approx(model.score(X, Y), abs=0.04)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("nonsense", "metrics='nonsense' is not a figure that `evaluate` prints"),
        (["mrr"], "not a figure of this model, which has rmse, mae"),
        (["roc_auc"], "metrics='roc_auc' is for classifiers"),
        (["mae", "mae"], "a distinct word for each"),
        ([lambda y, prediction, weights: 0], "Pass a dict"),
        (["loss"], "always has the loss"),
        ([3], "must hold names, scorers or functions"),
    ],
)
def test_bad_metrics(asked, message):
    with pytest.raises(ValueError, match=message):
        Regressor(n_estimators=1, metrics=asked).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (Classifier(n_runs=2), GRADES),
        (Classifier(n_estimators=5, multiclass="per_class"), GRADES),
        (Ada(DecisionTreeClassifier(max_depth=1), n_estimators=5), GRADES),
        (Regressor(n_estimators=5, loss="poisson", offset_column=2), np.exp(Y)),
        (Survival(n_estimators=5), LIVES),
    ],
)
def test_the_first_rounds_are_the_stages(model, y):
    model.fit(X, y)
    whole = model.predict(X)
    for name in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, name):
            stages = itertools.islice(getattr(model, f"staged_{name}")(X), 3)
            for n_rounds, stage in enumerate(stages, 1):
                assert_allclose(getattr(model, name)(X, n_rounds=n_rounds), stage, atol=1e-12)
                assert_allclose(
                    getattr(model, name)(X[:1], n_rounds=n_rounds), stage[:1], atol=1e-12
                )
    staged = list(model.staged_score(X, y))
    assert (staged[1], staged[-1]) == pytest.approx(
        (model.score(X, y, n_rounds=2), model.score(X, y))
    )
    assert_array_equal(model.predict(X, n_rounds=np.int64(model.n_estimators_)), whole)


def test_the_first_rounds_are_a_shorter_fit():
    model = Regressor(n_estimators=5, loss="normal").fit(X, Y)
    shorter = Regressor(n_estimators=2, loss="normal").fit(X, Y).predict_distribution(X)
    assert_array_equal(model.predict_distribution(X, n_rounds=2).std(), shorter.std())
    for wrong in (0, -1, 6, 2.0, True):
        with pytest.raises(ValueError, match="n_rounds must be an integer from 1 to 5 or None"):
            model.predict(X, n_rounds=wrong)


def test_a_bare_dict_is_one_record():
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "up", "down")})
    model, record = Classifier(n_estimators=3).fit(frame, GRADES), {"x": None, "kind": "up"}
    for method in (model.predict, model.predict_proba, model.shap_values):
        assert_array_equal(method(record), method([record]))
    with pytest.raises(ValueError, match="If it holds columns, make a data frame"):
        model.predict({"x": [1.0], "kind": ["up"]})
    with pytest.raises(ValueError, match="kind"):
        model.predict({"x": 1.0})


def rounds_in(log):
    lines = [
        re.fullmatch(r"Round (\d+)/\d+: train loss .* \([\d.]+ s\)", each)
        for each in log.splitlines()
    ]
    return [int(each[1]) for each in lines]


def test_a_log_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    seconds = [0.0]

    def tick(state):
        seconds[0] += 2

    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: seconds[0]}))
    model = Regressor(n_estimators=9, verbose=True, early_stopping=False, metrics="mae")
    model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL, callbacks=[tick])
    log = capsys.readouterr().err
    assert rounds_in(log) == [1, 4, 7, 9]
    assert f"validation mae {model.history_['validation_mae'][-1]:.4g} (18.0 s)" in log

    with progress.counting_rows("Reading X", 30) as count:
        for _ in range(3):
            tick(count([0] * 10))
        count([])
    assert capsys.readouterr().err == "Reading X: 30 of 30 rows (6.0 s)\n"


def test_verbose_may_count_the_rounds_between_lines(capsys):
    Regressor(n_estimators=10, verbose=4).fit(X, Y)
    assert rounds_in(capsys.readouterr().err) == [1, 4, 8, 10]
