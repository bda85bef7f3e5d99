"""The processes that fit one model together.

All of them run the same fit, each on its own rows, and meet in `allreduce` wherever the fit needs a
figure about the whole table. They must therefore branch only on such figures. One process leads:
it holds the user's estimator, and does the work that needs no rows.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from stagewise.runtime.arrays import Array

Value = TypeVar("Value")
Merge = Callable[[Any, Any], Any]


class Network:
    """A process on its own. Those of a cluster override `allreduce`."""

    is_local, is_leader = True, True
    catching_up = False  # the answers are known already, so the values given are not looked at

    def allreduce(self, value: Any, merge: Merge, conclude: Callable[[Any], Value]) -> Value:
        """Merge every process's value, in any order. All get what the leader concludes from it."""
        return conclude(value)

    def allreduce_sum(self, value: Value) -> Value:
        """For whole numbers, whose sum does not depend on the order."""
        return self.allreduce(value, operator.add, _itself)

    def allreduce_max(self, value: Value) -> Value:
        return self.allreduce(value, np.maximum, _itself)

    def allreduce_any(self, flag: Any) -> bool:
        return bool(self.allreduce_max(bool(flag)))

    def broadcast(self, function: Callable[[], Value]) -> Value:
        """Call `function` on the leader alone, and give all its result. It must not allreduce."""
        return self.allreduce(0, operator.add, lambda _: function())

    def allreduce_shares(self, shares: Array) -> None:
        """Make the sum of `shares` over their first axis that of all processes, in place."""
        if not self.is_local:
            total = self.allreduce_sum(shares.sum(axis=0))
            shares[0], shares[1:] = total, 0


def _itself(value: Value) -> Value:
    return value


LOCAL = Network()
