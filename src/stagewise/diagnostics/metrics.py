"""A model's metrics on labelled rows."""

from typing import Any, NamedTuple

import numpy as np

from stagewise.estimators import inputs
from stagewise.estimators.devices import on_host
from stagewise.estimators.internal import fitted_model, known_target
from stagewise.estimators.offsets import by_score, plus_column, read_offset
from stagewise.objectives.classification import Classification
from stagewise.objectives.metrics import Metric, order_metrics
from stagewise.runtime.arrays import Array

_RARE = 0.2  # of the weight


class Scored(NamedTuple):
    """Labelled rows, as an objective's `metrics` takes them."""

    y: Array  # a `Target`'s values
    scores: Array  # (rows, scores)
    weights: Array | None  # (rows)
    offset: Array | None  # (rows, scores): the part of the scores that the user gave

    @property
    def counts(self) -> Array:
        """The weights, which are 1 if none were given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights


def scored(
    model: Any, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
) -> Scored:
    trained = fitted_model(model)
    table = trained.features_of(X, model.n_jobs)
    scores = trained.scores_of(table, offset, model.n_jobs, model.device)
    weights = checked_weights(sample_weight, len(scores))
    values = known_target(model, y, groups, len(scores))
    if np.isnan(values).all():
        raise ValueError("Every target is missing in every row of y.")
    given = read_offset(on_host(offset, "offset"), "offset", len(scores))
    known = plus_column(given, table, trained.fitted.features.offset_column)
    if known is None or not known.any():
        return Scored(values, scores, weights, None)
    known = np.broadcast_to(by_score(known, trained.objective, "offset"), scores.shape)
    return Scored(values, scores, weights, known)


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    weights = inputs.read_weights(sample_weight, n_rows)
    if weights is not None and (weights.min() < 0 or not weights.any()):
        raise ValueError("sample_weight must hold a positive value, and no negative one.")
    return weights


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    *,
    positive: Any = None,
) -> list[Metric]:
    """The figures that suit the model's loss, its own first, each beside that of a baseline.

    The baseline has no columns. It is any offset plus the constant that is best for these rows.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like or frame
        The true targets, as in `fit`.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    groups : array-like of shape (rows,), optional
        Each row's query, which a ranker needs.
    positive : label, optional
        The class whose average precision and lift are wanted, as in `threshold_table`.

    Returns
    -------
    list of named tuples
        Each has a `name`, the figures of the `model` and the `baseline`, and their `meaning`.

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, diagnostics
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(loss="poisson", n_estimators=100).fit(X, y)
    >>> first = diagnostics.evaluate(model, X, y)[0]
    >>> first.name, round(first.model, 2), round(first.baseline, 2)
    ('poisson_deviance', 0.0, 1.46)
    """
    rows = scored(model, X, y, sample_weight, offset, groups)
    return metrics_of(model, rows, positive_class(model, rows, positive))


def metrics_of(model: Any, rows: Scored, positive: int | None) -> list[Metric]:
    """`positive` is from `positive_class`."""
    objective = fitted_model(model).objective
    found = objective.metrics(*rows)
    if positive is None or (positive, objective.n_classes) == (1, 2):
        return found
    assert isinstance(objective, Classification)
    own = objective.predict(rows.scores)[:, positive]
    base = objective.base_probabilities(rows.y, rows.weights, rows.offset)[:, positive]
    of_class = order_metrics(rows.y == positive, own, rows.weights, base)
    return list({each.name: each for each in [*found, *of_class]}.values())


def positive_class(model: Any, rows: Scored, positive: Any) -> int | None:
    """The position of the class that is to be found. None, unless one is named or there are two.

    Of two it is the second. But the order of words says nothing, so a rare "fraud" beats "ok".
    """
    if positive is not None or fitted_model(model).objective.n_classes != 2:
        return class_position(model, positive)
    is_rare = 0 < np.average(rows.y == 0, weights=rows.weights) < _RARE
    return 0 if is_rare and isinstance(model.classes_[0], str) else 1


def class_position(model: Any, positive: Any) -> int | None:
    """From the argument `positive`, which is a label, its text, or None."""
    if positive is None:
        return None
    if not fitted_model(model).objective.n_classes:
        raise ValueError("A positive class needs a classifier whose y is one column of classes.")
    classes = model.classes_.tolist()
    for spelt, wanted in ((classes, positive), (list(map(str, classes)), str(positive))):
        if wanted in spelt:
            return int(spelt.index(wanted))
    shown = ", ".join(map(repr, classes[:8])) + (", …" if len(classes) > 8 else "")
    raise ValueError(f"The positive class must be one of {shown}; got {positive!r}.")
