"""How a model treats each labelled row, as its rounds add up."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stagewise.boosting.results import predictor_for
from stagewise.diagnostics.metrics import checked_weights
from stagewise.diagnostics.weights import checked_rounds
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.runtime.arrays import Array

_STAGES = 16


@dataclass(frozen=True)
class MarginDistribution:
    """The margins of some rows, after each of a few rounds.

    Attributes
    ----------
    rounds : ndarray of shape (rounds,)
        Those rounds, ascending.
    margins : ndarray of shape (rounds, rows)
        Sorted within each round: plot them against the share of rows.
    weights : ndarray of shape (rounds, rows)
        The weight of each of those margins' rows, which is 1 unless weights were given.

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> diagnostics.margin_distribution(model, X, y, rounds=[1, 3]).margins.shape
    (2, 5)
    """

    rounds: Array
    margins: Array
    weights: Array


def margins(model: Any, X: Any, y: Any, *, offset: Any = None) -> Array:
    """Each row's margin, from -1 to 1: its class's share of the vote less the largest other share.

    Where trees do not vote for a class, the shares are the predicted probabilities.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true labels.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    ndarray of shape (rows,)

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> bool((diagnostics.margins(model, X, y) > 0).all())
    True
    """
    return next(_margins(model, X, y, offset, [fitted_model(model).fitted.result.model.n_rounds]))


def margin_distribution(
    model: Any,
    X: Any,
    y: Any,
    rounds: Sequence[int] | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> MarginDistribution:
    """The sorted margins after each of a few rounds.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true labels.
    rounds : sequence of int, optional
        Counted from 1. By default a few, up to the last.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    MarginDistribution

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> diagnostics.margin_distribution(model, X, y, rounds=[1]).margins.round(2)
    array([[-1.,  1.,  1.,  1.,  1.]])
    """
    n_rounds = fitted_model(model).fitted.result.model.n_rounds
    chosen = _spread(n_rounds, 5)
    if rounds is not None:
        chosen = np.unique(checked_rounds(rounds, 1, n_rounds)).tolist()
    found = np.array(list(_margins(model, X, y, offset, chosen)))
    order, weights = np.argsort(found, axis=1), checked_weights(sample_weight, found.shape[1])
    return MarginDistribution(
        np.array(chosen),
        np.take_along_axis(found, order, axis=1),
        np.ones(found.shape) if weights is None else weights[order],
    )


def hardest_rows(
    model: Any, X: Any, y: Any, n: int | None = None, *, groups: Any = None, offset: Any = None
) -> Array:
    """Positions of the rows that boosting weighs most, hardest first: candidates for wrong labels.

    A row's weight is its share of the exponential loss, or of the residuals' magnitude, averaged
    over the course of the fit. The last round alone would miss rows that were learnt by heart.

    In ranking it is the DCG that the row's rank gains or loses against the best order, and in
    survival the size of its martingale residual.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like or frame
        The true targets, as in `fit`.
    n : int, optional
        How many to give. By default, all.
    groups : array-like of shape (rows,), optional
        Each row's query, which a ranker needs.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    ndarray of int, of shape (n,)

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, diagnostics
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> diagnostics.hardest_rows(model, X, [1, 1, 50, 5], n=1)
    array([2])
    """
    objective, totals, target = fitted_model(model).objective, np.zeros(()), None
    for scores in _scores_after(model, X, offset, _spread(model.n_estimators_, _STAGES)):
        if target is None:
            target = known_target(model, y, groups, len(scores))
        weights = objective.hardness(target, scores)
        totals = totals + weights / (weights.sum() or 1)
    return np.argsort(-totals, kind="stable")[:n]


def _margins(model: Any, X: Any, y: Any, offset: Any, rounds: Sequence[int]) -> Iterator[Array]:
    settings = fitted_model(model).settings
    if not settings.n_classes:
        raise ValueError("Margins need a classifier whose y is one column of classes.")
    for number, scores in zip(rounds, _scores_after(model, X, offset, rounds), strict=True):
        labels = known_target(model, y, None, len(scores))
        if settings.algorithm == "discrete" and number:
            scores = np.c_[-scores, scores] if settings.n_classes == 2 else scores
            shares = (
                scores / (settings.n_classes - 1) / (model.estimator_weights_[:number].sum() or 1)
            )
        else:
            shares = settings.objective.predict(scores)
        own = _own(shares, labels)
        shares[np.arange(len(labels)), labels] = -np.inf
        yield np.clip(own - shares.max(axis=1), -1, 1)


def _spread(n_rounds: int, count: int) -> list[int]:
    """Rounds up to the last, evenly spaced in their square roots."""
    return np.unique(np.ceil(np.linspace(0, 1, count + 1)[1:] ** 2 * n_rounds)).astype(int).tolist()


def _scores_after(model: Any, X: Any, offset: Any, rounds: Sequence[int]) -> Iterator[Array]:
    trained = fitted_model(model)
    table, trees = trained.features_of(X, model.n_jobs), trained.fitted.result.model
    scores = trained.offset(offset, table)
    for start, stop in itertools.pairwise([0, *rounds]):
        part = trees.rounds(start, stop)
        scores = scores + predictor_for(part).predict(table, model.n_jobs)
        yield scores


def _own(by_class: Array, labels: Array) -> Array:
    return by_class[np.arange(len(labels)), labels]
