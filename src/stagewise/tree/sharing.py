"""Where a grower that holds only some of the rows meets the others.

Every process grows the same tree. They add up their counts and sums, and the leader searches the
summed histograms and tells the others what it found.
"""

import operator

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.network import Network
from stagewise.runtime.team import Call
from stagewise.tree.nodes import NO_SLOT
from stagewise.tree.workspace import Workspace


def pool_leaf_sums(space: Workspace, network: Network) -> None:
    network.allreduce_shares(space.shares[:, :, : space.shape.n_leaves.item()])


def search_together(
    space: Workspace, network: Network, build: Call, search: Call, advance: Call
) -> Call:
    """The three jobs in one round trip. A message has the nodes' sizes, then their histograms."""
    tree, work, histograms = space.tree, space.work, space.histograms
    n_sizes, slot_shape = len(work.requests), histograms.shape[1:]
    outbox = np.zeros(n_sizes + 2 * int(space.terms["n_large"][0]) * histograms[0].size)

    def step() -> None:
        requests = work.requests[: tree.state[0]["n_requests"]]
        nodes = requests["node"]
        slots = tree.nodes["slot"][nodes[requests["less"] == NO_SLOT]]
        message = outbox[: n_sizes + len(slots) * histograms[0].size]

        def find_winners(totals: Array) -> tuple[Array, Array, Array]:
            tree.nodes["n_rows"][nodes] = sizes = totals[: len(nodes)].astype(np.int64)
            histograms[slots] = totals[n_sizes:].reshape(-1, *slot_shape)
            search()
            advance()
            winners = (np.arange(len(nodes)), requests["winner"])
            return sizes, work.candidates[winners], work.candidate_sums[winners]

        if not len(nodes):
            advance()
            return
        if not network.catching_up:
            build()
            message[: len(nodes)] = np.diff(space.sets.bounds[:, nodes]).sum(axis=(0, 2))
            histograms.take(slots, 0, message[n_sizes:].reshape(-1, *slot_shape), "clip")
        sizes, candidates, sums = network.allreduce(message, operator.add, find_winners)
        if not network.is_leader:
            tree.nodes["n_rows"][nodes] = sizes
            work.candidates[: len(nodes)] = candidates[:, None]
            work.candidate_sums[: len(nodes)] = sums[:, None]
            advance()

    return step
