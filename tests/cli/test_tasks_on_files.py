"""Ranking, survival, several targets and intervals, through every command."""

import io
import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from business import reviews
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from stagewise import (
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
    load,
)
from stagewise.cli.files import delimited
from stagewise.cli.held_out import held_out_rows
from stagewise.data.dataset import Dataset
from stagewise.data.table import DenseTable
from stagewise.data.targets import Lifetimes, Relevances

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"x": RANDOM.normal(size=160).round(3), "shop": RANDOM.choice(["a", "b"], 160)})
SIGNAL = (X.x + (X.shop == "a") + RANDOM.normal(0, 0.5, 160)).round(3)
QUERIES = X.assign(grade=np.digitize(SIGNAL, [0, 1]), query=RANDOM.choice([*"cdefghijklmn"], 160))
LIVES = X.assign(days=(100 * np.exp(-SIGNAL)).round(), died=RANDOM.binomial(1, 0.7, 160))
NUMBERS = X.assign(a=SIGNAL.mask(X.index % 5 == 0), b=(100 * X.x).round().mask(X.index % 7 == 0))
LABELS = X.assign(a=(SIGNAL > 0).astype(float).mask(X.index % 5 == 0), b=(X.x > 0.5).astype(int))
AMOUNTS = X.assign(y=SIGNAL)
LIFETIMES = {"time": LIVES.days, "event": LIVES.died}

RANKING = "--task ranking --target grade --group query"
SURVIVAL = "--target days --event died"
SEVERAL = "--target a --target b"
ALL_ROWS = "--validation-fraction 0"
DEFAULT_FIT = "--n-estimators auto --learning-rate 0.5"

# The table, the options of `train`, and a metric of the task.
TASKS = {
    "ranking": (QUERIES, RANKING, "ndcg_10"),
    "cox": (LIVES, SURVIVAL, "harrell_c"),
    "aft": (LIVES, f"{SURVIVAL} --loss aft", "aft_loss"),
    "numbers": (NUMBERS, SEVERAL, "scaled_rmse"),
    "labels": (LABELS, SEVERAL, "label_accuracy"),
    "normal": (AMOUNTS, "--target y --loss normal", "normal_loss"),
}


@pytest.fixture
def train(run):
    def train(table, options):
        table.to_csv("t.csv", index=False)
        return run(f"train t.csv {options}")

    return train


@pytest.fixture
def predict(run):
    return lambda options="": pd.read_csv(io.StringIO(run(f"predict m t.csv {options}").out))


def metrics(printed):
    return {name: each["model"] for name, each in json.loads(printed.out)["metrics"].items()}


@pytest.mark.parametrize("task", TASKS)
def test_each_command_serves_each_task(run, train, task):
    table, options, metric = TASKS[task]
    table[100:].to_csv("v.csv", index=False)
    held_out = metrics(train(table[:100], f"{options} --validation v.csv --json"))
    assert metric in held_out
    assert metrics(run("evaluate m v.csv --json")) == pytest.approx(held_out)
    facts = json.loads(run("inspect m --json").out)
    assert [column["name"] for column in facts["columns"]] == ["x", "shop"]
    assert facts["task"] in run("inspect m").out
    run("export m --output m.onnx")
    assert Path("m.onnx").read_bytes() == load("m").to_onnx().SerializeToString()

    X[:0].to_csv("none.csv", index=False)
    header = run("predict m v.csv --keep shop").out.splitlines()[0]
    assert run("predict m none.csv --keep shop").out.splitlines() == [header]


@pytest.mark.parametrize("task", ["ranking", "cox", "labels"])
def test_the_report_gets_the_whole_target(run, train, task):
    table, options, metric = TASKS[task]
    train(table, options)
    run("report m t.csv --output r.html")
    assert metric in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("task", ["aft", "numbers", "labels", "normal"])
