"""The pictures of predictions against the truth, each with what to look for in it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from stagewise import plot
from stagewise.objectives.normal import Normal
from stagewise.objectives.regression import Quantile, SquaredError
from stagewise.plot.canvas import evenly
from stagewise.report.drawing import SIZE, Picture, Plot, panels, picture
from stagewise.report.subject import Subject

_PANELS = 6
_CALIBRATION = (
    "On the dotted line, things given an 80% chance happen 80% of the time. Below it they happen "
    "less often than the model says."
)
_SCATTER = "Each dot is a row. The closer to the dotted line, the better the prediction."
_CURVES = (
    (
        "The ROC curve",
        "As the threshold falls, more positives are found and more negatives are flagged. The "
        "nearer the top left corner, the better; the dotted line is chance.",
        plot.roc_curve,
    ),
    (
        "Precision against recall",
        "Finding more of the positives makes more of the flags wrong. For a rare class, this says "
        "more than the ROC curve does.",
        plot.precision_recall_curve,
    ),
    (
        "Lift",
        "How many times commoner the positives are among the flagged rows than among all rows. The "
        "dotted line is a random choice.",
        plot.lift_curve,
    ),
)


def pictures_of_predictions(subject: Subject) -> list[Picture]:
    return [*_of_the_task(subject), *_of_intervals(subject)]


def _of_the_task(subject: Subject) -> Iterator[Picture]:
    task = subject.trained.objective.task
    if subject.trained.settings.target_names:
        yield from _of_several_targets(subject)
    elif task == "classification":
        yield from _of_classes(subject)
    elif task == "ranking":
        yield from _of_queries(subject)
    elif task == "survival":
        yield picture(
            "Who lasts how long",
            "The rows are grouped by predicted risk. Solid curves are what happened, with 95% "
            "bands, and should lie far apart. The model's dashed curves should follow them.",
            _weighted(subject, plot.survival_curves),
        )
    else:
        yield from _of_numbers(subject)


def _of_numbers(subject: Subject) -> Iterator[Picture]:
    objective, rows = subject.trained.objective, subject.rows
    if objective.log_link:
        yield _of_deciles(subject, "Are the rates right?")
        if rows.y @ rows.counts:
            yield picture(
                "How well it sorts the risks",
                "The further this Lorenz curve sags below the diagonal, the more of the total lies "
                "in the rows that the model rates highest.",
                _weighted(subject, plot.lorenz_curve),
            )
        return
    explanation = _SCATTER
    if isinstance(objective, Quantile):
        share = np.atleast_1d(objective.value)[objective.n_scores // 2]
        explanation = (
            f"Each dot is a row, at its predicted quantile {share}. So {100 * share:g}% of the "
            "dots should lie below the dotted line, all along it."
        )
    if rows.weights is not None:
        explanation += " A dot's area is its weight."
    yield picture(
        "Predicted against actual", explanation, _weighted(subject, plot.predicted_against_actual)
    )
    if isinstance(objective, SquaredError | Normal):  # which predict a mean
        yield _of_deciles(subject, "Are the means right?")


def _of_deciles(subject: Subject, title: str) -> Picture:
    return picture(
        title,
        "The bars are what happened in each decile. They should rise, and the model's line should "
        "follow them.",
        _weighted(subject, plot.actual_against_expected),
    )


def _of_thresholds(subject: Subject) -> Iterator[Picture]:
    has_curve = ~np.isnan(subject.merits)
    if not (has_curve.any() if subject.positive is None else has_curve[subject.positive]):
        return
    size = (SIZE[0], 4.4) if subject.positive is None else SIZE
    several = " The curves range from the worst predicted to the best."
    for title, explanation, draw in _CURVES:
        explanation += several if subject.positive is None else ""
        yield picture(
            title, explanation, _weighted(subject, draw, positive=subject.positive_label), size
        )


def _of_classes(subject: Subject) -> Iterator[Picture]:
    yield from _of_thresholds(subject)
    yield picture(
        "Can the probabilities be trusted?",
        _CALIBRATION,
        _weighted(subject, plot.calibration, positive=subject.positive_label),
    )
    yield picture(
        "What is mistaken for what",
        "Each row is an actual class, and each column a predicted one. Correct predictions lie on "
        "the diagonal.",
        _weighted(subject, plot.confusion),
        size=(5.2, 3.6 if subject.trained.objective.n_classes < 6 else 4.8),
    )
    yield picture(
        "How clear the decisions are",
        "A margin is the true class's lead over the runner-up. Rows left of zero are wrong; more "
        "rounds should push the curve to the right.",
        _weighted(subject, plot.margins),
    )


def _of_queries(subject: Subject) -> Iterator[Picture]:
    yield picture(
        "How good the top of the list is",
        "NDCG@k is the gain of a query's first k rows, as a share of the best order's. The further "
        "above a random order, the better.",
        _weighted(subject, plot.ndcg_by_cutoff, groups=subject.groups),
    )
    yield picture(
        "How the queries differ",
        "A query at 1 is in its best order. A bar near 0 holds queries that the model fails.",
        _weighted(subject, plot.ndcg_by_query, groups=subject.groups),
    )


def _of_several_targets(subject: Subject) -> Iterator[Picture]:
    if subject.trained.objective.task == "classification":
        title, explanation = "Can the probabilities be trusted?", _CALIBRATION
        draw = _weighted(subject, plot.calibration)
        yield from _of_thresholds(subject)
    else:
        title, explanation = "Predicted against actual", _SCATTER
        draw = _weighted(subject, plot.predicted_against_actual)
    n_varying = np.count_nonzero(~np.isnan(subject.merits))
    shown = evenly(subject.ranked_targets[: max(n_varying, _PANELS)], _PANELS)
    is_sample = len(shown) < len(subject.ranked_targets)
    together = f"{explanation} Every known value of each target counts."
    if is_sample:
        explanation += " These targets range from the worst predicted to the best."
    yield panels(title, explanation, [partial(draw, target=at) for at in shown])
    if is_sample:
        yield picture("All targets together", together, draw)


def _of_intervals(subject: Subject) -> Iterator[Picture]:
    if not (nominal := subject.usual_coverage):
        return
    yield picture(
        "Can the intervals be trusted?",
        "On the dotted line, an 80% interval holds 80% of the rows. Below it the intervals are too "
        "narrow.",
        _weighted(subject, plot.coverage),
    )
    worst = subject.ranked_targets[0] if subject.trained.settings.target_names else None
    yield picture(
        "Intervals around the predictions",
        f"Each bar is a row's interval, and each mark its true value. About {1 - nominal:.0%} of "
        "the marks should lie outside.",
        _on_rows(subject, plot.intervals, coverage=nominal, target=worst),
    )


def _on_rows(subject: Subject, draw: Plot, **options: Any) -> Plot:
    return partial(draw, subject.model, subject.X, subject.y, offset=subject.offset, **options)


def _weighted(subject: Subject, draw: Plot, **options: Any) -> Plot:
    return _on_rows(subject, draw, sample_weight=subject.rows.weights, **options)
