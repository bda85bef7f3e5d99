"""Every way of routing rows gives the same predictions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import regression

from stagewise import GradientBoostingRegressor
from stagewise.data.table import DenseTable
from stagewise.model.forest import NO_SETS, SPLIT, Forest
from stagewise.model.predictor import FEW_ROWS, Predictor
from stagewise.model.sieve import MOST_SIFTED_SPLITS


@pytest.mark.parametrize("max_bins", [255, 1000])
@pytest.mark.parametrize("n_splits", [1, 63, 64, 255, 256, MOST_SIFTED_SPLITS, 3500])
def test_batches_take_the_way_that_single_rows_do(n_splits, max_bins):
    X, y = regression(5000)
    X[::7, 0] = np.nan
    shape = {"max_leaf_nodes": n_splits + 1, "max_bins": max_bins, "l2_regularization": 0}
    model = GradientBoostingRegressor(n_estimators=2, **shape).fit(X, y)
    assert model.apply(X).max() == n_splits
    alone = [model.predict(X[at : at + FEW_ROWS]) for at in range(0, len(X), FEW_ROWS)]
    np.testing.assert_array_equal(model.predict(X), np.concatenate(alone))
    whole = ~np.isnan(X[:, 0])
    np.testing.assert_array_equal(model.predict(X[whole]), np.concatenate(alone)[whole])
    assert model.history_["train_loss"][-1] == pytest.approx(
        np.mean((model.predict(X) - y) ** 2) / 2
    )


def test_more_thresholds_on_one_feature_than_two_bytes_can_number():
    count = 70_000
    splits = np.zeros(count, SPLIT)
    splits["threshold"], splits["middle"], splits["stop"] = np.arange(count), 1, 2
    leaves = (np.tile([[0.0], [1.0]], (count, 1)), np.ones(2 * count), NO_SETS)
    stumps = Forest(np.zeros(1), 1, np.arange(count + 1), splits, np.ones(count), *leaves)
    values = np.arange(0.0, count, 500)[:, None]
    assert_array_equal(Predictor(stumps).predict(DenseTable((values,)), 1), values)
