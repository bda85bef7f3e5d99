"""The tables that follow the metrics: by threshold, class, target, decile and interval."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from stagewise.diagnostics.deciles import by_decile
from stagewise.diagnostics.intervals import (
    Coverage,
    attainable,
    interval_bounds,
    interval_methods,
    measure_coverage,
)
from stagewise.diagnostics.thresholds import by_threshold
from stagewise.diagnostics.wording import figure, in_words, percentage
from stagewise.report.subject import Subject
from stagewise.report.tables import Table, heading

_MOST_TARGETS = 60
_COVERAGES = (0.5, 0.8, 0.9, 0.95)
_THRESHOLD_FIGURES = (
    "threshold",
    "flagged",
    "precision",
    "recall",
    "false_positive_rate",
    "f1",
    "lift",
    "accuracy",
)


def summary_tables(subject: Subject) -> list[Table]:
    objective, tables = subject.trained.objective, []
    if objective.task == "classification":
        tables += [_thresholds(subject), _classes(subject)]
    elif subject.trained.settings.target_names:
        tables.append(_targets(subject))
    if objective.log_link:
        tables.append(_deciles(subject))
    if interval_methods(subject.model):
        tables.append(_intervals(subject))
    return tables


def _thresholds(subject: Subject) -> Table:
    table, label = (
        by_threshold(subject.model, subject.rows, subject.positive),
        subject.positive_label,
    )
    if "answered" in table.columns:
        return _table(
            "When to trust the answer",
            "If the likeliest class is given only when its probability reaches the threshold, this "
            "share of the rows is answered, with this accuracy.",
            table,
        )
    flagged = (
        "A label is flagged if its probability reaches the threshold. All labels count together."
        if label is None
        else f"A row is flagged if its probability of “{label}” reaches the threshold."
    )
    return _table(
        "Where to draw the line",
        f"{flagged} Precision is the share of the flags that are right, and recall the share of "
        "the positives that are found.",
        table.select(_THRESHOLD_FIGURES),
    )


def _classes(subject: Subject) -> Table:
    table, is_several = subject.by_class, bool(subject.trained.settings.target_names)
    order = subject.ranked_targets if is_several else np.argsort(subject.merits, kind="stable")
    explanation = (
        "Precision, recall and F1 are of the model's own predictions, and the others are over all "
        "thresholds."
    )
    if is_several or len(table) > 2:
        table = table[order[:_MOST_TARGETS]]
        explanation += f" The worst ROC AUC comes first.{_sample(len(table), len(subject.merits))}"
    if is_several:
        return _table(
            "Label by label", explanation, table, {"class": "Label", "rows": "Rows with a 1"}
        )
    return _table("Class by class", explanation, table)


def _deciles(subject: Subject) -> Table:
    exposure = "" if subject.rows.offset is None else ", times the exponential of its offset"
    return _table(
        "Actual against expected, by decile",
        "The rows are cut into groups of equal exposure, from the lowest predicted rate to the "
        f"highest. Actual over expected should be near 1 in each. A row's exposure is its "
        f"weight{exposure}.",
        by_decile(subject.model, subject.rows),
    )


def _table(
    title: str, explanation: str, table: pl.DataFrame, headings: Mapping[str, str] = {}
) -> Table:
    columns = {
        headings.get(name) or heading(name): cells for name, cells in in_words(table).items()
    }
    return Table.of(title, explanation, columns)


def _sample(n_shown: int, n_all: int) -> str:
    return f" These are {n_shown:,} of the {n_all:,}." if n_shown < n_all else ""


def _intervals(subject: Subject) -> Table:
    objective, is_several = subject.trained.objective, bool(subject.trained.settings.target_names)
    units = objective.units if is_several else 1.0
    rows = []
    for method in interval_methods(subject.model):
        for nominal in attainable(subject.model, method, _COVERAGES):
            found = _coverage(subject, method, nominal)
            shares = (float(np.nanmean(each)) for each in (found.inside, found.below, found.above))
            width = figure(float(np.nanmean(found.width / units)))
            rows.append([method, f"{nominal:.0%}", *map(percentage, shares), width])
    explanation = (
        "The share of rows inside their intervals should be near the nominal one, with about as "
        "many below as above. Given that, narrower is better."
    )
    if is_several:
        explanation += " These are means over the targets, with widths in standard deviations."
    headings = ["Method", "Nominal coverage", "Actual coverage", "Below", "Above", "Mean width"]
    return Table("How good its intervals are", explanation, headings, rows)


def _targets(subject: Subject) -> Table:
    names = subject.trained.settings.target_names
    y, shown = subject.rows.y, subject.ranked_targets[:_MOST_TARGETS]
    columns = {
        "Target": [names[at] for at in shown],
        "Rows": [f"{count:,}" for count in (~np.isnan(y[:, shown])).sum(axis=0)],
    }
    for name in ("r2", "rmse", "mae"):
        columns[heading(name)] = [
            figure(subject.target_metrics[at].get(name, np.nan)) for at in shown
        ]
    if nominal := subject.usual_coverage:
        found = _coverage(subject, interval_methods(subject.model)[0], nominal)
        columns[f"Inside the {nominal:.0%} interval"] = list(map(percentage, found.inside[shown]))
        columns["Its mean width"] = list(map(figure, found.width[shown]))
    explanation = "Each is judged on the rows that have it, and the worst predicted comes first."
    return Table.of("Target by target", explanation + _sample(len(shown), len(names)), columns)


def _coverage(subject: Subject, method: str, nominal: float) -> Coverage:
    bounds = interval_bounds(subject.model, subject.X, method, nominal, subject.offset)
    return measure_coverage(subject.rows.y, bounds, subject.rows.weights)
