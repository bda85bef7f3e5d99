"""The tables that follow the metrics: of each target, and of the intervals."""

import numpy as np

from stagewise.diagnostics.intervals import (
    Coverage,
    attainable,
    interval_bounds,
    interval_methods,
    measure_coverage,
)
from stagewise.report.subject import Subject
from stagewise.report.tables import Table, figure, percentage

_MOST_TARGETS = 60
_COVERAGES = (0.5, 0.8, 0.9, 0.95)
_TARGET_METRICS = {
    "regression": ("r2", "rmse", "mae"),
    "classification": ("roc_auc", "log_loss", "accuracy"),
}


def summary_tables(subject: Subject) -> list[Table]:
    tables = []
    if interval_methods(subject.model):
        tables.append(_intervals(subject))
    if subject.trained.settings.target_names:
        tables.append(_targets(subject))
    return tables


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
    names, task = subject.trained.settings.target_names, subject.trained.objective.task
    y, shown = subject.rows.y, subject.ranked_targets[:_MOST_TARGETS]
    columns = {
        "Target": [names[at] for at in shown],
        "Rows": [f"{count:,}" for count in (~np.isnan(y[:, shown])).sum(axis=0)],
    }
    if task == "classification":
        columns["Rows with a 1"] = [f"{count:,}" for count in (y[:, shown] == 1).sum(axis=0)]
    for name in _TARGET_METRICS[task]:
        columns[name] = [figure(subject.target_metrics[at].get(name, np.nan)) for at in shown]
    if nominal := subject.usual_coverage:
        found = _coverage(subject, interval_methods(subject.model)[0], nominal)
        columns[f"Inside the {nominal:.0%} interval"] = list(map(percentage, found.inside[shown]))
        columns["Its mean width"] = list(map(figure, found.width[shown]))
    explanation = "Each is judged on the rows that have it, and the worst predicted comes first."
    if len(shown) < len(names):
        explanation += f" These are {len(shown):,} of the {len(names):,}."
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Table("Target by target", explanation, list(columns), rows)


def _coverage(subject: Subject, method: str, nominal: float) -> Coverage:
    bounds = interval_bounds(subject.model, subject.X, method, nominal, subject.offset)
    return measure_coverage(subject.rows.y, bounds, subject.rows.weights)
