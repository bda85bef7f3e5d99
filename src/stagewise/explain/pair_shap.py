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


class Divider:
    def __init__(self, features: Features, forest: Forest) -> None:
        pairs = measured_pairs(features, forest)
        self._columns = features.paired_columns
        self._pairs = _lay_out(pairs, features, forest) if pairs else None

    def to_first_columns(self, by_pair: Array, table: Piece, n_jobs: int | None) -> Array:
        """Their portion of `by_pair`, which is (pairs that have splits, scores, rows)."""
        if self._pairs is None:
            return by_pair / 2
        values = by_pair.copy()
        with Team(min(thread_count(n_jobs), -(-table.n_rows // _ROWS_PER_THREAD))) as team:
            probes = np.empty((team.size, _PROBE_ROOM))
            scratch = (probes, np.empty(probes.shape, np.uint64))
            for start in range(0, table.n_rows, _ROWS_PER_CALL):
                columns = table.block(self._columns, slice(start, start + _ROWS_PER_CALL))
                team.run(_divide, len(values), self._pairs, columns, start, *scratch, values)
        return values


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
def _two_players(heights: Array, slots: Array) -> tuple[float, float]:
    lead = 0.0
    for at in range(N_QUANTILES):
        lead += heights[slots[at]] - heights[slots[N_QUANTILES + at]]
    whole = heights[slots[_N_PROBES - 1]]
    return (whole + lead / N_QUANTILES) / 2, (whole - lead / N_QUANTILES) / 2


@Task
def _divide(
    pair: int,
    worker: int,
    pairs: _Pairs,
    columns: Array,
    start: int,
    all_probes: Array,
    all_slots: Array,
    values: Array,
) -> None:
    """Replace the pair's values, in the rows from `start`, with its first column's portion."""
    made, probes, slots = pairs.recipes[pair], all_probes[worker], all_slots[worker]
    xs, ys, n_scores = pairs.quantiles[pair, 0], pairs.quantiles[pair, 1], values.shape[1]
    edges = pairs.edges[pairs.starts[pair] : pairs.starts[pair + 1]]
    first_slot = pairs.starts[pair] + pair
    for row in range(columns.shape[1]):
        x, y = columns[made.first, row], columns[made.second, row]
        for at in range(N_QUANTILES):
            probes[at] = feature_value(made, x, ys[at], pairs.lookups)
            probes[N_QUANTILES + at] = feature_value(made, xs[at], y, pairs.lookups)
        probes[_N_PROBES - 1] = feature_value(made, x, y, pairs.lookups)
        _find_slots(edges, probes, slots)
        use_x, use_y = _two_players(pairs.heights[n_scores, first_slot:], slots)
        share = abs(use_x) + _NEGLIGIBLE * pairs.first_parts[pair]
        share /= abs(use_x) + abs(use_y) + _NEGLIGIBLE
        for k in range(n_scores):
            main_x, main_y = _two_players(pairs.heights[k, first_slot:], slots)
            rest = values[pair, k, start + row] - main_x - main_y
            values[pair, k, start + row] = main_x + share * rest
