"""Everything that growing a tree needs, allocated once for a whole fit."""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, aligned_zeros, round_up
from stagewise.runtime.team import Team
from stagewise.tree.leaves import allocate_shares
from stagewise.tree.nodes import Sapling, Work, allocate_sapling, allocate_work
from stagewise.tree.panels import Panels
from stagewise.tree.partition import RowSets, allocate_row_sets
from stagewise.tree.shape import Shape, allocate_shape
from stagewise.tree.site import Site
from stagewise.tree.sizing import allocate_histograms, size_work


class Workspace(NamedTuple):
    table: Panels
    terms: Array
    sets: RowSets
    totals: Array  # of the root, by shard
    histograms: Array
    tree: Sapling
    work: Work
    shape: Shape
    shares: Array  # of the leaves' sums, by thread


def allocate_workspace(site: Site, team: Team, n_growers: int) -> Workspace:
    """`n_growers` share the memory that is allowed for histograms."""
    table, global_rows, rules, statistics, width = (
        site.table,
        site.global_rows,
        site.rules,
        site.statistics,
        site.width,
    )
    all_terms = rules.terms(global_rows, len(table.features), width, statistics)
    terms, most_leaves = all_terms[0], rules.most_leaves(global_rows.n_rows)
    size_work(table, global_rows, site.searched_share, team.size, terms)
    histograms, n_slots = allocate_histograms(table, most_leaves, global_rows, n_growers, terms)

    n_lanes = int(terms["n_lanes"])
    n_nodes = 2 * most_leaves + 4 * int(terms["max_leaves"]) + 2  # with room to expand ahead
    sets = allocate_row_sets(global_rows, n_nodes, team.size)
    terms["n_shards"] = len(sets.bounds)
    n_sums = max(width, 2) if statistics.has_labels else width
    shape = allocate_shape(most_leaves, n_sums, width, bool(site.constraints.by_levels.any()))
    tree = allocate_sapling(n_nodes, n_lanes, n_slots)
    tree.state["alone"], tree.state["leads"] = (
        global_rows.network.is_local,
        global_rows.network.is_leader,
    )
    return Workspace(
        table=table,
        terms=all_terms,
        sets=sets,
        totals=aligned_zeros((len(sets.bounds), round_up(n_lanes, 16)), np.float64),
        histograms=histograms,
        tree=tree,
        work=allocate_work(len(table.features), len(table.panels), n_lanes, int(terms["n_slices"])),
        shape=shape,
        shares=allocate_shares(team.size, shape),
    )
