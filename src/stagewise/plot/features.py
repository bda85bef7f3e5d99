"""What a model makes of its columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise.data.cells import Kind
from stagewise.data.table import DenseTable, as_dense
from stagewise.estimators.scoring import regression_values
from stagewise.plot.canvas import axes, literal
from stagewise.runtime.arrays import Array

_SAMPLE_ROWS, _POINTS, _LEVELS, _CURVES = 400, 30, 15, 6


def importances(model: Any, top: int = 20, *, ax: Axes | None = None) -> Axes:
    """The columns with the largest share of the gain."""
    shares, names = model.feature_importances_, model._server.fitted.schema.labels
    order = np.argsort(-shares, kind="stable")[:top][::-1]
    ax = axes(ax)
    ax.barh(range(len(order)), shares[order], tick_label=[literal(names[at]) for at in order])
    ax.set_xlabel("share of the gain")
    return ax


def effect(model: Any, X: Any, feature: int | str, *, ax: Axes | None = None) -> Axes:
    """The mean prediction over a sample of `X`, with one column set to each value in turn."""
    server = model._server
    schema = server.fitted.schema
    (column,) = schema.positions([feature], "feature")
    table, field = server.columns_of(X), schema.fields[column]
    sample = np.random.default_rng(0).permutation(table.n_rows)[:_SAMPLE_ROWS]
    rows = as_dense(table.take(sample)).matrix().astype(np.float64)
    grid = _grid(rows[:, column], field.kind)
    curves = np.array([_mean_prediction(model, rows, column, value) for value in grid])
    names = _curve_names(model)
    shown = (
        np.sort(np.argsort(-np.ptp(curves, axis=0), kind="stable")[:_CURVES])
        if len(names) > 2 or not server.settings.n_classes
        else [1]
    )

    ax, name = axes(ax), literal(schema.labels[column], 48)
    meaning = "mean probability" if server.settings.n_classes else "mean prediction"
    if server.settings.n_classes == 2:
        meaning += f" of {literal(names.pop(), 20)}"
    if field.kind == Kind.CATEGORY:
        lines = [ax.plot(curves[:, at], range(len(grid)), "o")[0] for at in shown]
        ax.set_yticks(
            range(len(grid)),
            [literal(field.levels[int(code)]) if code == code else "missing" for code in grid],
        )
        ax.set(xlabel=meaning, title=name, ylim=(len(grid) - 0.5, -0.5))
        ax.grid(axis="y", alpha=0.3)
    else:
        x = (grid * 1e3).astype("datetime64[ms]") if field.kind == Kind.TIME else grid
        lines = [ax.plot(x, curves[:, at], marker="o" if len(grid) < 10 else "")[0] for at in shown]
        ax.set(ylabel=meaning, title=name)
        ax.tick_params(axis="x", labelrotation=30 * (field.kind == Kind.TIME))
    if len(names) > 1:
        ax.legend(
            lines, [" " + literal(names[at]) for at in shown], frameon=False, fontsize="small"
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


def _mean_prediction(model: Any, rows: Array, column: int, value: float) -> Array:
    server = model._server
    rows[:, column] = value
    table = DenseTable((server.fitted.features.extend_few(rows),))
    if server.settings.n_classes:
        return server.predictor.predict(table, model.n_jobs, server.softmax_scale).mean(axis=0)
    scores = server.predictor.predict(table, model.n_jobs)
    return np.atleast_1d(regression_values(scores, server.settings).mean(axis=0))


def _curve_names(model: Any) -> list[Any]:
    settings = model._server.settings
    if settings.n_classes:
        return list(model.classes_)
    return [f"quantile {each}" for each in np.atleast_1d(settings.quantile)]
