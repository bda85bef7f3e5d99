"""Score every split of one feature, eight at a time, from its cumulative sums.

Position 0 of the sums is the bin of missing values. Ties go to the lowest feature and bin.
"""

from typing import NamedTuple

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import larger, largest
from stagewise.runtime.scalars import first_at_least, mix
from stagewise.runtime.vectors import (
    Vector,
    lane_bits,
    load,
    magnitude,
    splat,
    square_root,
    store,
    where,
)
from stagewise.tree.nodes import MISSING_LEFT, MISSING_UNSEEN
from stagewise.tree.rules import Criterion, Cuts
from stagewise.tree.ties import least_tied, takes_lead

_RAMP = np.arange(8.0)


class _Scoring(NamedTuple):
    """What the loop over splits branches on."""

    criterion: int
    first_gradient: int
    n_lanes: int
    direction: int
    skip: int  # 1 takes the missing values out of the left side


@helper
def start_search(totals: Array, n_rows: int, terms: Record, means: Array, best: Record) -> float:
    """Reset `best`, fill `means`, and return the score of leaving the node whole.

    `best.noise` becomes the gain that rounding to quanta could produce from nothing.
    """
    hessian, first = totals[0], terms.first_gradient
    best.score = best.peak = best.floor = best.passed_over = -np.inf
    best.noise = n_rows
    if terms.criterion == Criterion.EXPONENTIAL:
        return -np.sqrt((hessian - totals[first]) * (hessian + totals[first]))
    heaviest, squares, both = -totals[first], 0.0, hessian + 2 * terms.l2
    for lane in range(first, terms.n_lanes):
        heaviest = max(heaviest, totals[lane])
        squares += totals[lane] * totals[lane]
        means[lane] = totals[lane] / both
    if terms.criterion == Criterion.ERROR:
        return heaviest
    best.noise = (n_rows * (terms.n_lanes + squares / (both * both)) + 1e-28 * squares) / both
    return squares / both * terms.l2 / (hessian + terms.l2)


@helper
def _on_left(left: Array, lane: int, at: int, start: int, how: _Scoring) -> Vector:
    sums = load(left, lane * left.shape[1] + at, 8)
    return sums - left[lane, start] if how.skip else sums


@helper
def _squares(
    left: Array, at: int, start: int, how: _Scoring, total: float, means: Array, l2: float
) -> Vector:
    """Σ G²/(H + λ) over both children, less the constant Σ G²/(H + 2λ) of their union.

    Measuring G from the node's mean cancels that constant before anything is squared. What is
    left has the sign of the right child's step less the left's.
    """
    hessians = _on_left(left, 0, at, start, how)
    on_left, both = hessians + l2, total + 2 * l2
    excess = _on_left(left, how.first_gradient, at, start, how)
    excess = excess - means[np.uint64(how.first_gradient)] * on_left
    squares = excess * excess
    for lane in range(how.first_gradient + 1, how.n_lanes):
        excess = _on_left(left, lane, at, start, how) - means[np.uint64(lane)] * on_left
        squares = squares + excess * excess
    score = squares * both / (on_left * (total - hessians + l2))
    return where(excess * how.direction < 0, -np.inf, score) if how.direction else score


@helper
def _correct_weight(left: Array, at: int, start: int, how: _Scoring, totals: Array) -> Vector:
    """The heaviest class on each side. Two classes share one signed lane, hence the magnitude."""
    on_left = on_right = splat(0.0, 8)
    for lane in range(how.first_gradient, how.n_lanes):
        sums = _on_left(left, lane, at, start, how)
        on_left = larger(on_left, magnitude(sums))
        on_right = larger(on_right, magnitude(totals[lane] - sums))
    return on_left + on_right


@helper
def _exponential_loss(weights: Vector, signed: Vector) -> Vector:
    return square_root((weights - signed) * (weights + signed))


@helper
def _allowed_range(sums: Array, skip: int, least: float, first: int, stop: int) -> tuple[int, int]:
    """The positions that leave `least` on each side. They are a range, because `sums` ascend."""
    total, skipped = sums[-1], sums[0] * skip
    for step in (16, 1):
        while first + step <= stop and sums[np.uint64(first + step - 1)] - skipped < least:
            first += step
        while first + step <= stop and sums[np.uint64(stop - step)] - skipped > total - least:
            stop -= step
    return first, stop


