"""Score the running predictions on validation rows."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from stagewise.boosting.problem import Scorer
from stagewise.boosting.settings import Settings
from stagewise.estimators.parameters.domains import either
from stagewise.objectives import Objective
from stagewise.objectives.concordance import concordance
from stagewise.runtime.arrays import Array

_FIELDS: dict[str, list[tuple[str, type]]] = {  # of the `y` that a scoring function gets
    "ranking": [("relevance", float), ("query", int)],
    "survival": [("time", float), ("event", bool)],
}


def decision_scores(scores: Array, needs_centring: bool) -> Array:
    """One column for two classes; otherwise one for each class, summing to zero."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return scores - scores.mean(axis=1, keepdims=True) if needs_centring else scores


def likeliest(scores: Array, classes: Array) -> Array:
    """Without `classes`, each score is of a label that is 0 or 1."""
    if not len(classes):
        return (scores > 0).astype(np.int64)
    return classes[
        (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)
    ]


def classes_attribute(settings: Settings, classes: Array) -> Array:
    """Several labels have a row each, by which scikit-learn's scorers tell them from classes."""
    n_labels = len(settings.target_names)
    return np.tile([0, 1], (n_labels, 1)) if n_labels else classes


class _RunningClassifier(ClassifierMixin, BaseEstimator):
    """Stands in for the model before a scikit-learn scorer, which passes it the scores as `X`."""

    def __init__(self, settings: Settings, classes: Array) -> None:
        self.settings, self.classes = settings, classes
        self.classes_ = classes_attribute(settings, classes)

    def predict(self, scores: Array) -> Array:
        return likeliest(scores, self.classes)

    def predict_proba(self, scores: Array) -> Array:
        return self.settings.objective.predict(scores)

    def decision_function(self, scores: Array) -> Array:
        return decision_scores(scores, self.settings.needs_centring)


class _RunningRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def predict(self, scores: Array) -> Array:
        return self.settings.objective.predict(scores.copy())


def make_scorer(
    scoring: Any, classes: Array, settings: Settings, parameter: str = "scoring"
) -> Scorer | None:
    """A value of that parameter as a function of targets, weights and scores; None for the loss."""
    if isinstance(scoring, str) and scoring == "loss":
        return None
    if settings.objective.task in _FIELDS:
        return _by_records(scoring, settings.objective, parameter)
    if isinstance(scoring, str) or hasattr(scoring, "_score_func"):
        return _by_scorer(scoring, classes, settings, parameter)
    return _by_function(_checked(scoring, parameter), classes, settings)


def _by_scorer(scoring: Any, classes: Array, settings: Settings, parameter: str) -> Scorer:
    from stagewise.estimators.sklearn_scorers import SklearnScorer  # the metrics are slow to import

    scorer = SklearnScorer(scoring, classes, settings.objective, parameter)
    model = _running_model(settings, scorer.labels)
    return lambda target, weights, scores: scorer(model, scores, target, weights)


def _checked(function: Callable[..., Any], parameter: str) -> Callable[..., float]:
    """Refuses a function that is written for scikit-learn, LightGBM or XGBoost."""
    named = f"{getattr(function, '__name__', 'The function')}, in {parameter},"
    # Scikit-learn's decorator passes arguments on as they are, which a user's may not.
    is_sklearns = str(getattr(function, "__module__", "")).startswith("sklearn.")
    try:
        with contextlib.suppress(ValueError):  # a compiled function may have no signature
            inspect.signature(function, follow_wrapped=is_sklearns).bind("y", "p", "weights")
    except TypeError:
        raise ValueError(
            f"{named} must take three arguments: f(y, prediction, sample_weight). For a metric "
            "of scikit-learn, pass its scorer's name, or wrap it in make_scorer."
        ) from None

    def figure(y: Array, prediction: Array, weights: Array) -> float:
        value = function(y, prediction, weights)
        if value is None or isinstance(value, tuple):
            raise ValueError(f"{named} must return one number alone; got {value!r}.")
        return float(value)

    return figure


def _by_function(function: Callable[..., float], classes: Array, settings: Settings) -> Scorer:
    def score(target: Array, weights: Array | None, scores: Array) -> float:
        y = classes[target] if len(classes) else target
        prediction = settings.objective.predict(scores.copy())
        prediction = prediction[:, 1] if len(classes) == 2 else prediction
        return function(y, prediction, np.ones(len(y)) if weights is None else weights)

    return score


def _by_records(scoring: Any, objective: Objective, parameter: str) -> Scorer:
    """For a target that scikit-learn's scorers do not know."""
    if objective.task == "survival" and scoring == "harrell_c":
        return lambda target, weights, scores: concordance(target, scores[:, 0], weights)
    if isinstance(scoring, str) or hasattr(scoring, "_score_func"):
        names = ["'loss'"] if parameter == "scoring" else []
        if objective.task == "survival":
            names.append("'harrell_c'")
        elif parameter == "metrics":
            names += ["'ndcg_10' or the like", "'mrr'"]
        raise ValueError(
            f"{parameter}={scoring!r} is not for {objective.task}: use "
            f"{either([*names, 'a function'])}."
        )
    function = _checked(scoring, parameter)

    def score(target: Array, weights: Array | None, scores: Array) -> float:
        y = np.rec.fromarrays(target.T, dtype=_FIELDS[objective.task])
        weights = np.ones(len(y)) if weights is None else weights
        return function(y, scores[:, 0].copy(), weights)

    return score


def _running_model(settings: Settings, classes: Array) -> _RunningClassifier | _RunningRegressor:
    if settings.objective.task == "classification":
        return _RunningClassifier(settings, classes)
    return _RunningRegressor(settings)
