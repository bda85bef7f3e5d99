"""Score every split of one feature, eight at a time, from its cumulative sums.

`left[lane, start + i]` holds the sums on the left of a split at position `i`. Position 0 is the bin
of missing values, which is tried on both sides.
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
from stagewise.tree.nodes import MISSING_LEFT, MISSING_RIGHT, MISSING_UNSEEN
from stagewise.tree.rules import Criterion, Cuts
from stagewise.tree.spec import COUNT, HESSIAN
from stagewise.tree.ties import least_tied, takes_lead

SPLITS_AT_ONCE = 8  # so a feature's sums must be followed by this many cells that can be read
_LONG_STEP = 16  # positions that a scan skips at a time, before it goes one by one
_RAMP = np.arange(float(SPLITS_AT_ONCE))
_SQUARES_WITH_L1 = -1  # in place of a criterion


class NodeSearch(NamedTuple):
    """The search of one node within one panel."""

    rules: Record
    scales: Record
    node: Record
    totals: Array  # (lane): the node's sums
    means: Array  # (lane): G / (H + 2λ), with G shrunk by any L1 penalty
    whole: float  # the score of leaving the node whole
    scores: Array  # (position): room for one feature's
    best: Record  # CANDIDATE
    best_sums: Array  # (lane): the sums on its left


class _Scoring(NamedTuple):
    """What the loop over splits branches on."""

    criterion: int
    first_gradient: int
    n_lanes: int
    direction: int = 0  # of the feature's monotonic constraint
    missing_right: bool = False  # the missing values are taken out of the left side


# The commonest case. Passed as a constant, it compiles the branches away.
_USUAL = _Scoring(Criterion.SQUARES.value, first_gradient=1, n_lanes=2)


@helper
def soft_threshold(gradient: float, l1: float) -> float:
    """T(G): a sum of gradients, moved towards zero by the L1 penalty."""
    return gradient - min(max(gradient, -l1), l1)


@helper
def _soft_thresholds(gradients: Vector, l1: float) -> Vector:
    return gradients - where(gradients > l1, l1, where(gradients < -l1, -l1, gradients))


@helper
def score_node(
    totals: Array, n_rows: int, rules: Record, scales: Record, means: Array
) -> tuple[float, float]:
    """The score of leaving a node whole, and the gain that rounding could produce from nothing.

    This also fills `means`.
    """
    hessian, first, l2 = totals[HESSIAN], rules.first_gradient, scales.l2
    if rules.criterion == Criterion.EXPONENTIAL:
        return -np.sqrt((hessian - totals[first]) * (hessian + totals[first])), float(n_rows)
    heaviest, squares, both = -totals[first], 0.0, hessian + 2 * l2
    for lane in range(first, rules.n_lanes):
        heaviest = max(heaviest, totals[lane])
        gradient = soft_threshold(totals[lane], scales.l1)
        squares += gradient * gradient
        means[lane] = gradient / both
    if rules.criterion == Criterion.ERROR:
        return heaviest, float(n_rows)
    noise = (n_rows * (rules.n_lanes + squares / (both * both)) + 1e-28 * squares) / both
    return squares / both * l2 / (hessian + l2), noise


@helper
def _on_left(left: Array, lane: int, at: int, start: int, how: _Scoring) -> Vector:
    sums = load(left, lane * left.shape[1] + at, SPLITS_AT_ONCE)
    return sums - left[lane, start] if how.missing_right else sums


@helper
def _squares(
    left: Array, at: int, start: int, how: _Scoring, total: float, means: Array, l2: float
) -> Vector:
    """Σ G²/(H + λ) over both children, less the constant Σ G²/(H + 2λ) of their union.

    Measuring G from the node's mean cancels that constant before anything is squared. What is
    left has the sign of the right child's step less the left's.
    """
    hessians = _on_left(left, HESSIAN, at, start, how)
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
def _squares_with_l1(
    left: Array, at: int, start: int, how: _Scoring, totals: Array, l1: float, l2: float
) -> Vector:
    """`_squares` with T(G) for each G, or 0 if that is more.

    The children's T(G) no longer add up to the node's, so part of the constant is left over.
    """
    hessians = _on_left(left, HESSIAN, at, start, how)
    on_left, both = hessians + l2, totals[HESSIAN] + 2 * l2
    excess = squares = left_over = splat(0.0, SPLITS_AT_ONCE)
    for lane in range(how.first_gradient, how.n_lanes):
        sums, whole = _on_left(left, lane, at, start, how), soft_threshold(totals[lane], l1)
        own = _soft_thresholds(sums, l1)
        together = own + _soft_thresholds(totals[lane] - sums, l1)
        excess = own - together * on_left / both
        squares = squares + excess * excess
        left_over = left_over + (together - whole) * (together + whole)
    score = squares * both / (on_left * (totals[HESSIAN] - hessians + l2)) + left_over / both
    return where(excess * how.direction < 0, -np.inf, where(score < 0, 0.0, score))


@helper
def _correct_weight(left: Array, at: int, start: int, how: _Scoring, totals: Array) -> Vector:
    """The heaviest class on each side. Two classes share one signed lane, hence the magnitude."""
    on_left = on_right = splat(0.0, SPLITS_AT_ONCE)
    for lane in range(how.first_gradient, how.n_lanes):
        sums = _on_left(left, lane, at, start, how)
        on_left = larger(on_left, magnitude(sums))
        on_right = larger(on_right, magnitude(totals[lane] - sums))
    return on_left + on_right


@helper
def _exponential_loss(weights: Vector, signed: Vector) -> Vector:
    return square_root((weights - signed) * (weights + signed))


@helper
def _allowed_range(
    sums: Array, missing_right: bool, least: float, first: int, stop: int
) -> tuple[int, int]:
    """The positions that leave `least` on each side. They are a range, because `sums` ascend."""
    total, skipped = sums[-1], sums[0] if missing_right else 0.0
    for step in (_LONG_STEP, 1):
        while first + step <= stop and sums[np.uint64(first + step - 1)] - skipped < least:
            first += step
        while first + step <= stop and sums[np.uint64(stop - step)] - skipped > total - least:
            stop -= step
    return first, stop


@helper
def _score_splits(
    search: NodeSearch, left: Array, start: int, positions: tuple[int, int], how: _Scoring
) -> Vector:
    """Fill that range of `search.scores`, and return the lanes' maxima."""
    totals, means, l2, scores = search.totals, search.means, search.scales.l2, search.scores
    top = score = splat(-np.inf, SPLITS_AT_ONCE)
    for position in range(positions[0], positions[1], SPLITS_AT_ONCE):
        at, top = start + position, larger(score, top)
        if how.criterion == Criterion.SQUARES:
            score = _squares(left, at, start, how, totals[HESSIAN], means, l2)
        elif how.criterion == Criterion.ERROR:
            score = _correct_weight(left, at, start, how, totals)
        elif how.criterion == _SQUARES_WITH_L1:
            score = _squares_with_l1(left, at, start, how, totals, search.scales.l1, l2)
        else:
            weights = _on_left(left, HESSIAN, at, start, how)
            signed = _on_left(left, how.first_gradient, at, start, how)
            loss = _exponential_loss(totals[HESSIAN] - weights, totals[how.first_gradient] - signed)
            score = 0.0 - loss - _exponential_loss(weights, signed)
        store(scores, position, score)
    last = (positions[1] - positions[0] - 1) % SPLITS_AT_ONCE
    past_the_range = load(_RAMP, 0, SPLITS_AT_ONCE) > last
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
def _first_reaching(scores: Array, position: int, floor: float) -> int:
    while not lane_bits(load(scores, position, SPLITS_AT_ONCE) >= floor):
        position += SPLITS_AT_ONCE
    while scores[position] < floor:
        position += 1
    return position


