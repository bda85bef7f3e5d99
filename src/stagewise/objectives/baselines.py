"""The best that can be done without the columns: any offset, plus one constant for all rows."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from stagewise.runtime.arrays import Array

_MOST_STEPS, _CLOSE_ENOUGH = 500, 1e-10
_WIDEST_LOG_ODDS = 300.0  # so that no probability underflows, and every row keeps a class


def base_probabilities(labels: Array, logits: Array | None, weights: Array | None, n: int) -> Array:
    """(rows, n classes): the likeliest that differ from softmax(logits) by a factor for each class.

    At that optimum each class is predicted as often as it occurs, so the factors are found by
    scaling columns and rows in turn.
    """
    shares = np.bincount(labels, weights, n).astype(float)
    shares /= shares.sum()
    if logits is None:
        return np.broadcast_to(shares, (len(labels), n))
    relative = logits - logits.max(axis=1, keepdims=True)
    chances = softmax(np.maximum(relative, -_WIDEST_LOG_ODDS), axis=1)
    for _ in range(_MOST_STEPS):
        predicted = np.average(chances, axis=0, weights=weights)
        if np.abs(predicted - shares).max() < _CLOSE_ENOUGH:
            break
        chances *= shares / np.where(predicted > 0, predicted, 1)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def own_and_least_loss(
    losses: Callable[[Array], Array], scores: Array, weights: Array | None, offset: Array | None
) -> tuple[float, float]:
    """The mean of `losses` at the (rows, scores), and at the best baseline that a search finds."""
    from scipy.optimize import minimize  # which is slow to import

    known = np.zeros_like(scores) if offset is None else offset

    def mean_loss(at: Array) -> float:
        with np.errstate(all="ignore"):  # the search may stray outside the loss's domain
            return float(np.nan_to_num(np.average(losses(at), weights=weights), nan=1e300))

    start = np.median(scores - known, axis=0)
    unit = np.abs(scores - known - start).mean() or np.abs(start).max() or 1.0
    best = minimize(
        lambda step: mean_loss(known + start + unit * step),
        np.zeros(len(start)),
        method="Powell" if len(start) == 1 else "BFGS",
    )
    return mean_loss(scores), float(best.fun)
