"""Predictions against the truth."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from stagewise.diagnostics.deciles import check_n_groups, equal_groups
from stagewise.diagnostics.metrics import class_position, scored
from stagewise.diagnostics.targets import known_values, target_position
from stagewise.estimators.internal import fitted_model
from stagewise.plot.canvas import (
    CHANCE,
    axes,
    in_percent,
    literal,
    require_task,
    space_for_numbers,
    title_of_target,
)
from stagewise.runtime.arrays import Array

_MOST_CLASSES, _MOST_ANNOTATED, _MOST_POINTS = 40, 12, 3000
_MEAN_AREA = 8  # of a dot, in square points


class _Decisions(NamedTuple):
    """A classifier's. Of several labels, each that is known in a row is one decision."""

    probabilities: Array  # (decisions, classes)
    labels: Array  # (decisions): the position of the true class
    weights: Array  # (decisions)
    classes: Array
    title: str


def calibration(
    model: Any,
    X: Any,
    y: Any,
    n_bins: int = 10,
    *,
    positive: Any = None,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How often predictions come true, against their probability, in bins of equal weight.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    n_bins : int, default=10
        The most points on the curve.
    positive : label, optional
        The class that is predicted. By default the second of two, or the likeliest of more.
    target : str or int, optional
        The name or position of one of several. By default, all of them together.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingClassifier, plot
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
    >>> plot.calibration(model, X, y).get_xlabel()
    'predicted probability of yes'
    """
    check_n_groups(n_bins, "n_bins")
    probabilities, labels, weights, classes, title = _decisions(
        model, X, y, target, sample_weight, offset
    )
    one = class_position(model, positive)
    one = 1 if one is None and len(classes) == 2 else one
    claimed = probabilities.argmax(axis=1) if one is None else np.full(len(labels), one)
    stated = probabilities[np.arange(len(labels)), claimed]
    bins = equal_groups(stated, weights, n_bins)
    sizes, *sums = (np.bincount(bins, weights * each) for each in (1, stated, claimed == labels))
    x, came_true = (each[sizes > 0] / sizes[sizes > 0] for each in sums)
    ax = axes(ax)
    ax.plot(x, came_true, "o-")
    ax.plot([0, 1], [0, 1], **CHANCE)
    if 0 < (highest := max(x.max(), came_true.max())) < 0.5:  # of a rare class
        ax.set(xlim=(-0.05 * highest, 1.1 * highest), ylim=(-0.05 * highest, 1.1 * highest))
    subject = "the likeliest class" if one is None else literal(classes[one], 24)
    ax.set(xlabel=f"predicted probability of {subject}", ylabel="share that came true", title=title)
    in_percent(ax.xaxis, ax.yaxis)
    return ax


def confusion(
    model: Any,
    X: Any,
    y: Any,
    *,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Rows by actual and predicted class, for at most the 40 commonest classes.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    target : str or int, optional
        The name or position of one of several. By default, all of them together.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingClassifier, plot
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
    >>> plot.confusion(model, X, y).get_ylabel()
    'actual'
    """
    probabilities, labels, weights, classes, title = _decisions(
        model, X, y, target, sample_weight, offset
    )
    sizes = np.bincount(labels, weights, len(classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    predicted = probabilities.argmax(axis=1)
    counts = np.array(
        [np.bincount(predicted, weights * (labels == at), len(sizes))[shown] for at in shown]
    )
    shares = counts / np.where(sizes > 0, sizes, 1)[shown, None]

    ax, names = axes(ax, (6.4, 5.6)), [literal(each, 20) for each in classes[shown]]
    image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.4, 0, 1))
    ax.figure.colorbar(
        image, ax=ax, label="share of the actual class", shrink=0.8, ticks=[0, 0.1, 0.5, 1]
    )
    size = "medium" if len(shown) <= _MOST_ANNOTATED else "x-small"
    slanted: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if max(map(len, names)) > max(20 // len(names), 3)
        else {}
    )
    ax.set_xticks(range(len(shown)), names, fontsize=size, **slanted)
    ax.set_yticks(range(len(shown)), names, fontsize=size)
    ax.set(xlabel="predicted", ylabel="actual", title=title)
    if len(shown) > _MOST_ANNOTATED:
        return ax
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.3 else "black"
        ax.text(
            column,
            row,
            f"{count:,.0f}" if (count := counts[row, column]) >= 100 else f"{count:.3g}",
            ha="center",
            va="center",
            color=colour,
            fontsize="small",
        )
    return ax


def predicted_against_actual(
    model: Any,
    X: Any,
    y: Any,
    *,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A regressor's predictions, for a sample of the rows. Of several quantiles, the middle one.

    Parameters
    ----------
    model : fitted regressor
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, targets)
        The true targets.
    target : str or int, optional
        The name or position of one of several. By default, all of them, each standardised.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight, which is its dot's area.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> plot.predicted_against_actual(model, X, y).get_xlabel()
    'predicted'
    """
    require_task(model, "regression")
    trained, position = fitted_model(model), target_position(model, target)
    rows = scored(model, X, y, sample_weight, offset)
    actual, predicted, weights = rows.y, trained.objective.predict(rows.scores), rows.counts
    unit, title = "", title_of_target(model, position)
    if trained.settings.target_names:
        known = known_values(model, actual, position)
        if position is None:
            centres, units = predicted.mean(axis=0), trained.objective.units
            actual, predicted = (actual - centres) / units, (predicted - centres) / units
            unit, title = ", standardised", f"all {actual.shape[1]:,} targets"
        actual, predicted, weights = actual[known], predicted[known], weights[np.nonzero(known)[0]]
    elif predicted.ndim == 2:
        predicted = predicted[:, predicted.shape[1] // 2]
    shown = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_MOST_POINTS]
    areas = _MEAN_AREA * len(shown) * weights[shown] / weights[shown].sum()
    ax = axes(ax)
    ax.scatter(predicted[shown], actual[shown], s=areas, alpha=0.35, linewidths=0)
    ax.axline((actual[0], actual[0]), slope=1, color="gray", linestyle=":")
    space_for_numbers(ax)
    ax.set(xlabel=f"predicted{unit}", ylabel=f"actual{unit}", title=title)
    return ax


def _decisions(
    model: Any, X: Any, y: Any, target: Any, sample_weight: Any, offset: Any
) -> _Decisions:
    require_task(model, "classification")
    trained, position = fitted_model(model), target_position(model, target)
    rows = scored(model, X, y, sample_weight, offset)
    labels, probabilities = rows.y, trained.objective.predict(rows.scores)
    if not trained.settings.target_names:
        return _Decisions(probabilities, labels, rows.counts, model.classes_, "")
    known = known_values(model, labels, position)
    title = title_of_target(model, position) or f"all {labels.shape[1]:,} labels"
    both = np.c_[1 - probabilities[known], probabilities[known]]
    weights = rows.counts[np.nonzero(known)[0]]
    return _Decisions(both, labels[known].astype(int), weights, np.arange(2), title)