@helper
def _place_cut(
    search: NodeSearch, feature: Record, hessians: Array, bins: Array, position: int
) -> int:
    """The last bin that goes left, for a split at `position`."""
    if hessians[position] == search.totals[HESSIAN]:
        return feature.n_bins - 1  # missing against present, whatever the value
    if search.rules.cuts == Cuts.LOWEST:
        return int(bins[position])
    next_filled = bins[first_at_least(hessians, hessians[position] + 1)]
    return (int(bins[position]) + next_filled - 1) // 2


@helper
def consider_feature(
    search: NodeSearch, feature: Record, left: Array, start: int, bins: Array
) -> bool:
    """Make the feature's best split the candidate if it should be, and return whether it was."""
    rules, best, improved = search.rules, search.best, False
    hessians = left[HESSIAN, start : start + len(bins)]
    any_missing, first, stop = hessians[0] > 0, 1, len(bins)
    criterion = _SQUARES_WITH_L1 if search.scales.l1 > 0 else rules.criterion
    if rules.cuts == Cuts.RANDOM:
        first = _random_position(hessians, mix(~search.node.key, feature.index))
        stop = min(first + 1, stop)
    while first < stop and hessians[np.uint64(first)] == hessians[0]:
        first += 1  # some value that is present must go left
    for side in range(2 if any_missing else 1):
        missing_right = side == 1
        positions = _allowed_range(hessians, missing_right, search.scales.min_hessian, first, stop)
        if rules.has_count:
            counts = left[COUNT, start : start + len(bins)]
            positions = _allowed_range(counts, missing_right, rules.min_count, *positions)
        how = _Scoring(
            criterion, rules.first_gradient, rules.n_lanes, feature.direction, missing_right
        )
        if how == _USUAL:
            tops = _score_splits(search, left, start, positions, _USUAL)
        else:
            tops = _score_splits(search, left, start, positions, how)
        if not lane_bits((tops >= best.floor) & (tops > -np.inf)):
            continue
        score = largest(tops)
        floor = least_tied(score, best.noise, rules.criterion)
        position = _first_reaching(search.scores, positions[0], floor)
        bin_ = _place_cut(search, feature, hessians, bins, position)
        if feature.by_levels and search.scales.dispersion > 0:
            score = _on_new_rows(score, len(bins) - 1, search.node.n_rows, search.scales.dispersion)
        if takes_lead(score, feature.index, bin_, best, rules.criterion):
            improved, best.score, best.gain = True, score, score - search.whole
            best.feature, best.bin, best.by_levels = feature.index, bin_, feature.by_levels
            best.missing = MISSING_UNSEEN
            if any_missing:
                best.missing = MISSING_RIGHT if missing_right else MISSING_LEFT
            for lane in range(rules.n_lanes):
                missing = left[lane, start] if missing_right else 0.0
                search.best_sums[lane] = left[lane, start + position] - missing
    return improved
