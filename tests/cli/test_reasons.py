"""`predict --reasons` lists each row's largest SHAP values."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from business import embedded
from numpy.testing import assert_allclose
from samples import customers, graded, lifetimes
from sklearn.datasets import dump_svmlight_file

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor, load
from stagewise.cli import reasons
from stagewise.cli.files import delimited

X, SIGNAL = customers(150)
GRADES, QUERIES = graded(SIGNAL)
TARGETS = {"y": SIGNAL, "z": X.age, "bad": np.where(SIGNAL > 1, "yes", "no"), "old": X.age > 50}
TARGETS |= {"grade": GRADES, "query": QUERIES, **lifetimes(SIGNAL)}


@pytest.fixture
def train(run):
    def train(options):
        named = {name: values for name, values in TARGETS.items() if name in options.split()}
        X.assign(**named).to_csv("t.csv", index=False)
        run(f"train t.csv {options} --categorical zip --validation-fraction 0")
        return load("m")

    return train


@pytest.fixture
def predict(run):
    def predict(options, data="t.csv"):
        return pl.read_ndjson(io.StringIO(run(f"predict m {data} --json {options}").out))

    return predict


def check(found, values, count, direction=0, suffix=""):
    """`values` are (rows, columns)."""
    for row, own in zip(found.iter_rows(named=True), values.tolist(), strict=True):
        strength = {n: direction * v if direction else abs(v) for n, v in zip(X, own, strict=True)}
        names = [name for name in sorted(X, key=lambda n: -strength[n]) if strength[name] > 0]
        for rank, name in enumerate([*names, *[None] * count][:count], 1):
            assert row[f"reason_{rank}{suffix}"] == name
            expected = name and pytest.approx(own[X.columns.get_loc(name)])
            assert row[f"contribution_{rank}{suffix}"] == expected


@pytest.mark.parametrize(
    ("options", "suffixes"),
    [
        ("--target y", [""]),
        ("--target y --loss normal", [""]),
        ("--target y --loss quantile --quantile 0.1,0.9", ["_quantile_0.1", "_quantile_0.9"]),
        ("--target y --target z", ["_y", "_z"]),
        ("--target bad --target old", ["_bad", "_old"]),
        ("--task ranking --target grade --group query", [""]),
        ("--target time --event event", [""]),
    ],
)
def test_every_task(train, predict, options, suffixes):
    values = train(options).shap_values(X).reshape(*X.shape, -1)
    for direction, option in ((0, ""), (1, "--reasons-for high"), (-1, "--reasons-for low")):
        found = predict(f"--reasons 3 {option}")
        assert sum(name.startswith("reason") for name in found.columns) == 3 * len(suffixes)
        for score, suffix in enumerate(suffixes):
            check(found, values[:, :, score], 3, direction, suffix)


@pytest.mark.parametrize("algorithm", ["gradient", "discrete"])
def test_two_classes_explain_the_second_whatever_is_predicted(train, predict, algorithm):
    values = train(f"--target bad --algorithm {algorithm}").shap_values(X)
    for option, label, sign, direction in (
        ("", "yes", 1, 0),
        ("--reasons-for yes", "yes", 1, 1),
        ("--reasons-for no", "no", -1, 1),
    ):
        found = predict(f"--reasons 6 {option}")
        assert set(found["explained_class"]) == {label}
        check(found, sign * values, 6, direction)


def test_a_class_is_named_as_the_output_writes_it(predict):
    rows = X[["age"]].assign(at=X.joined.dt.tz_localize("Europe/Berlin"))
    rows.to_parquet("t.parquet")
    GradientBoostingClassifier(n_estimators=3).fit(rows, X.joined.dt.year > 2024).save("m")
    found = predict("--reasons 1 --reasons-for false", "t.parquet")
    assert not found["explained_class"].any()
    assert list(found["value_1"]) == [str(at) if at.year == 2024 else None for at in rows["at"]]


def test_more_classes_explain_the_predicted_one(train, predict, monkeypatch):
    values = train("--target grade").shap_values(X)
    monkeypatch.setattr(reasons, "_VALUES_AT_ONCE", 1)
    found = predict("--reasons 2")
    assert found["explained_class"].equals(found["prediction"])
    assert found["prediction"].n_unique() > 1
    check(found, values[np.arange(len(X)), :, found["prediction"]], 2)
    check(predict("--reasons 2 --reasons-for 3"), values[:, :, 3], 2, 1)


def test_each_reason_comes_with_the_rows_cell(train, predict):
    train("--target y --n-estimators 20")
    found, cells = predict("--reasons 6"), pl.read_csv("t.csv", infer_schema=False)
    seen = set()
    for rank in range(1, 7):
        for row, (name, value) in enumerate(found[f"reason_{rank}", f"value_{rank}"].rows()):
            cell = name and cells[name][row]
            if name != "active":
                assert value == (cell and cell.removesuffix(".0"))
            seen.add(name)
    assert seen >= set(X)


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.parquet", "o.feather"])
def test_every_format_in_batches(run, train, predict, monkeypatch, name):
    train("--target y")
    options = "--reasons 5 --reasons-for high"
    expected = predict(options)
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 300)  # some have no fifth reason at all
    run(f"predict m t.csv --output {name} {options}")
    if name.endswith("sv"):
        found = pl.read_csv(name, separator=",\t"["tsv" in name], schema=expected.schema)
    else:
        found = pl.read_parquet(name) if "parquet" in name else pl.read_ipc(name)
    assert found.equals(expected)
    X[:0].to_csv("none.csv", index=False)
    assert run(f"predict m none.csv {options}").out.strip().split(",") == expected.columns


def test_names_and_cells_stay_text_in_a_spreadsheet(run):
    table = pd.DataFrame({"=1+1": ["@a", "-b"] * 20, "^a$": 1.5, "y": [0.5, 3] * 20})
    table.to_csv("t.csv", index=False)
    run("train t.csv --target y --task regression")
    found = pd.read_csv(io.StringIO(run("predict m t.csv --reasons 2").out))
    assert set(found.reason_1) == {"'=1+1"}
    assert set(found.value_1) == {"'@a", "'-b"}
    assert found.contribution_1.min() < 0
    assert found.reason_2.isna().all()


def test_an_embedding_has_no_value_and_a_constant_model_no_reason(run, predict):
    frame, y = embedded(60, 4)
    frame.to_parquet("t.parquet")
    GradientBoostingRegressor(n_estimators=5).fit(frame, y).save("m")
    found = predict("--reasons 1", "t.parquet").filter(reason_1="vector")
    assert found["value_1"].null_count() == len(found) > 0
    GradientBoostingRegressor(n_estimators=5).fit(frame, 0 * y).save("m")
    assert predict("--reasons 2", "t.parquet")["reason_1"].null_count() == 60


def test_a_wide_sparse_file_stays_sparse(run, predict):
    numbers = X[["age", "active"]].to_numpy(float)
    dump_svmlight_file(numbers, SIGNAL, "t.svm")
    Path("t.svm").write_text(Path("t.svm").read_text().replace(" 1:", " 99999:"))
    run("train t.svm --validation-fraction 0")
    predict("--reasons 1", "t.svm")  # compiles
    tracemalloc.start()
    found = predict("--reasons 1", "t.svm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) * 100_000 / 3
    assert set(found["reason_1"]) == {"x0", "x99999"}
    expected = np.where(found["reason_1"] == "x0", *numbers.T)
    assert_allclose(found["value_1"].cast(float), expected)


@pytest.mark.parametrize("target", ["y", "bad"])
def test_the_first_rounds_are_a_model_of_that_many(train, predict, target):
    train(f"--target {target} --n-estimators 2")
    expected = predict("--reasons 2")
    train(f"--target {target}")
    assert predict("--reasons 2 --n-rounds 2").equals(expected)
    assert not predict("--reasons 2").equals(expected)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("y", "--n-rounds 6", "--n-rounds is 6, but the model has 5"),
        ("y", "--n-rounds 2 --interval 0.9", "--interval holds only for the whole model"),
        ("time --event event", "--n-rounds 2 --times 1", "--times holds only for the whole"),
        ("y", "--reasons 7", "the model has 6 column"),
        ("y", "--reasons-for high", "needs --reasons"),
        ("y", "--reasons 1 --reasons-for up", "'high' or 'low'"),
        ("bad", "--reasons 1 --reasons-for high", "one of 'no', 'yes'; got 'high'"),
    ],
)
def test_what_is_refused(train, predict, target, options, message):
    train(f"--target {target}")
    with pytest.raises(ValueError, match=message):
        predict(options)
