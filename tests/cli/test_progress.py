"""What `train` says about its rounds, when standard error is no terminal."""

import json
from pathlib import Path

from stagewise import load


def test_metrics_reach_the_log_the_json_and_the_model(run):
    Path("a.csv").write_text("x,y\n" + "".join(f"{at},{at % 7 // 4}\n" for at in range(40)))
    printed = run("train a.csv --target y --metrics roc_auc,accuracy --json")
    lines = [line for line in printed.err.splitlines() if line.startswith("Round")]
    history = json.loads(printed.out)["history"]
    assert lines[0].startswith("Round 1/5: train loss")
    assert f"train roc_auc {history['train_roc_auc'][-1]:.4g}, train accuracy" in lines[-1]
    assert history["train_accuracy"] == load("m").history_["train_accuracy"].tolist()
    assert history["validation_loss"] == [None] * 5
