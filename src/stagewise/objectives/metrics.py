"""The figures by which a model is judged, beside those of a baseline that has no columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from stagewise.objectives.tallies import Tally
from stagewise.runtime.arrays import Array

_ROUNDING = 1e-12  # of a deviance, as a share of the size of its terms
_LEAST_EXPOSURE = 1e-150  # as a share of the largest, so that no rate overflows
_MEANINGS = {
    "accuracy": "The share of rows whose class is predicted correctly. Higher is better.",
    "log_loss": "How surprised the model is by the true class. Lower is better.",
    "roc_auc": "The chance that two rows of different classes are ranked correctly.",
    "average_precision": "The mean precision on the way to finding every positive. 1 is perfect.",
    "lift": "How many times commoner positives are in the top tenth of the rows than in all.",
    "balanced_accuracy": "The mean of the classes' recalls, so a rare class counts in full.",
    "mean_average_precision": "The mean of their average precisions. 1 is perfect.",
    "poisson_deviance": "How far the counts lie from their predictions. Lower is better.",
    "gamma_deviance": "How far the amounts lie from their predictions. Lower is better.",
    "tweedie_deviance": "How far the amounts lie from their predictions. Lower is better.",
    "d2": "The share of the baseline's deviance that is explained. 1 is perfect.",
    "gini": "How well the predicted rates sort low risks from high ones. Higher is better.",
    "actual_over_expected": "The actual total over the predicted one. It should be near 1.",
    "huber_loss": "Squared for small errors, and linear for large ones. Lower is better.",
    "log_cosh_loss": "Squared for small errors, and linear for large ones. Lower is better.",
    "custom_loss": "The mean of the loss that the model was fitted with. Lower is better.",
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
    "mean_roc_auc": "The mean ROC AUC of each class or label against the rest. 1 is perfect.",
    "ndcg": "The gain in each query's top {}, as a share of the best order's. 1 is perfect.",
    "mrr": "The mean of 1 over the rank of a query's first relevant row. Higher is better.",
    "harrell_c": "The chance that, of two rows, the one that fails first has the higher risk.",
    "cox_loss": "How surprised the model is by which row fails next. Lower is better.",
    "aft_loss": "How surprised the model is by the times. Lower is better.",
}


class Metric(NamedTuple):
    name: str
    model: float
    baseline: float  # of the best constant for the same rows, added to any offset
    meaning: str


def classification_metrics(
    labels: Array, predicted: Array, weights: Array | None, base: Array
) -> list[Metric]:
    """`predicted`, and the baseline's `base`, are probabilities as (rows, classes)."""
    both, n_classes = (predicted, base), predicted.shape[1]
    own = (np.maximum(each[np.arange(len(labels)), labels], 1e-15) for each in both)
    right = [each.argmax(axis=1) == labels for each in both]
    found = [
        metric("log_loss", *(_mean(-np.log(each), weights) for each in own)),
        metric("accuracy", *(_mean(each, weights) for each in right)),
    ]
    sizes = np.bincount(labels, weights, n_classes)
    if len(present := np.flatnonzero(sizes)) < 2:
        return found
    hits = (np.bincount(labels, each * (1.0 if weights is None else weights)) for each in right)
    found.append(
        metric("balanced_accuracy", *((each[present] / sizes[present]).mean() for each in hits))
    )
    if n_classes == 2:
        return [*found, *order_metrics(labels == 1, predicted[:, 1], weights, base[:, 1])]
    by_class = [
        order_metrics(labels == at, predicted[:, at], weights, base[:, at]) for at in present
    ]
    return [*found, *mean_order_metrics(by_class)]


def order_metrics(
    positives: Array, predicted: Array, weights: Array | None, base: Array
) -> list[Metric]:
    """How well the (rows) of probabilities put the positives first. None, if all rows are alike."""
    both = [Tally.of(positives, each, weights) for each in (predicted, base)]
    if not both[0].has_both:
        return []
    return [
        metric("roc_auc", *(each.roc_auc() for each in both)),
        metric("average_precision", *(each.average_precision() for each in both)),
        metric("lift_0.1", *(each.lifts(0.1) for each in both)),
    ]


def mean_order_metrics(by_class: list[list[Metric]]) -> list[Metric]:
    """From the `order_metrics` of each class or label: the means of their areas."""
    areas = zip(*(own[:2] for own in by_class if own), strict=True)
    return [
        metric(f"mean_{own[0].name}", *np.mean([each[1:3] for each in own], 0)) for own in areas
    ]


