"""Exact path-dependent TreeSHAP, for a block of rows at a time.

On the path to a leaf, let z be the share of the training weight that passes a player's splits,
and o be 1 if the row passes them and 0 if not. Writing Shapley's weights as beta integrals,
player i gets from that leaf

    value · ∫₀¹ (oᵢ - zᵢ) / aᵢ(t) · Πⱼ aⱼ(t) dt,    where a(t) = z (1 - t) + o t.

The integrand is a polynomial, which Gauss–Legendre quadrature integrates exactly. The product is
carried down the tree and the leaves' sum back up, so an edge costs a few operations per point.
When a player returns further down, its edge adds the new term and takes back the old one.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.table import Piece
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array, Record, aligned_zeros, record_type, round_up
from stagewise.runtime.bit_sets import SET_BYTES, lanes_outside
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team, thread_count
from stagewise.runtime.vectors import Vector, add_to, load, splat, store, where

_ROWS = 32
_SPLIT_VISITS_PER_CALL = 2**25  # so that Ctrl-C is heard

# The edge that leads to a level of the current path. Level 0 is the root, with z = o = 1.
_EDGE = record_type(node=np.int64, side=np.int64, player=np.int64, earlier=np.int64, z=np.float64)


class _Trees(NamedTuple):
    starts: Array
    routes: Array
    level_sets: Array
    players: Array
    shares: Array  # (splits, 2): of a split's weight, on each side
    values: Array
    points: Array
    weights: Array


class _Path(NamedTuple):
    """Each array's first axis is the thread, and its second the level."""

    edges: Array
    passes: Array  # o, by row
    products: Array  # by point and row
    sums: Array  # by score, point and row