def test_a_cluster_trains_the_same_model(run, scheduler, task):
    table, options, _ = TASKS[task]
    if task == "aft":
        table = table.assign(died=table.died.map({0: "no", 1: "yes"}).mask(X.index == 3))
    table.to_parquet("t.parquet")
    line = f"train {Path('t.parquet').resolve()} {options} --skip-unlabelled --json"
    here, expected = run(line).out, load("m").predict(X)
    assert run(f"{line} --scheduler {scheduler}").out == here
    assert_array_equal(load("m").predict(X), expected)


@pytest.mark.parametrize(("options", "loss"), [(RANKING, "lambdarank"), (SURVIVAL, "cox")])
def test_a_cluster_refuses_a_loss_by_name(run, scheduler, options, loss):
    with pytest.raises(ValueError, match=f"'{loss}' .* cannot be trained on a cluster"):
        run(f"train t.parquet {options} --scheduler {scheduler}")


@pytest.mark.parametrize("option", ["--task ranking", "--loss lambdarank", "--ndcg-at 10"])
def test_a_ranker_is_the_librarys(train, predict, option):
    said = train(QUERIES, f"--target grade --group query {option} {ALL_ROWS}").err
    assert "ranking of 'grade' within 12 queries" in said
    model = GradientBoostingRanker(n_estimators=5).fit(X, QUERIES.grade, groups=QUERIES["query"])
    assert_allclose(predict()["score"], model.predict(X))


def test_ranking_takes_its_queries_from_qid(run):
    rows, grades, queries = X[["x"]].to_numpy(), QUERIES.grade, QUERIES["query"].factorize()[0]
    dump_svmlight_file(rows, grades, "t.svm", query_id=queries)
    dump_svmlight_file(rows, grades, "bare.svm")
    said = run("train t.svm").err
    assert "Task: classification" in said
    assert "pass --task ranking" in said

    held_out = metrics(run("train t.svm --task ranking --validation t.svm --json"))
    assert held_out["ndcg_10"] == pytest.approx(load("m").score(rows, grades, groups=queries))
    assert metrics(run("evaluate m t.svm --json")) == pytest.approx(held_out)
    assert len(run("predict m bare.svm --json").out.splitlines()) == len(rows)
    for line in ("evaluate m bare.svm", "train bare.svm --task ranking"):
        with pytest.raises(ValueError, match="has no qid"):
            run(line)


@pytest.mark.parametrize(
    "words", [(0, 1), (0.0, 1.0), (False, True), ("no", "Yes"), ("F", "T"), (" n", " y")]
)
def test_an_event_as_people_save_it(run, train, predict, words):
    table = LIVES.assign(died=[words[each] for each in LIVES.died])
    expected = GradientBoostingSurvival(n_estimators=5).fit(X, LIFETIMES).predict(X)
    train(table, f"{SURVIVAL} {ALL_ROWS}")
    assert_allclose(predict()["risk"], expected)
    table.to_parquet("t.parquet")
    run(f"train t.parquet {SURVIVAL} {ALL_ROWS}")
    assert_array_equal(load("m").predict(X), expected)


def test_times_add_survival_columns_to_every_batch(run, train, predict, monkeypatch):
    train(LIVES, SURVIVAL)
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 1000)
    scored = predict("--times 30,365 --times 0.5 --keep days")
    assert list(scored) == ["days", "risk", "survival_30", "survival_365", "survival_0.5"]
    assert_allclose(scored.iloc[:, 2:], load("m").predict_survival(X, [30, 365, 0.5]))
    with pytest.raises(ValueError, match="got '1y'"):
        run("predict m t.csv --times 30,1y")


def test_a_file_without_a_header_may_lack_its_time_and_event(run):
    LIVES.to_csv("t.csv", index=False, header=False, columns=["days", "x", "died", "shop"])
    X.to_csv("new.csv", index=False, header=False)
    run("train t.csv --no-header --target column_1 --event column_3")
    assert run("predict m new.csv").out == run("predict m t.csv").out


