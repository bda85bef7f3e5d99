"""What a weak classifier adds to the scores under exponential loss.

Votes sum to zero over the classes. With two classes only the second one's is kept.
"""

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log


def discrete_votes(alpha: float, n_classes: int) -> Array:
    """Row `k` is the vote for class `k`: α (K-1)²/K times 1 there, and -1/(K-1) elsewhere."""
    votes = np.full((n_classes, n_classes), -alpha * (n_classes - 1) / n_classes)
    votes.flat[:: n_classes + 1] = alpha * (n_classes - 1) ** 2 / n_classes  # the diagonal
    return votes[:, 1:] if n_classes == 2 else votes


def real_votes(weights: Array) -> Array:
    """(K-1) (ln W - mean ln W) for each row of class weights, kept finite where one is zero."""
    floor = np.finfo(float).eps * weights.max(axis=1, keepdims=True)
    logs = array_log(np.where(weights > 0, weights, floor))
    votes = (weights.shape[1] - 1) * (logs - logs.mean(axis=1, keepdims=True))
    return votes[:, 1:] if weights.shape[1] == 2 else votes
