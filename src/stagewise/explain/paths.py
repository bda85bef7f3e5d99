"""The walk over a forest's edges that SHAP values and their interactions share.

On the path to a leaf, let z be the share of the training weight that passes a player's splits,
and o be 1 if the row passes them and 0 if not. Writing Shapley's weights as beta integrals,
player i gets from that leaf

    value · ∫₀¹ rᵢ(t) · Πⱼ aⱼ(t) dt,    where a(t) = z (1 - t) + o t, and r(t) = (o - z) / a(t).

The integrand is a polynomial, which Gauss–Legendre quadrature integrates exactly. The product is
carried down the tree and the leaves' sum back up, so an edge costs a few operations per point.
When a player returns further down, its edge adds the new ratio r and takes back the old one.
"""

from typing import Any, NamedTuple

import numpy as np

from stagewise.data.table import Piece
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import (
    THREAD_GAP,
    Array,
    Record,
    aligned_zeros,
    record_type,
    round_up,
)
from stagewise.runtime.bit_sets import SET_BYTES, lanes_outside
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team, thread_count
from stagewise.runtime.vectors import Vector, load, splat, store, where

ROWS = 32  # of a block, which walks together
_SPLIT_VISITS_PER_CALL = 2**25  # so that Ctrl-C is heard

# The edge that leads to a level of the current path. Level 0 is the root, with z = o = 1.
_EDGE = record_type(
    node=np.int64,  # at its lower end: a split's index in its tree, or ~leaf
    side=np.int64,  # that the path takes from there; 2 once both are done
    player=np.int64,
    earlier=np.int64,  # the level of that player's last edge above, or 0
    is_last=np.bool_,  # the path has no edge of that player below
    z=np.float64,
)


class Trees(NamedTuple):
    starts: Array  # (trees + 1,)
    routes: Array  # (splits,) of ROUTE
    level_sets: Array
    players: Array  # (splits,)
    shares: Array  # (splits, 2): of a split's weight, on each side
    values: Array  # (leaves, width)
    points: Array  # of the quadrature
    weights: Array  # (points,)
    failing: Array  # (points,): the ratio where o is 0


class Path(NamedTuple):
    """Each array's first axis is the level. A team's arrays have one for the thread before it."""

    edges: Array
    passes: Array  # o, by row
    ratios: Array  # by point, where o is 1
    products: Array  # by point and row
    sums: Array  # by score, point and row


