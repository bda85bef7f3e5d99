"""Count the levels of a combination of categories, and average the outcomes in them."""

import operator
from collections.abc import Mapping, Sequence

import numpy as np

from stagewise.data.combinations import Combination, keys_of, places_among
from stagewise.data.dataset import Dataset
from stagewise.data.extractors import Learnt
from stagewise.data.level_means import PRIOR_ROWS, Outcome
from stagewise.data.levels import count_levels
from stagewise.data.recipes import Role
from stagewise.runtime.arrays import Array

MOST_KEYS = 2**17  # of one combination. The commonest are kept
JOINT_PRIOR_ROWS = 1.0  # most levels have a few rows, which a single column's prior would drown


def learn_combination(
    sizes: Mapping[int, int],
    all_slots: Mapping[int, Array],
    outcomes: Sequence[Outcome],
    folds: Array,
    data: Dataset,
) -> Learnt:
    """`sizes` has the number of slots of each of its columns.

    A training row's count leaves out the row itself, and its means leave out its fold.
    """
    keys = keys_of([all_slots[column] for column in sizes], [*sizes.values()])
    known = _commonest(keys, data)
    places, n_places = places_among(known, keys), len(known) + 1
    counts = count_levels(places, n_places, data)
    counts[-1] = 0
    values, training = [counts], [np.maximum(counts - 1, 0)[places]]
    for outcome in outcomes:
        sums, weights = outcome.by_fold(places, n_places, folds, data)
        sums[-1] = 0
        total, weight = sums.sum(axis=1), weights.sum(axis=1)
        weight += outcome.prior_weight * JOINT_PRIOR_ROWS / PRIOR_ROWS
        values.append(total / weight)
        training.append(
            (total[places] - sums[places, folds]) / (weight[places] - weights[places, folds])
        )
    return Learnt(
        Combination(tuple(sizes), tuple(sizes.values()), known, _side_by_side(values)),
        [Role.JOINT_COUNT, *[Role.JOINT_MEAN] * len(outcomes)],
        _side_by_side(training),
    )


def _commonest(keys: Array, data: Dataset) -> Array:
    """Ascending. Keys with equal counts are kept or dropped together."""

    def merge(parts: list[tuple[Array, Array]]) -> Array:
        listed, counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, numbers = np.unique(listed, return_inverse=True)
        if len(distinct) <= MOST_KEYS:
            return distinct
        totals = np.bincount(numbers, counts)
        kept = distinct[totals > np.sort(totals)[-MOST_KEYS - 1]]
        return kept if len(kept) else distinct[:1]

    return data.network.allreduce([np.unique(keys, return_counts=True)], operator.add, merge)


def _side_by_side(features: list[Array]) -> Array:
    return np.stack(features, axis=1, dtype=np.float32)
