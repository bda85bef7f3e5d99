"""Learn the features of a column of text.

For each outcome there are two: a ridge regression's fit to what the other columns leave, and a sum
of the terms' mean outcomes, as in naive Bayes. A training row gets both from the other folds.
Topics, which ignore the target, let trees combine kinds of text with other columns.

All of it works on the distinct texts and on sums over their rows, so a cluster learns the same.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.extractors import Learnt
from stagewise.data.level_means import N_FOLDS, PRIOR_ROWS, Outcome
from stagewise.data.levels import count_levels
from stagewise.data.matching import GAP
from stagewise.data.recipes import Role
from stagewise.data.terms import Tokens, Vectors, Vocabulary
from stagewise.data.text_model import TextModel, with_lengths
from stagewise.runtime.arrays import Array

_MOST_WEIGHTS = 2**21  # which bounds a column's part of a model to about 10 MB
_TOPICS, _TOPICS_ALONE, _POWER_STEPS = 8, 32, 4
_RIDGE_ROWS, _RIDGE_STEPS = 1.0, 10  # the penalty, in rows; steps of conjugate gradients
_BEYOND_CHANCE = 3.0  # standard errors
_WHOLE = N_FOLDS  # the fit to all rows comes after the fits that leave out one fold each


class Texts(NamedTuple):
    """A column of the training rows."""

    position: int
    levels: Sequence[str]  # every distinct text
    slots: Array  # by row: 0 for a missing text, or else its place in `levels` plus 1


class TextLesson(NamedTuple):
    """What a column of text learns from."""

    data: Dataset
    folds: Array  # by row
    outcomes: Sequence[Outcome]
    net_outcomes: Sequence[Outcome]  # less the effects of other columns


class _Sums(NamedTuple):
    """An outcome by text and by fit, in units of an average row. Each fit's residuals sum to 0."""

    residuals: Array  # float32 (texts, folds + 1), times the weights
    weights: Array
    left_out: Array  # (texts, folds): the residuals of the rows that each fit does not see


