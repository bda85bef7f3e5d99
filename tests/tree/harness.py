"""A grower on bins and gradients that a test chooses, and the same steps done the slow way.

Gradients and Hessians are small whole numbers, so that rounding them to quanta loses nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from stagewise.backends.cpu.rows import CpuRows
from stagewise.data.binning import Binning
from stagewise.data.dataset import Dataset
from stagewise.data.table import DenseTable, SparseTable
from stagewise.data.targets import Numbers
from stagewise.runtime.team import Team
from stagewise.tree.nodes import MISSING_RIGHT
from stagewise.tree.rules import Constraints, TreeRules
from stagewise.tree.spec import TreeSpec


class Case(NamedTuple):
    bins: np.ndarray  # (row, feature), with 0 for a missing value
    gradients: np.ndarray  # (row, score)
    hessians: np.ndarray  # (row)


def random_case(n_rows, n_features, n_bins=12, n_scores=1, *, gaps=0.0, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    bins = random.integers(1, n_bins, (n_rows, n_features))
    bins[random.random(bins.shape) > density] = 1
    bins[random.random(bins.shape) < gaps] = 0
    signal = 3 * (bins[:, :1] > n_bins // 2) - 2 * (bins[:, -1:] % 3 == 0)
    gradients = signal + random.integers(-4, 5, (n_rows, n_scores))
    return Case(bins, gradients.astype(float), random.integers(1, 4, n_rows).astype(float))


def grower_for(case, team=None, *, as_sparse=False, by_levels=(), directions=None, **rules):
    n_rows, n_features = case.bins.shape
    values = np.where(case.bins > 0, case.bins - 1.0, np.nan)
    table = SparseTable(sparse.csr_array(values)) if as_sparse else DenseTable((values,))
    binning = Binning([np.r_[np.arange(case.bins.max() - 1) + 0.5, np.inf]] * n_features)
    data, n_scores, team = (
        Dataset(table, Numbers(np.zeros(n_rows))),
        case.gradients.shape[1],
        team or Team(1),
    )
    rows = CpuRows(data, binning.apply(table, team), n_scores, team)
    hessians = np.tile(case.hessians[:, None], n_scores)

    def bind(arrays):
        arrays.gradients[:, :n_rows] = case.gradients.T * weights
        arrays.hessians[:, :n_rows] = hessians.T * weights
        return lambda: None

    weights = 1.0 if rows.data.weights is None else rows.data.weights
    rows.bind_host_loss(bind)()
    constraints = Constraints(
        directions=np.array(directions or [0] * n_features),
        by_levels=np.isin(np.arange(n_features), by_levels),
        favoured=np.zeros(n_features, bool),
        scores=np.full(n_features, -1),
        owners=np.arange(n_features),
        groups=np.zeros((0, n_features), bool),
        most_owners=0,
    )
    table = (TreeRules(**rules), constraints, binning, data, rows.find_missing())
    return rows.growers(TreeSpec(*table, n_scores=n_scores, width=n_scores)).by_score[0]


def searched_nodes(grower, case, narrow):
    """Grow a tree step by step. Yield each request once it is settled, with its node's rows."""
    on_nodes, on_rows = grower.steps(0, narrow)
    tree, members = grower.growing, {0: np.arange(len(case.bins))}
    for step in (on_nodes.start_tree, on_rows.quantise, on_rows.sample_rows, on_nodes.add_root):
        step()
    while True:
        for step in (on_nodes.request_searches, on_rows.build_histograms, on_rows.find_splits):
            step()
        for number, request in enumerate(grower.requests.listed[: tree.state["n_requests"]]):
            yield number, request, members[request["node"]]
        on_nodes.split_nodes()
        if not tree.state["n_splitting"]:
            return
        on_rows.partition_rows()
        for index in tree.splitting[: tree.state["n_splitting"]]:
            node, own = tree.nodes[index], members[index]
            left = goes_left(node, case.bins[own, node["feature"]])
            members[node["left"]], members[node["left"] + 1] = own[left], own[~left]


def goes_left(split, bins):
    if split["by_levels"]:
        return np.unpackbits(split["left_levels"], bitorder="little").astype(bool)[bins]
    return np.where(bins == 0, split["missing"] != MISSING_RIGHT, bins <= split["bin"])


def lanes_of(case, grower):
    """(row, lane), in quanta."""
    scales, ones = grower.growing.scales, np.ones((len(case.bins), 1))
    count = ones if grower.growing.rules["has_count"] else ones[:, :0]
    return np.c_[case.hessians * scales["hessian"], count, case.gradients * scales["gradient"]]
