"""A model's metrics, beside those of the best constant."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.estimators import inputs
from stagewise.estimators.scoring import regression_values
from stagewise.model.softmax import probabilities
from stagewise.runtime.arrays import Array


class Metric(NamedTuple):
    name: str
    model: float
    baseline: float  # of the best constant prediction for the same rows
    meaning: str


def evaluate(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
) -> list[Metric]:
    server = model._server
    scores = server.predict(X, offset, model.n_jobs)
    if server.settings.n_classes:
        target = inputs.number_classes(inputs.read_labels(y, "y", len(scores)), model.classes_, "y")
    else:
        target = inputs.read_values(y, "y", len(scores))
    weights = (
        None
        if sample_weight is None
        else inputs.read_numbers(sample_weight, "sample_weight", len(scores))
    )
    return measure(target, scores, weights, server.settings)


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
    model_loss, prior_loss = (
        float(np.average(-np.log(np.maximum(each, 1e-15)), weights=weights)) for each in own
    )
    accuracy = float(np.average(predicted.argmax(axis=1) == labels, weights=weights))
    found = [
        Metric(
            "accuracy",
            accuracy,
            float(prior.max()),
            "The share of rows whose class is predicted correctly. Higher is better.",
        ),
        Metric(
            "log_loss",
            model_loss,
            prior_loss,
            "How surprised the model is by the true class. Lower is better.",
        ),
    ]
    if len(prior) == 2 and prior.all():
        from sklearn.metrics import roc_auc_score

        area = float(roc_auc_score(labels, predicted[:, 1], sample_weight=weights))
        found.append(
            Metric(
                "roc_auc",
                area,
                0.5,
                "The chance that two rows of different classes are ranked correctly.",
            )
        )
    return found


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
            losses = (
                mean((actual - each) * (share - (actual < each)))
                for each in (column, quantile_of(share))
            )
            found += [
                Metric(
                    f"pinball_{share}",
                    next(losses),
                    next(losses),
                    "The loss of this quantile. Lower is better.",
                ),
                Metric(
                    f"coverage_{share}",
                    mean(actual <= column),
                    mean(actual <= quantile_of(share)),
                    f"The share of rows at or below the prediction. It should be near {share}.",
                ),
            ]
        return found
    squared, variance = mean((actual - predicted) ** 2), mean((actual - mean(actual)) ** 2)
    found = [
        Metric(
            "rmse",
            squared**0.5,
            variance**0.5,
            "The typical error, with large errors counting more. Lower is better.",
        ),
        Metric(
            "mae",
            mean(np.abs(actual - predicted)),
            mean(np.abs(actual - quantile_of(0.5))),
            "The mean size of an error. Lower is better.",
        ),
    ]
    return (
        [
            *found,
            Metric(
                "r2",
                1 - squared / variance,
                0.0,
                "The share of the target's variance that is explained. 1 is perfect.",
            ),
        ]
        if variance
        else found
    )
