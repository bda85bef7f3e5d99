"""AdaBoost's model when its weak classifiers are the user's own scikit-learn estimators."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stagewise.data.table import Piece
from stagewise.model.softmax import probabilities
from stagewise.model.votes import discrete_votes, real_votes
from stagewise.runtime.arrays import Array


def select_columns(table: Piece, columns: Array) -> Any:
    return table.matrix() if len(columns) == table.n_features else table.matrix()[:, columns]


class WeakClassifier(NamedTuple):
    estimator: Any
    weight: float  # α; or the learning rate, for one that votes by its probabilities
    real: bool

    def beliefs(self, X: Any, classes: Array) -> Array:
        """For each row, the probability of each class; or else 1 for the predicted class."""
        if not self.real:
            return (self.estimator.predict(X)[:, None] == classes).astype(np.float64)
        beliefs = np.zeros((X.shape[0], len(classes)))
        known = np.searchsorted(classes, self.estimator.classes_)
        beliefs[:, known] = self.estimator.predict_proba(X)
        return beliefs

    def votes(self, X: Any, classes: Array) -> Array:
        beliefs = self.beliefs(X, classes)
        if self.real:
            return self.weight * real_votes(beliefs)
        return discrete_votes(self.weight, len(classes))[beliefs.argmax(axis=1)]


class ClassifierEnsemble(NamedTuple):
    """Predicts as a `Predictor` does."""

    baseline: Array
    classifiers: Sequence[WeakClassifier]
    classes: Array
    columns: Array  # the features that the classifiers see

    @property
    def n_rounds(self) -> int:
        return len(self.classifiers)

    def rounds(self, start: int, stop: int) -> "ClassifierEnsemble":
        baseline = self.baseline if start == 0 else np.zeros_like(self.baseline)
        return self._replace(baseline=baseline, classifiers=self.classifiers[start:stop])

    def stages(self) -> Iterator[list[WeakClassifier]]:
        return ([weak] for weak in self.classifiers)

    def importances(self, n_features: int) -> Array:
        """Their importances, summed by weight. Raises AttributeError if they have none."""
        totals = np.zeros(n_features)
        for weak in self.classifiers:
            totals[self.columns] += weak.weight * weak.estimator.feature_importances_
        return totals

    def predict(self, table: Piece, n_jobs: int | None, softmax_scale: float = 0.0) -> Array:
        last = deque(self.staged_scores(table, n_jobs), maxlen=1)
        scores = last[0] if last else np.tile(self.baseline, (table.n_rows, 1))
        return probabilities(scores, softmax_scale) if softmax_scale else scores

    def staged_scores(self, table: Piece, n_jobs: int | None) -> Iterator[Array]:
        X, scores = select_columns(table, self.columns), self.baseline
        for weak in self.classifiers:
            scores = scores + weak.votes(X, self.classes)
            yield scores
