"""The installed command, end to end."""

import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig

import numpy as np
import pandas as pd
import pytest
from business import embedded, reviews
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, customers
from sklearn.datasets import dump_svmlight_file

from stagewise import GradientBoostingClassifier, load

COMMAND = shutil.which("stagewise", path=sysconfig.get_path("scripts"))
FRAME, SIGNAL = customers()
CHURN = np.where(SIGNAL > 0, "=yes", "no")


def run(folder, line, status=0):
    done = subprocess.run(
        [COMMAND, *line.split()], cwd=folder, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    keys = [f"{row:04}" for row in range(len(FRAME))]
    table = FRAME.assign(churn=CHURN, key=keys, amount=SIGNAL)
    table.to_csv(folder / "data[1].csv", index=False)
    table.to_parquet(folder / "data[1].parquet")
    run(folder, "train data[1].csv --target churn --ignore key,amount --model m")
    return folder


def test_texts_and_embeddings_from_parquet(tmp_path):
    (texts, of_words), (vectors, of_vectors) = reviews(300), embedded(300)
    X, y = texts[["review"]].join(vectors), of_words + of_vectors
    X.assign(y=y).to_parquet(tmp_path / "data.parquet")
    run(
        tmp_path,
        "train data.parquet --target y --n-estimators 9 --text-features review --model m",
    )
    run(tmp_path, "predict m data.parquet --output out.parquet")
    assert load(tmp_path / "m").columns_["kind"].to_list() == ["text", "embedding", "number"]
    expected = load(tmp_path / "m").predict(X)
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet")["prediction"], expected)


def test_train_gives_the_librarys_model(folder):
    expected = GradientBoostingClassifier().fit(FRAME, CHURN).predict_proba(FRAME)
    assert_array_equal(load(folder / "m").predict_proba(FRAME), expected)


def test_train_says_what_it_inferred_and_how_it_did(folder):
    done = run(
        folder,
        "train data[1].parquet --target amount --ignore key --ignore churn --model r "
        "--n-estimators 30 --max-depth none --max-leaf-nodes 8 --json",
    )
    assert "regression of 'amount'" in done.stderr
    assert "category: plan, zip" in done.stderr
    assert "validation loss" in done.stderr
    summary = json.loads(done.stdout)
    assert summary["metrics"]["rmse"]["model"] < 0.7 * summary["metrics"]["rmse"]["baseline"]
    assert (summary["rounds"], summary["parameters"]["max_leaf_nodes"]) == (30, 8)


def test_predict_keeps_order_and_keys_and_writes_no_formula(folder):
    scored = pd.read_csv(
        io.StringIO(run(folder, "predict m data[1].csv --keep key").stdout), dtype={"key": str}
    )
    assert list(scored) == ["key", "prediction", "probability_=yes", "probability_no"]
    assert scored.key[7] == "0007"
    assert set(scored.prediction) == {"'=yes", "no"}
    expected = load(folder / "m").predict_proba(FRAME)
    assert_allclose(scored.iloc[:, 2:], expected)
    run(folder, "predict m data[1].parquet --output out.parquet")
    assert_array_equal(pd.read_parquet(folder / "out.parquet").iloc[:, 1:], expected)


def test_evaluate_inspect_report_and_export(folder):
    metrics = json.loads(run(folder, "evaluate m data[1].csv --json").stdout)["metrics"]
    assert metrics["accuracy"]["model"] == pytest.approx(load(folder / "m").score(FRAME, CHURN))
    assert "joined" in run(folder, "inspect m").stdout
    run(folder, "report m data[1].csv --output r.html")
    assert "The hardest rows" in (folder / "r.html").read_text(encoding="utf-8")
    run(folder, "export m --output m.onnx")
    assert (folder / "m.onnx").read_bytes() == load(folder / "m").to_onnx().SerializeToString()


def test_adaboost_on_libsvm_with_a_validation_file(folder):
    for name, seed in (("a.svm", 0), ("b.svm", 1)):
        dump_svmlight_file(
            *classification(n_classes=3, seed=seed), str(folder / name), zero_based=False
        )
    done = run(
        folder,
        "train a.svm --validation b.svm --algorithm real --max-depth 2 --learning-rate 0.2 "
        "--model s --json",
    )
    assert (
        json.loads(done.stdout)["metrics"]
        == json.loads(run(folder, "evaluate s b.svm --json").stdout)["metrics"]
    )
    assert len(run(folder, "predict s b.svm --json").stdout.splitlines()) == 300


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train data[1].csv --target chrun --model x", 1, "Did you mean 'churn'?"),
        ("train data[1].csv --target [bold]x --model x", 1, "'[bold]x'"),
        ("train data[1].csv --target churn --model x --max-depth -1", 1, "max_depth must be"),
        ("train data[1].csv --target churn --model x --smoothing 1", 1, "does not apply"),
        ("predict m data[1].csv --output ./data[1].csv", 1, "also an input"),
        ("inspect data[1].csv", 1, "not a Stagewise model"),
        ("inspect nothing", 1, "No such file"),
        ("train", 2, "Missing"),
    ],
)
def test_an_error_is_one_line(folder, line, status, message):
    done = run(folder, line, status)
    (error,) = done.stderr.splitlines()
    assert message in error
    assert not done.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_saves_the_model_so_far(folder):
    line = (
        "train data[1].csv --target churn --ignore key,amount --model stopped --n-estimators "
        "10000000"
    )
    environment = os.environ | {"FORCE_COLOR": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}
    with subprocess.Popen(
        [COMMAND, *line.split()],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        progress = b""
        while b"train loss" not in progress and process.poll() is None:
            progress += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
    assert load(folder / "stopped").stop_reason_ == "callback"


def shell(folder, line, **environment):
    line = f"{shlex.quote(COMMAND)} {line}"
    return subprocess.run(
        line, shell=True, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_standard_output_by_name_is_appended_to(folder):
    (folder / "log").write_text("earlier\n")
    assert shell(folder, "predict m 'data[1].csv' --output /dev/stdout >> log").returncode == 0
    lines = (folder / "log").read_text().splitlines()
    assert (lines[0], len(lines)) == ("earlier", len(FRAME) + 2)
    assert "also an input" in shell(folder, "predict m log >> log").stderr


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", ["predict m data[1].csv", "inspect m --json"])
def test_output_that_is_cut_short_is_an_error(folder, line, unbuffered):
    import resource

    with (folder / "full").open("wb") as file:
        done = subprocess.run(
            [COMMAND, *line.split()],
            cwd=folder,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("File too large")


def test_help_needs_no_numba():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "stagewise", "train", "--help"],
        capture_output=True,
        encoding="utf-8",
    )
    assert "--max-depth" in done.stdout
    assert "numba.core" not in done.stderr  # numba-cuda has a hook that every process imports
