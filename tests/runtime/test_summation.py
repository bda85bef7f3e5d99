"""A sum of losses is accurate, whatever the order of its terms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stagewise.backends.cpu.blocks import count_blocks, padded
from stagewise.backends.cpu.gradients import add_blocks
from stagewise.runtime.network import LOCAL
from stagewise.runtime.summation import allocate_places, take_sum
from stagewise.runtime.team import Team


def sum_in_parts(parts):
    places = allocate_places(len(parts))
    for own, part in zip(places, parts, strict=True):
        Team(1).run(add_blocks, count_blocks(len(part)), padded(part)[None], own[None])
    return take_sum(places, LOCAL)


@given(st.integers(0, 2**32), st.sampled_from([1, 30, 600]), st.integers(1, 40))
def test_a_sum_is_accurate_and_the_same_however_it_is_cut(seed, span, n_parts):
    random = np.random.default_rng(seed)
    terms = np.exp(np.sort(random.uniform(-span, span, 1500))) * random.choice([-1, 1, 1], 1500)
    whole = sum_in_parts([random.permutation(terms)])
    assert sum_in_parts(np.array_split(terms, n_parts)) == whole
    assert abs(whole - math.fsum(terms)) <= 1e-15 * np.abs(terms).sum()


@pytest.mark.parametrize("term", [np.nan, np.inf])
def test_a_term_that_is_not_finite_shows(term):
    assert sum_in_parts([np.array([1.0, term])]) == math.inf
