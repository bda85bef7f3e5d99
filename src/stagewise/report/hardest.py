"""The tables of the rows, and of a ranker's queries, on which the model does worst."""

import numpy as np

from stagewise.data.cells import as_array
from stagewise.diagnostics import hardest_rows
from stagewise.diagnostics.queries import ranks_in_query
from stagewise.diagnostics.wording import figure, percentage
from stagewise.objectives.ndcg import Queries
from stagewise.objectives.normal import Normal
from stagewise.report.keys import keys_of_rows
from stagewise.report.subject import Subject
from stagewise.report.tables import Table, cell, heading, number
from stagewise.runtime.arrays import Array

_ROWS, _QUERIES, _COLUMNS = 15, 10, 5

_Columns = dict[str, list[str]]  # by heading, a cell for each row shown


def hardest_tables(subject: Subject) -> list[Table]:
    if subject.trained.objective.task == "ranking":
        return [_worst_queries(subject), _hardest_rows(subject)]
    return [_hardest_rows(subject)]


def _worst_queries(subject: Subject) -> Table:
    y, scores, weights, _ = subject.rows
    queries, cutoff = Queries(y, weights), subject.trained.objective.value
    (own,), (random,) = queries.ndcgs(scores[:, 0], [cutoff]), queries.random_ndcgs([cutoff])
    worst = np.argsort(own, kind="stable")[: min(_QUERIES, np.count_nonzero(queries.shares))]
    ranks, names = ranks_in_query(y[:, 1], scores[:, 0]), as_array(subject.groups)
    cells = []
    for query in worst:
        rows = queries.rows[queries.starts[query] : queries.starts[query + 1]]
        grades = y[rows, 0]
        counts = (len(rows), np.count_nonzero(grades), ranks[rows[grades == grades.max()]].min())
        ndcgs = (f"{own[query]:.3f}", f"{random[query]:.3f}")
        cells.append([str(names[rows[0]]), *ndcgs, *(f"{count:,}" for count in counts)])
    return Table(
        "The worst queries",
        "Of the queries that have a relevant row, these are furthest from their best order.",
        [
            "Query",
            f"NDCG@{cutoff}",
            "Of a random order",
            "Rows",
            "Relevant rows",
            "Rank of the most relevant",
        ],
        cells,
    )


def _hardest_rows(subject: Subject) -> Table:
    trained, columns = subject.trained, subject.strongest_columns(_COLUMNS)
    columns = columns[subject.importances[columns] > 0] if subject.importances.any() else columns
    rows = hardest_rows(
        subject.model, subject.X, subject.y, groups=subject.groups, offset=subject.offset
    )
    rows = rows[subject.rows.counts[rows] > 0][:_ROWS]
    schema, outcomes = trained.fitted.schema, _outcomes(subject, rows)
    values = trained.columns_of(subject.X).take(rows).block(columns, slice(None))
    keys = keys_of_rows(subject, rows)
    cells = [*keys.values(), *outcomes.values()]
    for column, own in zip(columns, values, strict=True):
        cells.append([cell(value, schema.fields[column]) for value in own])
    return Table(
        "The hardest rows",
        "The model disagrees most with these rows, so they are the first to check for a wrong "
        f"label.{' Rows count from 1.' if 'Row' in keys else ''}",
        [*keys, *outcomes, *(schema.labels[at] for at in columns)],
        list(map(list, zip(*cells, strict=True))),
    )


def _outcomes(subject: Subject, rows: Array) -> _Columns:
    """What happened in these rows, and what was predicted."""
    objective = subject.trained.objective
    if objective.task == "ranking":
        return _ranks(subject, rows)
    if objective.task == "survival":
        return _lifetimes(subject, rows)
    if subject.trained.settings.target_names:
        return _worst_targets(subject, rows)
    actual, scores = subject.rows.y[rows], subject.rows.scores[rows]
    if objective.n_classes:
        return _classes(subject, actual, objective.predict(scores))
    predicted = objective.predict(scores).reshape(len(rows), -1).T
    names = objective.score_names if len(predicted) > 1 else ["predicted"]
    columns = {"Actual": list(map(number, actual))}
    columns |= {
        heading(name): list(map(figure, own)) for name, own in zip(names, predicted, strict=True)
    }
    if objective.log_link and subject.rows.offset is not None:
        columns["Exposure"] = list(map(figure, np.exp(subject.rows.offset[rows, 0])))
    if isinstance(objective, Normal):
        columns["Standard deviation"] = list(map(figure, objective.spreads(scores)))
    return columns


def _classes(subject: Subject, actual: Array, chances: Array) -> _Columns:
    names = np.array(list(map(str, subject.model.classes_)), object)
    columns = {"Actual": list(names[actual]), "Predicted": list(names[chances.argmax(axis=1)])}
    if len(names) == 2:
        own = chances[:, subject.positive]
        return columns | {f"Probability of {subject.positive_label}": list(map(percentage, own))}
    return columns | {
        "Probability of actual": list(map(percentage, chances[np.arange(len(actual)), actual])),
        "Of predicted": list(map(percentage, chances.max(axis=1))),
    }


def _ranks(subject: Subject, rows: Array) -> _Columns:
    grades, queries = subject.rows.y.T
    ranks = ranks_in_query(queries, subject.rows.scores[:, 0])
    return {
        "Query": list(map(str, as_array(subject.groups)[rows])),
        "Relevance": list(map(number, grades[rows])),
        "Rank": [f"{ranks[row]:,} of {np.sum(queries == queries[row]):,}" for row in rows],
    }


def _lifetimes(subject: Subject, rows: Array) -> _Columns:
    (times, events), risks = subject.rows.y[rows].T, subject.rows.scores[rows, 0]
    columns = {
        "Time": list(map(number, times)),
        "Outcome": ["event" if event else "censored" for event in events],
        "Risk": list(map(figure, risks)),
    }
    if (curves := subject.trained.fitted.result.curves) is not None:
        chances = curves.survival(risks, times).diagonal()
        columns["Chance of lasting longer"] = list(map(percentage, chances))
    return columns


def _worst_targets(subject: Subject, rows: Array) -> _Columns:
    objective, names = subject.trained.objective, subject.trained.settings.target_names
    actual, predicted = subject.rows.y[rows], objective.predict(subject.rows.scores[rows])
    errors = np.abs(actual - predicted) / (objective.units or 1)
    worst = np.nan_to_num(errors, nan=-1).argmax(axis=1)
    actual, predicted = (each[np.arange(len(rows)), worst] for each in (actual, predicted))
    columns = {
        "Its worst target": [names[at] for at in worst],
        "Actual": ["missing" if np.isnan(value) else number(value) for value in actual],
    }
    if objective.task == "classification":
        return columns | {"Probability of 1": list(map(percentage, predicted))}
    return columns | {"Predicted": list(map(figure, predicted))}
