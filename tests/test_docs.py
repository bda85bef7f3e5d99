"""The examples and the guide run, and the reference lists what exists."""

import re
import runpy
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from samples import customers

import stagewise
from stagewise.cli.options import parameter_options

ROOT = Path(__file__).parents[1]
ESTIMATORS = [getattr(stagewise, name)() for name in stagewise.__all__ if "Boost" in name]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("quickstart", r"test error [0-3]\.\d%"),
        ("tune_with_optuna", r"[1-9]\d* trials pruned"),
        ("prediction_intervals", r"interval covers (7[89]|8[012]).*\n.*cover (7[89]|8[012])"),
        ("shap_plots", r"wrote waterfall.png(.|\n)*interaction: late payments with purpose"),
    ],
)
def test_examples(name, printed, capsys):
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert re.search(printed, capsys.readouterr().out)


def test_the_guide():
    guide, names = (ROOT / "docs/guide.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), names)
    assert names["served"] == pytest.approx(names["model"].predict_proba(names["X_test"]))
    assert Path("report.html").exists()
    assert names["ndcg"] > 0.8
    assert names["curves"].shape == (1000, 3)
    assert names["both"].shape == (1000, 2)
    assert 0.86 < names["targets"].calls[2000:].between(names["low"], names["high"]).mean() < 0.94


def test_the_readme():
    frame, signal = customers(300)
    names = {"frame": frame, "new_frame": frame[:7], "labels": signal > 0, "amounts": signal}
    names |= {"relevance": np.digitize(signal, [-1, 1]), "queries": np.arange(300) // 10}
    names["followed"] = pd.DataFrame({"time": np.exp(signal / 9), "event": np.arange(300) % 4 > 0})
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, names)
    assert stagewise.load("churn.stagewise").score(frame, signal > 0) > 0.9


def test_the_ported_scripts():
    page, names = (ROOT / "docs/migrating.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["areas"][names["best"] - 1] == names["areas"].max() > 0.9
    assert ((names["chances"] > 0.5) == names["y_val"]).mean() > 0.85


def test_the_tables_are_up_to_date():
    for path, page in runpy.run_path(ROOT / "docs/update_parameters.py")["updated_pages"]().items():
        assert page == path.read_text(encoding="utf-8"), "Run python docs/update_parameters.py"
    page = (ROOT / "docs/parameters.md").read_text(encoding="utf-8")
    parameters = {name for estimator in ESTIMATORS for name in estimator.get_params()}
    assert {name for name in parameters if f"| `{name}` |" not in page} == set()


def test_the_command_line_has_an_option_for_each_parameter():
    parameters = {name for estimator in ESTIMATORS for name in estimator.get_params()}
    set_otherwise = {"algorithm", "offset_column", "categorical_features", "verbose"}
    python_only = {"estimator", "warm_start"}
    options = {option.name for option in parameter_options()}
    assert options == parameters - set_otherwise - python_only
