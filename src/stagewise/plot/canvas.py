"""What all plots share."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array

CHANCE: dict[str, Any] = {"color": "gray", "linestyle": ":"}  # the style of a line to compare with
_MOST_POINTS = 600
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


def legend(ax: Axes, where: Any = "best") -> None:
    """Of all that is labelled. Matplotlib by itself would hide a label such as "_a"."""
    drawn: list[Any] = [*ax.containers, *ax.lines]
    handles = [each for each in drawn if not str(each.get_label()).startswith("_child")]
    labels = [f" {each.get_label()}" for each in handles]
    ax.legend(handles, labels, loc=where, fontsize="small", edgecolor="none", handletextpad=0.4)


def in_percent(*sides: Axis) -> None:
    for axis in sides:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))


def literal(value: Any, most: int = 32) -> str:
    """The user's text on one short line, which Matplotlib will not read as mathematics."""
    return _shortened(value, most).replace("$", r"\$")


def wrapped(value: Any, width: int, most_lines: int) -> str:
    """Like `literal`, on a few lines."""
    text = _shortened(value, (width - 4) * most_lines)  # lines are seldom full
    joined = re.sub("([≤>]) ", "\\1\xa0", text)  # a sign stays with its bound
    lines = textwrap.fill(joined, _characters_in(width, text), break_on_hyphens=False)
    return lines.replace("\xa0", " ").replace("$", r"\$")


def _shortened(value: Any, width: int) -> str:
    text = " ".join("".join(each if each.isprintable() else " " for each in str(value)).split())
    most = _characters_in(width, text)
    return f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}" if len(text) > most else text


def _characters_in(width: int, text: str) -> int:
    """Those of East Asian scripts are twice as wide as others."""
    own = sum(2 if east_asian_width(each) in "WF" else 1 for each in text)
    return width * len(text) // own if own else width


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


def thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Enough of a curve's points to draw it, evenly spaced along its length."""
    if len(x) <= _MOST_POINTS:
        return x, y
    lengths = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    after = np.searchsorted(lengths, np.linspace(0, lengths[-1], _MOST_POINTS))
    kept = np.unique(np.r_[after, np.maximum(after - 1, 0)])  # both ends of a long step
    return x[kept], y[kept]


def score_labels(trained: FittedModel) -> Sequence[str]:
    """Of the scores that are not classes, if there are several. The user's own stay as they are."""
    own = [name.replace("_", " ") for name in trained.objective.score_names]
    return trained.settings.target_names or own
