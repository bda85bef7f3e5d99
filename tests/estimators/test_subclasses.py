"""A user's subclass may have a signature of its own, and wrap the methods."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import regression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

from stagewise import Checkpoint, GradientBoostingRegressor, load

X, Y = regression()


class Floored(GradientBoostingRegressor):
    def __init__(self, depth=2, floor=0.0):
        super().__init__(n_estimators=4, max_depth=depth)
        self.depth, self.floor = depth, floor

    def predict(self, X):
        return np.maximum(super().predict(X), self.floor)


def test_it_fits_scores_and_is_kept(tmp_path):
    plain = GradientBoostingRegressor(n_estimators=4, max_depth=3).fit(X, Y).predict(X)
    model = Floored(3, 0.1).fit(X, Y, callbacks=[Checkpoint(tmp_path / "early", every=2)])
    assert model.score(X, Y) == pytest.approx(r2_score(Y, np.maximum(plain, 0.1)))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), np.maximum(plain, 0.1))
    model.save(tmp_path / "whole")
    assert_array_equal(load(tmp_path / "whole").predict(X), plain)
    assert_array_equal(load(tmp_path / "early").fit(X, Y).predict(X), plain)


def test_its_own_parameters_can_be_searched():
    search = GridSearchCV(Floored(), {"floor": [100, -100]}, cv=2, error_score="raise")
    assert search.fit(X, Y).best_params_ == {"floor": -100}
