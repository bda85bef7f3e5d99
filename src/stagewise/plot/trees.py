"""One tree, drawn from left to right."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise.data.fields import level_in_words
from stagewise.data.schema import Schema
from stagewise.diagnostics.wording import figure
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.explain.conditions import among
from stagewise.explain.dump import Node, tree_nodes
from stagewise.plot.canvas import axes, literal, score_labels, wrapped

_LINE_WIDTH, _MOST_LINES = 34, 3
_VALUES_AT, _VALUES_WIDTH = 0.52, 0.55  # from the middle of a box, in levels
_BOX = {"boxstyle": "round", "facecolor": "#e8f0f8", "edgecolor": "silver"}


def tree(model: Any, index: int = 0, max_depth: int = 3, *, ax: Axes | None = None) -> Axes:
    """The top levels of a tree. Each box says what holds for the rows that reach it.

    Parameters
    ----------
    model : fitted estimator
    index : int, default=0
        Which tree, counted from 0 as in `dump_trees`.
    max_depth : int, default=3
        The most levels of splits to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, plot
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> "x0 > 1.5" in [each.get_text() for each in plot.tree(model).texts]
    True
    """
    trained = fitted_model(model)
    forest = trained.forest("plot.tree")
    if not 0 <= index < forest.n_trees:
        raise ValueError(f"index must be below the model's {forest.n_trees} tree(s); got {index}.")
    if max_depth < 1:
        raise ValueError(f"max_depth must be at least 1; got {max_depth}.")
    nodes = tree_nodes(trained.fitted, forest, index)
    shown = [node for node in nodes if node.depth <= max_depth]
    tips = [node for node in shown if node.depth == max_depth or node.left is None]
    heights = {node.node: -float(place) for place, node in enumerate(tips)}
    depth, boxes = max(node.depth for node in tips), _boxes(shown, trained.fitted.schema)
    ax = axes(ax, (2.6 * (depth + 1), max(0.6 * len(tips), 2)))
    for node in reversed(shown):  # so that children come before their parent
        if node.left is None or node.right is None or node.depth == max_depth:
            x, y = node.depth + _VALUES_AT, heights[node.node]
            ax.plot([node.depth, x - 0.02], [y, y], color="gray", linewidth=0.8)
            ax.text(x, y, _outcome(node, trained), va="center", fontsize=8)
            continue
        heights[node.node] = (heights[node.left] + heights[node.right]) / 2
        for child in (node.left, node.right):
            fork, y = node.depth + 0.5, heights[child]
            xs = [node.depth or fork - 0.1, fork, fork, node.depth + 1]
            ax.plot(xs, [heights[node.node]] * 2 + [y] * 2, color="gray", linewidth=0.8)
            ax.text(
                node.depth + 1, y, boxes[child], ha="center", va="center", fontsize=8, bbox=_BOX
            )
    ax.text(
        0.4 if depth else 0, heights[0], "all rows", ha="right", va="center", fontsize=8, bbox=_BOX
    )
    ax.set(
        xlim=(0.15 if depth else -0.3, depth + _VALUES_AT + _VALUES_WIDTH),
        ylim=(0.4 - len(tips), 0.6),
    )
    ax.set_axis_off()
    return ax


def _boxes(nodes: list[Node], schema: Schema) -> dict[int, str]:
    """By node: what holds for its rows. Levels and gaps that cannot reach it go unmentioned."""
    boxes: dict[int, str] = {}
    reach: dict[int, dict[str, list[str | None]]] = {0: {}}  # by node and feature. None is a gap
    for node in nodes:
        if node.left is None or node.right is None:
            continue
        name, gaps = str(node.feature), "missing"
        levels: tuple[str, ...] = ()
        if node.categories is not None:
            field = schema.fields[list(schema.labels).index(name)]
            levels, gaps = field.levels, level_in_words(field, np.nan)
        here = reach[node.node].get(name, [*levels, None])
        go_left = {*(node.categories or ()), *[None] * bool(node.missing_left)}
        sides = [[each for each in here if (each in go_left) == left] for left in (True, False)]
        left, right = ([each for each in side if each is not None] for side in sides)
        texts = [str(node.condition), str(node.right_condition)]
        if left and right and not texts[0].startswith(f"{name} ≤"):
            texts = [among(name, left, right), among(name, right, left)]
        for child, side, text in zip((node.left, node.right), sides, texts, strict=True):
            reach[child] = reach[node.node] | {name: side}
            boxes[child] = wrapped(text, _LINE_WIDTH, _MOST_LINES)
            if None in side and not text.endswith(f" is {gaps}"):
                boxes[child] += f"\n(also if {gaps})"
    return boxes


def _outcome(node: Node, trained: FittedModel) -> str:
    weight = f"weight {figure(node.cover)}"
    if node.value is None:
        return f"more splits …\n{weight}"
    return f"{_leaf_in_words(np.atleast_1d(node.value).tolist(), node.tree, trained)}\n{weight}"


def _leaf_in_words(values: list[float], tree: int, trained: FittedModel) -> str:
    """Of several classes, the one that gains most. Of several targets, the one that moves most."""
    objective, classes = trained.objective, trained.fitted.classes
    names = score_labels(trained)
    if len(values) == 1 and len(names) > 1:  # each score has its own trees
        return f"{literal(names[tree % len(names)], 20)} {values[0]:+.3g}"
    if trained.settings.target_names:
        most = int(np.argmax(np.abs(values) / (objective.units or 1)))
        return f"{literal(names[most], 16)} {values[most]:+.3g}, …"
    if len(values) > 1 and len(classes):
        best = int(np.argmax(values))
        return f"{literal(classes[best], 20)} {values[best]:+.3g}"
    return ", ".join(f"{each:+.3g}" for each in values[:4])
