"""A default fit rounds each tree before it is added, so that later trees make up for the error."""

import math

from stagewise.model.forest import BYTE_BITS, FINEST_STEP
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import nearest_integer
from stagewise.runtime.tasks import Task
from stagewise.tree.grown import GrownTree

_VALUE_BITS, _GAIN_BITS = 6, 5  # significant


@Task
def round_to_bytes(_: int, worker: int, tree: GrownTree) -> None:
    """Make the values whole multiples, from -127 to 127, of one power of two. For bounded steps."""
    values, top = tree.values[: tree.n_leaves[0]].reshape(-1), FINEST_STEP
    for value in values:
        top = max(top, abs(value))
    step = max(math.ldexp(1.0, math.frexp(top)[1] - BYTE_BITS), FINEST_STEP)
    for at in range(len(values)):
        values[at] = step * min(max(nearest_integer(values[at] / step), -127), 127)
    _round_gains(tree)


@Task
def round_to_few_bits(_: int, worker: int, tree: GrownTree) -> None:
    """Round each value by its own size, so that a huge leaf leaves the others their steps."""
    values = tree.values[: tree.n_leaves[0]].reshape(-1)
    for at in range(len(values)):
        values[at] = _with_bits(values[at], _VALUE_BITS)
    _round_gains(tree)


@helper
def _round_gains(tree: GrownTree) -> None:
    for at in range(tree.n_leaves[0] - 1):
        tree.gains[at] = _with_bits(tree.gains[at], _GAIN_BITS)


@helper
def _with_bits(value: float, bits: int) -> float:
    """Veltkamp's splitting."""
    spread = value * ((1 << (53 - bits)) + 1)
    return spread - (spread - value)
