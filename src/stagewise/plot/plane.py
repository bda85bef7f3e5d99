"""A classifier's regions on two columns, and how AdaBoost builds them round by round."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from stagewise.diagnostics.bounds import reweighing_run
from stagewise.diagnostics.weights import checked_rounds, row_weights
from stagewise.plot.canvas import axes, evenly, literal
from stagewise.plot.slices import Slice
from stagewise.runtime.arrays import Array

_COLOURS = colormaps["tab10"](np.arange(10))[:, :3]
_MARKERS = "os^DvP*X<>"
_MOST_POINTS, _MOST_PANELS, _USUAL_PANELS = 500, 12, 4
_PANEL_INCHES = 3.0
_TINTS = 0.12, 0.34  # of the narrowest lead in a panel, and of the widest
_LEAST_AREA, _MOST_AREA = 2.0, 700.0  # of a point, in square points
_ROW_HEADING: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "center", "size": "large"}


def decision_regions(
    model: Any,
    X: Any,
    y: Any,
    *,
    features: Sequence[Any] | None = None,
    n_rounds: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The predicted class over the plane of two columns, under the rows. Wrong rows are ringed.

    The colour deepens with the class's lead over the next. Of many rows, 500 are drawn.

    Parameters
    ----------
    model : fitted classifier
        Of up to ten classes.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true labels.
    features : pair of str or int, optional
        Two numeric columns, if the model has more. The regions then hold each other column at
        its median or commonest level, while each row is judged by its own values.
    n_rounds : int, optional
        Use only so many of the first rounds. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, plot
    >>> X, y = [[0, 0], [1, 2], [2, 1], [3, 4], [4, 3]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> plot.decision_regions(model, X, y, n_rounds=1).get_title()
    'After round 1: 1 of 5 wrong'
    """
    plane, last = Slice(model, X, y, features), model.n_estimators_
    if n_rounds is not None and not (isinstance(n_rounds, Integral) and 1 <= n_rounds <= last):
        raise ValueError(f"n_rounds must be a whole number from 1 to {last}; got {n_rounds!r}.")
    ax = axes(ax, (5.4, 4.2))
    _draw_vote(ax, plane, n_rounds or last)
    ax.set(xlabel=literal(plane.names[0]), ylabel=literal(plane.names[1]))
    ax.legend(*_legend(plane), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def round_by_round(
    model: Any,
    X: Any,
    y: Any,
    rounds: Sequence[int] | None = None,
    *,
    features: Sequence[Any] | None = None,
    sample_weight: Any = None,
    figure: Figure | SubFigure | None = None,
) -> Array:
    """AdaBoost on two columns, with a few rounds side by side.

    Above is each round's weak classifier, with the rows as large as the weights that it was fitted
    to. Their areas are on one scale in all rounds. Below is the vote so far. Wrong rows are ringed.

    Parameters
    ----------
    model : fitted classifier
        As for `diagnostics.row_weights`, of up to ten classes.
    X : table of shape (rows, columns)
        The training rows.
    y : array-like of shape (rows,)
        Their labels.
    rounds : sequence of int, optional
        Up to twelve, counted from 1. By default up to four, from the first to the last.
    features : pair of str or int, optional
        As in `decision_regions`.
    sample_weight : array-like of shape (rows,), optional
        As in `fit`.
    figure : matplotlib.figure.Figure or SubFigure, optional
        An empty one to draw on. By default, a new one.

    Returns
    -------
    ndarray of matplotlib.axes.Axes, of shape (2, len(rounds))

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier, plot
    >>> X, y = [[0, 0], [1, 2], [2, 1], [3, 4], [4, 3]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> plot.round_by_round(model, X, y)[0, 0].get_title()
    'Round 1: e = 0.20, α = 1.39'
    """
    result = reweighing_run(model, "round_by_round")
    plane, chosen = Slice(model, X, y, features), _chosen(rounds, result.model.n_rounds)
    weights = row_weights(model, X, y, (chosen - 1).tolist(), sample_weight=sample_weight)
    heaviest = weights[:, evenly(plane.placed, _MOST_POINTS)].max() or 1
    areas = weights * min(_even_area(plane) * len(plane.labels), _MOST_AREA / heaviest)
    if figure is None:
        import matplotlib.pyplot as plt

        size = (_PANEL_INCHES * len(chosen) + 0.5, _PANEL_INCHES * 2 + 0.5)
        figure = plt.figure(figsize=size, layout="constrained")
    panels = figure.subplots(2, len(chosen), sharex=True, sharey=True, squeeze=False)
    for number, own_areas, (above, below) in zip(chosen.tolist(), areas, panels.T, strict=True):
        _draw(above, plane, number, number, own_areas)
        title = f"Round {number:,}: e = {result.records['error'][number - 1]:.2f}"
        if result.settings.algorithm == "discrete":
            title += f", α = {result.records['alpha'][number - 1]:.2f}"
        above.set_title(title)
        _draw_vote(below, plane, number)
        below.set_xlabel(literal(plane.names[0]))
    for ax, meaning in zip(panels[:, 0], ("Weak classifier", "Vote so far"), strict=True):
        ax.set_ylabel(literal(plane.names[1]))
        ax.annotate(meaning, (0, 0.5), (-8, 0), ax.yaxis.label, "offset points", **_ROW_HEADING)
    handles, labels = _legend(plane)
    place: Any = "outside lower center" if figure.get_constrained_layout() else "lower center"
    figure.legend(handles, labels, frameon=False, loc=place, ncols=2 * len(chosen) + 1)
    return panels


def _chosen(rounds: Sequence[int] | None, n_rounds: int) -> Array:
    if not n_rounds:
        raise ValueError("The model has no rounds to show: no weak classifier beat chance.")
    if rounds is None and n_rounds <= _USUAL_PANELS:
        return np.arange(1, n_rounds + 1)
    if rounds is None:
        return np.r_[1, np.geomspace(2, n_rounds, _USUAL_PANELS - 1).round().astype(int)]
    if len(chosen := checked_rounds(rounds, 1, n_rounds)) > _MOST_PANELS:
        raise ValueError(f"At most {_MOST_PANELS} rounds fit side by side; got {len(chosen):,}.")
    return chosen


def _even_area(plane: Slice) -> float:
    """Of a point, if all weigh the same."""
    return float(np.clip(3000 / len(plane.placed), 8, 170))


def _draw_vote(ax: Axes, plane: Slice, number: int) -> None:
    wrong = _draw(ax, plane, 0, number, np.full(len(plane.labels), _even_area(plane)))
    count = (
        f"{wrong.sum()} of {len(wrong)}" if len(wrong) <= _MOST_POINTS else f"{wrong.mean():.1%}"
    )
    ax.set_title(f"After round {number:,}: {count} wrong")


def _draw(ax: Axes, plane: Slice, first: int, last: int, areas: Array) -> Array:
    """Draw the classifier that those rounds make, and return which rows it gets wrong."""
    _shade(ax, plane, plane.on_grid(first, last))
    wrong = plane.on_rows(first, last).argmax(axis=1) != plane.labels
    shown, areas = evenly(plane.placed, _MOST_POINTS), np.maximum(areas, _LEAST_AREA)
    xs, ys = plane.points.T
    for number in range(len(plane.classes)):
        rows = shown[plane.labels[shown] == number]
        look: dict[str, Any] = {
            "color": _COLOURS[number],
            "marker": _MARKERS[number],
            "edgecolors": "white",
        }
        ax.scatter(xs[rows], ys[rows], areas[rows], linewidths=0.3, zorder=3, **look)
    rows = shown[wrong[shown]]
    rings, width = (1.42 * np.sqrt(areas[rows]) + 1) ** 2, np.sqrt(_even_area(plane)) / 8
    look = {"facecolors": "none", "edgecolors": "black", "linewidths": width}
    ax.scatter(xs[rows], ys[rows], rings, zorder=4, **look)
    ax.spines[:].set_visible(True)
    return wrong


def _shade(ax: Axes, plane: Slice, scores: Array) -> None:
    """Colour each cell by its class, and leave it white where two classes tie."""
    winners, ranked = scores.argmax(axis=2), np.sort(scores, axis=2)
    leads = ranked[..., -1] - ranked[..., -2]
    tints = np.interp(leads, (0, leads.max() or 1), _TINTS) * (leads > 0)
    colours = 1 - tints[..., None] * (1 - _COLOURS[winners])
    extent = (plane.xs[0], plane.xs[-1], plane.ys[0], plane.ys[-1])
    ax.imshow(colours, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    for number in np.unique(winners)[1:]:  # the others' borders enclose the first
        ax.contour(plane.xs, plane.ys, winners == number, [0.5], colors="0.3", linewidths=0.8)
    ax.set(xlim=extent[:2], ylim=extent[2:])


def _legend(plane: Slice) -> tuple[list[Line2D], list[str]]:
    marks = [
        Line2D([], [], linestyle="", marker=_MARKERS[number], color=_COLOURS[number], markersize=8)
        for number in range(len(plane.classes))
    ]
    ring = Line2D([], [], linestyle="", marker="o", color="black", fillstyle="none", markersize=11)
    names = [f" {literal(each, 24)}" for each in plane.classes]  # Matplotlib hides those like "_a"
    return [*marks, ring], [*names, " wrong"]
