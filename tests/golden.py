"""Models whose every bit is pinned, so that a change to the engine cannot alter one unnoticed.

The tables are made by integer arithmetic, and so are the same everywhere. After a change that is
meant to alter models, run this file with the names of those to pin anew, or with none for all.
"""

import hashlib
import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.base import clone

from stagewise import AdaBoostClassifier as Ada
from stagewise import GradientBoostingClassifier as Classifier
from stagewise import GradientBoostingRanker as Ranker
from stagewise import GradientBoostingRegressor as Regressor
from stagewise import GradientBoostingSurvival as Survival
from stagewise.defaults import plain

PINNED = Path(__file__).parent / "fixtures" / "golden.json"
SMALL, LARGE = 600, 6000  # rows: plain runs sum the first in wide lanes, and the second in narrow


def uniform(seed, *shape):
    bits = (np.arange(np.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(3**39)
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(29)) * np.uint64(5**27)
    return (bits >> np.uint64(44)).reshape(shape) / 2**20


def table(n_rows, n_classes=0, *, weights=False, offset=False, form="dense", outlier=0, task=None):
    """Two panels of features, with gaps, a copy, a mirror image and a column of codes."""
    X = uniform(1, n_rows, 20)
    X[:, 3] = np.floor(12 * X[:, 3])
    signal = 2 * X[:, 0] * X[:, 1] + abs(X[:, 2] - 0.3) + X[:, 3] * 7 % 5 / 4 * X[:, 4]
    y = signal + 0.5 * uniform(2, n_rows)
    X[::7, 1], X[:, 18], X[:, 19] = np.nan, X[:, 0], -X[:, 2]
    y[0] += outlier
    if n_classes:
        y = np.argsort(np.argsort(y, kind="stable")) * n_classes // n_rows
    if form != "dense":
        X = np.where(uniform(3, n_rows, 20) < 0.85, 0, X)
    arguments = {"X": sparse.csr_array(X) if form == "sparse" else X, "y": y}
    if task == "ranking":
        arguments["groups"] = np.arange(n_rows) % (n_rows // 50)
    elif task == "survival":
        arguments["y"] = {"time": np.floor(20 * y), "event": uniform(6, n_rows) < 0.7}
    elif task == "several":
        arguments["y"] = np.c_[y, np.where(np.isnan(X[:, 1]), np.nan, X[:, 4] < 0.3)]
    if weights:
        arguments["sample_weight"] = 0.25 + 3 * uniform(4, n_rows)
    if offset:
        arguments["offset"] = uniform(5, n_rows) - 0.5
    return arguments


class Cauchy:
    def loss(self, y, scores):
        return 1 - 1 / (1 + (y - scores) * (y - scores))

    def derivatives(self, y, scores):
        weights = 1 / (1 + (y - scores) * (y - scores))
        return 2 * (scores - y) * weights * weights, 2 * weights * weights


SHORT = {"n_estimators": 6, "max_depth": 4}
LEVELS = {"categorical_features": [3]}
SAMPLED = {"subsample": 0.6, "max_features": 0.4}
ANY_LEAF = {"min_child_weight": 0.0}
LEAFWISE = {"n_estimators": 6, "max_leaf_nodes": 40}

# For each model: the estimator, the classes of its table, and what else `table` is told.
PLAIN = {
    "stumps": (Ada(n_estimators=12), 2, {}),
    "real_stumps": (Ada(n_estimators=12, algorithm="real"), 2, {"weights": True}),
    "discrete_levels": (Ada(**SHORT, **LEVELS, **SAMPLED), 2, {}),
    "samme": (Ada(**SHORT, min_samples_leaf=4), 5, {"weights": True}),
    "samme_error": (Ada(**SHORT, criterion="error"), 3, {}),
    "samme_real_levels": (Ada(**LEAFWISE, **LEVELS, algorithm="real"), 7, {}),
    "exponential": (Classifier(**SHORT, loss="exponential"), 2, {"offset": True}),
    "binary": (Classifier(**SHORT), 2, {}),
    "binary_offset": (Classifier(**SHORT, **LEVELS), 2, {"offset": True, "weights": True}),
    "binary_stopping": (Classifier(**SHORT, n_iter_no_change=2, class_weight="balanced"), 2, {}),
    "shared": (Classifier(**SHORT, **LEVELS), 3, {}),
    "shared_many": (Classifier(**SHORT, **SAMPLED, min_samples_leaf=9), 11, {"weights": True}),
    "per_class": (Classifier(**LEAFWISE, multiclass="per_class", **LEVELS), 3, {}),
    "textbook": (Classifier(**SHORT, criterion="squared_error", init="zero"), 3, {"weights": True}),
    "squared_error": (Regressor(**SHORT, min_samples_leaf=20), 0, {}),
    "deep": (Regressor(n_estimators=2, max_depth=None, l2_regularization=0), 0, {}),
    "fine_bins": (Regressor(**LEAFWISE, max_bins=1000, **SAMPLED), 0, {}),
    "per_tree": (Classifier(**SHORT, **SAMPLED, max_features_per_tree=0.5), 3, {}),
    "outlier": (Regressor(**SHORT), 0, {"outlier": 10**6}),
    "monotonic": (Regressor(**SHORT, monotonic_cst={0: 1, 2: -1}), 0, {}),
    "interactions": (Regressor(**SHORT, interaction_cst=[[0, 1], [1, 2, 3]]), 0, {}),
    "pairwise": (Regressor(**SHORT, interaction_cst="pairwise", max_features=0.5), 0, {}),
    "mostly_zeros": (Regressor(**SHORT, **SAMPLED), 0, {"form": "zeros"}),
    "sparse": (Classifier(**LEAFWISE), 3, {"form": "sparse"}),
    "absolute_error": (Regressor(**SHORT, **ANY_LEAF, loss="absolute_error"), 0, {"weights": True}),
    "huber": (Regressor(**SHORT, **ANY_LEAF, loss="huber"), 0, {}),
    "quantiles": (Regressor(**SHORT, **ANY_LEAF, loss="quantile", quantile=[0.1, 0.9]), 0, {}),
    "poisson": (Regressor(**SHORT, loss="poisson", **LEVELS), 0, {"offset": True}),
    "gamma": (Regressor(**SHORT, loss="gamma"), 0, {"weights": True}),
    "tweedie": (Regressor(**SHORT, loss="tweedie"), 0, {}),
    "targets": (Regressor(**SHORT, **LEVELS), 0, {"task": "several", "weights": True}),
    "labels": (Classifier(**SHORT), 2, {"task": "several"}),
    "aft": (Survival(**SHORT, loss="aft", aft_scale=0.5), 0, {"task": "survival"}),
    "cox": (Survival(**SHORT), 0, {"task": "survival", "weights": True}),
    "normal": (Regressor(**SHORT, loss="normal"), 0, {"offset": True}),
    "ranking": (Ranker(**SHORT, **SAMPLED), 4, {"task": "ranking"}),
    "custom": (Regressor(**SHORT, loss=Cauchy()), 0, {}),
}
QUICK = {"learning_rate": 0.4}  # so that the runs soon stop
DEFAULT = {
    "default_binary": (Classifier(**QUICK), 2, {}),
    "default_levels": (Classifier(**QUICK, **LEVELS), 3, {}),
    "default_pairs": (Regressor(**QUICK), 0, {}),
    "default_offset": (Regressor(**QUICK, loss="poisson"), 0, {"weights": True, "offset": True}),
    "default_last": (Classifier(**QUICK, **LEVELS, validation_split="last"), 2, {}),
}
NAMES = [f"{name}/{n_rows}" for name in PLAIN for n_rows in (SMALL, LARGE)]
NAMES += [f"{name}/{SMALL}/centred" for name in ("binary", "shared", "mostly_zeros")]
NAMES += [f"binary/{LARGE}/random", f"shared/{SMALL}/random", f"sparse/{SMALL}/random"]
NAMES += [f"{name}/{SMALL}" for name in DEFAULT]


def fit(name, **parameters):
    """Only a default fit chooses other cuts than the lowest, so those are set behind its back."""
    kind, n_rows, *cuts = name.split("/")
    estimator, n_classes, options = (PLAIN | DEFAULT)[kind]
    estimator = clone(estimator).set_params(**parameters)
    choices = plain.usual_choices
    chosen = {"cuts": cuts[0]} if cuts else {}
    with mock.patch.object(plain, "usual_choices", lambda request: choices(request) | chosen):
        return estimator.fit(**table(int(n_rows), n_classes, **options))


def fingerprint(model):
    """Two figures to read, and a digest of every node and of the losses."""
    nodes = model.dump_trees().select(
        "left", "feature", "threshold", "categories", "missing_left", "gain", "cover", "value"
    )
    losses = [model.history_[key].tolist() for key in ("train_loss", "validation_loss")]
    digest = hashlib.sha256(repr((nodes.rows(), losses)).encode()).hexdigest()[:16]
    return {"nodes": len(nodes), "train_loss": losses[0][-1], "digest": digest}


def read_pinned():
    return json.loads(PINNED.read_text())


if __name__ == "__main__":
    pinned = read_pinned() if sys.argv[1:] else {}
    pinned |= {name: fingerprint(fit(name)) for name in sys.argv[1:] or NAMES}
    lines = (f"{json.dumps(name)}: {json.dumps(pinned[name])}" for name in NAMES)
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
