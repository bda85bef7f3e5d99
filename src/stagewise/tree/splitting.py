"""Score every split of one feature, eight at a time, from its cumulative sums.

Position 0 of the sums is the bin of missing values. Ties go to the lowest feature and bin.
"""

import numpy as np

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.jit import helper
from stagewise.runtime.reductions import larger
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
from stagewise.tree.rules import Criterion

_RAMP = np.arange(8.0)


@helper
def start_search(totals: Array, n_rows: int, terms: Record, means: Array, best: Record) -> float:
    """Reset `best`, fill `means`, and return the score of leaving the node whole.

    `best.noise` becomes the gain that rounding to quanta could produce from nothing.
    """
    hessian, first = totals[0], terms.first_residual
    best.score, best.slack, best.noise = -np.inf, 0.0, n_rows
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
def _squares(
    left: Array, at: int, start: int, skip: float, hessians: Vector, total: float, means: Array,
    terms: Record,
) -> Vector:  # fmt: skip
    """Σ G²/(H + λ) over both children, less the constant Σ G²/(H + 2λ) of their union.

    Measuring G from the node's mean cancels that constant before anything is squared.
    """
    on_left, both = hessians + terms.l2, total + 2 * terms.l2
    squares = splat(0.0, 8)
    for lane in range(terms.first_residual, terms.n_lanes):
        sums = load(left, lane * left.shape[1] + at, 8) - skip * left[lane, start]
        excess = sums - means[lane] * on_left
        squares = squares + excess * excess
    return squares * both / (on_left * (total - hessians + terms.l2))


@helper
def _correct_weight(
    left: Array, at: int, start: int, skip: float, totals: Array, terms: Record
) -> Vector:
    """The heaviest class on each side. Two classes share one signed lane, hence the magnitude."""
    on_left = on_right = splat(0.0, 8)
    for lane in range(terms.first_residual, terms.n_lanes):
        sums = load(left, lane * left.shape[1] + at, 8) - skip * left[lane, start]
        on_left = larger(on_left, magnitude(sums))
        on_right = larger(on_right, magnitude(totals[lane] - sums))
    return on_left + on_right


@helper
def _exponential_loss(weights: Vector, signed: Vector) -> Vector:
    return square_root((weights - signed) * (weights + signed))


@helper
def _score_splits(
    left: Array,
    start: int,
    size: int,
    missing_left: bool,
    totals: Array,
    means: Array,
    terms: Record,
    scores: Array,
) -> Vector:
    """Write `scores[1:size]`, with -∞ for a split that is not allowed. Return the lanes' maxima."""
    skip, total, first = 1.0 - missing_left, totals[0], terms.first_residual
    missing, least = left[0, start], terms.min_hessian
    least_left = max(least, missing + 1) if missing_left else least
    top = splat(-np.inf, 8)
    for position in range(1, size, 8):
        at = start + position
        hessians = load(left, at, 8) - skip * missing
        valid = (hessians >= least_left) & (total - least >= hessians)
        valid = valid & (size - position > load(_RAMP, 0, 8))
        if first == 2:
            counts = load(left, left.shape[1] + at, 8) - skip * left[1, start]
            valid = valid & (counts >= terms.min_count) & (totals[1] - terms.min_count >= counts)
        if terms.criterion == Criterion.SQUARES:
            score = _squares(left, at, start, skip, hessians, total, means, terms)
        elif terms.criterion == Criterion.ERROR:
            score = _correct_weight(left, at, start, skip, totals, terms)
        else:
            signed = load(left, first * left.shape[1] + at, 8) - skip * left[first, start]
            loss = _exponential_loss(total - hessians, totals[first] - signed)
            score = 0.0 - loss - _exponential_loss(hessians, signed)
        score = where(valid, score, splat(-np.inf, 8))
        store(scores, position, score)
        top = larger(score, top)
    return top


@helper
def beats(score: float, feature: int, bin_: int, best: Record) -> bool:
    if abs(score - best.score) <= best.slack:
        return feature < best.feature or (feature == best.feature and bin_ < best.bin)
    return score > best.score


@helper
def consider_feature(
    feature: Record,
    left: Array,
    start: int,
    bins: Array,
    totals: Array,
    means: Array,
    terms: Record,
    scores: Array,
    best: Record,
    best_sums: Array,
) -> None:
    """Improve `best` if this feature can. `left[:, start + i]` sums the bins up to `bins[i]`."""
    any_missing = left[0, start] > 0
    for missing in range(MISSING_LEFT, MISSING_LEFT - 1 - any_missing, -1):
        missing_left = missing == MISSING_LEFT
        tops = _score_splits(left, start, len(bins), missing_left, totals, means, terms, scores)
        if not lane_bits((tops >= best.score - best.slack) & (tops > -np.inf)):
            continue
        top = tops[0]
        for lane in range(1, 8):
            top = max(top, tops[lane])
        slack = 1e-12 * abs(top) + best.noise
        if terms.criterion == Criterion.SQUARES:
            slack += 2 * np.sqrt(top * best.noise)
        position = 1
        while not lane_bits(load(scores, position, 8) >= top - slack):
            position += 8
        while scores[position] < top - slack:
            position += 1
        bin_ = np.int64(bins[position])
        if missing == MISSING_RIGHT and left[0, start + position] == totals[0]:
            bin_ = feature.n_bins - 1  # missing against present, whatever the value
        if beats(top, feature.index, bin_, best):
            best.score, best.slack, best.feature, best.bin = top, slack, feature.index, bin_
            best.missing = missing if any_missing else MISSING_UNSEEN
            for lane in range(terms.n_lanes):
                skipped = 0.0 if missing_left else left[lane, start]
                best_sums[lane] = left[lane, start + position] - skipped
