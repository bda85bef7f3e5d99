"""Choose where each feature's bins end.

A feature with no more values than `max_bins` gets a bin for each. Otherwise bins hold about equal
weight, in a sample of the rows, and a value that outweighs a bin gets one to itself. An edge lies
halfway between two values, and a feature's last edge is +∞. Coarser bins are made of finer
ones by keeping some of their edges.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from stagewise.data.bins import FEWEST_SHARED_ROWS
from stagewise.data.global_rows import GlobalRows
from stagewise.data.table import Column, Piece, Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.team import Team

_SAMPLE_ROWS_PER_BIN = 256
_FEWEST_SAMPLE_ROWS = 65_536
# Where one value holds nearly all the weight, bins for the rest are no finer than this share of
# an ordinary bin: they would cost as much to search, and hold a row or two.
_LIGHTEST_BIN = 1 / 64

_Tallies = dict[int, tuple[Array, Array]]  # by feature: its distinct values, and their weights


class FeatureEdges(NamedTuple):
    """Where one feature's bins end."""

    values: Array  # (bins,), ascending
    weights: Array | None = None  # (bins,): what each bin holds. Without them, none is merged

    def coarsened(self, max_bins: int, phase: float) -> tuple["FeatureEdges", Array]:
        """Up to `max_bins` of these edges, and the new bin of each old one, missing values first.

        Each edge has a chance in proportion to the weight on its two sides, and one is kept
        wherever the running sum of chances, from `phase` in [0, 1), passes a whole number. So bins
        hold about equal weight, and evenly spaced phases interleave their edges.
        """
        assert self.weights is not None
        sides = (self.weights[:-1] + self.weights[1:]) / 2
        # The heaviest edges are kept for certain, and the others share the places that are left.
        heaviest_first = np.sort(sides)[::-1]
        weight_left = np.cumsum(heaviest_first[::-1])[::-1][: max_bins - 1]
        bin_weight = (weight_left / np.arange(max_bins - 1, 0, -1)).min()
        bin_weight = max(bin_weight, weight_left[0] / max_bins * _LIGHTEST_BIN)
        passed = np.floor(phase + np.cumsum(np.minimum(sides / bin_weight, 1)))
        kept = np.diff(passed, prepend=0, append=np.inf) > 0
        return FeatureEdges(self.values[kept]), np.concatenate([[0], 1 + np.cumsum(kept) - kept])


def choose_edges(
    table: Table, features: Array, counts: Array | None, max_bins: int, fewest_bins: int, team: Team
) -> list[FeatureEdges]:
    """The edges of the given features, which may later be coarsened down to `fewest_bins`.

    `counts` says how many rows each row stands for.
    """
    global_rows, weights = table.global_rows, _as_whole_numbers(counts, table.global_rows)
    team = team if global_rows.n_rows >= FEWEST_SHARED_ROWS else Team(1)
    sample, sample_weights = table, weights
    sample_size = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_BIN * max_bins)
    if sampled := global_rows.n_rows > sample_size:
        rows = global_rows.sample(sample_size)
        sample, sample_weights = table.take(rows), None if weights is None else weights[rows]
    gathered, sample_weights = sample.gathered(), sample.global_rows.collect(sample_weights)

    def from_sample() -> dict[int, FeatureEdges]:
        """Features of few values are left out, since the sample may miss one of them."""
        tally = _Tally(gathered, sample_weights, fewest_bins)

        def strip_edges(strip: Array) -> list[tuple[int, FeatureEdges]]:
            columns = zip(strip.tolist(), gathered.columns(strip), strict=True)
            tallies = ((at, *tally(column)) for at, column in columns)
            return [
                (at, _edges(values, masses, max_bins, fewest_bins))
                for at, values, masses in tallies
                if len(values) > max_bins or not sampled
            ]

        return dict(itertools.chain(*team.map(strip_edges, gathered.strips(features, team.size))))

    def from_tallies(tallies: _Tallies) -> dict[int, FeatureEdges]:
        return {at: _edges(*tally, max_bins, fewest_bins) for at, tally in tallies.items()}

    edges = global_rows.network.broadcast(from_sample)
    if rest := set(features.tolist()) - edges.keys():
        tallies = _tally_every_row(table, np.array(sorted(rest)), weights, fewest_bins, team)
        edges |= global_rows.network.allreduce(tallies, _add_tallies, from_tallies)
    return [edges[feature] for feature in features.tolist()]


def _edges(values: Array, masses: Array, max_bins: int, fewest_bins: int) -> FeatureEdges:
    room = np.empty(min(len(values), max_bins) + 1)
    edges = room[: _place_edges(values, masses, max_bins, room)]
    if len(edges) <= fewest_bins:
        return FeatureEdges(edges)
    firsts = np.concatenate([[0], np.searchsorted(values, edges[:-1], side="right")])
    return FeatureEdges(edges, np.add.reduceat(masses, firsts))


def _as_whole_numbers(counts: Array | None, global_rows: GlobalRows) -> Array | None:
    """Weights rescaled so that their sums are exact, in whatever order they are taken."""
    if counts is None:
        return None
    return np.ceil(np.ldexp(counts, 50 - np.frexp(global_rows.sum(counts))[1]))


def _tally_every_row(
    table: Table, features: Array, weights: Array | None, fewest_bins: int, team: Team
) -> _Tallies:
    few = fewest_bins if table.in_memory else 0  # other pieces may have more values

    def of_piece(rows: slice, piece: Piece) -> _Tallies:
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
