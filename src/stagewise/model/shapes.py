"""The shapes of trees, of which a file keeps only how many leaves lie left of each split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array


class Level(NamedTuple):
    """The splits of all trees at one depth, with their runs of leaves as in `SPLIT`."""

    splits: Array
    first: Array
    middle: Array
    stop: Array


def levels(starts: Array, left_sizes: Array) -> Iterator[Level]:
    """From the roots down. `starts` is as in `Forest`, and `left_sizes` is by split."""
    splits, first, stop = starts[:-1], np.zeros(len(starts) - 1, np.int64), np.diff(starts) + 1
    while (inner := stop - first > 1).any():
        splits, first, stop = splits[inner], first[inner], stop[inner]
        middle = first + left_sizes[splits]
        if not ((first < middle) & (middle < stop)).all():
            raise ValueError("a split's run of leaves is invalid")
        yield Level(splits, first, middle, stop)
        splits = np.r_[splits + 1, splits + middle - first]
        first, stop = np.r_[first, middle], np.r_[middle, stop]