def regression_metrics(
    actual: Array, predicted: Array, weights: Array | None, known: Array | float = 0.0
) -> list[Metric]:
    """RMSE, MAE, and R² if the targets vary. `known` is the offset."""
    rest = actual - known
    mean, median = _mean(rest, weights), weighted_quantile(rest, 0.5, weights)
    return _error_metrics(actual, predicted, weights, known + mean, known + median)


def _error_metrics(
    actual: Array, predicted: Array, weights: Array | None, means: Any, medians: Any
) -> list[Metric]:
    """The baseline predicts `means` for RMSE and R², and `medians` for MAE."""
    squares = [_mean((actual - each) ** 2, weights) for each in (predicted, means)]
    found = [
        metric("rmse", *np.sqrt(squares)),
        metric("mae", *(_mean(np.abs(actual - each), weights) for each in (predicted, medians))),
    ]
    variance = _mean((actual - _mean(actual, weights)) ** 2, weights)
    return [*found, metric("r2", *(1 - each / variance for each in squares))] if variance else found


def quantile_metrics(
    actual: Array,
    predicted: Array,
    weights: Array | None,
    shares: Sequence[float],
    known: Array | float,
) -> list[Metric]:
    """`predicted` is (rows, shares), and `known` is the offset, which broadcasts to that."""
    found = []
    for share, own, rest in zip(
        shares,
        predicted.T,
        np.broadcast_to(actual[:, None] - known, predicted.shape).T,
        strict=True,
    ):
        errors = (actual - own, rest - weighted_quantile(rest, share, weights))
        losses = (_mean(_pinball(each, share), weights) for each in errors)
        found.append(metric(f"pinball_{share}", *losses))
        found.append(metric(f"coverage_{share}", *(_mean(each <= 0, weights) for each in errors)))
    return found


def deviance_metrics(
    name: str, power: float, actual: Array, scores: Array, weights: Array | None, known: Array
) -> list[Metric]:
    """For a log link. `scores`, and the offset in `known`, are (rows)."""
    relative = known - known.max()  # the exposure's unit does not matter, and so cannot overflow
    exposures = np.exp(relative)
    rate = _mean(actual * exposures ** (1 - power), weights) / _mean(
        exposures ** (2 - power), weights
    )
    both = (np.exp(scores), rate * exposures)
    own, least = (_mean(_deviances(actual, each, power), weights) for each in both)
    found = [metric(f"{name}_deviance", own, least)]
    total = _mean(actual, weights)
    if total and least > _ROUNDING * _mean(actual ** (2 - power), weights):
        found.append(metric("d2", 1 - own / least, 0.0))
    if total:
        tally = Tally.of(actual, log_rates(scores, known), weights, exposures)
        found.append(metric("gini", tally.gini(), 0.0))
        found.append(
            metric("actual_over_expected", *(total / _mean(each, weights) for each in both))
        )
    rates = actual / np.maximum(exposures, _LEAST_EXPOSURE)
    median = weighted_quantile(rates, 0.5, exposures if weights is None else weights * exposures)
    return [*found, *_error_metrics(actual, both[0], weights, both[1], median * exposures)]


def log_rates(scores: Array, known: Array) -> Array:
    """The scores without their offset. Rounding keeps equal rates equal, whatever was added."""
    return (scores - known).round(9)


def _deviances(y: Array, mean: Array, power: float) -> Array:
    mean = np.maximum(mean, np.finfo(float).tiny)
    if power == 1:
        return 2 * (xlogy(y, y) - xlogy(y, mean) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    low, high = 1 - power, 2 - power
    return 2 * (y**high / (low * high) - y * mean**low / low + mean**high / high)


def led_by(name: str, metrics: list[Metric]) -> list[Metric]:
    return sorted(metrics, key=lambda each: each.name != name)


def _pinball(errors: Array, share: float) -> Array:
    return errors * np.where(errors < 0, share - 1, share)


def _mean(values: Array, weights: Array | None) -> float:
    return float(np.average(values, weights=weights))


def weighted_quantile(values: Array, share: Any, weights: Array | None) -> Any:
    return np.quantile(values, share, weights=weights, method="inverted_cdf")


def is_metric(name: str) -> bool:
    """Whether some kind of model is judged by a figure of this name."""
    return name in _MEANINGS or name.rpartition("_")[0] in _MEANINGS


def metric(name: str, model: float, baseline: float) -> Metric:
    kind, _, share = name.rpartition("_")
    meaning = _MEANINGS.get(name) or _MEANINGS[kind].format(share)
    return Metric(name, float(model), float(baseline), meaning)
