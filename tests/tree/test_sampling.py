"""Sampling by gradient, against its formula."""

import numpy as np
import pytest
from harness import grower_for, lanes_of, random_case
from numpy.testing import assert_allclose, assert_array_equal

from stagewise.tree.grower import Moments

SHARE = 0.1


def sample(grower, number, usual):
    """The root's rows, and its sums."""
    grower.grow(number, narrow=True, moments=Moments(0.0, usual))
    partition = grower.backend._partition
    rows = np.concatenate([partition.order[start:stop] for start, stop in partition.bounds[:, 0]])
    return rows, grower.growing.sums[0].copy()


def with_a_few_large_gradients(n_scores):
    case = random_case(5000, 3, n_scores=n_scores)
    case.gradients[::100, -1] *= 200
    return case, np.sqrt(np.mean(case.gradients**2))


@pytest.mark.parametrize("n_scores", [1, 3, 11])
@pytest.mark.parametrize("min_samples_leaf", [1, 2])
def test_a_row_is_as_much_lighter_as_it_is_likelier(n_scores, min_samples_leaf):
    case, usual = with_a_few_large_gradients(n_scores)
    grower = grower_for(case, subsample=SHARE, max_depth=1, min_samples_leaf=min_samples_leaf)
    rows, sums = sample(grower, 0, usual)
    emphases = np.clip(np.abs(case.gradients).max(axis=1) / usual, 1, 1 / SHARE)
    expected = lanes_of(case, grower) / emphases[:, None]
    if min_samples_leaf > 1:
        expected[:, 1] = 1
    assert_allclose(sums[: expected.shape[1]], expected[rows].sum(axis=0), atol=30)
    certain = np.flatnonzero(emphases == 1 / SHARE)
    assert len(certain) > 0
    assert_array_equal(np.intersect1d(rows, certain), certain)


def test_the_sums_are_those_of_bagging_with_less_variance():
    case, usual = with_a_few_large_gradients(1)
    grower = grower_for(case, subsample=SHARE, max_depth=1)
    bagged, by_gradient = (
        np.array([sample(grower, number, size)[1][:2] for number in range(200)])
        for size in (0.0, usual)
    )
    assert_allclose(by_gradient.mean(axis=0), SHARE * lanes_of(case, grower).sum(axis=0), rtol=0.02)
    assert by_gradient[:, 1].std() < 0.3 * bagged[:, 1].std()
