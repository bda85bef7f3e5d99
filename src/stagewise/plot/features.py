"""What a model makes of its columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from scipy import sparse

from stagewise.data.cells import Kind
from stagewise.data.columns import code_cells
from stagewise.data.fields import Field, level_in_words
from stagewise.data.recipes import DAY
from stagewise.data.table import DenseTable, Piece, SparseTable
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.offsets import read_offset
from stagewise.explain.conditions import time_in_words
from stagewise.objectives.normal import Normal
from stagewise.plot.canvas import axes, chosen_output, literal, score_labels, space_for_numbers
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

_SAMPLE_ROWS, _POINTS, _LEVELS, _CURVES = 400, 30, 15, 6
_ORDINARY_SECONDS, _TIME_TICKS = 250 * 365 * DAY, 6  # the first, on either side of 1970
_MEANINGS = {
    "regression": "mean prediction",
    "classification": "mean probability",
    "ranking": "mean score (higher ranks first)",
    "survival": "mean risk (higher is sooner)",
}


class _Curves(NamedTuple):
    values: Array  # (points, curves)
    names: Sequence[Any]  # for the legend, if it needs one
    meaning: str


def importances(model: Any, top: int = 20, *, ax: Axes | None = None) -> Axes:
    """The columns with the largest share of the gain.

    Parameters
    ----------
    model : fitted estimator
    top : int, default=20
        The most columns to show.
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
    >>> plot.importances(model).get_xlabel()
    'share of the gain'
    """
    shares, names = model.feature_importances_, fitted_model(model).fitted.schema.labels
    order = np.argsort(-shares, kind="stable")[:top][::-1]
    ax = axes(ax)
    ax.barh(range(len(order)), shares[order], tick_label=[literal(names[at], 26) for at in order])
    ax.set_xlabel("share of the gain")
    space_for_numbers(ax)
    return ax


def effect(
    model: Any,
    X: Any,
    feature: Any,
    *,
    positive: Any = None,
    target: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean prediction over a sample of `X`, with one column set to each value in turn.

    Under `loss="normal"` it lies between curves one standard deviation away. Several numeric
    targets are centred and put in their standard deviations, unless `target` names one.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    feature : str or int
        The column's name or position.
    positive : label, optional
        The class to show. By default the second of two, or the six that change most.
    target : str or int, optional
        The name or position of one of several. By default, the six that change most.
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
    >>> plot.effect(model, X, 0).get_ylabel()
    'mean prediction'
    """
    trained = fitted_model(model)
    schema, table = trained.fitted.schema, trained.columns_of(X)
    position = chosen_output(model, positive, target)
    (column,) = schema.positions([feature], "feature")
    if column in schema.embeddings:
        raise ValueError(f"{schema.labels[column]!r} is an embedding, and has no one axis to plot.")
    sample = np.random.default_rng(0).permutation(table.n_rows)[:_SAMPLE_ROWS]
    if offset is not None:
        offset = read_offset(offset, "offset", table.n_rows)[sample]
    table, field = table.take(sample), schema.fields[column]
    grid = _grid(table.block(np.array([column]), slice(None))[0], field.kind)
    means = [_mean_prediction(model, _with_value(table, column, field, at), offset) for at in grid]
    curves, names, meaning = _curves_to_show(model, np.array(means), position)

    ax, name = axes(ax), literal(schema.labels[column], 40)
    if field.kind == Kind.CATEGORY:
        levels = [level_in_words(field, code) for code in grid]
        declared = {level: at for at, level in enumerate(field.order)}
        order = np.lexsort(
            (-curves[:, 0], np.array([declared.get(each, len(declared)) for each in levels]))
        )
        lines = ax.plot(curves[order], range(len(grid)), "o")
        ax.set_yticks(range(len(grid)), [literal(levels[at], 26) for at in order])
        ax.set(xlabel=meaning, title=name, ylim=(len(grid) - 0.5, -0.5))
        ax.grid(axis="y", alpha=0.3)
    else:
        x = _lay_out_times(ax, grid) if field.kind == Kind.TIME else grid
        lines = ax.plot(x, curves, marker="o" if len(grid) < 10 else "")
        ax.set(ylabel=meaning, title=name)
    if field.kind != Kind.TIME:
        space_for_numbers(ax)
    if names:
        labels = [f" {literal(each, 24)}" for each in names]  # Matplotlib hides those like "_a"
        ax.legend(
            lines, labels, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
        )
    return ax