class Walk:
    """A forest made ready to be explained. `players` has one of `n_players` for each split."""

    def __init__(
        self, forest: Forest, predictor: Predictor, players: Array, n_players: int
    ) -> None:
        self.n_players, self.n_scores = n_players, len(forest.baseline)
        self._binning, routes = predictor.binned
        starts, values = forest.starts.copy(), np.require(forest.values, None, ["C", "W"])
        depths, shares = np.zeros(len(routes), np.int64), np.empty((len(routes), 2))
        _measure(starts, routes, forest.covers.copy(), depths, shares)
        self._n_levels = int(depths.max(initial=0)) + 2
        n_points = max(-(-min(self._n_levels - 1, n_players) // 2), 1)
        points, weights = np.polynomial.legendre.leggauss(n_points)
        points = (points + 1) / 2
        quadrature = (points, weights / 2, -1 / (1 - points))
        self.trees = Trees(
            starts, routes, predictor.level_sets, players, shares, values, *quadrature
        )

    @staticmethod
    def team_for(table: Piece, n_jobs: int | None) -> Team:
        return Team(min(thread_count(n_jobs), -(-table.n_rows // ROWS)))

    def by_player(self, n_rows: int) -> Array:
        """Zeros, as (players, scores, padded rows)."""
        return aligned_zeros((self.n_players, self.n_scores, padded(n_rows)), float)

    def like_sums(self, team: Team) -> Array:
        size = self.trees.values.shape[1] * len(self.trees.points) * ROWS
        return aligned_zeros((team.size, self._n_levels, size), float)

    def run(self, task: Task, table: Piece, team: Team, *arguments: Any) -> None:
        """Call `task(block, worker, bins, start, first_row, trees, paths, *arguments)`.

        The block's rows are at `start + block * ROWS` in the bins, which begin at `first_row`.
        """
        trees, binning, n_points = self.trees, self._binning, len(self.trees.points)
        paths = Path(
            np.zeros((team.size, self._n_levels + 2), _EDGE),
            aligned_zeros((team.size, self._n_levels, ROWS), float),
            np.zeros((team.size, self._n_levels + THREAD_GAP, n_points)),
            aligned_zeros((team.size, self._n_levels, n_points * ROWS), float),
            self.like_sums(team),
        )
        step = round_up(_SPLIT_VISITS_PER_CALL // (trees.values.size + 1) + 1, ROWS * team.size)
        for chunk in binning.apply(table, team).chunks(np.arange(len(binning.features)), team):
            for start in range(0, chunk.n_rows, step):
                n_blocks = -(-min(step, chunk.n_rows - start) // ROWS)
                rows = (chunk.columns, start, chunk.start)
                team.run(task, n_blocks, *rows, trees, paths, *arguments)


def padded(n_rows: int) -> int:
    """To whole blocks, and a little more, so that such rows fall in different cache sets."""
    return round_up(n_rows, ROWS) + 8


@kernel
def _measure(starts: Array, routes: Array, covers: Array, depths: Array, shares: Array) -> None:
    """Children come first, and `shares` holds their weights until the end."""
    for tree in range(len(starts) - 1):
        first = starts[tree]
        for at in range(starts[tree + 1] - 1, first - 1, -1):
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
def start_path(paths: Path, worker: int) -> Path:
    """The thread's own, at a root."""
    path = Path(
        paths.edges[worker],
        paths.passes[worker],
        paths.ratios[worker],
        paths.products[worker],
        paths.sums[worker],
    )
    path.edges[0].node, path.edges[0].z = 0, 1.0
    store(path.passes, 0, splat(1.0, ROWS))
    for at in range(0, path.products.shape[1], ROWS):
        store(path.products, at, splat(1.0, ROWS))
    return path


@helper
def next_edge(level: int, tree: int, bins: Array, row: int, trees: Trees, path: Path) -> int:
    """Leave the edge at `level`, or with 0 enter the tree, and go on until an edge has its `sums`.

    Returns that edge's level, or 0 when the tree is done. The caller must `pass_up` its sums.
    """
    edges, first, n_points = path.edges, trees.starts[tree], len(trees.points)
    if level:
        edges[edges[level].earlier].is_last = True
        level -= 1
        edges[level].side += 1
    else:
        edges[0].side = 0 if trees.starts[tree + 1] > first else 2
    while edges[level].node >= 0 and edges[level].side < 2:
        at, side = first + edges[level].node, edges[level].side
        route, below = trees.routes[at], edges[level + 1]
        below.node, below.side, below.player = route.children[side], 0, trees.players[at]
        level += 1
        own = load(bins, route.column * bins.shape[1] + row, ROWS)
        _descend(level, route, trees.shares[at, side], own, trees, path)
    if edges[level].node < 0:
        for k in range(trees.values.shape[1]):
            value = trees.values[first + tree + ~edges[level].node, k]
            for q in range(n_points):
                product = load(path.products, level * path.products.shape[1] + q * ROWS, ROWS)
                store(path.sums, sum_at(level, k, q, path), product * value)
    return level


@helper
def sum_at(level: int, score: int, point: int, path: Path) -> int:
    """The flat index into `sums`."""
    return level * path.sums.shape[1] + score * path.products.shape[1] + point * ROWS


@helper
def ratio_change(level: int, point: int, trees: Trees, path: Path) -> Vector:
    """What the edge adds to its player's ratio, times the point's weight."""
    earlier, weight = path.edges[level].earlier, trees.weights[point]
    now, before = load(path.passes, level * ROWS, ROWS), load(path.passes, earlier * ROWS, ROWS)
    old, new = path.ratios[earlier, point], path.ratios[level, point]
    return _by_case(now, before, weight * (new - old), weight * (trees.failing[point] - old), 0.0)


@helper
def pass_up(level: int, at: int, vector: Vector, path: Path, into: Array) -> None:
    """Add to the level above `at`, in an array like `sums`. A left edge starts that sum."""
    above = at - into.shape[1]
    store(into, above, vector + load(into, above, ROWS) if path.edges[level - 1].side else vector)


@helper
def _by_case(
    now: Vector, before: Vector, passes: float, fails_now: float, failed_before: float
) -> Vector:
    return where(now > 0, passes, where(before > 0, fails_now, splat(failed_before, ROWS)))


@helper
def _descend(
    level: int, route: Record, share: float, bins: Vector, trees: Trees, path: Path
) -> None:
    """Fill `level` from the level above, whose `side` says which way to go."""
    edges, products = path.edges, path.products
    edge, right = edges[level], edges[level - 1].side
    edge.earlier = level - 1
    while edge.earlier and edges[edge.earlier].player != edge.player:
        edge.earlier -= 1
    edge.is_last, edges[edge.earlier].is_last = True, False
    z, before = edges[edge.earlier].z, load(path.passes, edge.earlier * ROWS, ROWS)
    goes_right, zero = bins - route.lowest > route.span, splat(0.0, ROWS)
    if route.level_set >= 0:
        goes_right = lanes_outside(trees.level_sets, route.level_set * SET_BYTES, bins)
    now = where(goes_right, before, zero) if right else where(goes_right, 0.0, before)
    store(path.passes, level * ROWS, now)
    edge.z = z * share
    for q in range(len(trees.points)):
        t, at = trees.points[q], level * products.shape[1] + q * ROWS
        old, new = 1 / (z * (1 - t) + t), edge.z * (1 - t) + t
        path.ratios[level, q] = (1 - edge.z) / new
        factor = _by_case(now, before, new * old, edge.z * (1 - t) * old, share)
        store(products, at, load(products, at - products.shape[1], ROWS) * factor)