def test_several_numbers_keep_their_rows_and_names(run, train, predict):
    table = NUMBERS.rename(columns={"a": "=a", "b": "^b$"})
    options = f"--target =a --target ^b$ {ALL_ROWS} --json"
    assert json.loads(train(table, f"{options} --skip-unlabelled").out)["rows"] == 155
    summary = json.loads(train(table, options).out)
    assert (summary["rows"], summary["target"]) == (160, ["=a", "^b$"])
    scored = predict()
    assert list(scored) == ["prediction_=a", "prediction_^b$"]
    model = GradientBoostingRegressor(n_estimators=5).fit(X, NUMBERS[["a", "b"]])
    assert_allclose(scored, model.predict(X))


def test_several_labels(train, predict):
    table = LABELS.assign(a=LABELS.a.map({0: "no", 1: "yes"}), b=LABELS.b == 1)
    assert "classification of 'a', 'b' as labels" in train(table, f"{SEVERAL} {ALL_ROWS}").err
    scored = predict()
    assert list(scored) == ["prediction_a", "probability_a", "prediction_b", "probability_b"]
    model = GradientBoostingClassifier(n_estimators=5).fit(X, LABELS[["a", "b"]])
    assert_array_equal(scored.iloc[:, ::2], model.predict(X))
    assert_allclose(scored.iloc[:, 1::2], model.predict_proba(X))
    train(table, f"{SEVERAL} --task regression")
    assert list(predict()) == ["prediction_a", "prediction_b"]


def test_options_name_the_columns_of_a_model_from_python(run):
    def evaluated(table, options=""):
        table.to_csv("t.csv", index=False)
        return metrics(run(f"evaluate m t.csv --json {options}"))

    ranker = GradientBoostingRanker(n_estimators=5)
    ranker.fit(X, QUERIES.grade, groups=QUERIES["query"]).save("m")
    expected = ranker.score(X, QUERIES.grade, groups=QUERIES["query"])
    assert evaluated(QUERIES, "--target grade --group query")["ndcg_10"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="name its column with --group"):
        evaluated(QUERIES, "--target grade")

    survival = GradientBoostingSurvival(n_estimators=5).fit(X, LIFETIMES)
    survival.save("m")
    assert evaluated(LIVES, SURVIVAL)["harrell_c"] == pytest.approx(survival.score(X, LIFETIMES))
    with pytest.raises(ValueError, match="name it with --event"):
        evaluated(LIVES, "--target days")

    GradientBoostingRegressor(n_estimators=5).fit(X, NUMBERS[["a", "b"]]).save("m")
    renamed = NUMBERS.rename(columns={"a": "c", "b": "d"})
    assert evaluated(renamed, "--target c --target d") == evaluated(NUMBERS)
    assert evaluated(NUMBERS, "--target b --target a") == evaluated(NUMBERS)
    with pytest.raises(ValueError, match="once for each"):
        evaluated(NUMBERS, "--target a")


def test_a_spread_and_intervals(run, train, predict):
    train(AMOUNTS, f"--target y --loss normal {DEFAULT_FIT}")
    scored, model = predict("--interval 0.8"), load("m")
    assert list(scored) == ["prediction", "spread", "lower", "upper"]
    expected = (model.predict(X), model.predict_distribution(X).std())
    assert_allclose(scored, np.column_stack([*expected, model.predict_interval(X, 0.8)]))
    with pytest.raises(ValueError, match="between 0 and 1"):
        predict("--interval 90")

    train(NUMBERS, f"{SEVERAL} {DEFAULT_FIT}")
    run("predict m t.csv --interval 0.8 --output out.parquet")
    bounds = pd.read_parquet("out.parquet")[["lower_b", "upper_b"]]
    assert_array_equal(bounds, load("m").predict_interval(X, 0.8)[:, 1])


@pytest.mark.parametrize("loss", ["normal", "quantile --quantile 0.1,0.9"])
def test_held_out_metrics_are_of_the_calibrated_model(run, train, loss):
    AMOUNTS[100:].to_csv("v.csv", index=False)
    options = f"--target y --loss {loss} {DEFAULT_FIT} --validation v.csv --json"
    held_out = metrics(train(AMOUNTS[:100], options))
    # A calibrated quantile lies on a row, which rounding may put on either side.
    for name, value in metrics(run("evaluate m v.csv --json")).items():
        assert held_out[name] == pytest.approx(value, abs=0.02 if "coverage" in name else 1e-5)


