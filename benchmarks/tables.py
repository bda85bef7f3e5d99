"""The tables that benchmarks run on: generated ones, and Parquet files from a folder.

A file has the label in `target`, and marks its test rows in `is_test`.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import log_loss, root_mean_squared_error


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    n_classes: int  # 0 in regression
    weights: np.ndarray | None = None

    def predict(self, model, X=None):
        X = self.X_test if X is None else X
        return model.predict_proba(X) if self.n_classes else model.predict(X)

    def test_loss(self, model):
        """Log loss, or the root mean squared error."""
        if not self.n_classes:
            return root_mean_squared_error(self.y_test, self.predict(model))
        probabilities = self.predict(model).astype(float)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return log_loss(self.y_test, probabilities, labels=range(self.n_classes))


def _finish(X, signal, n_rows, n_classes):
    cuts = np.quantile(signal, np.arange(1, n_classes) / max(n_classes, 1))
    y = np.digitize(signal, cuts) if n_classes else signal
    return Table(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def generated(n_rows, n_features, n_classes=2, gaps=False):
    """Normal features; the signal has a product, a wave, a linear part and noise."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows + 100_000, n_features), dtype=np.float32)
    linear = X[:, 3:16] @ np.linspace(0.5, 0.1, X[:, 3:16].shape[1], dtype=np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + linear + random.logistic(0, 0.5, len(X))
    if gaps:
        X[random.random(X.shape, dtype=np.float32) < 0.1] = np.nan
    table = _finish(X, signal, n_rows, n_classes)
    return table._replace(weights=random.uniform(0.5, 2, n_rows)) if gaps else table


def generated_categories(n_rows, n_classes):
    """20 columns of 3 to 20,000 levels, of uneven frequency, each with an effect."""
    random, size = np.random.default_rng(0), n_rows + 50_000
    signal, columns = random.logistic(0, 0.5, size), {}
    for n_levels in np.geomspace(3, 20_000, 20).astype(int):
        codes = (n_levels * random.random(size) ** 2).astype(int)
        signal += random.normal(0, 0.4, n_levels)[codes]
        columns[f"of {n_levels}"] = pd.Categorical(codes)
    return _finish(pd.DataFrame(columns), signal, n_rows, n_classes)


def generated_sparse(n_rows, n_features, density):
    random = np.random.default_rng(0)
    shape = (n_rows + 20_000, n_features)
    X = sparse.csr_matrix(sparse.random_array(shape, density=density, rng=random, dtype=np.float32))
    effects = random.normal(size=n_features) * (random.random(n_features) < 0.03)
    return _finish(X, 4 * X @ effects + random.logistic(0, 0.5, shape[0]), n_rows, 2)


def read_frame(folder, name):
    """A file as it comes, with strings. Many distinct numbers in the target mean regression."""
    frame = pd.read_parquet(Path(folder) / f"{name}.parquet")
    test, target = frame.pop("is_test").to_numpy(bool), frame.pop("target")
    classes, y = np.unique(target.to_numpy(), return_inverse=True)
    if len(classes) > 100:
        classes, y = [], target.to_numpy(float)
    return Table(frame[~test], y[~test], frame[test], y[test], len(classes))


def read_numeric(folder, name):
    """A file as float32, with any strings one-hot."""
    table = read_frame(folder, name)
    X = np.ascontiguousarray(pd.get_dummies(pd.concat([table.X, table.X_test])), np.float32)
    return table._replace(X=X[: len(table.y)], X_test=X[len(table.y) :])