def _grid(values: Array, kind: Kind) -> Array:
    distinct, counts = np.unique(values, return_counts=True)
    if kind == Kind.CATEGORY:
        return distinct[np.argsort(-counts, kind="stable")[:_LEVELS]]
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.array([np.nan])
    return np.unique(np.quantile(finite, np.linspace(0.01, 0.99, _POINTS), method="inverted_cdf"))


def _lay_out_times(ax: Axes, seconds: Array) -> Array:
    """Where to draw each time. Beside one such as 9999-12-31, they are spaced evenly.

    On a true scale it would squeeze the rest into a point, and pass the ends of Matplotlib's dates.
    """
    if not (np.abs(seconds) > _ORDINARY_SECONDS).any():
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return (seconds * 1e3).astype("datetime64[ms]")
    ax.tick_params(axis="x", labelrotation=30)
    ticks = np.unique(np.linspace(0, len(seconds) - 1, _TIME_TICKS).round().astype(int))
    ax.set_xticks(ticks, [time_in_words(each).partition("T")[0] for each in seconds[ticks]])
    return np.arange(len(seconds))


def _with_value(table: Piece, column: int, field: Field, value: float) -> Piece:
    values = np.full((table.n_rows, 1), value)
    if isinstance(table, SparseTable):
        parts = [table.csr[:, :column], sparse.csr_array(values), table.csr[:, column + 1 :]]
        return SparseTable(sparse.hstack(parts, format="csr"))
    rows, cells = table.matrix(), {at: table.cells_of(at) for at in table.cells}
    if field.text:
        cells[column] = code_cells(
            [None if np.isnan(value) else field.levels[int(value)]] * len(rows)
        )
    return DenseTable((np.hstack([rows[:, :column], values, rows[:, column + 1 :]]),), cells=cells)


def _mean_prediction(model: Any, columns: Piece, offset: Array | None) -> Array:
    trained = fitted_model(model)
    table = trained.fitted.features.extend(columns, Team(1)).gathered()
    scores = trained.offset(offset, table) + trained.predictor.predict(table, model.n_jobs)
    predicted = trained.objective.predict(scores)
    if isinstance(trained.objective, Normal):
        predicted = predicted[:, None] + np.outer(trained.objective.spreads(scores), [1, 0, -1])
    return np.atleast_1d(predicted.mean(axis=0))


def _curves_to_show(model: Any, means: Array, position: int | None) -> _Curves:
    """`means` is (points, outputs), and `position` is that of the one class or target asked for."""
    trained = fitted_model(model)
    objective, meaning = trained.objective, _MEANINGS[trained.objective.task]
    names = model.classes_ if objective.n_classes else score_labels(trained)
    if objective.n_classes == 2 and position is None:
        position = 1
    if position is not None:
        return _Curves(means[:, [position]], [], f"{meaning} of {literal(names[position], 20)}")
    if isinstance(objective, Normal):
        return _Curves(means, ["mean + SD", "mean", "mean − SD"], meaning)
    if trained.settings.target_names and objective.task == "regression":  # each has its own unit
        means = (means - means.mean(axis=0)) / objective.units
        meaning = "change, in standard deviations of the target"
    shown = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CURVES])
    return _Curves(means[:, shown], [names[at] for at in shown] if len(names) > 1 else [], meaning)
