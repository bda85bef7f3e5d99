"""Compile the kernels by running small fits of each kind."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track
from scipy import sparse

from stagewise import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRanker,
    GradientBoostingRegressor,
    GradientBoostingSurvival,
)
from stagewise.objectives import names_for
from stagewise.tree.precision import BLOCK_ROWS


def warm_up() -> None:
    for estimator, X, y in track(list(_jobs()), "Compiling", console=Console(stderr=True)):
        ranks = isinstance(estimator, GradientBoostingRanker)
        estimator.set_params(n_jobs=2).fit(X, y, groups=np.arange(len(y)) // 20 if ranks else None)
        for rows in (X, X[:1]):
            getattr(estimator, "predict_proba", estimator.predict)(rows)
        estimator.shap_values(X[:40])


def _jobs() -> Iterator[tuple[Any, Any, Any]]:
    X = np.random.default_rng(0).normal(size=(2 * BLOCK_ROWS, 3))
    y = X[:, 0] * X[:, 1]

    def classes(count: int) -> Any:
        return np.argsort(np.argsort(y)) * count // len(y)

    # Small and large tables take different lanes, and so do these numbers of classes.
    for rows, count in itertools.product((slice(BLOCK_ROWS), slice(None)), (2, 3, 4)):
        yield GradientBoostingClassifier(n_estimators=2), X[rows], classes(count)[rows]
    for count in (3, 4):  # a default fit keeps their leaves as bytes
        yield GradientBoostingClassifier(max_depth=2, learning_rate=1.0), X, classes(count)
    for count in (2, 3):
        yield AdaBoostClassifier(n_estimators=2), X, classes(count)
    for loss in names_for("regression"):
        yield GradientBoostingRegressor(loss=loss, n_estimators=2), X, np.abs(y)
    yield GradientBoostingRegressor(monotonic_cst=[1, 0, 0], n_estimators=2), X, y
    for loss in names_for("survival"):
        lifetimes = pl.DataFrame({"time": np.exp(y), "event": X[:, 2] > 0})
        yield GradientBoostingSurvival(loss=loss, n_estimators=2), X, lifetimes
    yield GradientBoostingRanker(n_estimators=2), X, classes(3)
    frame = pl.DataFrame(
        {
            "a": X[:, 0],
            "b": X[:, 1].astype(np.float32),
            "c": classes(5).astype(str),
            "d": (np.arange(len(X)) % 50).astype(str),
        }
    )
    for table in (X, X.astype(np.float32), np.asfortranarray(X), sparse.csr_array(X), frame):
        yield (
            GradientBoostingClassifier(max_depth=2, learning_rate=1.0),
            table[:1000],
            classes(2)[:1000],
        )
