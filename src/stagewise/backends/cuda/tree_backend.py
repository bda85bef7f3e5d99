"""The `TreeBackend` for the GPU. Each step launches its kernels, and waits only for sums."""

from functools import partial

import numpy as np

from stagewise.backends.cuda import device
from stagewise.backends.cuda.bins import DeviceBins
from stagewise.backends.cuda.blocks import TILE_ROWS, Tallies, count_tiles
from stagewise.backends.cuda.device import MOST_BLOCKS, DeviceArray, Mailbox
from stagewise.backends.cuda.histogram import WINDOW_WORDS, build_histograms, plan_windows
from stagewise.backends.cuda.leaves import sum_leaves
from stagewise.backends.cuda.partition import Partition, cut_slices
from stagewise.backends.cuda.quantising import Statistics, count_limbs, kind_of, quantise
from stagewise.backends.cuda.routing import Router
from stagewise.backends.cuda.search import PANEL_FEATURES, cumulate, search_panel
from stagewise.runtime.arrays import Array, aligned_zeros, record_type, round_up
from stagewise.runtime.jobs import Counted, new_record
from stagewise.runtime.team import Team
from stagewise.tree.backend import RowSteps, Sums
from stagewise.tree.grown import GrownTree
from stagewise.tree.nodes import MOST_SPLITTING, NO_SLOT, GrowingTree, Requests, Tuning
from stagewise.tree.search import allocate_search
from stagewise.tree.spec import TreeSpec
from stagewise.tree.splitting import SPLITS_AT_ONCE
from stagewise.tree.ties import bind_find_splits

_STEP_BYTES = 2**25  # of the histograms that a step brings to the host
_KEPT_BYTES = 2**30  # of those that wait there for their node's turn
_STEP = record_type(n_built=np.int64)


