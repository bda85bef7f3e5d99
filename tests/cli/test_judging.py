"""`evaluate` and `report` judge a model by its own job, and name its hardest rows."""

import json

import numpy as np
import pandas as pd
import pytest
from pages import read_page
from sklearn.metrics import mean_poisson_deviance, precision_score, recall_score

import stagewise

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.normal(size=200).round(3), "log_years": RANDOM.normal(size=200)})
ROWS["claims"] = RANDOM.poisson(np.exp(ROWS.x / 2 + ROWS.log_years))
ROWS["kind"] = np.where(ROWS.x + RANDOM.normal(size=200) > 1.5, "fraud", "ok")
ROWS["w"] = 1 + np.arange(200) % 3


def test_evaluate_gives_a_classifier_its_tables(run):
    ROWS[["x", "kind", "w"]].to_csv("t.csv", index=False)
    run("train t.csv --target kind --weight w")
    chances = stagewise.load("m").predict_proba(ROWS[["x"]])
    for column, (label, option) in enumerate({"fraud": "", "ok": "--positive ok"}.items()):
        found = json.loads(run(f"evaluate m t.csv --json --thresholds 0.15,0.8 {option}").out)
        assert found["positive"] == label
        assert [row["threshold"] for row in found["by_threshold"]] == [0.8, 0.15]
        both = ROWS.kind == label, chances[:, column] >= 0.15
        row = found["by_threshold"][1]
        assert row["precision"] == pytest.approx(precision_score(*both, sample_weight=ROWS.w))
        assert row["recall"] == pytest.approx(recall_score(*both, sample_weight=ROWS.w))
        own = found["by_class"][column]
        assert own["average_precision"] == pytest.approx(
            found["metrics"]["average_precision"]["model"]
        )
    out, err = run("evaluate m t.csv --thresholds 0.15 --positive ok")
    assert "The positive class is 'ok'" in err
    threshold, _, precision, *_ = out.split()[-8:]
    assert (threshold, precision) == ("0.15", f"{row['precision']:.1%}")


def test_a_poisson_model_is_judged_beside_its_exposure(run):
    ROWS[["x", "log_years", "claims"]].to_csv("t.csv", index=False)
    options = "--loss poisson --offset log_years --validation t.csv --json"
    trained = json.loads(run(f"train t.csv --target claims {options}").out)["metrics"]
    found, years = json.loads(run("evaluate m t.csv --json").out), np.exp(ROWS.log_years)
    baseline = mean_poisson_deviance(ROWS.claims, years * ROWS.claims.sum() / years.sum())
    for figures in (trained, found["metrics"]):
        assert next(iter(figures)) == "poisson_deviance"
        assert figures["poisson_deviance"]["model"] < baseline
        assert figures["poisson_deviance"]["baseline"] == pytest.approx(baseline)
    deciles = pd.DataFrame(found["by_decile"])
    assert deciles[["exposure", "actual"]].sum().tolist() == pytest.approx(
        [years.sum(), ROWS.claims.sum()]
    )
    *_, rate, _, ratio = run("evaluate m t.csv").out.split()
    last = deciles.iloc[-1]
    assert (rate, ratio) == (
        f"{last.actual / last.exposure:.4g}",
        f"{last.actual / last.expected:.2f}",
    )


def test_the_hardest_rows_have_their_keys_and_their_numbers_in_the_file(run):
    rows = ROWS[["log_years", "x"]].assign(code=[f"{at:05}" for at in range(200)], y=ROWS.x)
    rows.to_csv("t.csv", index=False)
    run("train t.csv --target y --ignore log_years,code")
    rows.loc[[3, 17], "y"] = [np.nan, 50]
    rows.to_csv("new.csv", index=False)

    def hardest(options=""):
        run(f"report m new.csv --output r.html --skip-unlabelled {options}")
        return read_page("r.html")["The hardest rows"].iloc[0]

    assert list(hardest().items())[:3] == [("Row", "18"), ("code", "00017"), ("Actual", "50")]
    assert list(hardest("--keep y,x").iloc[:4]) == ["18", "50.0", str(rows.x[17]), "50"]


@pytest.mark.parametrize(
    ("target", "line", "message"),
    [
        ("kind", "evaluate m t.csv --positive Fraud", "one of 'fraud', 'ok'; got 'Fraud'"),
        ("kind", "evaluate m t.csv --thresholds 0.2,50", "numbers from 0 to 1"),
        ("kind", "evaluate m t.csv --thresholds nan", "numbers from 0 to 1"),
        ("x", "evaluate m t.csv --thresholds 0.2", "needs a classifier"),
        ("x", "evaluate m t.csv --positive 1", "needs a classifier"),
        ("x", "report m t.csv --output r.html --keep id", "has no column 'id'"),
    ],
)
def test_an_option_that_has_no_meaning_is_refused(target, line, message, run):
    ROWS.to_csv("t.csv", index=False)
    run(f"train t.csv --target {target}")
    with pytest.raises(ValueError, match=message):
        run(line)
