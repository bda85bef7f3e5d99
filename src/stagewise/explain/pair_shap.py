"""Divide the SHAP value of a pair between its two columns.

Let g(x, y) be a function of the pair, with mean 0 over its grid, and let g(x, ·) and g(·, y) be
its means over the quantiles of the other column. In the game of these two columns alone, the
Shapley values are

    (g(x, y) ± lead) / 2,    where lead = g(x, ·) - g(·, y).

That divides the pair's main effect. The rest of its value comes from interactions, which may have
no main effect to go by. It is shared by the size of the same two values for g = `Pair.use`.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import feature_value
from stagewise.data.table import Piece
from stagewise.explain.main_effects import main_effects
from stagewise.explain.pairs import Pair, measured_pairs
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team, thread_count

_ROWS_PER_CALL, _ROWS_PER_THREAD = 16_384, 32  # the first, so that Ctrl-C is heard
_N_PROBES = 2 * N_QUANTILES + 1  # x with each quantile, y with each, and x with y
_PROBE_ROOM = 96  # so that threads share no cache line
_NEGLIGIBLE = 1e-9  # beside `Pair.use`, which runs from 0 to 1


class _Pairs(NamedTuple):
    recipes: Array  # whose columns are numbered among the paired ones
    lookups: Array
    quantiles: Array  # (pairs, 2, N_QUANTILES)
    first_parts: Array
    starts: Array  # pair `p` has the edges from `starts[p]` and the heights from `starts[p] + p`
    edges: Array
    heights: Array  # (scores + 1, slots): the main effects and then `use`, each less its mean


class Division(NamedTuple):
    """How one pair is divided in each row."""

    share: Array  # (rows,): the first column's, of what is not the main effect
    surplus: Array  # (scores, rows): what it gets of the main effect, beyond that share
    interaction: Array  # (scores, rows): g(x, y) - g(x, ·) - g(·, y)

    def to_first(self, values: Array) -> Array:
        """The first column's portion of the pair's SHAP values, which are (scores, rows)."""
        return self.share * values + self.surplus


class Divider:
    """For a model that has `measured_pairs`."""

    def __init__(self, features: Features, forest: Forest) -> None:
        self._columns, self._n_scores = features.paired_columns, len(forest.baseline)
        self._pairs = _lay_out(measured_pairs(features, forest), features, forest)

    def divide(self, table: Piece, n_jobs: int | None) -> list[Division]:
        n_pairs = len(self._pairs.recipes)
        by_score = (n_pairs, self._n_scores, table.n_rows)
        found = Division(np.empty((n_pairs, table.n_rows)), np.empty(by_score), np.empty(by_score))
        with Team(min(thread_count(n_jobs), -(-table.n_rows // _ROWS_PER_THREAD))) as team:
            probes = np.empty((team.size, _PROBE_ROOM))
            scratch = (probes, np.empty(probes.shape, np.uint64))
            for start in range(0, table.n_rows, _ROWS_PER_CALL):
                columns = table.block(self._columns, slice(start, start + _ROWS_PER_CALL))
                team.run(_divide, n_pairs, self._pairs, columns, start, *scratch, found)
        return list(map(Division, *found))


def _lay_out(pairs: list[Pair], features: Features, forest: Forest) -> _Pairs:
    numbers, heights = [pair.feature for pair in pairs], []
    for pair, effect in zip(pairs, main_effects(forest, numbers), strict=True):
        own = np.c_[effect.heights, pair.use.heights]
        heights.append(own - own[pair.grid_slots].mean(axis=(0, 1)))
    recipes = features.recipes[np.subtract(numbers, features.n_columns)]
    for side in ("first", "second"):
        recipes[side] = np.searchsorted(features.paired_columns, recipes[side])
    return _Pairs(
        recipes,
        np.empty(0, np.float32),
        np.array([pair.quantiles for pair in pairs]),
        np.array([pair.first_part for pair in pairs]),
        np.cumsum([0, *(len(pair.use.edges) for pair in pairs)]),
        np.concatenate([pair.use.edges for pair in pairs]),
        np.concatenate(heights).T.copy(),
    )


@helper
def _find_slots(edges: Array, probes: Array, slots: Array) -> None:
    """`Steps.slots`. The binary searches advance side by side, so that their loads overlap."""
    for at in range(_N_PROBES):
        slots[at] = 0
    n_left = np.uint64(len(edges) + 1)
    while n_left > 1:
        half = n_left >> np.uint64(1)
        for at in range(_N_PROBES):
            edge = edges[slots[at] + half - np.uint64(1)]
            slots[at] += np.uint64(0) if probes[at] <= edge else half
        n_left -= half


@helper
def _two_players(heights: Array, slots: Array) -> tuple[float, float, float]:
    """The Shapley values of the two columns, and their interaction."""
    given_x, given_y, whole = 0.0, 0.0, heights[slots[_N_PROBES - 1]]
    for at in range(N_QUANTILES):
        given_x += heights[slots[at]]
        given_y += heights[slots[N_QUANTILES + at]]
    lead = (given_x - given_y) / N_QUANTILES
    return (whole + lead) / 2, (whole - lead) / 2, whole - (given_x + given_y) / N_QUANTILES


@Task
def _divide(
    pair: int,
    worker: int,
    pairs: _Pairs,
    columns: Array,
    start: int,
    all_probes: Array,
    all_slots: Array,
    found: Division,
) -> None:
    """Fill in the rows from `start`. The arrays of `found` have a first axis for the pair."""
    made, probes, slots = pairs.recipes[pair], all_probes[worker], all_slots[worker]
    xs, ys, n_scores = pairs.quantiles[pair, 0], pairs.quantiles[pair, 1], found.surplus.shape[1]
    edges = pairs.edges[pairs.starts[pair] : pairs.starts[pair + 1]]
    first_slot = pairs.starts[pair] + pair
    for row in range(columns.shape[1]):
        x, y = columns[made.first, row], columns[made.second, row]
        for at in range(N_QUANTILES):
            probes[at] = feature_value(made, x, ys[at], pairs.lookups)
            probes[N_QUANTILES + at] = feature_value(made, xs[at], y, pairs.lookups)
        probes[_N_PROBES - 1] = feature_value(made, x, y, pairs.lookups)
        _find_slots(edges, probes, slots)
        use_x, use_y, _ = _two_players(pairs.heights[n_scores, first_slot:], slots)
        share = abs(use_x) + _NEGLIGIBLE * pairs.first_parts[pair]
        share /= abs(use_x) + abs(use_y) + _NEGLIGIBLE
        found.share[pair, start + row] = share
        for k in range(n_scores):
            main_x, main_y, interaction = _two_players(pairs.heights[k, first_slot:], slots)
            found.surplus[pair, k, start + row] = main_x - share * (main_x + main_y)
            found.interaction[pair, k, start + row] = interaction
