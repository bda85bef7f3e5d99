"""Trees as flat arrays.

A tree lists its splits in preorder and numbers its leaves from left to right, so a split owns a
run of leaves: `first` up to `middle` on its left, and `middle` up to `stop` on its right. That
fixes the shape. The left child of split `i` is split `i + 1` and the right child is split
`i + middle - first`, except that a side with a single leaf is that leaf.

A row goes left when its value is at most `threshold`, or is missing and `missing_left` is set.
A split `by_levels` has a set in place of a threshold. Its feature holds codes from 0 to 254, and a
row goes left when the set holds its code plus 1, or 0 if it is missing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stagewise.runtime.arrays import Array, record_type
from stagewise.runtime.bit_sets import SET_BYTES

SPLIT = record_type(
    threshold=np.float64,
    feature=np.uint32,
    first=np.uint32,
    middle=np.uint32,
    stop=np.uint32,
    missing_left=np.bool_,
    by_levels=np.bool_,
)
NO_SETS = np.empty((0, SET_BYTES), np.uint8)
BYTE_BITS, FINEST_STEP = 7, 2.0**-14  # beside the sign; and the least of a tree's `scales`


class Tree(NamedTuple):
    """One tree, which has one more leaf than it has splits."""

    splits: Array  # (splits,) of SPLIT
    gains: Array  # (splits,): what each adds to its feature's importance
    values: Array  # (leaves, 1) to add to one score, or (leaves, scores) to add to all
    covers: Array  # (leaves,): the training weight in each
    level_sets: Array = NO_SETS  # (splits by levels, SET_BYTES), in the order of those splits


@dataclass(frozen=True)
class Forest:
    """Scores as a baseline plus a sum of trees, whose arrays lie end to end.

    Trees of one value per leaf serve the scores in turn. A round has a tree or a turn for each
    of the models that are averaged.
    """

    baseline: Array  # (scores,)
    trees_per_round: int
    # (trees + 1,): tree `t` has the splits from `starts[t]` and the leaves from `starts[t] + t`
    starts: Array
    splits: Array  # (splits,) of SPLIT
    gains: Array  # (splits,)
    codes: Array  # (leaves, 1) or (leaves, scores): the values, or int8 in units of the `scales`
    covers: Array  # (leaves,)
    level_sets: Array  # (splits by levels, SET_BYTES)
    scales: Array | None = None  # (trees,)

    @classmethod
    def of(cls, baseline: Array, width: int, stages: Sequence[Sequence[Tree]]) -> Self:
        """Join the trees of each round. Rounds with fewer trees are filled up with idle ones."""
        trees_per_round = max(map(len, stages), default=len(baseline) // width)
        idle = Tree(np.empty(0, SPLIT), np.empty(0), np.zeros((1, width)), np.ones(1))
        trees: list[Tree] = []
        for stage in stages:
            trees += [*stage] + [idle] * (trees_per_round - len(stage))
        nothing = Tree(np.empty(0, SPLIT), np.empty(0), np.empty((0, width)), np.empty(0))
        parts = [nothing, *trees]
        # As bytes, since NumPy joins structured arrays slowly and leaves their gaps unset.
        splits = bytearray().join(tree.splits.tobytes() for tree in parts)
        return cls(
            baseline,
            trees_per_round,
            starts=np.cumsum([len(tree.splits) for tree in parts]),
            splits=np.frombuffer(splits, SPLIT),
            gains=np.concatenate([tree.gains for tree in parts]),
            codes=np.concatenate([tree.values for tree in parts]),
            covers=np.concatenate([tree.covers for tree in parts]),
            level_sets=np.concatenate([tree.level_sets for tree in parts]),
        )

    def packed(self) -> Self:
        """With a byte for each value, which must be as `round_to_bytes` leaves them."""
        tops = np.maximum.reduceat(np.abs(self.values).max(axis=1), self.first_leaves[:-1])
        scales = np.maximum(np.ldexp(1.0, np.frexp(tops)[1] - BYTE_BITS) * (tops > 0), FINEST_STEP)
        codes = self.values / np.repeat(scales, np.diff(self.first_leaves))[:, None]
        return replace(self, codes=codes.astype(np.int8), scales=scales)

    def scaled(self, factor: float) -> Self:
        """With every leaf times `factor`."""
        if self.scales is None:
            return replace(self, codes=factor * self.codes)
        return replace(self, scales=factor * self.scales)

    @property
    def values(self) -> Array:
        """Like `codes`, as floats. Bytes are unpacked anew each time."""
        return self._values(0, self.n_trees)

    @property
    def width(self) -> int:
        """How many scores one tree serves."""
        return self.codes.shape[1]

    @cached_property
    def first_leaves(self) -> Array:
        """(trees + 1,)."""
        return self.starts + np.arange(len(self.starts))

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def n_rounds(self) -> int:
        return self.n_trees // self.trees_per_round

    def tree(self, index: int) -> Tree:
        return self._joined(index, index + 1)

    def rounds(self, start: int, stop: int) -> Self:
        """The trees of those rounds alone, with the baseline only if they are the first."""
        first, last = start * self.trees_per_round, stop * self.trees_per_round
        starts = self.starts[first : last + 1] - self.starts[first]
        baseline = self.baseline if start == 0 else np.zeros_like(self.baseline)
        return type(self)(baseline, self.trees_per_round, starts, *self._joined(first, last))

    def stages(self) -> Iterator[list[Tree]]:
        for first in range(0, self.n_trees, self.trees_per_round):
            yield [self.tree(first + offset) for offset in range(self.trees_per_round)]

    def importances(self, n_features: int) -> Array:
        """Each feature's total gain."""
        return np.bincount(self.splits["feature"], self.gains, n_features).astype(np.float64)

    def _joined(self, first: int, stop: int) -> Tree:
        """The arrays of the trees from `first` up to `stop`."""
        splits = slice(self.starts[first], self.starts[stop])
        leaves = slice(splits.start + first, splits.stop + stop)
        sets = self.level_sets[self._set_starts[first] : self._set_starts[stop]]
        return Tree(
            self.splits[splits],
            self.gains[splits],
            self._values(first, stop),
            self.covers[leaves],
            sets,
        )

    def _values(self, first: int, stop: int) -> Array:
        bounds = self.first_leaves[first : stop + 1]
        codes = self.codes[bounds[0] : bounds[-1]]
        if self.scales is None:
            return codes
        return codes * np.repeat(self.scales[first:stop], np.diff(bounds))[:, None]

    @cached_property
    def _set_starts(self) -> Array:
        """(trees + 1,): where each tree's rows of `level_sets` start."""
        return np.searchsorted(np.flatnonzero(self.splits["by_levels"]), self.starts)
