"""Grow a tree from histograms: the algorithm, and its steps bound to their arrays."""

from typing import NamedTuple, cast

from stagewise.runtime.arrays import Record
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Job, Step, in_turn, jobs_at
from stagewise.runtime.tasks import Task
from stagewise.tree import allreduce
from stagewise.tree.backend import RowSteps, TreeBackend
from stagewise.tree.feature_sampling import allocate_feature_draws
from stagewise.tree.frontier import add_root, split_nodes, start_tree
from stagewise.tree.grown import allocate_grown, flatten, read_leaf_sums, thresholds_of
from stagewise.tree.nodes import allocate_requests, allocate_tree
from stagewise.tree.precision import bits_of_lanes, most_imprecise_rows
from stagewise.tree.requests import request_searches
from stagewise.tree.spec import TreeSpec


class Moments(NamedTuple):
    """Of the gradients that a tree is fitted to. `nodes.STATE` describes them."""

    dispersion: float = 0.0
    usual_gradient: float = 0.0


NO_MOMENTS = Moments()


class NodeSteps(NamedTuple):
    """The steps of `grow` that touch only nodes. Each is the task of the same name."""

    start_tree: Step
    add_root: Step
    request_searches: Step
    split_nodes: Step
    flatten: Step
    read_leaf_sums: Step


def grow(on_nodes: NodeSteps, on_rows: RowSteps, state: Record) -> None:
    """Grow one tree, splitting several nodes in each turn of the loop."""
    on_nodes.start_tree()  # seed it, and choose the quantum of its sums
    on_rows.quantise()
    on_rows.sample_rows()  # bagging
    on_nodes.add_root()
    while True:
        on_nodes.request_searches()  # of the new nodes, and draw their features
        on_rows.build_histograms()  # of the smaller siblings; the larger come by subtraction
        on_rows.find_splits()
        on_nodes.split_nodes()  # all that gain; or, with a limit on leaves, the best first
        if state["n_splitting"] == 0:
            break
        on_rows.partition_rows()
    on_nodes.flatten()  # as the model stores it
    on_rows.sum_leaves()  # over every row, sampled or not
    on_nodes.read_leaf_sums()


_compiled_grow = helper(grow)


@Task
def _grow_without_python(
    _: int, worker: int, on_nodes: tuple[int, ...], on_rows: tuple[int, ...], state: Record
) -> None:
    """`grow` for a small tree, whose steps take less time than Python does to call them.

    Compiled code cannot hold a Python object, so each step comes as the address of its job, and
    `jobs_at` makes those callable again. A call then runs the same task as it would from Python.
    """
    _compiled_grow(NodeSteps(*jobs_at(on_nodes)), RowSteps(*jobs_at(on_rows)), state)


class Grower:
    """Grows one tree after another into `tree`, and leaves each row's leaf in `leaves`.

    A tree is for the scores from `first_score` on. Everything is allocated and bound once.
    """

    def __init__(self, spec: TreeSpec, backend: TreeBackend) -> None:
        self.tree, self.leaves = allocate_grown(spec), backend.leaves
        self._spec, self.backend = spec, backend
        self.growing = allocate_tree(spec, backend.tuning)
        self.requests = allocate_requests(spec, backend.tuning)
        self._state, self._most_imprecise = self.growing.state, most_imprecise_rows(spec)
        self._inputs = self._state.base[["number", *Moments._fields]]
        self._draws = allocate_feature_draws(spec, backend.features)
        self._thresholds = thresholds_of(spec)
        self._steps: dict[tuple[int, bool], tuple[NodeSteps, RowSteps]] = {}
        self._jobs: dict[tuple[int, bool], Job] = {}

    def grow(
        self, number: int, first_score: int = 0, narrow: bool = False, moments: Moments = NO_MOMENTS
    ) -> None:
        """`number`, the tree's place in its run, seeds its random choices."""
        if self.backend.is_brief:
            self.as_job(number, first_score, narrow, moments)()
        else:
            self._inputs[0] = number, *moments
            grow(*self.steps(first_score, narrow), self._state)

    def as_job(self, number: int, first_score: int, narrow: bool, moments: Moments) -> Job:
        """The job that grows this tree next, on a back end that `is_brief`."""
        self._inputs[0] = number, *moments
        if (first_score, narrow) not in self._jobs:
            on_nodes, on_rows = map(_addresses, self.steps(first_score, narrow))
            job = self.backend.team.bind(_grow_without_python, 1, on_nodes, on_rows, self._state)
            self._jobs[first_score, narrow] = job
        return self._jobs[first_score, narrow]

    def grow_single_leaf(self, first_score: int, narrow: bool) -> None:
        """A tree without a split."""
        self.tree.n_leaves[0] = 1
        self.sum_leaves(first_score, narrow)

    def sum_leaves(self, first_score: int, narrow: bool) -> None:
        """Route the rows through `tree` as it is. The sums are the same in either precision."""
        on_nodes, on_rows = self.steps(first_score, narrow)
        on_nodes.start_tree()
        on_rows.sum_leaves()
        on_nodes.read_leaf_sums()

    @property
    def lost_precision(self) -> bool:
        """Whether rounding hid the gain from so many rows that wide lanes might find more."""
        return int(self._state["imprecise_rows"]) > self._most_imprecise

    def steps(self, first_score: int, narrow: bool) -> tuple[NodeSteps, RowSteps]:
        """The arguments of `grow`. Each step can be called alone, and its arrays inspected."""
        if (first_score, narrow) not in self._steps:
            scores = slice(first_score, first_score + self._spec.width)
            self._steps[first_score, narrow] = self._bind(scores, narrow)
        return self._steps[first_score, narrow]

    def _bind(self, scores: slice, narrow: bool) -> tuple[NodeSteps, RowSteps]:
        bind, sums, network = self.backend.team.bind, self.backend.sums, self._spec.network
        growing, requests, largest = self.growing, self.requests, sums.largest[scores]
        on_rows, before_start = self.backend.bind(growing, requests, self.tree, scores, narrow), []
        if not network.is_local:
            on_rows = allreduce.with_sums(on_rows, growing, requests, self.tree, sums, network)
            largest, agree = allreduce.agreed_bounds(largest, network)
            before_start.append(agree)
        bits = bits_of_lanes(growing.rules, narrow)
        on_nodes = NodeSteps(
            start_tree=in_turn(*before_start, bind(start_tree, 1, growing, largest, bits)),
            add_root=bind(add_root, 1, growing, sums.root, sums.root_rows),
            request_searches=bind(request_searches, 1, growing, requests, self._draws),
            split_nodes=bind(split_nodes, 1, growing, requests),
            flatten=bind(flatten, 1, growing, self._thresholds, self.tree),
            read_leaf_sums=bind(read_leaf_sums, 1, growing.scales, sums.leaves, self.tree),
        )
        return on_nodes, on_rows


def _addresses(steps: tuple[Step, ...]) -> tuple[int, ...]:
    return tuple(cast(Job, step).address for step in steps)
