"""What is found as rows are taken in the order of their scores, from the highest down.

The ROC, precision-recall, lift and Lorenz curves are all views of this one tally.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from stagewise.runtime.arrays import Array


class Tally(NamedTuple):
    """Each is (distinct scores), and counts the rows whose score is at least that threshold."""

    thresholds: Array  # descending
    found: Array  # their weight of positives; or their amount, such as of claims
    taken: Array  # their whole weight, or exposure

    @classmethod
    def of(
        cls, y: Array, scores: Array, weights: Array | None, exposures: Array | float = 1
    ) -> Self:
        """`y` marks the positives, or holds amounts. Rows without weight are left out."""
        are_counts = weights is None and y.dtype == bool  # whose sums are the same in any order
        rows = np.argsort(scores, kind=None if are_counts else "stable")[::-1]
        rows = rows if weights is None else rows[weights[rows] > 0]
        ordered, factors = scores[rows], 1.0 if weights is None else weights[rows]
        last_of_ties = np.flatnonzero(ordered != np.append(ordered[1:], np.nan))
        found, taken = (
            np.cumsum(factors * np.broadcast_to(each, y.shape)[rows])[last_of_ties]
            for each in (y, exposures)
        )
        return cls(ordered[last_of_ties], found, taken)

    @property
    def has_both(self) -> bool:
        """Whether there are positives and negatives."""
        return bool(len(self.found) and 0 < self.found[-1] < self.taken[-1])

    @property
    def flagged(self) -> Array:
        return self.taken / self.taken[-1]

    @property
    def recall(self) -> Array:
        return self.found / self.found[-1]

    @property
    def precision(self) -> Array:
        return self.found / self.taken

    @property
    def false_positive_rate(self) -> Array:
        negatives = self.taken - self.found
        return negatives / negatives[-1]

    @property
    def f1(self) -> Array:
        return 2 * self.found / (self.taken + self.found[-1])

    def roc_auc(self) -> float:
        """A tie counts half. To import scikit-learn's would take longer than most commands do."""
        return _area(self.false_positive_rate, self.recall)

    def average_precision(self) -> float:
        return float(np.sum(np.diff(self.recall, prepend=0) * self.precision))

    def lifts(self, shares: Any) -> Any:
        """Of these top shares of the weight. Tied rows at the edge are taken in proportion."""
        return np.interp(shares, np.r_[0, self.flagged], np.r_[0, self.recall]) / shares

    def gini(self) -> float:
        """Twice the area between the Lorenz curve and the diagonal."""
        return 2 * _area(self.flagged, self.recall) - 1


def _area(x: Array, y: Array) -> float:
    """Under straight lines from the origin through the points."""
    return float(np.sum(np.diff(x, prepend=0) * (y - np.diff(y, prepend=0) / 2)))
