"""A weak classifier for `estimator=`. A pickle among the fixtures names it, so it must stay."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class MeanStump(ClassifierMixin, BaseEstimator):
    """Cuts the first feature at its weighted mean, and gives each side its heaviest class."""

    def fit(self, X, y, sample_weight):
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.threshold_ = np.average(X[:, 0], weights=sample_weight)
        weights = np.zeros((2, len(self.classes_)))
        np.add.at(weights, (self._side(X), labels), sample_weight)
        self.votes_ = self.classes_[weights.argmax(axis=1)]
        return self

    def predict(self, X):
        return self.votes_[self._side(X)]

    def _side(self, X):
        return (X[:, 0] > self.threshold_).astype(int)
