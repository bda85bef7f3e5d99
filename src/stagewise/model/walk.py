"""Route rows through a very large tree one level at a time."""

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.runtime.arrays import Array, record_type
from stagewise.runtime.bit_sets import contains
from stagewise.runtime.jit import helper
from stagewise.runtime.views import stack_words, with_padding

_LEVELS_PER_CHECK = 4
_ROWS_AT_ONCE = 8
_EVERY_BIN = 2**32 - 1  # a span that sends every row left

# A node, with the fields of a ROUTE. The right child follows `left`; a split's `leaf` is negative.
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
        parent, side = divmod(at - 1, 2)
        step, node = steps[at], routes[parent].children[side] if at else 0
        step.leaf = ~node
        if node >= 0:
            route = routes[node]
            step.column, step.lowest, step.span = route.column, route.lowest, route.span
            step.left, step.level_set = 2 * node + 1, route.level_set
        else:
            step.column, step.lowest, step.span = routes[0].column, 0, _EVERY_BIN
            step.left, step.level_set = at, -1


@helper
def walk(columns: Array, start: int, steps: Array, level_sets: Array, leaves: Array) -> None:
    """Write the leaves of the block from `start`.

    Several rows move down side by side, so that their loads overlap. A leaf leads to itself.
    """
    cells = with_padding(columns, ROW_BLOCK)  # the last block runs past the end of its column
    stride, at = np.uint64(columns.shape[1]), stack_words(_ROWS_AT_ONCE)
    for first in range(0, ROW_BLOCK, _ROWS_AT_ONCE):
        bins = cells[start + first :]
        for row in range(_ROWS_AT_ONCE):
            at[row] = 0
        unfinished = True
        while unfinished:
            for _ in range(_LEVELS_PER_CHECK):
                for row in range(_ROWS_AT_ONCE):
                    step = steps[at[row]]
                    bin_ = bins[step.column * stride + np.uint64(row)]
                    right = np.uint32(bin_ - step.lowest) > step.span
                    if len(level_sets) and step.level_set >= 0:
                        right = not contains(level_sets[step.level_set], bin_)
                    at[row] = step.left + np.uint32(right)
            unfinished = False
            for row in range(_ROWS_AT_ONCE):
                leaves[first + row] = leaf = steps[at[row]].leaf
                unfinished |= leaf < 0
