"""What the grower needs of a back end, which holds the rows' bins, gradients and nodes."""

from typing import Any, NamedTuple, Protocol

from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step
from stagewise.runtime.team import Team
from stagewise.tree.grown import GrownTree
from stagewise.tree.nodes import GrowingTree, Requests, Tuning


class Sums(NamedTuple):
    """All that a back end tells of its rows. The shares along a first axis add up."""

    largest: Array  # (score, 2, any): bounds on the magnitudes of the gradients, and the Hessians
    root: Array  # (share, at least the lanes): the sums of the sampled rows
    root_rows: Array  # (share): how many rows were sampled
    histograms: Array  # (slot, lane, cell): the sums of a feature's bins up to each one
    leaves: Array  # (share, score or class, leaf, 3) of int64: gradients, Hessians and counts


class RowSteps(NamedTuple):
    """The steps of `grow` that read rows."""

    quantise: Step  # round the gradients and Hessians by `tree.scales`
    sample_rows: Step  # put the sampled rows in the root; fill `Sums.root` and `root_rows`
    build_histograms: Step  # for each request whose node has a slot and no `sibling_slot`
    find_splits: Step  # settle every request, by `tree.search` and `tree.ties`
    partition_rows: Step  # of each node in `tree.splitting`; set its children's `n_local_rows`
    sum_leaves: Step  # find every row's leaf in the grown tree, and add it to `Sums.leaves`


class TreeBackend(Protocol):
    """The rows of one tree after another."""

    team: Team
    tuning: Tuning
    features: Array  # those that vary, panel by panel and ascending within each; of `FEATURE`
    sums: Sums
    leaves: Any  # each row's leaf in the last tree, wherever the back end keeps rows
    is_brief: bool  # every step is a job, and a tree takes too little time to keep Ctrl-C waiting

    def bind(
        self, tree: GrowingTree, requests: Requests, grown: GrownTree, scores: slice, narrow: bool
    ) -> RowSteps:
        """The steps for the gradients of these scores, in narrow lanes or wide."""