def learn_text(
    column: Texts, lesson: TextLesson, with_target: bool, in_any_case: bool
) -> Learnt | None:
    """None if words tell nothing about texts that were not seen, unless wanted `in_any_case`."""
    data, rows = lesson.data, count_levels(column.slots, len(column.levels) + 1, lesson.data)
    filled = (code for code in np.flatnonzero(rows[1:]).tolist() if column.levels[code] != GAP)
    present = sorted(filled, key=column.levels.__getitem__)
    order = np.array([0, *(code + 1 for code in present)])  # slots, with the missing one first
    tokens = Tokens.of(["", *(column.levels[code] for code in present)])
    n_topics = _TOPICS if with_target else _TOPICS_ALONE
    most_terms = _MOST_WEIGHTS // (n_topics + 2 * len(lesson.outcomes))
    vocabulary = Vocabulary.of(tokens, rows[order], most_terms)
    if not len(vocabulary.terms):
        return None
    vectors, text_of_slot = vocabulary.vectors(tokens), np.zeros(len(rows), np.int64)
    text_of_slot[order] = np.arange(len(order))
    texts = text_of_slot[column.slots]

    weights, features, evidence = [], [], 0.0
    for outcome, net in zip(lesson.outcomes, lesson.net_outcomes, strict=True):
        plain, rest = (
            _sums(each, texts, len(order), lesson.folds, data) for each in (outcome, net)
        )
        for fits in (_ridge(vectors, rest), _term_means(vectors, vocabulary, plain)):
            scores = vectors.times(fits)
            evidence = max(evidence, _agreement_on_new_texts(scores, rest))
            if with_target:
                weights.append(fits[:, _WHOLE].copy())
                features.append(scores[texts, lesson.folds])
    if evidence < _BEYOND_CHANCE and not in_any_case:
        return None
    roles: list[int] = [Role.LENGTH, *[Role.WORD_FIT, Role.WORD_MEANS] * (len(weights) // 2)]
    topics = _topics(vectors, rows[order], n_topics)
    return Learnt(
        TextModel((column.position,), *vocabulary, np.column_stack([*weights, topics])),
        roles + [Role.TOPIC] * n_topics,
        with_lengths(
            tokens.lengths[texts], np.column_stack([*features, vectors.times(topics)[texts]])
        ),
    )


def _sums(outcome: Outcome, texts: Array, n_texts: int, folds: Array, data: Dataset) -> _Sums:
    """Text 0 is the missing one, which takes no part."""
    unit = outcome.prior_weight / PRIOR_ROWS
    left_out, their_weights = (each / unit for each in outcome.by_fold(texts, n_texts, folds, data))
    left_out[0] = their_weights[0] = 0
    residuals, weights = (
        each.sum(axis=1, keepdims=True) - np.pad(each, ((0, 0), (0, 1)))
        for each in (left_out, their_weights)
    )
    means = _ratio(residuals.sum(axis=0), weights.sum(axis=0))
    left_out -= their_weights * _ratio(left_out.sum(axis=0), their_weights.sum(axis=0))
    centred = residuals - weights * means
    return _Sums(centred.astype(np.float32), weights.astype(np.float32), left_out)


def _ridge(vectors: Vectors, sums: _Sums) -> Array:
    """(terms, fits): solves (X'WX + λ)β = X'Wr by conjugate gradients, for all fits at once."""
    gradient = vectors.transposed_times(sums.residuals)
    solution, direction, size = np.zeros_like(gradient), gradient.copy(), _dot(gradient, gradient)
    for _ in range(_RIDGE_STEPS):
        image = vectors.transposed_times(sums.weights * vectors.times(direction))
        image += _RIDGE_ROWS * direction
        step = _ratio(size, _dot(direction, image))
        solution += step * direction
        gradient -= step * image
        size, last_size = _dot(gradient, gradient), size
        direction = gradient + _ratio(size, last_size) * direction
    return solution


def _term_means(vectors: Vectors, vocabulary: Vocabulary, sums: _Sums) -> Array:
    """(terms, fits): each term's shrunk mean, divided by the idf that the vectors will bring."""
    typical = vectors.tokens.data.mean(dtype=np.float64).astype(np.float32)
    idf = vocabulary.idf[:, None]
    residuals, weights = (vectors.transposed_times(each) for each in (sums.residuals, sums.weights))
    return residuals / (weights + PRIOR_ROWS * typical * idf) / idf


def _agreement_on_new_texts(scores: Array, sums: _Sums) -> float:
    """By how many standard errors each fit's scores go with the texts that it has not seen.

    Seen texts do not count, since the category's own features know those.
    """
    new = (sums.weights[:, :_WHOLE] == 0) & (sums.left_out != 0)
    if not new.any():
        return 0.0
    scores, residuals = scores[:, :_WHOLE][new].astype(np.float64), sums.left_out[new]
    products = (scores - scores.mean()) * (residuals - residuals.mean())
    return float(_ratio(products.sum(), np.sqrt(np.square(products).sum())))


def _topics(vectors: Vectors, rows: Array, count: int) -> Array:
    """(terms, count): the leading right singular vectors, roughly, by subspace iteration."""
    weights = rows.astype(np.float32)[:, None]
    by_text = np.random.default_rng(0).random((len(rows), count), np.float32) - np.float32(0.5)
    for _ in range(_POWER_STEPS):
        topics = np.column_stack([*_orthonormal(vectors.transposed_times(weights * by_text))])
        by_text = vectors.times(topics)
    return topics


def _orthonormal(columns: Array) -> Iterator[Array]:
    """Gram-Schmidt. LAPACK's result would depend on the processor."""
    done: list[Array] = []
    for column in np.ascontiguousarray(columns.T):
        for earlier in done:
            column -= _dot(column, earlier) * earlier
        done.append(_ratio(column, np.sqrt(_dot(column, column))))
        yield done[-1]


def _dot(left: Array, right: Array) -> Array:
    return np.asarray(np.sum(left * right, axis=0, dtype=np.float64), np.float32)


def _ratio(above: Array, below: Array) -> Array:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf).astype(below.dtype)
