"""A summary of the SHAP values of a sample of rows."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from stagewise.data.cells import Kind
from stagewise.data.fields import Field, level_in_words
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.explain.shap import Explainer
from stagewise.objectives.normal import MEAN, Normal
from stagewise.plot.canvas import (
    axes,
    chosen_output,
    legend,
    literal,
    score_labels,
    space_for_numbers,
)
from stagewise.runtime.arrays import Array

_MOST_ROWS, _FEWEST_ROWS = 500, 32
_MOST_WORK = 2**28  # rows × the values in all leaves
_MOST_CELLS = 2**27  # of the result, which is dense even for a sparse table
_SWARM_BINS, _SWARM_HEIGHT, _LEAST_LEVEL_ROWS, _MOST_STACKED = 60, 0.27, 3, 6
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", ["#1f77b4", "#b9a6cc", "#d62728"])
_NO_ORDER = "#8a939c"


def shap_summary(
    model: Any,
    X: Any,
    top: int = 12,
    *,
    positive: Any = None,
    target: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The SHAP values of the columns that move the score most, for a sample of the rows.

    Each dot is a row, coloured by the rank of its value. A category's levels that move the score
    furthest each way are named. Several classes or targets get bars of their mean sizes instead.
    The sample has up to 500 rows, and as few as 32 for a large model.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    top : int, default=12
        The most columns to show.
    positive : label, optional
        The class whose score to show. Of two, it is the second by default.
    target : str or int, optional
        The name or position of one of several.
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
    >>> plot.shap_summary(model, X).get_xlabel()
    'SHAP value: change in the prediction'
    """
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be a whole number of at least 1; got {top!r}.")
    trained = fitted_model(model)
    score = _score_to_show(trained, chosen_output(model, positive, target))
    schema, table = trained.fitted.schema, trained.columns_of(X)
    table = table.take(np.random.default_rng(0).permutation(table.n_rows)[: _sample_size(trained)])
    features = trained.extended(table, model.n_jobs)
    values = Explainer(trained.fitted, trained.trees).of_all_columns(features, model.n_jobs)
    used = np.flatnonzero(model.feature_importances_)  # any offset_column is no finding
    values = values[:, used].reshape(table.n_rows, len(used), trained.objective.n_scores)
    if score is None:
        values = values / (trained.objective.units or 1)
    elif trained.objective.n_classes == 2:
        values = values if score else -values
    else:
        values = values[:, :, [score]]
    sizes = np.abs(values).mean(axis=0)  # (columns, scores)
    order = np.argsort(-sizes.sum(axis=1), kind="stable")[:top]

    ax = axes(ax, (6.4, 1.6 + 0.35 * len(order)))
    if score is None:
        _stack(ax, sizes[order], _score_names(trained))
    else:
        columns = used[order]
        cells = table.block(columns, slice(None))
        _swarms(ax, values[:, order, 0].T, cells, [schema.fields[at] for at in columns])
    ax.set_yticks(range(len(order)), [literal(schema.labels[at], 24) for at in used[order]])
    space_for_numbers(ax)
    ax.set(xlabel=_meaning(trained, score), ylim=(max(len(order), 1) - 0.3, -0.6))
    return ax


