"""Choose where each feature's bins end.

A feature with no more values than `max_bins` gets a bin for each. Otherwise bins hold about equal
weight, in a sample of the rows, and a value that outweighs a bin gets one to itself. An edge lies
halfway between two values, and a feature's last edge is +∞.
"""

import functools
import itertools

import numpy as np

from stagewise.data.global_rows import GlobalRows
from stagewise.data.table import Column, Piece, Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.team import Team

_SAMPLE_ROWS_PER_BIN = 256
_FEWEST_SAMPLE_ROWS = 65_536
_FEWEST_SHARED_ROWS = 8192  # on shorter columns, threads only queue for the GIL
# Where one value holds nearly all the weight, bins for the rest are no finer than this share of
# an ordinary bin: they would cost as much to search, and hold a row or two.
_LIGHTEST_BIN = 1 / 64

_Tallies = dict[int, tuple[Array, Array]]  # by feature: its distinct values, and their weights


def choose_edges(
    table: Table, features: Array, counts: Array | None, max_bins: int, team: Team
) -> list[Array]:
    """The edges of the given features. `counts` says how many rows each row stands for."""
    global_rows, weights = table.global_rows, _as_whole_numbers(counts, table.global_rows)
    team = team if global_rows.n_rows >= _FEWEST_SHARED_ROWS else Team(1)
    sample, sample_weights = table, weights
    sample_size = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_BIN * max_bins)
    if sampled := global_rows.n_rows > sample_size:
        rows = global_rows.sample(sample_size)
        sample, sample_weights = table.take(rows), None if weights is None else weights[rows]
    gathered, sample_weights = sample.gathered(), sample.global_rows.collect(sample_weights)

    def from_sample() -> dict[int, Array]:
        """Features of few values are left out, since the sample may miss one of them."""
        tally = _Tally(gathered, sample_weights, max_bins)

        def strip_edges(strip: Array) -> list[tuple[int, Array]]:
            columns = zip(strip.tolist(), gathered.columns(strip), strict=True)
            tallies = ((at, *tally(column)) for at, column in columns)
            return [
                (at, _edges(values, masses, max_bins))
                for at, values, masses in tallies
                if len(values) > max_bins or not sampled
            ]

        return dict(itertools.chain(*team.map(strip_edges, gathered.strips(features, team.size))))

    def from_tallies(tallies: _Tallies) -> dict[int, Array]:
        return {feature: _edges(*tally, max_bins) for feature, tally in tallies.items()}

    edges = global_rows.network.broadcast(from_sample)
    if rest := set(features.tolist()) - edges.keys():
        tallies = _tally_every_row(table, np.array(sorted(rest)), weights, max_bins, team)
        edges |= global_rows.network.allreduce(tallies, _add_tallies, from_tallies)
    return [edges[feature] for feature in features.tolist()]


def _edges(values: Array, masses: Array, max_bins: int) -> Array:
    found = np.empty(min(len(values), max_bins) + 1)
    return found[: _place_edges(values, masses, max_bins, found)]


def _as_whole_numbers(counts: Array | None, global_rows: GlobalRows) -> Array | None:
    """Weights rescaled so that their sums are exact, in whatever order they are taken."""
    if counts is None:
        return None
    return np.ceil(np.ldexp(counts, 50 - np.frexp(global_rows.sum(counts))[1]))


def _tally_every_row(
    table: Table, features: Array, weights: Array | None, max_bins: int, team: Team
) -> _Tallies:
    def of_piece(rows: slice, piece: Piece) -> _Tallies:
        few = (
            max_bins if table.global_rows.network.is_local else 0
        )  # other pieces may have more values
        tally = _Tally(piece, None if weights is None else weights[rows], few)

        def of_strip(strip: Array) -> list[tuple[int, tuple[Array, Array]]]:
            return [(at, tally(*piece.columns(np.array([at])))) for at in strip.tolist()]

        return dict(itertools.chain(*team.map(of_strip, piece.strips(features, team.size))))

    return functools.reduce(_add_tallies, itertools.starmap(of_piece, table.pieces()), {})


def _add_tallies(first: _Tallies, second: _Tallies) -> _Tallies:
    both = first | second
    for feature in first.keys() & second.keys():
        values, masses = map(np.concatenate, zip(first[feature], second[feature], strict=True))
        values, slots = np.unique(values, return_inverse=True)
        both[feature] = values, np.bincount(slots, masses, len(values)).astype(np.float64)
    return both


class _Tally:
    """Finds the distinct values of a table's columns, in order, and the weight of each.

    A column of up to `few` values is not weighed, since weights would move none of its edges.
    """

    def __init__(self, table: Piece, weights: Array | None, few: int) -> None:
        self._n_rows, self._weights, self._few = table.n_rows, weights, few
        self._total = float(table.n_rows if weights is None else weights.sum())

    def __call__(self, column: Column) -> tuple[Array, Array]:
        ordered = np.sort(column.values).astype(np.float64, copy=False)
        values, masses = self._merge(ordered, np.empty(0), self._n_rows - len(ordered))
        if self._weights is None or len(values) <= self._few:
            return values, masses
        weights = self._weights[column.rows][np.argsort(column.values)]
        return self._merge(ordered, weights, self._total - weights.sum())

    @staticmethod
    def _merge(ordered: Array, weights: Array, absent: float) -> tuple[Array, Array]:
        values, masses = np.empty((2, len(ordered) + 1))
        count = _merge_equal(ordered, weights, float(absent), values, masses)
        return values[:count].copy(), masses[:count].copy()


@kernel
def _merge_equal(
    ordered: Array, weights: Array, absent: float, values: Array, masses: Array
) -> int:
    """Merge runs of equal values, adding zero with the weight `absent`. NaNs come last."""
    count = stop = 0
    while True:
        start, value = stop, ordered[stop] if stop < len(ordered) else np.nan
        if absent > 0 and not value <= 0:
            value = 0.0
        elif value != value:
            return count
        while stop < len(ordered) and ordered[np.uint64(stop)] == value:
            stop += 1
        mass = absent if value == 0 else 0.0
        absent -= mass
        for position in range(start, stop if len(weights) else start):
            mass += weights[position]
        values[count], masses[count] = value, mass if len(weights) else mass + (stop - start)
        count += 1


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