class CudaTreeBackend:
    is_brief = False

    def __init__(
        self, spec: TreeSpec, bins: DeviceBins, statistics: Statistics, largest: Array, team: Team
    ) -> None:
        self.team, self._spec, self._bins, self._statistics = team, spec, bins, statistics
        self.features = features = spec.describe(np.flatnonzero(spec.varies))
        self._n_cells = round_up(int(features["n_bins"].sum()), 8) + SPLITS_AT_ONCE
        slot_shape = (spec.n_lanes, self._n_cells)
        self.tuning = _tune(spec, 8 * spec.n_lanes * self._n_cells, len(features))
        self.sums = Sums(
            largest=largest,
            root=np.zeros((1, spec.n_lanes)),
            root_rows=np.zeros(1, np.int64),
            histograms=aligned_zeros((self.tuning.n_slots, *slot_shape), np.float64),
            leaves=aligned_zeros((1, spec.n_leaf_sums, spec.most_leaves, 3), np.int64),
        )
        self._partition, self._router = Partition(bins, spec.most_nodes), Router(bins)
        self.leaves = self._partition.order  # which is idle once the tree has grown
        self._located = device.upload(np.column_stack([features["index"], features["cell"]]))
        self._root, self._tallies = device.empty(spec.n_lanes, np.int64), Tallies()
        self._words, self._windows = device.empty(0, np.int32), dict[int, DeviceArray]()

        most_built = min(2 * self.tuning.most_large, spec.most_nodes // 2)
        self._built = device.empty(most_built * spec.n_lanes * self._n_cells, np.int64)
        self._received, self._slices = device.pinned(self._built.size, np.int64), Mailbox(np.int64)
        self._step, self._slots = new_record(_STEP), np.zeros(most_built, np.int64)
        n_tasks = Counted(self._step, "n_built", times=self.tuning.n_panels)
        arrays = (self._slots, features, np.asarray(self._received).reshape(-1, *slot_shape))
        self._cumulate = team.bind(cumulate, n_tasks, self._step, *arrays, self.sums.histograms)
        self._room = allocate_search(int(spec.n_bins.max(initial=0)), spec.n_lanes, team.size)

    def bind(
        self, tree: GrowingTree, requests: Requests, grown: GrownTree, scores: slice, narrow: bool
    ) -> RowSteps:
        n_limbs = count_limbs(self._spec, narrow)
        searching = (self.features, self.sums.histograms, self._room)

        def partition_rows() -> None:
            self._partition.split(tree.nodes, tree.splitting[: tree.state["n_splitting"]])

        return RowSteps(
            quantise=partial(self._quantise, tree, scores.start, n_limbs),
            sample_rows=self._sample_rows,
            build_histograms=partial(self._build_histograms, tree, requests, n_limbs),
            find_splits=bind_find_splits(search_panel, tree, requests, self.team, *searching),
            partition_rows=partition_rows,
            sum_leaves=partial(self._sum_leaves, tree, grown, scores.start),
        )

    def _quantise(self, tree: GrowingTree, first_score: int, n_limbs: int) -> None:
        spec, own = self._spec, self._statistics
        if self._words.size < (size := spec.n_rows * spec.n_lanes * n_limbs):
            self._words = device.empty(size, np.int32)
        lanes = (kind_of(spec), first_score, spec.first_gradient, spec.width, n_limbs)
        scales = float(tree.scales["gradient"]), float(tree.scales["hessian"])
        rows = (own.gradients, own.hessians, own.weights, own.target)
        device.clear(self._root, spec.n_lanes)
        by_gradient = float(tree.scales["per_usual_gradient"])
        sample = int(tree.state["key"]), float(tree.rules["subsample"]), by_gradient
        rounding = (lanes, scales, sample, self._partition.emphases)
        quantise(count_tiles(spec.n_rows), *rows, *rounding, self._words, self._root)

    def _sample_rows(self) -> None:
        self.sums.root_rows[0] = self._partition.sample()
        self.sums.root[0] = device.download(self._root, self._spec.n_lanes)

    def _build_histograms(self, tree: GrowingTree, requests: Requests, n_limbs: int) -> None:
        listed = requests.listed[: tree.state["n_requests"]]
        nodes, n_lanes = listed["node"][listed["sibling_slot"] == NO_SLOT], self._spec.n_lanes
        if not len(nodes):
            return
        if n_limbs not in self._windows:
            self._windows[n_limbs] = device.upload(plan_windows(self.features, n_lanes * n_limbs))
        windows, size = self._windows[n_limbs], len(nodes) * n_lanes * self._n_cells
        n_windows = windows.size // WINDOW_WORDS
        # Each slice ends by adding its window to the histogram, so there are few.
        wanted = max(MOST_BLOCKS // 2 // n_windows, 1)
        slices = cut_slices(self._partition.bounds[nodes], wanted, TILE_ROWS)
        rows = (self._bins.bins, self._partition.order, self._words, self._located)
        sizes = (len(slices), self._bins.n_columns, n_lanes, n_limbs, self._n_cells)
        device.clear(self._built, size)
        work = (self._slices.send(slices), windows, sizes)
        build_histograms(len(slices) * n_windows, *rows, *work, self._built)
        device.download(self._built, size, into=self._received)
        self._step["n_built"], self._slots[: len(nodes)] = len(nodes), tree.nodes["slot"][nodes]
        self._cumulate()

    def _sum_leaves(self, tree: GrowingTree, grown: GrownTree, first_score: int) -> None:
        spec, own, n_leaves = self._spec, self._statistics, grown.n_leaves.item()
        self._router.route(grown, self.leaves)
        rows = (
            self.leaves,
            own.gradients,
            own.hessians,
            own.counts,
            own.target,
            spec.class_weights,
        )
        scales = tuple(
            float(tree.scales[f"leaf_{kind}"]) for kind in ("gradient", "hessian", "count")
        )
        shape, into = (
            (first_score, spec.n_leaf_sums, n_leaves),
            self._tallies.start(spec.n_leaf_sums, n_leaves, 3),
        )
        sum_leaves(device.blocks_for(spec.n_rows), *rows, shape, scales, *into)
        self.sums.leaves[0, :, :n_leaves] = self._tallies.read()


def _tune(spec: TreeSpec, slot_bytes: int, n_features: int) -> Tuning:
    most_large = min(max(_STEP_BYTES // slot_bytes, 2), MOST_SPLITTING)
    n_slots = 2 * most_large + max(min(_KEPT_BYTES // slot_bytes, spec.most_leaves), 2)
    return Tuning(-(-n_features // PANEL_FEATURES), 0, most_large, n_slots)
