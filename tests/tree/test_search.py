"""Each node's best split, from a histogram or from its rows, against trying every one."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from harness import Case, goes_left, grower_for, random_case, searched_nodes

from stagewise.tree.nodes import MISSING_RIGHT, NO_SLOT
from stagewise.tree.rules import Cuts


def exact_gain(case, rows, left, l2=0):
    def score(own):
        squares = sum(int(total) ** 2 for total in case.gradients[own].sum(axis=0))
        return Fraction(squares, int(case.hessians[own].sum()) + l2)

    return score(rows[left]) + score(rows[~left]) - score(rows)


def step_of(case, rows, l2):
    return Fraction(-int(case.gradients[rows].sum()), int(case.hessians[rows].sum()) + l2)


def thresholds(bins):
    """Each way to cut a node by one feature: the last bin on the left, and the rows there."""
    for last in np.unique(bins[bins > 0]):
        for missing_left in (True, False):
            left = np.where(bins == 0, missing_left, bins <= last)
            if not left.all():
                yield last, left


def naive_split(case, rows, l2=0, min_samples_leaf=1, min_hessian=0, directions=None):
    """The gain, feature and left rows of the best split. Ties go to the first one tried."""
    best = (-np.inf, None, None)
    for feature, bins in enumerate(case.bins[rows].T):
        for _, left in thresholds(bins):
            sides = (rows[left], rows[~left])
            if min(map(len, sides)) < min_samples_leaf:
                continue
            if min(case.hessians[side].sum() for side in sides) < min_hessian:
                continue
            rise = step_of(case, sides[1], l2) - step_of(case, sides[0], l2)
            if directions and rise * directions[feature] < 0:
                continue
            if (gain := exact_gain(case, rows, left, l2)) > best[0]:
                best = (gain, feature, left)
    return best


def candidates(grower, case, narrow=False):
    """For each searched node that has a split: the split, the node's rows, and its gain."""
    kinds = set()
    for number, request, rows in searched_nodes(grower, case, narrow):
        node, scales = grower.growing.nodes[request["node"]], grower.growing.scales
        best = grower.requests.candidates[number, request["winner"]]
        if node["splittable"] and best["gain"] > -np.inf:
            kinds.add("rows" if node["slot"] == NO_SLOT else "histogram")
            yield best, rows, best["gain"] * scales["hessian"] / scales["gradient"] ** 2
    assert kinds == {"rows", "histogram"}


CASES = {
    "plain": (random_case(400, 4), {}),
    "gaps": (random_case(400, 4, gaps=0.2), {}),
    "ties across panels": (random_case(150, 20, 3), {}),
    "three scores": (random_case(400, 4, n_scores=3, gaps=0.1), {"l2": 5}),
    "least rows": (random_case(400, 4, gaps=0.1), {"min_samples_leaf": 7}),
    "least Hessian": (random_case(400, 4, gaps=0.1), {"min_hessian": 15}),
    "monotonic": (random_case(400, 3), {"directions": [1, 0, -1], "l2": 2}),
    "mostly constant": (random_case(500, 20, 5, density=0.15), {}),
}


@pytest.mark.parametrize("narrow", [False, True], ids=["wide", "narrow"])
@pytest.mark.parametrize(("case", "rules"), CASES.values(), ids=CASES)
def test_the_split_is_the_best_and_the_lowest_of_those_as_good(case, rules, narrow):
    for best, rows, gain in candidates(grower_for(case, max_depth=6, **rules), case, narrow):
        expected, feature, left = naive_split(case, rows, **rules)
        bins = case.bins[rows, best["feature"]]
        assert (best["feature"], gain) == (feature, pytest.approx(float(expected), abs=1e-9))
        assert (goes_left(best, bins) == left).all()
        assert best["bin"] == bins[left].max() or not bins[~left].any()