def tree_shap(
    forest: Forest,
    predictor: Predictor,
    players: Array,
    n_players: int,
    table: Piece,
    n_jobs: int | None,
) -> Array:
    """The values as (players, scores, rows). `players` has one for each split."""
    binning, routes = predictor.binned
    depths, shares = np.zeros(len(routes), np.int64), np.empty((len(routes), 2))
    _measure(forest.starts.copy(), routes, forest.covers.copy(), depths, shares)
    n_levels = int(depths.max(initial=0)) + 2
    points, weights = np.polynomial.legendre.leggauss(max(-(-min(n_levels - 1, n_players) // 2), 1))
    trees = _Trees(
        forest.starts.copy(),
        routes,
        predictor.level_sets,
        players,
        shares,
        np.require(forest.values, None, ["C", "W"]),
        (points + 1) / 2,
        weights / 2,
    )
    result = aligned_zeros(
        (n_players, len(forest.baseline), round_up(table.n_rows, _ROWS) + 8), float
    )
    with Team(min(thread_count(n_jobs), -(-table.n_rows // _ROWS))) as team:
        levels = (team.size, n_levels)
        path = _Path(
            np.zeros((team.size, n_levels + 2), _EDGE),
            aligned_zeros((*levels, _ROWS), float),
            aligned_zeros((*levels, len(points) * _ROWS), float),
            aligned_zeros((*levels, forest.width * len(points) * _ROWS), float),
        )
        step = round_up(_SPLIT_VISITS_PER_CALL // (forest.codes.size + 1) + 1, _ROWS * team.size)
        for chunk in binning.apply(table, team).chunks(np.arange(len(binning.features)), team):
            for start in range(0, chunk.n_rows, step):
                n_blocks = -(-min(step, chunk.n_rows - start) // _ROWS)
                team.run(
                    _explain_block, n_blocks, chunk.columns, start, chunk.start, trees, path, result
                )
    return result[:, :, : table.n_rows]


@kernel
def _measure(starts: Array, routes: Array, covers: Array, depths: Array, shares: Array) -> None:
    for tree in range(len(starts) - 1):
        first = starts[tree]
        for at in range(
            starts[tree + 1] - 1, first - 1, -1
        ):  # children first: `shares` holds weights
            for side, child in enumerate(routes[at].children):
                if child < 0:
                    shares[at, side] = covers[first + tree + ~child]
                else:
                    shares[at, side] = shares[first + child, 0] + shares[first + child, 1]
                    depths[at] = max(depths[at], depths[first + child] + 1)
    for at in range(len(shares)):
        total = shares[at, 0] + shares[at, 1]
        shares[at, 0], shares[at, 1] = shares[at, 0] / total, shares[at, 1] / total


@helper
def _by_case(
    now: Vector, before: Vector, passes: float, fails_now: float, failed_before: float
) -> Vector:
    return where(now > 0, passes, where(before > 0, fails_now, splat(failed_before, _ROWS)))


@helper
def _descend(
    level: int,
    route: Record,
    share: float,
    bins: Vector,
    trees: _Trees,
    edges: Array,
    passes: Array,
    products: Array,
) -> None:
    """Fill `level` from the level above, whose `side` says which way to go."""
    edge, right = edges[level], edges[level - 1].side
    edge.earlier = level - 1
    while edge.earlier and edges[edge.earlier].player != edge.player:
        edge.earlier -= 1
    z, before = edges[edge.earlier].z, load(passes, edge.earlier * _ROWS, _ROWS)
    goes_right, zero = bins - route.lowest > route.span, splat(0.0, _ROWS)
    if route.level_set >= 0:
        goes_right = lanes_outside(trees.level_sets, route.level_set * SET_BYTES, bins)
    now = where(goes_right, before, zero) if right else where(goes_right, 0.0, before)
    store(passes, level * _ROWS, now)
    edge.z = z * share
    for q in range(len(trees.points)):
        t, at = trees.points[q], level * products.shape[1] + q * _ROWS
        old = 1 / (z * (1 - t) + t)
        factor = _by_case(now, before, (edge.z * (1 - t) + t) * old, edge.z * (1 - t) * old, share)
        store(products, at, load(products, at - products.shape[1], _ROWS) * factor)


@helper
def _ascend(
    level: int,
    trees: _Trees,
    edges: Array,
    passes: Array,
    sums: Array,
    out: Array,
    first_score: int,
    row: int,
) -> None:
    """Credit the edge that leads to `level`, and add its sums to the level above."""
    edge, n_points = edges[level], len(trees.points)
    z, now, before = (
        edges[edge.earlier].z,
        load(passes, level * _ROWS, _ROWS),
        load(passes, edge.earlier * _ROWS, _ROWS),
    )
    for q in range(n_points):
        t, weight = trees.points[q], trees.weights[q]
        old, new = (1 - z) / (z * (1 - t) + t), (1 - edge.z) / (edge.z * (1 - t) + t)
        term = _by_case(now, before, weight * (new - old), weight * (-1 / (1 - t) - old), 0.0)
        for k in range(trees.values.shape[1]):
            at = level * sums.shape[1] + (k * n_points + q) * _ROWS
            below, above = load(sums, at, _ROWS), at - sums.shape[1]
            add_to(
                out,
                (edge.player * out.shape[1] + first_score + k) * out.shape[2] + row,
                below * term,
            )
            store(sums, above, below + load(sums, above, _ROWS) if edges[level - 1].side else below)


@Task
def _explain_block(
    block: int,
    worker: int,
    columns: Array,
    start: int,
    first_row: int,
    trees: _Trees,
    path: _Path,
    out: Array,
) -> None:
    edges, passes, products, sums = (
        path.edges[worker],
        path.passes[worker],
        path.products[worker],
        path.sums[worker],
    )
    row, n_points, width = start + block * _ROWS, len(trees.points), trees.values.shape[1]
    store(passes, 0, splat(1.0, _ROWS))
    for q in range(n_points):
        store(products, q * _ROWS, splat(1.0, _ROWS))
    for tree in range(len(trees.starts) - 1):
        first, level = trees.starts[tree], 0
        edges[0].node, edges[0].side, edges[0].z = (
            0,
            0 if trees.starts[tree + 1] > first else 2,
            1.0,
        )
        while level or edges[0].side < 2:
            edge = edges[level]
            if edge.node >= 0 and edge.side < 2:
                at, below = first + edge.node, edges[level + 1]
                route = trees.routes[at]
                below.node, below.side, below.player = (
                    route.children[edge.side],
                    0,
                    trees.players[at],
                )
                bins = load(columns, route.column * columns.shape[1] + row, _ROWS)
                level += 1
                _descend(
                    level, route, trees.shares[at, edge.side], bins, trees, edges, passes, products
                )
                continue
            for k in range(width if edge.node < 0 else 0):
                value = trees.values[first + tree + ~edge.node, k]
                for q in range(n_points):
                    product = load(products, level * products.shape[1] + q * _ROWS, _ROWS)
                    store(sums, level * sums.shape[1] + (k * n_points + q) * _ROWS, product * value)
            _ascend(
                level, trees, edges, passes, sums, out, tree * width % out.shape[1], first_row + row
            )
            level -= 1
            edges[level].side += 1