def pooled(model, *runs):
    """The metrics of runs that each held out a target, and gave it these scores."""
    parts = [
        (Dataset(DenseTable((np.zeros((len(scores), 1)),)), target), np.c_[scores])
        for target, scores in runs
    ]
    fit = SimpleNamespace(held_out=lambda _: parts)
    return {
        each.name: each.model for each in model._model.objective.metrics(*held_out_rows(fit, model))
    }


def test_a_runs_scores_may_differ_from_anothers_by_a_constant():
    ranker = GradientBoostingRanker(n_estimators=1).fit(X, QUERIES.grade, groups=QUERIES["query"])
    query = Relevances(np.array([[0.0, 0], [1, 0]]))
    assert pooled(ranker, (query, [0.0, 1]), (query, [5.0, 6]))["ndcg_10"] == pytest.approx(1)

    cox = GradientBoostingSurvival(n_estimators=1).fit(X, LIFETIMES)
    deaths = Lifetimes(np.array([[1.0, 1], [9, 1]]))
    assert pooled(cox, (deaths, [1.0, 0]), (deaths, [6.0, 5]))["harrell_c"] == 1


def test_text_is_announced_as_text(train):
    texts, y = reviews(300)
    table = texts[["review"]].assign(shop=np.resize(["a", "b"], 300), y=y)
    assert "  text: review\n  category: shop\n" in train(table, "--target y").err
    said = train(table, "--target y --text-features shop").err
    assert "  category: review\n  text: shop\n" in said


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (QUERIES, "--task ranking --target grade", "name its column with --group"),
        (QUERIES.assign(query=QUERIES["query"][1:]), RANKING, "'query' of t.csv has a missing"),
        (QUERIES, f"{RANKING} --target x", "ranking, which takes one --target"),
        (QUERIES, f"{RANKING} --loss cox", "--loss cox is for survival, but --task ranking"),
        (LIVES, "--task survival --target days", "Survival needs --event"),
        (LIVES, f"{SURVIVAL} --task regression", "--event is for survival"),
        (LIVES, "--target days --event days", "'days' is named twice"),
        (LIVES.assign(died=LIVES.died + 1), SURVIVAL, "'died' of t.csv holds 2. An event must"),
        (LIVES.assign(died="dead"), SURVIVAL, "'died' of t.csv holds 'dead'. An event must"),
        (LIVES.assign(died=LIVES.died[1:]), SURVIVAL, "1 row(s) of t.csv have no 'days' or 'died'"),
        (LIVES.assign(died="no"), SURVIVAL, "no event"),
        (LIVES.assign(days=-1), SURVIVAL, "'days' of t.csv holds a negative time"),
        (LIVES.assign(days="2024-01-31"), SURVIVAL, "A time must be a number"),
        (NUMBERS, "--target a --target shop", "'shop' of t.csv holds 'a'. Each of several"),
        (NUMBERS, "--target a,b", "For several targets, repeat --target"),
        (NUMBERS, f"{SEVERAL} --task classification", "--task classification needs classes"),
        (LABELS, f"{SEVERAL} --algorithm real", "AdaBoost, which takes one --target"),
    ],
)
def test_train_names_the_cause(train, table, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        train(table, options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m t.csv --interval 0.9", "without --n-estimators"),
        ("predict m t.csv --times 30", "--times needs a survival model"),
        ("evaluate m t.csv --event shop", "--event needs a survival model"),
        ("evaluate m t.csv --group shop", "--group needs a ranking model"),
    ],
)
def test_an_option_that_the_model_cannot_obey_is_refused(run, train, line, message):
    train(AMOUNTS, "--target y")
    with pytest.raises(ValueError, match=message):
        run(line)
