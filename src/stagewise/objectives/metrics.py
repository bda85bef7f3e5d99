"""The figures by which a model is judged, beside those of the best constant."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array

_MEANINGS = {
    "accuracy": "The share of rows whose class is predicted correctly. Higher is better.",
    "log_loss": "How surprised the model is by the true class. Lower is better.",
    "roc_auc": "The chance that two rows of different classes are ranked correctly.",
    "pinball": "The loss of this quantile. Lower is better.",
    "coverage": "The share of rows at or below the prediction. It should be near {}.",
    "rmse": "The typical error, with large errors counting more. Lower is better.",
    "mae": "The mean size of an error. Lower is better.",
    "r2": "The share of the variance that is explained. 1 is perfect.",
    "scaled_rmse": "The mean of the targets' RMSEs, each over its spread. Lower is better.",
    "normal_loss": "How surprised the model is by the true value. Lower is better.",
    "within": "The share of rows inside the central interval. It should be near {}.",
    "label_accuracy": "The share of all labels that are predicted correctly. Higher is better.",
    "exact_match": "The share of rows whose labels are all correct. Higher is better.",
    "mean_roc_auc": "The chance that rows with and without a label are ranked correctly.",
    "ndcg": "The gain in each query's top {}, as a share of the best order's. 1 is perfect.",
    "mrr": "The mean of 1 over the rank of a query's first relevant row. Higher is better.",
    "harrell_c": "The chance that, of two rows, the one that fails first has the higher risk.",
    "cox_loss": "How surprised the model is by which row fails next. Lower is better.",
    "aft_loss": "How surprised the model is by the times. Lower is better.",
}


class Metric(NamedTuple):
    name: str
    model: float
    baseline: float  # of the best constant prediction for the same rows
    meaning: str


def classification_metrics(labels: Array, predicted: Array, weights: Array | None) -> list[Metric]:
    prior = np.bincount(labels, weights, predicted.shape[1]).astype(float)
    prior /= prior.sum()
    own = (predicted[np.arange(len(labels)), labels], prior[labels])
    losses = [float(np.average(-np.log(np.maximum(each, 1e-15)), weights=weights)) for each in own]
    accuracy = float(np.average(predicted.argmax(axis=1) == labels, weights=weights))
    found = [metric("accuracy", accuracy, float(prior.max())), metric("log_loss", *losses)]
    if len(prior) == 2 and prior.all():
        found.append(metric("roc_auc", roc_auc(labels, predicted[:, 1], weights), 0.5))
    return found


def roc_auc(labels: Array, scores: Array, weights: Array | None) -> float:
    """A tie counts half. To import scikit-learn's would take longer than most commands do."""
    values, ranks = np.unique(scores, return_inverse=True)
    negative, positive = np.bincount(2 * ranks + labels, weights, 2 * len(values)).reshape(-1, 2).T
    return float(positive @ (np.cumsum(negative) - negative / 2) / positive.sum() / negative.sum())


def regression_metrics(actual: Array, predicted: Array, weights: Array | None) -> list[Metric]:
    squared = _mean((actual - predicted) ** 2, weights)
    variance = _mean((actual - _mean(actual, weights)) ** 2, weights)
    median = weighted_quantile(actual, 0.5, weights)
    errors = [_mean(np.abs(actual - each), weights) for each in (predicted, median)]
    found = [metric("rmse", squared**0.5, variance**0.5), metric("mae", *errors)]
    return [*found, metric("r2", 1 - squared / variance, 0.0)] if variance else found


def quantile_metrics(
    actual: Array, predicted: Array, weights: Array | None, shares: Sequence[float]
) -> list[Metric]:
    """`predicted` is (rows, shares)."""
    found = []
    for share, column in zip(shares, predicted.T, strict=True):
        both = (column, weighted_quantile(actual, share, weights))
        losses = [_mean(_pinball(actual - each, share), weights) for each in both]
        found.append(metric(f"pinball_{share}", *losses))
        found.append(
            metric(f"coverage_{share}", *[_mean(actual <= each, weights) for each in both])
        )
    return found


def _pinball(errors: Array, share: float) -> Array:
    return errors * np.where(errors < 0, share - 1, share)


def _mean(values: Array, weights: Array | None) -> float:
    return float(np.average(values, weights=weights))


def weighted_quantile(values: Array, share: Any, weights: Array | None) -> Any:
    return np.quantile(values, share, weights=weights, method="inverted_cdf")


def metric(name: str, model: float, baseline: float) -> Metric:
    kind, _, share = name.rpartition("_")
    return Metric(name, model, baseline, _MEANINGS.get(name) or _MEANINGS[kind].format(share))
