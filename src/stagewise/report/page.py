"""Gather a report's contents, and fill the template. Everything from the data is escaped."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from stagewise import plot
from stagewise.data.cells import Kind
from stagewise.data.fields import Field, level_in_words
from stagewise.diagnostics import hardest_rows
from stagewise.diagnostics.metrics import evaluate
from stagewise.estimators.internal import fitted_model
from stagewise.explain.conditions import time_in_words
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array
from stagewise.storage.replacing import replacing

_HARDEST, _COLUMNS_SHOWN, _EFFECTS = 15, 5, 4
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stagewise",
    "text.usetex": False,
    "text.parse_math": True,
}


class _Picture(NamedTuple):
    title: str
    explanation: str
    svg: str  # in base 64
    wide: bool


def write_report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "Model report",
    sample_weight: Any = None,
    offset: Any = None,
) -> None:
    """Write an HTML page of metrics, plots and the hardest rows. Use rows not trained on.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true targets.
    path : str or path-like
        The file to write. It has no scripts and no outside links.
    title : str, default="Model report"
        The page's heading.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight in the metrics.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Examples
    --------
    >>> from pathlib import Path
    >>> from stagewise.report import write_report
    >>> from stagewise import GradientBoostingRegressor
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> write_report(model, X, y, "report.html", title="Prices")
    >>> "Prices" in Path("report.html").read_text(encoding="utf-8")
    True
    """
    metrics, fitted = evaluate(model, X, y, sample_weight, offset), fitted_model(model).fitted

    shares = getattr(model, "feature_importances_", np.zeros(model.n_features_in_))
    ranked = np.argsort(-shares, kind="stable")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stagewise.report", "."), autoescape=True
    )
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        pictures = list(
            _pictures(model, X, y, offset, ranked[: min(_EFFECTS, np.count_nonzero(shares))])
        )
    page = templates.get_template("page.html").render(
        title=title,
        model=model,
        kind=type(model).__name__,
        n_classes=len(fitted.classes),
        n_rows=len(y),
        metrics=metrics,
        pictures=pictures,
        columns=[fitted.schema.labels[at] for at in ranked[:_COLUMNS_SHOWN]],
        hardest=list(_hardest(model, X, np.asarray(y).ravel(), offset, ranked[:_COLUMNS_SHOWN])),
    )
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _pictures(model: Any, X: Any, y: Any, offset: Any, strongest: Array) -> Iterator[_Picture]:
    result = fitted_model(model).fitted.result
    if result.settings.n_classes:
        yield _draw(
            "What is mistaken for what",
            "Each row is an actual class, and each column a predicted one. Correct predictions "
            "lie on the diagonal.",
            plot.confusion,
            model,
            X,
            y,
            offset=offset,
            size=(5.6, 4.8),
        )
        yield _draw(
            "Can the probabilities be trusted?",
            "On the dotted line, things given an 80% chance happen 80% of the time. Below it the "
            "model is too confident.",
            plot.calibration,
            model,
            X,
            y,
            offset=offset,
            size=(5.6, 4.8),
        )
        yield _draw(
            "How clear the decisions are",
            "A margin is the true class's lead over the runner-up. Rows left of zero are wrong; "
            "more rounds should push the curve to the right.",
            plot.margins,
            model,
            X,
            y,
            offset=offset,
        )
    else:
        yield _draw(
            "Predicted against actual",
            "Each dot is a row. The closer to the dotted line, the better the prediction.",
            plot.predicted_against_actual,
            model,
            X,
            y,
            offset=offset,
        )
    yield _draw(
        "How training went",
        "Each round adds trees that correct the earlier ones. The validation loss, if any, is on "
        "rows that those trees never saw.",
        plot.learning_curves,
        model,
    )
    if "training_error" in result.records:
        yield _draw(
            "The training error and its guarantees",
            "Theory promises that the training error stays below each of the other curves.",
            plot.error_bounds,
            model,
        )
    if len(strongest):
        yield _draw(
            "Which columns matter",
            "Each column's share of all that the trees learnt. It shows use, not cause.",
            plot.importances,
            model,
            15,
        )
    for column in strongest[
        ~np.isin(strongest, fitted_model(model).fitted.schema.embeddings)
    ].tolist():
        yield _draw(
            "The effect of one column",
            "The average prediction if every row had this value, with the other columns left as "
            "they are.",
            plot.effect,
            model,
            X,
            fitted_model(model).fitted.schema.reference(column),
            offset=offset,
        )
    if isinstance(result.model, Forest) and result.model.n_trees:
        yield _draw(
            "The first tree",
            "A row answers each question in turn, and its score changes by the amount where it "
            "ends. Only the top levels are shown.",
            plot.tree,
            model,
            size=(11.0, 5.0),
        )


def _draw(
    title: str,
    explanation: str,
    draw: Callable[..., Any],
    *arguments: Any,
    size: tuple[float, float] = (5.6, 3.8),
    **options: Any,
) -> _Picture:
    figure, svg = Figure(figsize=size, layout="constrained"), io.BytesIO()
    draw(*arguments, **options, ax=figure.subplots())
    figure.savefig(svg, format="svg", bbox_inches="tight", pad_inches=0.2, metadata={"Date": None})
    return _Picture(title, explanation, base64.b64encode(svg.getvalue()).decode(), size[0] > 8)


def _hardest(model: Any, X: Any, y: Array, offset: Any, columns: Array) -> Iterator[list[str]]:
    trained, rows = fitted_model(model), hardest_rows(model, X, y, _HARDEST, offset=offset)
    chosen = trained.columns_of(X).take(rows).block(columns, slice(None)).T
    predicted, fields = model.predict(X, offset=offset)[rows], trained.fitted.schema.fields
    for row, cells, prediction in zip(rows, chosen, predicted, strict=True):
        outcomes = (
            (y[row], prediction)
            if trained.settings.n_classes
            else map(_number, (y[row], prediction))
        )
        yield [
            f"{row + 1:,}",
            *map(str, outcomes),
            *(_cell(cell, fields[at]) for cell, at in zip(cells, columns, strict=True)),
        ]


def _number(values: Any) -> str:
    return ", ".join(f"{float(each):,.6g}" for each in np.atleast_1d(values))


def _cell(value: float, field: Field) -> str:
    if field.kind == Kind.CATEGORY:
        return level_in_words(field, value)
    if np.isnan(value):
        return "missing"
    if field.kind == Kind.EMBEDDING:
        return f"[{_number(value)}, …]"
    return time_in_words(value) if field.kind == Kind.TIME else _number(value)
