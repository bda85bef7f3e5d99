"""Where a grower that holds only some of the rows meets the others.

Every process grows the same tree. They add up their counts and sums, and the leader searches the
summed histograms and tells the others what it found.
"""

import operator
from collections.abc import Callable

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.cohort import Cohort
from stagewise.tree.nodes import NO_SLOT
from stagewise.tree.workspace import Workspace

Call = Callable[[], None]


def pool_node_sizes(space: Workspace, cohort: Cohort) -> None:
    tree = space.tree
    lefts = tree.nodes["left"][tree.expanded[: tree.state[0]["n_expanded"]]]
    new = np.concatenate([lefts, lefts + 1]) if len(lefts) else np.zeros(1, np.intp)
    tree.nodes["n_rows"][new] = cohort.total(tree.nodes["n_rows"][new])


def pool_leaf_sums(space: Workspace, cohort: Cohort) -> None:
    cohort.pool(space.shares[:, :, : space.shape.n_leaves.item()])


def search_together(
    space: Workspace, cohort: Cohort, build: Call, search: Call, advance: Call
) -> None:
    work, requests = space.work, space.work.requests[: space.tree.state[0]["n_requests"]]
    slots = space.tree.nodes["slot"][requests["node"][requests["less"] == NO_SLOT]]

    def find_winners(histograms: Array) -> tuple[Array, Array]:
        space.histograms[slots] = histograms
        search()
        advance()
        winners = (np.arange(len(requests)), requests["winner"])
        return work.candidates[winners], work.candidate_sums[winners]

    if not len(requests):
        return advance()
    if not cohort.catching_up:
        build()
    candidates, sums = cohort.combine(space.histograms[slots], operator.add, find_winners)
    if not cohort.leads:
        work.candidates[: len(requests)] = candidates[:, None]
        work.candidate_sums[: len(requests)] = sums[:, None]
        advance()
    return None
