"""The processes that fit one model together.

All of them run the same fit, each on its own rows, and meet in `combine` wherever the fit needs a
figure about the whole table. They must therefore branch only on combined figures. One process
leads: it holds the user's estimator, and does the work that needs no rows.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from stagewise.runtime.arrays import Array

Value = TypeVar("Value")
Merge = Callable[[Any, Any], Any]


class Cohort:
    """A process on its own. Those of a cluster override `combine`."""

    alone, leads = True, True
    catching_up = False  # the answers are known already, so the values given are not looked at

    def combine(self, value: Any, merge: Merge, conclude: Callable[[Any], Value]) -> Value:
        """Merge every process's value, in any order. All get what the leader concludes from it."""
        return conclude(value)

    def total(self, value: Value) -> Value:
        """For whole numbers, whose sum does not depend on the order."""
        return self.combine(value, operator.add, _itself)

    def largest(self, value: Value) -> Value:
        return self.combine(value, np.maximum, _itself)

    def any(self, flag: Any) -> bool:
        return bool(self.largest(bool(flag)))

    def decide(self, function: Callable[[], Value]) -> Value:
        """Call `function` on the leader alone. It must not combine anything."""
        return self.combine(0, operator.add, lambda _: function())

    def pool(self, shares: Array) -> None:
        """Make the sum of `shares` over their first axis the whole cohort's, in place."""
        if not self.alone:
            total = self.total(shares.sum(axis=0))
            shares[0], shares[1:] = total, 0

    def if_shared(self, step: Callable[[], None]) -> list[Callable[[], None]]:
        """The step for `in_turn`; or nothing, so that a lone process's jobs stay in one chain."""
        return [] if self.alone else [step]


def _itself(value: Value) -> Value:
    return value


ALONE = Cohort()
