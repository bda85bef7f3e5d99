"""A model's metrics, beside those of the best constant."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.estimators import inputs
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.scoring import regression_values
from stagewise.model.softmax import probabilities
from stagewise.runtime.arrays import Array

_MEANINGS = {
    "accuracy": "The share of rows whose class is predicted correctly. Higher is better.",
    "log_loss": "How surprised the model is by the true class. Lower is better.",
    "roc_auc": "The chance that two rows of different classes are ranked correctly.",
    "pinball": "The loss of this quantile. Lower is better.",
    "coverage": "The share of rows at or below the prediction. It should be near {}.",
    "rmse": "The typical error, with large errors counting more. Lower is better.",
    "mae": "The mean size of an error. Lower is better.",
    "r2": "The share of the target's variance that is explained. 1 is perfect.",
}


class Metric(NamedTuple):
    name: str
    model: float
    baseline: float  # of the best constant prediction for the same rows
    meaning: str


def evaluate(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
) -> list[Metric]:
    trained = fitted_model(model)
    scores = trained.predict(X, offset, model.n_jobs)
    if trained.settings.n_classes:
        target = inputs.number_classes(inputs.read_labels(y, "y", len(scores)), model.classes_, "y")
    else:
        target = inputs.read_values(y, "y", len(scores))
    weights = (
        None
        if sample_weight is None
        else inputs.read_numbers(sample_weight, "sample_weight", len(scores))
    )
    return measure(target, scores, weights, trained.settings)


def measure(
    target: Array, scores: Array, weights: Array | None, settings: Settings
) -> list[Metric]:
    if settings.n_classes:
        return _classification(target, probabilities(scores, settings.softmax_scale), weights)
    return _regression(target, regression_values(scores, settings), weights, settings)


def _classification(labels: Array, predicted: Array, weights: Array | None) -> list[Metric]:
    prior = np.bincount(labels, weights, predicted.shape[1]).astype(float)
    prior /= prior.sum()
    own = (predicted[np.arange(len(labels)), labels], prior[labels])
    losses = [float(np.average(-np.log(np.maximum(each, 1e-15)), weights=weights)) for each in own]
    accuracy = float(np.average(predicted.argmax(axis=1) == labels, weights=weights))
    found = [_metric("accuracy", accuracy, float(prior.max())), _metric("log_loss", *losses)]
    if len(prior) == 2 and prior.all():
        found.append(_metric("roc_auc", _roc_auc(labels, predicted[:, 1], weights), 0.5))
    return found


def _roc_auc(labels: Array, scores: Array, weights: Array | None) -> float:
    """A tie counts half. To import scikit-learn's would take longer than most commands do."""
    values, ranks = np.unique(scores, return_inverse=True)
    negative, positive = np.bincount(2 * ranks + labels, weights, 2 * len(values)).reshape(-1, 2).T
    return float(positive @ (np.cumsum(negative) - negative / 2) / positive.sum() / negative.sum())


def _regression(
    actual: Array, predicted: Array, weights: Array | None, settings: Settings
) -> list[Metric]:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    def quantile_of(share: float) -> Any:
        return np.quantile(actual, share, weights=weights, method="inverted_cdf")

    if settings.quantile is not None:
        found, columns = [], predicted.reshape(len(actual), -1).T
        for share, column in zip(np.atleast_1d(settings.quantile).tolist(), columns, strict=True):
            both = (column, quantile_of(share))
            losses = [mean((actual - each) * (share - (actual < each))) for each in both]
            found.append(_metric(f"pinball_{share}", *losses))
            found.append(_metric(f"coverage_{share}", *[mean(actual <= each) for each in both]))
        return found
    squared, variance = mean((actual - predicted) ** 2), mean((actual - mean(actual)) ** 2)
    errors = [mean(np.abs(actual - each)) for each in (predicted, quantile_of(0.5))]
    found = [_metric("rmse", squared**0.5, variance**0.5), _metric("mae", *errors)]
    return [*found, _metric("r2", 1 - squared / variance, 0.0)] if variance else found


def _metric(name: str, model: float, baseline: float) -> Metric:
    kind, _, share = name.partition("_")
    return Metric(name, model, baseline, _MEANINGS.get(name) or _MEANINGS[kind].format(share))