def _sample_size(trained: FittedModel) -> int:
    forest, n_cells = trained.forest("plot.shap_summary"), trained.fitted.features.n_columns
    affordable = max(_MOST_WORK // max(forest.codes.size, 1), _FEWEST_ROWS)
    return max(min(_MOST_ROWS, affordable, _MOST_CELLS // (n_cells * len(forest.baseline))), 1)


def _score_to_show(trained: FittedModel, asked: int | None) -> int | None:
    """A class, a target or a score. None stands for all of several classes or targets."""
    objective = trained.objective
    if asked is not None or objective.n_classes > 2 or trained.settings.target_names:
        return asked
    if objective.n_classes:
        return 1
    return MEAN if isinstance(objective, Normal) else objective.n_scores // 2


def _score_names(trained: FittedModel) -> list[str]:
    names = trained.fitted.classes if trained.objective.n_classes else score_labels(trained)
    return [literal(each, 16) for each in names]


def _meaning(trained: FittedModel, score: int | None) -> str:
    objective, names = trained.objective, _score_names(trained)
    if score is None:
        unit = ", in standard deviations" if objective.task == "regression" else ""
        return f"mean size of the SHAP value{unit}"
    if objective.task == "classification":
        changed = f"the score of {names[score]}"
    elif objective.task == "regression" and not objective.log_link:
        changed = names[score] if names else "the prediction"
    else:
        changed = {"regression": "ln(prediction)", "ranking": "the score", "survival": "the risk"}[
            objective.task
        ]
    return f"SHAP value: change in {changed}"


def _stack(ax: Axes, sizes: Array, names: list[str]) -> None:
    """`sizes` is (columns, scores). The scores that move least share one part of the bar."""
    order = np.argsort(-sizes.sum(axis=0), kind="stable")
    n_own = len(order) if len(order) <= _MOST_STACKED + 1 else _MOST_STACKED
    parts = [(names[at], sizes[:, at], f"C{place}") for place, at in enumerate(order[:n_own])]
    if len(rest := order[n_own:]):
        parts.append((f"{len(rest):,} others", sizes[:, rest].sum(axis=1), "lightgray"))
    left = np.zeros(len(sizes))
    for name, own, colour in parts:
        ax.barh(range(len(sizes)), own, left=left, color=colour, label=name)
        left = left + own
    legend(ax)


def _swarms(ax: Axes, values: Array, cells: Array, fields: list[Field]) -> None:
    """`values` and `cells` are (columns, rows)."""
    random, span = np.random.default_rng(0), np.ptp(values) if values.size else 0
    ax.axvline(0, color="gray", linewidth=0.8, zorder=0)
    colours = _LOW_TO_HIGH.with_extremes(bad=_NO_ORDER)
    for place, (own, column, field) in enumerate(zip(values, cells, fields, strict=True)):
        bins = np.rint(own / (span or 1) * _SWARM_BINS)
        _, which, crowds = np.unique(bins, return_inverse=True, return_counts=True)
        heights = _SWARM_HEIGHT * np.sqrt(crowds[which] / crowds.max())
        has_order = field.kind not in (Kind.CATEGORY, Kind.EMBEDDING)
        shades = colours(_ranks(column) if has_order else np.full(len(own), np.nan))
        y = place + heights * random.uniform(-1, 1, len(own))
        ax.scatter(own, y, s=6, c=shades, linewidths=0, rasterized=True)
        if field.kind == Kind.CATEGORY and not field.text:
            _name_levels(ax, place, own, column, field)
    ax.margins(x=0.12)
    bar = ax.figure.colorbar(ScalarMappable(cmap=colours), ax=ax, aspect=40, shrink=0.6, pad=0.02)
    bar.set_ticks([0, 1], labels=["low", "high"], fontsize="small")
    bar.set_label("the column's value", labelpad=-16, fontsize="small")


def _ranks(column: Array) -> Array:
    """From 0 to 1, and NaN where a value is missing."""
    known = np.sort(column[~np.isnan(column)])
    middles = (np.searchsorted(known, column) + np.searchsorted(known, column, "right")) / 2
    middles[np.isnan(column)] = np.nan
    least, most = (np.nanmin(middles), np.nanmax(middles)) if len(known) else (0, 0)
    return (middles - least) / (most - least or 1)


def _name_levels(ax: Axes, place: int, values: Array, codes: Array, field: Field) -> None:
    levels, which, counts = np.unique(codes, return_inverse=True, return_counts=True)
    means = (np.bincount(which, values) / counts)[counts >= _LEAST_LEVEL_ROWS]
    if len(means) < 2:
        return
    levels = levels[counts >= _LEAST_LEVEL_ROWS]
    for at, side in ((means.argmin(), "right"), (means.argmax(), "left")):
        ax.annotate(
            literal(level_in_words(field, levels[at]), 20),
            (0, place + _SWARM_HEIGHT),
            (3 if side == "left" else -3, -1),
            textcoords="offset points",
            ha=side,
            va="top",
            fontsize=7,
            color="#333333",
        )
