"""Choose where each feature's bins end.

A feature with no more values than `max_bins` gets a bin for each. Otherwise bins hold about equal
weight, in a sample of the rows, and a value that outweighs a bin gets one to itself. An edge lies
halfway between two values, and a feature's last edge is +∞.
"""

import numpy as np

from stagewise.data.table import Column, Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.team import Team

_SAMPLE_ROWS_PER_BIN = 256
_FEWEST_SAMPLE_ROWS = 65_536
# Where one value holds nearly all the weight, bins for the rest are no finer than this share of
# an ordinary bin: they would cost as much to search, and hold a row or two.
_LIGHTEST_BIN = 1 / 64


def choose_edges(
    table: Table, features: Array, counts: Array | None, max_bins: int, team: Team
) -> list[Array]:
    """The edges of the given features. `counts` says how many rows each row stands for."""
    sample, weights = table, _as_whole_numbers(counts)
    sample_size = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_BIN * max_bins)
    if table.n_rows > sample_size:
        rows = _spread_sample(table.n_rows, sample_size)
        sample = table.take(rows)
        sample_weights = None if weights is None else weights[rows]
    else:
        sample_weights = weights
    in_sample, in_table = _Tally(sample, sample_weights), _Tally(table, weights)

    wanted = set(features.tolist())

    def strip_edges(strip: range) -> list[Array]:
        edges = []
        for feature, column in zip(strip, sample.columns(strip), strict=True):
            if feature not in wanted:
                continue
            values, masses = in_sample(column, max_bins)
            if len(values) <= max_bins and sample is not table:  # the sample may miss a value
                (whole,) = table.columns(range(feature, feature + 1))
                values, masses = in_table(whole, max_bins)
            found = np.empty(min(len(values), max_bins) + 1)
            edges.append(found[: _place_edges(values, masses, max_bins, found)])
        return edges

    return [edges for strip in team.map(strip_edges, table.strips()) for edges in strip]


def _as_whole_numbers(counts: Array | None) -> Array | None:
    """Weights rescaled so that their sums are exact, in whatever order they are taken."""
    if counts is None:
        return None
    return np.ceil(np.ldexp(counts, 50 - np.frexp(counts.sum())[1]))


def _spread_sample(n_rows: int, size: int) -> Array:
    """One row at random from each of `size` equal stretches."""
    bounds = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


class _Tally:
    """Finds the distinct values of a table's columns, in order, and the weight of each."""

    def __init__(self, table: Table, weights: Array | None) -> None:
        self._n_rows, self._weights = table.n_rows, weights
        self._total = float(table.n_rows if weights is None else weights.sum())

    def __call__(self, column: Column, max_bins: int) -> tuple[Array, Array]:
        ordered = np.sort(column.values).astype(np.float64, copy=False)
        values, masses = self._merge(ordered, np.empty(0), self._n_rows - len(ordered))
        if self._weights is None or len(values) <= max_bins:  # then weights move no edge
            return values, masses
        weights = self._weights[column.rows][np.argsort(column.values)]
        return self._merge(ordered, weights, self._total - weights.sum())

    @staticmethod
    def _merge(ordered: Array, weights: Array, absent: float) -> tuple[Array, Array]:
        values, masses = np.empty((2, len(ordered) + 1))
        count = _merge_equal(ordered, weights, float(absent), values, masses)
        return values[:count], masses[:count]


@kernel
def _merge_equal(
    ordered: Array, weights: Array, absent: float, values: Array, masses: Array
) -> int:
    """Merge runs of equal values, adding zero with the weight `absent`. NaNs come last."""
    count = 0
    for position in range(len(ordered) + 1):
        value = ordered[position] if position < len(ordered) else np.nan
        if absent > 0 and not value < 0:
            values[count], masses[count], absent = 0.0, absent, 0.0
            count += 1
        if value != value:
            break
        if count == 0 or value != values[count - 1]:
            values[count], masses[count] = value, 0.0
            count += 1
        masses[count - 1] += weights[position] if len(weights) else 1.0
    return count


@helper
def _bin_weight(masses: Array, max_bins: int) -> tuple[float, int, float]:
    """The weight from which a value gets its own bin; how many do; the weight of the others."""
    heavy_from, n_heavy, least = np.inf, -1, -1.0
    while True:
        found, light = 0, 0.0
        for mass in masses:
            found += mass >= heavy_from
            light += mass if mass < heavy_from else 0.0
        if found == n_heavy or found >= max_bins:
            return heavy_from, found, light
        if least < 0:
            least = light / max_bins * _LIGHTEST_BIN
        heavy_from, n_heavy = max(light / (max_bins - found), least), found


@kernel
def _place_edges(values: Array, masses: Array, max_bins: int, edges: Array) -> int:
    exact = len(values) <= max_bins
    heavy_from, n_heavy, light = (0.0, 0, 0.0) if exact else _bin_weight(masses, max_bins)
    usual = light / max(max_bins - n_heavy, 1)
    count, filled = 0, 0.0
    for position in range(len(values) - 1):
        if masses[position] >= heavy_from:
            n_heavy -= 1
        else:
            filled += masses[position]
            spare_bins = max_bins - count - n_heavy
            target = light / max(spare_bins, 1) if heavy_from <= usual else heavy_from
            full = filled + masses[position + 1] / 2 > target
            if spare_bins < 1 or not (full or masses[position + 1] >= heavy_from):
                continue
        if count < max_bins - 1:
            low, high = values[position], values[position + 1]
            middle = low / 2 + high / 2
            edges[count] = middle if low <= middle < high else low
            count, light, filled = count + 1, light - filled, 0.0
    edges[count] = np.inf
    return count + 1
