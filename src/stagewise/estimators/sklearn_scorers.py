"""scikit-learn's scorers, made to work on validation rows.

Left alone, they take the classes from the rows at hand, which may lack a rare one, and take the
label 1 for the positive class, which may not exist.
"""

import inspect
import math
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from stagewise.estimators import class_metrics
from stagewise.estimators.class_metrics import Metric
from stagewise.objectives import Objective
from stagewise.runtime.arrays import Array

_FOR_MANY_CLASSES = {  # the nearest thing to each scorer that takes only two
    "f1": "f1_macro",
    "jaccard": "jaccard_macro",
    "neg_negative_likelihood_ratio": "recall_macro",
    "positive_likelihood_ratio": "precision_macro",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "roc_auc": "roc_auc_ovr",
}
_LIKELIHOOD_RATIOS = {"positive_likelihood_ratio", "negative_likelihood_ratio"}
_CONTRASTS = _LIKELIHOOD_RATIOS | {  # these say nothing about rows of a single class
    "average_precision_score",
    "cohen_kappa_score",
    "d2_brier_score",
    "d2_log_loss_score",
    "matthews_corrcoef",
    "roc_auc_score",
}


class SklearnScorer:
    """A scorer's name, or the result of `make_scorer`, for a model with `classes` (or none).

    The model under it must call its classes `labels`. A name cannot refer to a label, so there
    the classes are numbered unless they are numbers, which is also much faster than text.
    """

    def __init__(self, scoring: Any, classes: Array, objective: Objective, parameter: str) -> None:
        self._title, self.labels = f"{parameter}={scoring!r}", classes
        named = isinstance(scoring, str)
        if named and scoring not in metrics.get_scorer_names():
            ours = "'loss'" if parameter == "scoring" else "a figure that `evaluate` prints"
            raise ValueError(
                f"{self._title} is not {ours}, nor in sklearn.metrics.get_scorer_names()."
            )
        scorer = metrics.get_scorer(scoring)
        metric, options = scorer._score_func, dict(scorer._kwargs)
        if named and (objection := _objection(scoring, metric, classes, objective)):
            raise ValueError(f"{self._title} {objection}.")
        if named and not _are_numbers(classes):
            self.labels = np.arange(len(classes))

        self._needs_two_classes = False
        if len(classes) and _home(metric).startswith("sklearn."):
            options = _class_options(metric, options, self.labels, scorer._response_method)
            self._needs_two_classes = _contrasts_classes(metric, options)
            metric = _substitute(metric, options, self.labels)
        self._takes_weights = _takes_weights(metric)
        self._ignores_weights = metric is metrics.max_error  # a maximum is the same under any
        self._scorer = metrics.make_scorer(
            metric,
            response_method=scorer._response_method,
            greater_is_better=scorer._sign > 0,
            **options,
        )

    def __call__(self, model: Any, X: Array, target: Array, weights: Array | None) -> float:
        """The score of `model` on `X`, or NaN if these rows cannot tell one model from another."""
        options = {}
        if weights is not None:
            X, target, weights = (each[weights > 0] for each in (X, target, weights))
            options = self._weight_options(weights)
        if not len(target) or (self._needs_two_classes and np.ptp(target) == 0):
            return math.nan
        y = self.labels[target] if len(self.labels) else target
        try:
            return float(self._scorer(model, X, y, **options))
        except ValueError as error:
            raise ValueError(f"{self._title} failed on the validation rows: {error}") from error

    def _weight_options(self, weights: Array) -> dict[str, Array]:
        if self._takes_weights:
            return {"sample_weight": weights}
        if len(np.unique(weights)) > 1 and not self._ignores_weights:
            raise ValueError(
                f"{self._title} takes no sample_weight, but the validation rows are weighted. "
                "Choose another, or pass a function f(y, prediction, sample_weight)."
            )
        return {}


def _objection(name: str, metric: Metric, classes: Array, objective: Objective) -> str | None:
    """Why the scorer of this name does not suit the model, if it does not."""
    regression = _home(metric).endswith("regression")
    if not len(classes) and objective.task == "classification":
        if name in _FOR_MANY_CLASSES and name != "roc_auc":
            return f"is for one label: try {_FOR_MANY_CLASSES[name]!r}"
    elif not len(classes):
        if not regression:
            return "is for classifiers: try 'r2' or 'neg_mean_absolute_error'"
        if objective.sorts_scores and objective.n_scores > 1:
            return "takes one prediction for each row, not several quantiles: use 'loss'"
    elif regression and not _are_numbers(classes):
        return "takes differences, and these classes are not numbers: try 'accuracy'"
    elif name.endswith("_samples"):
        return f"is for rows with several labels: try {name.replace('_samples', '_macro')!r}"
    elif len(classes) == 2:
        if name == "top_k_accuracy":
            return "is always 1 for two classes: try 'accuracy'"
    elif name in _FOR_MANY_CLASSES:
        return f"is for two classes, not {len(classes)}: try {_FOR_MANY_CLASSES[name]!r}"
    return None


def _class_options(
    metric: Metric, given: dict[str, Any], labels: Array, response: Any
) -> dict[str, Any]:
    """The `given` arguments of a metric, and what it would otherwise guess from the rows."""
    defaults = {name: each.default for name, each in inspect.signature(metric).parameters.items()}
    ours: dict[str, Any] = {"zero_division": 0.0}  # the usual value, less a warning in each round
    if response != "predict":
        ours["labels"] = labels
    if "zero_division" in defaults and (defaults | given).get("average") != "binary":
        ours["pos_label"] = None
    elif len(labels) == 2 and defaults.get("pos_label") not in labels.tolist():
        ours["pos_label"] = labels.tolist()[1]
    known = {name: value for name, value in ours.items() if name in defaults}
    average = {"average": defaults["average"]} if "average" in defaults else {}
    return average | known | given


def _contrasts_classes(metric: Metric, options: dict[str, Any]) -> bool:
    binary, clustering = options.get("average") == "binary", "cluster" in _home(metric)
    return binary or clustering or metric.__name__ in _CONTRASTS


def _substitute(metric: Metric, options: dict[str, Any], labels: Array) -> Metric:
    """An equal of `metric` that also takes weights and absent classes, where it does not."""
    if metric.__name__ in _LIKELIHOOD_RATIOS:
        outcome = labels[1] if metric.__name__.startswith("positive") else labels[0]
        return partial(class_metrics.likelihood_ratio, outcome, labels[1])
    if metric is metrics.balanced_accuracy_score and not options:
        return class_metrics.mean_recall
    averaged = options.get("average") in ("macro", "weighted") and "max_fpr" not in options
    if len(labels) == 2 and averaged and metric is metrics.roc_auc_score:
        return partial(class_metrics.binary_roc_area, labels[1])
    if len(labels) > 2 and averaged:
        if metric is metrics.average_precision_score:
            return partial(class_metrics.one_against_the_rest, metric, labels)
        if options.get("multi_class") == "ovr":
            return partial(class_metrics.one_against_the_rest, class_metrics.roc_area, labels)
        if options.get("multi_class") == "ovo":
            return partial(class_metrics.one_against_one, class_metrics.roc_area, labels)
    return metric


def _takes_weights(metric: Metric) -> bool:
    parameters = inspect.signature(metric).parameters.values()
    return any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)


def _home(metric: Metric) -> str:
    return getattr(metric, "__module__", None) or ""


def _are_numbers(classes: Array) -> bool:
    return classes.dtype.kind in "biuf"
