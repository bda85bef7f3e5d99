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

from stagewise.diagnostics.metrics import class_position
from stagewise.diagnostics.targets import target_position
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array

CHANCE: dict[str, Any] = {"color": "gray", "linestyle": ":"}  # the style of a line to compare with
_BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": 2}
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
    place = {"loc": where} if where != "below" else _BELOW
    ax.legend(handles, labels, fontsize="small", edgecolor="none", handletextpad=0.4, **place)


def space_for_numbers(ax: Axes) -> None:
    """Matplotlib's ticks on the x-axis run together where they have five or six digits."""
    ax.locator_params(axis="x", nbins=5)


def in_percent(*sides: Axis) -> None:
    for axis in sides:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))


def literal(value: Any, most: int = 32) -> str:
    """The user's text on one short line, which Matplotlib will not read as mathematics."""
    return shortened(value, most).replace("$", r"\$")


def wrapped(value: Any, width: int, most_lines: int) -> str:
    """Like `literal`, on a few lines. What does not fit is cut from the end, but for a bound."""
    text = re.sub("([≤>]) ", "\\1\xa0", _one_line(value))  # a sign stays with its bound
    lines = textwrap.wrap(text, _characters_in(width, text), break_on_hyphens=False)
    bound = re.search(" [≤>]\xa0.{1,24}$", text)
    cut = f" …{bound[0] if bound else ''}" if len(lines) > most_lines else ""
    return ("\n".join(lines[:most_lines]) + cut).replace("\xa0", " ").replace("$", r"\$")


def shortened(value: Any, width: int) -> str:
    text = _one_line(value)
    most = _characters_in(width, text)
    return f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}" if len(text) > most else text


def _one_line(value: Any) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in str(value)).split())


def _characters_in(width: int, text: str) -> int:
    """Those of East Asian scripts are twice as wide as others."""
    own = sum(2 if east_asian_width(each) in "WF" else 1 for each in text)
    return width * len(text) // own if own else width


def require_task(model: Any, task: str) -> None:
    if (own := fitted_model(model).objective.task) != task:
        raise ValueError(
            f"This plot needs {_MODELS[task]}. For {_MODELS[own]}, see plot.{_USUAL_PLOTS[own]}."
        )


def chosen_output(model: Any, positive: Any, target: Any) -> int | None:
    """The position of the class, or of the one of several targets, that the arguments name."""
    of_class, of_target = class_position(model, positive), target_position(model, target)
    return of_target if of_class is None else of_class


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
