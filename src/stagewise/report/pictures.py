"""The pictures that suit a model, each with what a reader should look for in it."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from stagewise import plot
from stagewise.model.forest import Forest
from stagewise.plot.canvas import evenly
from stagewise.report.subject import Subject

_EFFECTS, _PANELS, _PANELS_ACROSS = 4, 6, 3
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stagewise",
    "text.usetex": False,
    "text.parse_math": True,
}
_CALIBRATION = (
    "On the dotted line, things given an 80% chance happen 80% of the time. Below it the model is "
    "too confident."
)
_SCATTER = "Each dot is a row. The closer to the dotted line, the better the prediction."

_Plot = Callable[..., Any]  # a function of `plot`, which lacks only `ax`


class Picture(NamedTuple):
    title: str
    explanation: str
    svg: str  # in base 64
    wide: bool


def draw_pictures(subject: Subject) -> list[Picture]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        parts = (_of_predictions, _of_intervals, _of_training, _of_columns, _of_the_first_tree)
        return [picture for part in parts for picture in part(subject)]


def _of_predictions(subject: Subject) -> Iterator[Picture]:
    task = subject.trained.objective.task
    if subject.trained.settings.target_names:
        yield from _of_several_targets(subject)
    elif task == "classification":
        yield from _of_classes(subject)
    elif task == "ranking":
        yield from _of_queries(subject)
    elif task == "survival":
        yield _draw(
            "Who lasts how long",
            "The rows are grouped by predicted risk. Solid curves are what happened, with 95% "
            "bands, and should lie far apart. The model's dashed curves should follow them.",
            _on_rows(subject, plot.survival_curves),
        )
    else:
        yield _draw(
            "Predicted against actual", _SCATTER, _on_rows(subject, plot.predicted_against_actual)
        )


def _of_classes(subject: Subject) -> Iterator[Picture]:
    yield _draw(
        "What is mistaken for what",
        "Each row is an actual class, and each column a predicted one. Correct predictions lie on "
        "the diagonal.",
        _on_rows(subject, plot.confusion),
        size=(5.6, 4.8),
    )
    yield _draw(
        "Can the probabilities be trusted?",
        _CALIBRATION,
        _on_rows(subject, plot.calibration),
        size=(5.6, 4.8),
    )
    yield _draw(
        "How clear the decisions are",
        "A margin is the true class's lead over the runner-up. Rows left of zero are wrong; more "
        "rounds should push the curve to the right.",
        _on_rows(subject, plot.margins),
    )


def _of_queries(subject: Subject) -> Iterator[Picture]:
    yield _draw(
        "How good the top of the list is",
        "NDCG@k is the gain of a query's first k rows, as a share of the best order's. The further "
        "above a random order, the better.",
        _on_rows(subject, plot.ndcg_by_cutoff, groups=subject.groups),
    )
    yield _draw(
        "How the queries differ",
        "A query at 1 is in its best order. A bar near 0 holds queries that the model fails.",
        _on_rows(subject, plot.ndcg_by_query, groups=subject.groups),
    )


def _of_several_targets(subject: Subject) -> Iterator[Picture]:
    if subject.trained.objective.task == "classification":
        title, explanation = "Can the probabilities be trusted?", _CALIBRATION
        draw = _on_rows(subject, plot.calibration)
    else:
        title, explanation = "Predicted against actual", _SCATTER
        draw = _on_rows(subject, plot.predicted_against_actual)
    n_varying = np.count_nonzero(~np.isnan(subject.merits))
    shown = evenly(subject.ranked_targets[: max(n_varying, _PANELS)], _PANELS)
    is_sample = len(shown) < len(subject.ranked_targets)
    if is_sample:
        explanation += " These targets range from the worst predicted to the best."
    yield _draw_panels(title, explanation, [partial(draw, target=at) for at in shown])
    if is_sample:
        yield _draw("All targets together", "The same, with every known value of each.", draw)


def _of_intervals(subject: Subject) -> Iterator[Picture]:
    if not (nominal := subject.usual_coverage):
        return
    yield _draw(
        "Can the intervals be trusted?",
        "On the dotted line, an 80% interval holds 80% of the rows. Below it the intervals are too "
        "narrow.",
        _on_rows(subject, plot.coverage),
    )
    worst = subject.ranked_targets[0] if subject.trained.settings.target_names else None
    yield _draw(
        "Intervals around the predictions",
        f"Each bar is a row's interval, and each mark its true value. About {1 - nominal:.0%} of "
        "the marks should lie outside.",
        _on_rows(subject, plot.intervals, coverage=nominal, target=worst),
    )


def _of_training(subject: Subject) -> Iterator[Picture]:
    model, fitted = subject.model, subject.trained.fitted
    yield _draw(
        "How training went",
        "Each round adds trees that correct the earlier ones. The validation loss, if any, is on "
        "rows that those trees never saw.",
        partial(plot.learning_curves, model),
    )
    if "training_error" in fitted.result.records:
        yield _draw(
            "The training error and its guarantees",
            "Theory promises that the training error stays below each of the other curves.",
            partial(plot.error_bounds, model),
        )


def _of_columns(subject: Subject) -> Iterator[Picture]:
    model, fitted = subject.model, subject.trained.fitted
    if subject.importances.any():
        yield _draw(
            "Which columns matter",
            "Each column's share of all that the trees learnt. It shows use, not cause.",
            partial(plot.importances, model, 15),
        )
    explanation = (
        "The average prediction if every row had this value, with the other columns left as they "
        "are."
    )
    if fitted.result.settings.target_names:
        explanation += " It shows the targets that change most."
    for column in subject.strongest_columns(_EFFECTS).tolist():
        if subject.importances[column] and column not in fitted.schema.embeddings:
            feature = fitted.schema.reference(column)
            yield _draw(
                "The effect of one column",
                explanation,
                partial(plot.effect, model, subject.X, feature, offset=subject.offset),
            )


def _of_the_first_tree(subject: Subject) -> Iterator[Picture]:
    forest, settings = subject.trained.fitted.result.model, subject.trained.settings
    if not (isinstance(forest, Forest) and forest.n_trees):
        return
    explanation = (
        "A row answers each question in turn, and its score changes by the amount where it ends. "
        "Only the top levels are shown."
    )
    if settings.target_names and settings.width > 1:
        explanation += " A leaf moves every target, and names the one that it moves most."
    yield _draw("The first tree", explanation, partial(plot.tree, subject.model), size=(11.0, 5.0))


def _on_rows(subject: Subject, draw: _Plot, **options: Any) -> _Plot:
    return partial(draw, subject.model, subject.X, subject.y, offset=subject.offset, **options)


def _draw(
    title: str, explanation: str, draw: _Plot, size: tuple[float, float] = (5.6, 3.8)
) -> Picture:
    figure = Figure(figsize=size, layout="constrained")
    draw(ax=figure.subplots())
    return _picture(title, explanation, figure)


def _draw_panels(title: str, explanation: str, draws: list[_Plot]) -> Picture:
    n_down = -(-len(draws) // _PANELS_ACROSS)
    n_across = -(-len(draws) // n_down)
    figure = Figure(figsize=(11.0, 3.2 * n_down), layout="constrained")
    for place, draw in enumerate(draws, 1):
        ax = draw(ax=figure.add_subplot(n_down, n_across, place))
        for dots in ax.collections:  # as shapes, those of all panels would take megabytes
            dots.set_rasterized(True)
    return _picture(title, explanation, figure)


def _picture(title: str, explanation: str, figure: Figure) -> Picture:
    svg = io.BytesIO()
    figure.savefig(
        svg, format="svg", dpi=150, bbox_inches="tight", pad_inches=0.2, metadata={"Date": None}
    )
    encoded = base64.b64encode(svg.getvalue()).decode()
    return Picture(title, explanation, encoded, wide=figure.get_figwidth() > 8)
