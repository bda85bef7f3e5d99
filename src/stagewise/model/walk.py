"""Route rows through a very large tree one level at a time."""

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.runtime.arrays import Array, record_type
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import stack_words

_LEVELS_PER_CHECK = 4

# A node. The right child follows `left`; `leaf` is negative for a split.
STEP = record_type(
    column=np.uint32,
    lowest=np.uint32,
    span=np.uint32,
    left=np.uint32,
    leaf=np.int32,
    level_set=np.int32,
)


@helper
def lay_steps(routes: Array, steps: Array) -> None:
    """Lay a tree out to be walked from step 0. Split `i` leads to 2i + 1 and 2i + 2."""
    for at in range(2 * len(routes) + 1):
        step, node = steps[at], routes[(at - 1) // 2].children[(at - 1) % 2] if at else 0
        route = routes[max(node, 0)]
        step.column, step.lowest, step.leaf = route.column, route.lowest, ~node
        step.span, step.left = (np.int64(route.span), 2 * node + 1) if node >= 0 else (-1, at)
        step.level_set = route.level_set if node >= 0 else -1


@helper
def walk(columns: Array, start: int, steps: Array, level_sets: Array, leaves: Array) -> None:
    """Move eight rows down side by side, so that their loads overlap. A leaf leads to itself."""
    stride, at = np.uint64(columns.shape[1]), stack_words(8)
    for first in range(0, ROW_BLOCK, 8):
        bins = columns.reshape(-1)[start + first :]
        for row in range(8):
            at[row] = 0
        unfinished = -1
        while unfinished < 0:
            for _ in range(_LEVELS_PER_CHECK):
                for row in range(8):
                    step = steps[at[row]]
                    bin_ = bins[step.column * stride + np.uint64(row)]
                    right = np.uint32(bin_ - step.lowest) > step.span
                    if len(level_sets) and step.level_set >= 0:
                        right = not contains(level_sets[step.level_set], bin_)
                    at[row] = step.left + np.uint32(right)
            unfinished = 0
            for row in range(8):
                leaves[first + row] = leaf = steps[at[row]].leaf
                unfinished |= leaf
