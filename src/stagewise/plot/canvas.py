"""What all plots share."""

from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes

from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array

_MODELS = {
    "regression": "a regressor",
    "classification": "a classifier",
    "ranking": "a ranker",
    "survival": "a survival model",
}
_USUAL_PLOTS = {
    "regression": "predicted_against_actual",
    "classification": "calibration",
    "ranking": "ndcg_by_cutoff",
    "survival": "survival_curves",
}


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(value: Any, most: int = 32) -> str:
    """The user's text on one short line, which Matplotlib will not read as mathematics."""
    text = " ".join("".join(each if each.isprintable() else " " for each in str(value)).split())
    width = sum(2 if east_asian_width(each) in "WF" else 1 for each in text)
    most = most * len(text) // (width or 1)
    if len(text) > most:
        text = f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
    return text.replace("$", r"\$")


def require_task(model: Any, task: str) -> None:
    if (own := fitted_model(model).objective.task) != task:
        raise ValueError(
            f"This plot needs {_MODELS[task]}. For {_MODELS[own]}, see plot.{_USUAL_PLOTS[own]}."
        )


def title_of_target(model: Any, position: int | None) -> str:
    """Empty, unless it is one of several."""
    names = fitted_model(model).settings.target_names
    return literal(names[position]) if names and position is not None else ""


def evenly(values: Array, most: int) -> Array:
    """At most so many of them, evenly spaced from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def score_labels(trained: FittedModel) -> Sequence[str]:
    """Of the scores that are not classes, if there are several. The user's own stay as they are."""
    own = [name.replace("_", " ") for name in trained.objective.score_names]
    return trained.settings.target_names or own
