"""Gather a report's contents, and fill the template. Everything from the data is escaped."""

import os
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from stagewise.diagnostics.metrics import metrics_of, positive_class, scored
from stagewise.diagnostics.wording import figure
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.normal import Normal
from stagewise.objectives.regression import Quantile
from stagewise.report.hardest import hardest_tables
from stagewise.report.keys import read_keys
from stagewise.report.of_model import pictures_of_model, pictures_of_training
from stagewise.report.of_predictions import pictures_of_predictions
from stagewise.report.subject import Subject
from stagewise.report.summaries import summary_tables
from stagewise.storage.replacing import replacing

_BASELINE = "The baseline ignores every column and always gives the best single answer."
_BY_EXPOSURE = "The baseline knows each row's exposure, and gives all rows the best single rate."
_BASELINES = {
    "ranking": "The baseline is a random order. Queries without a relevant row do not count.",
    "survival": "The baseline ignores every column and gives all rows the same risk.",
}


def write_report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "Model report",
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    positive: Any = None,
    keys: Any = None,
) -> None:
    """Write an HTML page of metrics, plots and the hardest rows. Use rows not trained on.

    Parameters
    ----------
    model : fitted estimator
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like or frame
        The true targets, as in `fit`.
    path : str or path-like
        The file to write. It has no scripts and no outside links.
    title : str, default="Model report"
        The page's heading.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight in the figures, and in the pictures that judge the predictions.
    groups : array-like of shape (rows,), optional
        Each row's query, which a ranker needs.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    positive : label, optional
        The class to find, as in `diagnostics.threshold_table`.
    keys : array-like of shape (rows,), frame or dict of columns, optional
        What to name the hardest rows by. By default, a pandas frame's index, or numbers from 1. A
        column of `X` that the model took for an identifier is shown too.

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
    trained, rows = fitted_model(model), scored(model, X, y, sample_weight, offset, groups)
    chosen, keys = positive_class(model, rows, positive), read_keys(keys, len(rows.y))
    subject = Subject(model, X, y, groups, offset, keys, rows, chosen)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stagewise.report", "."), autoescape=True
    )
    page = templates.get_template("page.html").render(
        title=title,
        model=model,
        kind=type(model).__name__,
        purpose=_purpose(trained),
        n_rows=len(rows.y),
        is_weighted=rows.weights is not None,
        baseline=_baseline(subject),
        positive=subject.positive_label,
        metrics=metrics_of(model, rows, chosen),
        figure=figure,
        summaries=summary_tables(subject),
        of_the_fit=[*pictures_of_predictions(subject), *pictures_of_training(subject)],
        of_the_model=pictures_of_model(subject),
        worst=hardest_tables(subject),
    )
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _baseline(subject: Subject) -> str:
    objective = subject.trained.objective
    if objective.log_link:
        plain = _BASELINE if subject.rows.offset is None else _BY_EXPOSURE
        return f"{plain} For mae that is the median, which a model of the mean need not beat."
    if subject.rows.offset is None:
        return _BASELINES.get(objective.task, _BASELINE)
    return "The baseline knows each row's offset and no other column, and adds the best constant."


def _purpose(trained: FittedModel) -> str:
    objective, n_targets = trained.objective, len(trained.settings.target_names)
    if objective.task == "ranking":
        return "orders the rows of each query"
    if objective.task == "survival":
        return "predicts the time until an event"
    if n_targets:
        return f"predicts {n_targets:,} {'numbers' if objective.task == 'regression' else 'labels'}"
    if objective.n_classes:
        return f"predicts one of {objective.n_classes} classes"
    if isinstance(objective, Quantile):
        shares = np.atleast_1d(objective.value)
        noun = "quantiles" if len(shares) > 1 else "quantile"
        return f"predicts the {noun} {', '.join(map(str, shares))} of a number"
    if objective.log_link:
        return f"predicts the mean of {'a count' if objective.name == 'poisson' else 'an amount'}"
    return (
        "predicts a number and its spread" if isinstance(objective, Normal) else "predicts a number"
    )
