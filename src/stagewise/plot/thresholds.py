"""What a classifier finds and misses as its threshold falls."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise.diagnostics.decisions import decisions_of
from stagewise.diagnostics.metrics import positive_class, scored
from stagewise.diagnostics.targets import target_position
from stagewise.objectives.tallies import Tally
from stagewise.plot.canvas import (
    CHANCE,
    axes,
    evenly,
    in_percent,
    legend,
    literal,
    require_task,
    thinned,
)

_MOST_CURVES, _LIFT_POINTS = 8, 200
_RARE = 0.02  # the share of positives below which the lift needs a logarithmic axis


def roc_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of the positives that is found, against that of the negatives that is flagged.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    positive : label, optional
        The class to find. By default, of two, as in `diagnostics.threshold_table`. Of more, up to
        eight have a curve each, from the worst predicted to the best.
    target : str or int, optional
        The name or position of one of several labels. By default, up to eight likewise.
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
    >>> plot.roc_curve(model, X, y).get_ylabel()
    'true positive rate (recall)'
    """
    tallies = _tallies(model, X, y, positive, target, sample_weight, offset)
    ax = axes(ax)
    for name, tally in tallies:
        points = thinned(np.r_[0, tally.false_positive_rate], np.r_[0, tally.recall])
        ax.plot(*points, label=f"{name}: AUC {tally.roc_auc():.3f}")
    ax.plot([0, 1], [0, 1], **CHANCE)
    ax.set(xlabel="false positive rate", ylabel="true positive rate (recall)")
    in_percent(ax.xaxis, ax.yaxis)
    _legend(ax, len(tallies), "lower right")
    return ax


def precision_recall_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall. The dotted line of a single curve is the share of positives.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    positive : label, optional
        The class to find. By default, of two, as in `diagnostics.threshold_table`. Of more, up to
        eight have a curve each, from the worst predicted to the best.
    target : str or int, optional
        The name or position of one of several labels. By default, up to eight likewise.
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
    >>> plot.precision_recall_curve(model, X, y).get_ylabel()
    'precision'
    """
    tallies = _tallies(model, X, y, positive, target, sample_weight, offset)
    ax = axes(ax)
    for name, tally in tallies:
        points = thinned(np.r_[0, tally.recall], np.r_[tally.precision[0], tally.precision])
        ax.step(*points, where="pre", label=f"{name}: AP {tally.average_precision():.3f}")
    if len(tallies) == 1:
        ax.axhline(tallies[0][1].precision[-1], **CHANCE)
    ax.set(xlabel="recall", ylabel="precision", ylim=(0, 1.03))
    in_percent(ax.xaxis, ax.yaxis)
    _legend(ax, len(tallies), "best")
    return ax


def lift_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    positive: Any = None,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How many times commoner positives are among the top rows, against the share of rows taken.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    positive : label, optional
        The class to find. By default, of two, as in `diagnostics.threshold_table`. Of more, up to
        eight have a curve each, from the worst predicted to the best.
    target : str or int, optional
        The name or position of one of several labels. By default, up to eight likewise.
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
    >>> plot.lift_curve(model, X, y).get_ylabel()
    'lift'
    """
    tallies = _tallies(model, X, y, positive, target, sample_weight, offset)
    ax = axes(ax)
    rarest = min(tally.precision[-1] for _, tally in tallies)
    spaced = np.geomspace if rarest < _RARE else np.linspace
    shares = spaced(min(rarest / 2, 0.01), 1, _LIFT_POINTS)
    for name, tally in tallies:
        ax.plot(shares, tally.lifts(shares), label=f"{name}: {tally.lifts(0.1):.3g} at 10%")
    ax.axhline(1, **CHANCE)
    ax.set(xlabel="share of rows flagged, likeliest first", ylabel="lift", ylim=(0, None))
    ax.set_xscale("log" if rarest < _RARE else "linear")
    in_percent(ax.xaxis)
    _legend(ax, len(tallies), "best")
    return ax


def _legend(ax: Axes, n_curves: int, where: str) -> None:
    """Many curves leave it no room."""
    legend(ax, where if n_curves <= 2 else "below")


def _tallies(
    model: Any, X: Any, y: Any, positive: Any, target: Any, sample_weight: Any, offset: Any
) -> list[tuple[str, Tally]]:
    """Those to draw, with their names. A class that all rows have, or none, has no curve."""
    require_task(model, "classification")
    rows, label = scored(model, X, y, sample_weight, offset), target_position(model, target)
    decisions, one = decisions_of(model, rows, label), positive_class(model, rows, positive)
    chosen = [at for at in (one, label) if at is not None] or range(len(decisions.names))
    tallies = {at: own for at in chosen if (own := decisions.tally(at)).has_both}
    if not tallies:
        raise ValueError(
            "This plot needs y to have rows with the positive class, and rows without."
        )
    shown = evenly(np.array(sorted(tallies, key=lambda at: tallies[at].roc_auc())), _MOST_CURVES)
    return [(literal(decisions.names[at], 20), tallies[at]) for at in shown]
