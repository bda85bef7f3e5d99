"""Grow a tree on rows that are spread over several processes: data-parallel learning.

Every process grows the same tree. Wherever the back end reports sums, they are added up. The
leader searches the summed histograms, and tells the others what it found.
"""

import operator
from functools import partial

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step, in_turn
from stagewise.runtime.network import Network
from stagewise.tree.backend import RowSteps, Sums
from stagewise.tree.grown import GrownTree
from stagewise.tree.nodes import MOST_REQUESTS, NO_SLOT, GrowingTree, Requests


def agreed_bounds(largest: Array, network: Network) -> tuple[Array, Step]:
    """All processes need the same quantum: room for the bounds of all, and a step that fills it."""
    agreed = np.zeros((*largest.shape[:2], 1))

    def agree() -> None:
        agreed[..., 0] = network.allreduce_max(largest.max(axis=2, initial=0))

    return agreed, agree


def with_sums(
    local: RowSteps,
    tree: GrowingTree,
    requests: Requests,
    grown: GrownTree,
    sums: Sums,
    network: Network,
) -> RowSteps:
    """The steps on this process's rows, with sums that are over all processes."""

    def build_histograms() -> None:
        if not network.catching_up:
            local.build_histograms()

    def add_up_leaves() -> None:
        network.allreduce_shares(sums.leaves[:, :, : grown.n_leaves.item()])

    return local._replace(
        sample_rows=in_turn(local.sample_rows, partial(network.allreduce_shares, sums.root)),
        build_histograms=build_histograms,
        find_splits=_search_together(local.find_splits, tree, requests, sums.histograms, network),
        sum_leaves=in_turn(local.sum_leaves, add_up_leaves),
    )


def _search_together(
    find_splits: Step, tree: GrowingTree, requests: Requests, histograms: Array, network: Network
) -> Step:
    """In one round trip. A message has the nodes' sizes, and the histograms that were built."""
    slot_shape, slot_size = histograms.shape[1:], histograms[0].size
    outbox = np.zeros(MOST_REQUESTS + 2 * tree.state["most_large"] * slot_size)

    def step() -> None:
        listed = requests.listed[: tree.state["n_requests"]]
        if not len(listed):
            return
        nodes = listed["node"]
        built = tree.nodes["slot"][nodes[listed["sibling_slot"] == NO_SLOT]]
        message = outbox[: MOST_REQUESTS + len(built) * slot_size]
        if not network.catching_up:
            message[: len(nodes)] = tree.nodes["n_local_rows"][nodes]
            histograms.take(built, 0, message[MOST_REQUESTS:].reshape(-1, *slot_shape), "clip")

        def find_winners(totals: Array) -> tuple[Array, Array, Array]:
            tree.nodes["n_rows"][nodes] = sizes = totals[: len(nodes)].astype(np.int64)
            histograms[built] = totals[MOST_REQUESTS:].reshape(-1, *slot_shape)
            find_splits()
            winners = (np.arange(len(nodes)), listed["winner"])
            return sizes, requests.candidates[winners], requests.candidate_sums[winners]

        sizes, candidates, sums = network.allreduce(message, operator.add, find_winners)
        tree.nodes["n_rows"][nodes], listed["winner"] = sizes, 0
        requests.candidates[: len(nodes), 0] = candidates
        requests.candidate_sums[: len(nodes), 0] = sums

    return step
