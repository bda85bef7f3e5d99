"""Each node's histogram, built or by subtraction, against a loop over its rows."""

import numpy as np
import pytest
from harness import grower_for, lanes_of, random_case, searched_nodes
from numpy.testing import assert_array_equal

from stagewise.runtime.team import Team
from stagewise.tree.nodes import NO_SLOT


def naive_histogram(bins, lanes, n_bins):
    histogram = np.zeros((n_bins, lanes.shape[1]))
    np.add.at(histogram, bins, lanes)
    return np.cumsum(histogram, axis=0).T


CASES = {
    "one panel": (random_case(3000, 5, gaps=0.1), {}),
    "uneven panels": (random_case(3000, 37), {}),
    "several blocks": (random_case(20_000, 3, 256), {}),
    "two-byte bins": (random_case(9000, 11, 700), {}),
    "counts": (random_case(3000, 5), {"min_samples_leaf": 5}),
    "two planes": (random_case(3000, 5, n_scores=11), {}),
    "mostly constant": (random_case(5000, 40, density=0.1, gaps=0.01), {}),
    "sparse": (random_case(5000, 20, density=0.2, gaps=0.01), {"as_sparse": True}),
}


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("narrow", [False, True], ids=["wide", "narrow"])
@pytest.mark.parametrize("name", CASES)
def test_a_histogram_holds_the_sums_of_its_rows(name, narrow, n_threads):
    (case, options), subtracted = CASES[name], []
    with Team(n_threads) as team:
        grower = grower_for(case, team, max_depth=3, **options)
        for _, request, rows in searched_nodes(grower, case, narrow):
            slot, lanes = (
                grower.growing.nodes[request["node"]]["slot"],
                lanes_of(case, grower)[rows],
            )
            assert_array_equal(grower.growing.sums[request["node"]], lanes.sum(axis=0))
            if slot == NO_SLOT:
                continue
            subtracted.append(request["sibling_slot"] != NO_SLOT)
            for index, n_bins, cell in grower.backend.features[
                ["index", "n_bins", "cell"]
            ].tolist():
                assert_array_equal(
                    grower.backend.sums.histograms[slot, :, cell : cell + n_bins],
                    naive_histogram(case.bins[rows, index], lanes, n_bins),
                )
    assert set(subtracted) == {False, True}
    is_listed = grower.backend.features["common_bin"] >= 0
    assert is_listed.all() == (name in ("mostly constant", "sparse"))