def assert_centred(best, bins):
    below, above = bins[(bins > 0) & (bins <= best["bin"])], bins[bins > best["bin"]]
    if len(above):
        assert best["bin"] == (below.max() + above.min() - 1) // 2
    else:
        assert best["missing"] == MISSING_RIGHT


def test_a_centred_cut_is_the_best_and_lies_midway_between_the_rows():
    case, n_moved = random_case(600, 3, 100, gaps=0.1), 0
    for best, rows, _ in candidates(grower_for(case, max_depth=7, cuts=Cuts.CENTRED), case):
        bins, (_, feature, left) = case.bins[rows, best["feature"]], naive_split(case, rows)
        assert best["feature"] == feature
        assert (goes_left(best, bins) == left).all()
        assert_centred(best, bins)
        n_moved += best["bin"] not in bins
    assert n_moved > 5


def naive_mix(key, salt):
    bits = (key + (salt + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return (bits ^ bits >> 31) >> 1


def test_a_random_cut_is_the_best_of_one_random_quantile_for_each_feature():
    case = random_case(600, 3, 100)
    grower, n_nodes = grower_for(case, max_depth=7, cuts=Cuts.RANDOM), 0
    for number, request, rows in searched_nodes(grower, case, narrow=False):
        node, offers = grower.growing.nodes[request["node"]], []
        for feature, bins in enumerate(case.bins[rows].T):
            wanted = naive_mix(~int(node["key"]), feature) / 2**63 * case.hessians[rows].sum()
            cuts = [left for _, left in thresholds(bins)]
            reaching = [left for left in cuts if case.hessians[rows[left]].sum() >= wanted]
            for left in reaching[:1] or cuts[-1:]:
                offers.append((exact_gain(case, rows, left), -feature, left.tolist()))
        if node["splittable"] and offers:
            best, (_, feature, left) = grower.requests.candidates[number, 0], max(offers)
            assert best["feature"] == -feature
            assert goes_left(best, case.bins[rows, -feature]).tolist() == left
            assert_centred(best, case.bins[rows, -feature])
            n_nodes += 1
    assert n_nodes > 30


def test_a_set_of_levels_is_the_best_of_all_sets():
    case = random_case(500, 2, 7, gaps=0.1)
    for best, rows, gain in candidates(grower_for(case, max_depth=5, by_levels=[0, 1]), case):
        gains = []
        for bins in case.bins[rows].T:
            levels = np.unique(bins)
            sets = (s for n in range(1, len(levels)) for s in itertools.combinations(levels, n))
            gains += [exact_gain(case, rows, np.isin(bins, each)) for each in sets]
        left = goes_left(best, case.bins[rows, best["feature"]])
        assert exact_gain(case, rows, left) == max(gains)
        assert gain == pytest.approx(float(max(gains)), abs=1e-9)


@pytest.mark.parametrize("places", [(0, 1, 2), (0, 1, 19), (0, 18, 19), (3, 12, 25)])
@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
@pytest.mark.parametrize("n_rows", [20, 3000], ids=["from rows", "from a histogram"])
def test_a_chain_of_near_ties_goes_to_the_lowest_that_ties_with_the_best(places, order, n_rows):
    """Three features each set a row apart. Narrow lanes resolve two quanta, but not one."""
    bins, gradients = np.full((n_rows, 30), 2), np.zeros((n_rows, 1))
    bins[3:] = np.arange(3, n_rows)[:, None] % 4 + 1  # even bins, so that both panels are dense
    bins[range(3), places], gradients[:3, 0] = 5, 2**18 + np.array(order)
    case = Case(bins, gradients, np.ones(n_rows))
    grower = grower_for(case, max_depth=1)
    number, request, _ = next(searched_nodes(grower, case, narrow=True))
    assert len(grower.requests.candidates[number]) == 2
    best = grower.requests.candidates[number, request["winner"]]
    assert best["feature"] == places[min(order.index(1), order.index(2))]