@helper
def _score_splits(
    left: Array,
    start: int,
    positions: tuple[int, int],
    how: _Scoring,
    totals: Array,
    means: Array,
    l2: float,
    scores: Array,
) -> Vector:
    """Fill that range of `scores`, and return the lanes' maxima."""
    top = score = splat(-np.inf, 8)
    for position in range(positions[0], positions[1], 8):
        at, top = start + position, larger(score, top)
        if how.criterion == Criterion.SQUARES:
            score = _squares(left, at, start, how, totals[0], means, l2)
        elif how.criterion == Criterion.ERROR:
            score = _correct_weight(left, at, start, how, totals)
        else:
            weights = _on_left(left, 0, at, start, how)
            signed = _on_left(left, how.first_gradient, at, start, how)
            loss = _exponential_loss(totals[0] - weights, totals[how.first_gradient] - signed)
            score = 0.0 - loss - _exponential_loss(weights, signed)
        store(scores, position, score)
    past_the_range = load(_RAMP, 0, 8) > (positions[1] - positions[0] - 1) % 8
    return larger(where(past_the_range, -np.inf, score), top)


@helper
def _random_position(hessians: Array, bits: int) -> int:
    """The first position to reach a random share of the present values, short of all of them."""
    missing, total = hessians[0], hessians[-1]
    before_last = hessians[max(first_at_least(hessians, total) - 1, 0)]
    target = min(missing + bits / 2.0**63 * (total - missing), before_last)
    return first_at_least(hessians, max(target, missing + 1))


@helper
def _on_new_rows(score: float, n_levels: int, n_rows: int, dispersion: float) -> float:
    """What a split into sets of levels is worth beside a threshold.

    Sorting levels finds a gain in pure noise, of 2/π of the dispersion for each. That is taken off,
    though never all: a split without a gain of its own may open the way to an interaction. And
    where levels have only a few rows in the node, many new rows will have one that it lacks.
    """
    beyond_chance = max(score - 2 / np.pi * (n_levels - 2) * dispersion, score / (n_levels - 1))
    return beyond_chance * min(max((n_rows / n_levels - 2) / 3, 0.02), 1.0)


@helper
def consider_feature(
    feature: Record,
    left: Array,
    start: int,
    bins: Array,
    totals: Array,
    means: Array,
    node: Record,
    terms: Record,
    scores: Array,
    best: Record,
    best_sums: Array,
) -> bool:
    """Improve `best` if this feature can. `left[:, start + i]` sums the bins up to `bins[i]`."""
    improved = False
    hessians = left[0, start : start + len(bins)]
    any_missing, first, stop = hessians[0] > 0, 1, len(bins)
    if terms.cuts == Cuts.RANDOM:
        first = _random_position(hessians, mix(~node.key, feature.index))
        stop = min(first + 1, stop)
    while first < stop and hessians[np.uint64(first)] == hessians[0]:
        first += 1  # some value that is present must go left
    for missing in range(MISSING_LEFT, MISSING_LEFT - 1 - any_missing, -1):
        missing_left, positions = missing == MISSING_LEFT, (first, stop)
        lanes = (terms.criterion, terms.first_gradient, terms.n_lanes)
        how = _Scoring(*lanes, feature.direction, int(not missing_left))
        for lane in range(terms.first_gradient):
            least = terms.min_count if lane else terms.min_hessian
            positions = _allowed_range(
                left[lane, start : start + len(bins)], how.skip, least, *positions
            )
        if how.criterion == how.direction == how.skip == 0 and how.n_lanes == 2:
            usual = _Scoring(0, 1, 2, 0, 0)  # as constants, which compile the branches away
            tops = _score_splits(left, start, positions, usual, totals, means, terms.l2, scores)
        else:
            tops = _score_splits(left, start, positions, how, totals, means, terms.l2, scores)
        if not lane_bits((tops >= best.floor) & (tops > -np.inf)):
            continue
        top = largest(tops)
        floor = least_tied(top, best.noise, terms.criterion)
        position = positions[0]
        while not lane_bits(load(scores, position, 8) >= floor):
            position += 8
        while scores[position] < floor:
            position += 1
        bin_ = int(bins[position])
        if hessians[position] == totals[0]:
            bin_ = feature.n_bins - 1  # missing against present, whatever the value
        elif terms.cuts != Cuts.LOWEST:
            bin_ = (bin_ + bins[first_at_least(hessians, hessians[position] + 1)] - 1) // 2
        if feature.by_levels and terms.dispersion > 0:
            top = _on_new_rows(top, len(bins) - 1, node.n_rows, terms.dispersion)
        if takes_lead(top, feature.index, bin_, best, terms.criterion):
            improved, best.by_levels = True, feature.by_levels
            best.score, best.feature, best.bin = top, feature.index, bin_
            best.missing = missing if any_missing else MISSING_UNSEEN
            for lane in range(terms.n_lanes):
                skipped = 0.0 if missing_left else left[lane, start]
                best_sums[lane] = left[lane, start + position] - skipped
    return improved
