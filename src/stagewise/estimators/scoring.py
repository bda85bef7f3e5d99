"""Score the running predictions on validation rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from stagewise.boosting.problem import Scorer
from stagewise.boosting.settings import Settings
from stagewise.runtime.arrays import Array


def decision_scores(scores: Array, needs_centring: bool) -> Array:
    """One column for two classes; otherwise one for each class, summing to zero."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return scores - scores.mean(axis=1, keepdims=True) if needs_centring else scores


def likeliest(scores: Array, classes: Array) -> Array:
    return classes[
        (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)
    ]


class _RunningClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for the model before a scikit-learn scorer, which passes it the scores as `X`."""

    def __init__(self, settings: Settings, classes: Array) -> None:
        self.settings, self.classes_ = settings, classes

    def predict(self, scores: Array) -> Array:
        return likeliest(scores, self.classes_)

    def predict_proba(self, scores: Array) -> Array:
        return self.settings.objective.predict(scores)

    def decision_function(self, scores: Array) -> Array:
        return decision_scores(scores, self.settings.needs_centring)


class _RunningRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def predict(self, scores: Array) -> Array:
        return self.settings.objective.predict(scores.copy())


def make_scorer(scoring: Any, classes: Array, settings: Settings) -> Scorer | None:
    """The `scoring` parameter as a function of targets, weights and scores; None for the loss."""
    if isinstance(scoring, str) and scoring == "loss":
        return None
    if isinstance(scoring, str) or hasattr(scoring, "_score_func"):
        return _by_scorer(scoring, classes, settings)
    return _by_function(scoring, classes, settings)


def _by_scorer(scoring: Any, classes: Array, settings: Settings) -> Scorer:
    from stagewise.estimators.sklearn_scorers import SklearnScorer  # the metrics are slow to import

    scorer = SklearnScorer(scoring, classes, settings.n_scores)
    model = _running_model(settings, scorer.labels)
    return lambda target, weights, scores: scorer(model, scores, target, weights)


def _by_function(function: Callable[..., float], classes: Array, settings: Settings) -> Scorer:
    model = _running_model(settings, classes)

    def score(target: Array, weights: Array | None, scores: Array) -> float:
        y = classes[target] if len(classes) else target
        prediction = model.predict_proba(scores) if len(classes) else model.predict(scores)
        prediction = prediction[:, 1] if len(classes) == 2 else prediction
        return float(function(y, prediction, np.ones(len(y)) if weights is None else weights))

    return score


def _running_model(settings: Settings, classes: Array) -> _RunningClassifier | _RunningRegressor:
    return _RunningClassifier(settings, classes) if len(classes) else _RunningRegressor(settings)
