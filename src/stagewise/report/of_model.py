"""The pictures of what a model learnt, each with what to look for in it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from stagewise import plot
from stagewise.diagnostics import error_bounds
from stagewise.model.forest import Forest
from stagewise.plot.trees import tree_size
from stagewise.report.drawing import SIZE, Picture, picture
from stagewise.report.subject import Subject

_COLUMNS, _EFFECTS = 12, 4


def pictures_of_model(subject: Subject) -> list[Picture]:
    return [*_of_columns(subject), *_of_the_first_tree(subject)]


def pictures_of_training(subject: Subject) -> Iterator[Picture]:
    model, fitted = subject.model, subject.trained.fitted
    yield picture(
        "How training went",
        "Each round adds trees that correct the earlier ones. The validation loss, if any, is on "
        "rows that those trees never saw.",
        partial(plot.learning_curves, model),
    )
    if "training_error" in fitted.result.records:
        yield _of_bounds(model)


def _of_bounds(model: Any) -> Picture:
    bounds, draw = error_bounds(model), partial(plot.error_bounds, model)
    if bounds.product_bound is None:
        explanation = "The share of the training weight that is wrong. Theory gives no bound on it."
        return picture("The training error", explanation, draw)
    explanation = "Theory promises that the training error stays below each bound."
    if bounds.vacuous.any():
        explanation += " Where one is above 1, that says nothing."
    return picture("The training error and its guarantees", explanation, draw)


def _of_columns(subject: Subject) -> Iterator[Picture]:
    model, fitted = subject.model, subject.trained.fitted
    if subject.importances.any():
        yield picture(
            "Which columns matter",
            "Each column's share of all that the trees learnt. It shows use, not cause.",
            partial(plot.importances, model, _COLUMNS),
            size=_size_for_columns(subject),
        )
        if isinstance(fitted.result.model, Forest):
            yield _of_shap_values(subject)
    explanation = (
        "The average prediction if every row had this value, with the other columns left as they "
        "are."
    )
    if fitted.result.settings.target_names:
        explanation += " It shows the targets that change most."
    for column in subject.strongest_columns(_EFFECTS).tolist():
        if subject.importances[column] and column not in fitted.schema.embeddings:
            feature = fitted.schema.reference(column)
            yield picture(
                "The effect of one column",
                explanation,
                partial(
                    plot.effect,
                    model,
                    subject.X,
                    feature,
                    positive=subject.positive_label,
                    offset=subject.offset,
                ),
            )


def _of_shap_values(subject: Subject) -> Picture:
    explanation = (
        "Each dot is one of a sample of rows, at the amount by which the column moved its score. A "
        "category names the levels that move it furthest each way."
    )
    if subject.trained.settings.target_names or (
        subject.trained.objective.n_classes and subject.positive is None
    ):
        explanation = "How far each column moves each score, either way, in a sample of the rows."
    draw = partial(
        plot.shap_summary, subject.model, subject.X, _COLUMNS, positive=subject.positive_label
    )
    return picture(
        "How the columns move the predictions", explanation, draw, _size_for_columns(subject)
    )


def _size_for_columns(subject: Subject) -> tuple[float, float]:
    return SIZE[0], max(1.0 + 0.36 * min(int(np.count_nonzero(subject.importances)), _COLUMNS), 2.6)


def _of_the_first_tree(subject: Subject) -> Iterator[Picture]:
    forest, settings = subject.trained.fitted.result.model, subject.trained.settings
    if not (isinstance(forest, Forest) and forest.n_trees):
        return
    explanation = (
        "From the left, a row follows the boxes that are true of it, and its score changes by the "
        "amount where it ends. Up to three levels are shown."
    )
    if settings.n_classes == 2:
        explanation += f" A higher score favours “{subject.model.classes_[1]}”."
    if settings.target_names and settings.width > 1:
        explanation += " A leaf moves every target, and names the one that it moves most."
    yield picture(
        "The first tree", explanation, partial(plot.tree, subject.model), tree_size(subject.model)
    )
