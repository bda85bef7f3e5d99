"""The weight that AdaBoost gives each row, round by round."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, cast

import numpy as np
from scipy.special import softmax

from stagewise.boosting.results import predictor_for
from stagewise.data.dataset import Dataset
from stagewise.data.targets import Classes
from stagewise.diagnostics.bounds import reweighing_run
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.inputs import read_weights
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.estimators.weights import class_factors, weigh_rows
from stagewise.objectives.classification import Exponential
from stagewise.runtime.arrays import Array


def row_weights(
    model: Any,
    X: Any,
    y: Any,
    rounds: Sequence[int] | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> Array:
    """Each row's weight after each round, which is what the next round's tree is fitted to.

    It is the row's share of the exponential loss: w₀·exp(-y f) for two classes, and
    w₀·exp(-f_y / (K - 1)) for more, scaled to sum to 1. w₀ is `sample_weight` times any
    `class_weight`. So on the rows that trained the trees, these are the weights of the fit.

    Parameters
    ----------
    model : fitted classifier
        An `AdaBoostClassifier`, or a plain run with `loss="exponential"`.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true labels.
    rounds : sequence of int, optional
        How many rounds are done, where 0 is the start. By default 0, 1, …, `n_estimators_`.
    sample_weight : array-like of shape (rows,), optional
        As in `fit`. The model does not remember it.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    ndarray of shape (len(rounds), rows)
        In the order of `rounds`.

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> diagnostics.row_weights(model, X, y)[:2]
    array([[0.2  , 0.2  , 0.2  , 0.2  , 0.2  ],
           [0.125, 0.125, 0.125, 0.125, 0.5  ]])
    """
    trees = reweighing_run(model, "row_weights").model
    trained = fitted_model(model)
    chosen = np.arange(trees.n_rounds + 1)
    if rounds is not None:
        chosen = checked_rounds(rounds, 0, trees.n_rounds)
    table = trained.features_of(X, model.n_jobs)
    labels, added = known_target(model, y, None, table.n_rows), trained.offset(offset, table)
    data = Dataset(table, Classes(labels, trained.fitted.classes))
    first_logs = _first_logs(trained, data, sample_weight)

    objective, weights = cast(Exponential, trained.objective), np.empty((len(chosen), len(labels)))
    stages = predictor_for(trees.rounds(0, chosen.max())).staged_scores(table, model.n_jobs)
    for number in range(chosen.max() + 1):
        scores = next(stages) if number else np.tile(trees.baseline, (len(labels), 1))
        if number in chosen:
            logs = first_logs + objective.log_losses(labels, scores + added)
            weights[chosen == number] = softmax(logs)
    return weights


def checked_rounds(rounds: Any, first: int, last: int) -> Array:
    """The argument `rounds`, as an array."""
    listed = list(rounds) if np.iterable(rounds) else []
    if not listed or not all(
        isinstance(each, Integral) and first <= int(each) <= last for each in listed
    ):
        raise ValueError(
            f"rounds must list whole numbers from {first} to {last}; got {rounds!r:.60}."
        )
    return np.array(listed, int)


def _first_logs(trained: FittedModel, data: Dataset, sample_weight: Any) -> Array:
    """ln w₀ for each row, which is -∞ where `fit` would leave the row out."""
    if "class_weight" in trained.unsaved:
        raise ValueError("The model's file left out class_weight, so its weights are not known.")
    counted = weigh_rows(data, sample_weight, "sample_weight")
    factors = class_factors(trained.parameters["class_weight"], counted)
    logs = np.zeros(data.n_rows)
    with np.errstate(divide="ignore"):
        if sample_weight is not None and not np.isscalar(sample_weight):
            logs += np.log(cast(Array, read_weights(sample_weight, data.n_rows)))
        if factors is not None:
            logs += np.log(factors)[data.target.values]
    if np.isneginf(logs).all():
        raise ValueError("sample_weight and class_weight leave no row with any weight.")
    return logs
