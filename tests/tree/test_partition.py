"""Which rows are in which node, against boolean masks."""

import numpy as np
import pytest
from harness import goes_left, grower_for, random_case, searched_nodes
from numpy.testing import assert_allclose, assert_array_equal

from stagewise.runtime.team import Team

CASES = {
    "gaps": (random_case(5003, 4, gaps=0.2), {}),
    "fewer rows than a vector": (random_case(7, 4), {}),
    "two-byte bins": (random_case(3000, 3, 700, gaps=0.1), {}),
    "sets of levels": (random_case(3001, 3, 200, gaps=0.1), {"by_levels": [0, 2]}),
    "sparse": (random_case(3000, 9, density=0.3, gaps=0.02), {"as_sparse": True}),
}
every_case = pytest.mark.parametrize(("case", "options"), CASES.values(), ids=CASES)


def rows_in(grower, node):
    partition = grower.backend._partition
    return np.concatenate(
        [partition.order[start:stop] for start, stop in partition.bounds[:, node]]
    )


@every_case
@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_node_holds_its_rows_in_order(case, options, n_threads):
    with Team(n_threads) as team:
        grower, n_nodes = grower_for(case, team, max_depth=6, **options), 0
        for _, request, rows in searched_nodes(grower, case, narrow=False):
            assert_array_equal(rows_in(grower, request["node"]), rows)
            assert grower.growing.nodes[request["node"]]["n_rows"] == len(rows)
            n_nodes += 1
    assert n_nodes >= 3


@every_case
def test_leaves_have_the_sums_of_the_rows_that_reach_them(case, options):
    grower = grower_for(case, max_leaves=20, **options)
    grower.grow(0)
    nodes, n_leaves, leaves = grower.growing.nodes, grower.tree.n_leaves.item(), []
    for row in case.bins:
        node = nodes[0]
        while node["committed"]:
            node = nodes[node["left"] + (0 if goes_left(node, row[node["feature"]]) else 1)]
        leaves.append(node["first_leaf"])
    assert n_leaves > 2
    assert_array_equal(grower.leaves[: len(leaves)], leaves)
    assert_array_equal(
        grower.tree.gradients[:n_leaves, 0], np.bincount(leaves, case.gradients[:, 0])
    )
    assert_array_equal(grower.tree.hessians[:n_leaves, 0], np.bincount(leaves, case.hessians))
    assert_array_equal(grower.tree.covers[:n_leaves], np.bincount(leaves))


def test_each_tree_samples_other_rows_and_sums_all():
    case = random_case(8000, 3)
    grower, samples = grower_for(case, subsample=0.3, max_depth=1), []
    for number in range(2):
        grower.grow(number)
        assert grower.tree.covers[:2].sum() == 8000
        samples.append(rows_in(grower, 0))
        hessian = grower.growing.sums[0, 0] / grower.growing.scales["hessian"]
        assert hessian == case.hessians[samples[-1]].sum()
    shares = [len(each) / 8000 for each in (*samples, np.intersect1d(*samples))]
    assert_allclose(shares, [0.3, 0.3, 0.09], atol=0.015)
