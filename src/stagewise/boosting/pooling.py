"""The held-out rows of several runs as one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.boosting.validation import MOST_SHOWN_ROWS
from stagewise.data.dataset import Dataset
from stagewise.data.table import DenseTable
from stagewise.runtime.arrays import Array

_BY_ROW = ("counts", "weights", "groups", "originals", "evidence", "numbers")


def pooled(
    parts: Sequence[tuple[Dataset, Array]], most_rows: int, features: Sequence[int] | Array = ()
) -> tuple[Dataset, Array]:
    """A sample of the rows, end to end, with their scores. Its table has just these features."""
    # The scores travel with their rows as an offset. The first sample is the one a cluster gathers.
    samples = [
        replace(data, offset=scores, bins=None)
        .sample(MOST_SHOWN_ROWS)
        .sample(most_rows // len(parts))
        for data, scores in parts
    ]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(each, name) for each in samples])

    by_row: dict[str, Any] = {
        name: joined(name) for name in _BY_ROW if getattr(samples[0], name) is not None
    }
    blocks = [each.table.gathered().block(np.array(features, int), slice(None)) for each in samples]
    target = samples[0].target.with_values(np.concatenate([each.target.values for each in samples]))
    return Dataset(DenseTable((np.hstack(blocks).T,)), target, **by_row), joined("offset")
