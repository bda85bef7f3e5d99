"""One tree, drawn from left to right."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from stagewise.data.fields import level_in_words
from stagewise.data.schema import Schema
from stagewise.diagnostics.wording import figure
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.explain.conditions import among
from stagewise.explain.dump import Node, tree_nodes
from stagewise.plot.canvas import axes, literal, score_labels, shortened, wrapped

_LINE_WIDTH, _MOST_LINES, _NAME_WIDTH = 30, 3, 28  # in characters and lines
_LEVEL_INCHES, _LINE_INCHES = 2.5, 0.14
_VALUES_AT, _VALUES_WIDTH = 0.52, 0.55  # from the middle of a box, in levels
_BOX = {"boxstyle": "round", "facecolor": "#e8f0f8", "edgecolor": "silver"}


class _Layout(NamedTuple):
    nodes: list[Node]  # all the tree's
    tips: list[Node]  # where the picture ends, from the top down
    boxes: dict[int, str]
    size: tuple[float, float]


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
    nodes, tips, boxes, size = _lay_out(trained, index, max_depth)
    shown = [node for node in nodes if node.depth <= max_depth]
    heights = {node.node: -float(place) for place, node in enumerate(tips)}
    ax, depth = axes(ax, size), max(node.depth for node in tips)
    for node in reversed(shown):  # so that children come before their parent
        if node.left is None or node.right is None or node.depth == max_depth:
            x, y = node.depth + _VALUES_AT, heights[node.node]
            ax.plot([node.depth, x - 0.02], [y, y], color="gray", linewidth=0.8)
            ax.text(x, y, _outcome(node, nodes, trained), va="center", fontsize=8)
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


def tree_size(model: Any, index: int = 0, max_depth: int = 3) -> tuple[float, float]:
    """The inches that `tree` needs for its boxes."""
    return _lay_out(fitted_model(model), index, max_depth).size


def _lay_out(trained: FittedModel, index: int, max_depth: int) -> _Layout:
    forest = trained.forest("plot.tree")
    if not 0 <= index < forest.n_trees:
        raise ValueError(f"index must be below the model's {forest.n_trees} tree(s); got {index}.")
    if max_depth < 0:
        raise ValueError(f"max_depth must be at least 0; got {max_depth}.")
    nodes = tree_nodes(trained.fitted, forest, index)
    shown = [node for node in nodes if node.depth <= max_depth]
    tips = [node for node in shown if node.depth == max_depth or node.left is None]
    boxes = _boxes([node for node in shown if node.depth < max_depth], trained.fitted.schema)
    n_lines = max([3, *(each.count("\n") + 1 for each in boxes.values())])
    n_levels = max(node.depth for node in tips) + 1
    size = (_LEVEL_INCHES * n_levels, max((n_lines + 1.3) * _LINE_INCHES * len(tips), 1.8))
    return _Layout(nodes, tips, boxes, size)


def _boxes(nodes: list[Node], schema: Schema) -> dict[int, str]:
    """By node: what holds for its rows. Levels and gaps that cannot reach it go unmentioned."""
    boxes: dict[int, str] = {}
    reach: dict[int, dict[str, list[str | None]]] = {0: {}}  # by node and feature. None is a gap
    long_names = [each for each in schema.names or () if len(each) > _NAME_WIDTH // 2]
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
        named = [each for each in long_names if each in name]
        for child, side, text in zip((node.left, node.right), sides, texts, strict=True):
            reach[child] = reach[node.node] | {name: side}
            for at in named:
                text = text.replace(at, shortened(at, _NAME_WIDTH), 1)
            boxes[child] = wrapped(text, _LINE_WIDTH, _MOST_LINES)
            if None in side and not text.endswith(f" is {gaps}"):
                boxes[child] += f"\n(also if {gaps})"
    return boxes


def _outcome(node: Node, nodes: list[Node], trained: FittedModel) -> str:
    """Where the picture cuts a branch off, the mean of its leaves."""
    below = itertools.takewhile(lambda each: each.depth > node.depth, nodes[node.node + 1 :])
    leaves = [each for each in (node, *below) if each.value is not None]
    values = np.array([each.value for each in leaves]).reshape(len(leaves), -1)
    mean = np.average(
        values, axis=0, weights=[each.cover for each in leaves] if node.cover else None
    )
    pooled = [f"mean of {len(leaves):,} leaves"] if len(leaves) > 1 else []
    lines = [_leaf_in_words(mean.tolist(), node.tree, trained), *pooled]
    return "\n".join([*lines, f"weight {figure(node.cover)}"])


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 100 <= abs(value) < 1e9 else f"{value:+.3g}"


def _leaf_in_words(values: list[float], tree: int, trained: FittedModel) -> str:
    """Of several classes, the one that gains most. Of several targets, the one that moves most."""
    objective, classes = trained.objective, trained.fitted.classes
    names = score_labels(trained)
    if len(values) == 1 and len(names) > 1:  # each score has its own trees
        return f"{literal(names[tree % len(names)], 20)} {_signed(values[0])}"
    if trained.settings.target_names:
        most = int(np.argmax(np.abs(values) / (objective.units or 1)))
        return f"{literal(names[most], 16)} {_signed(values[most])}, …"
    if len(values) > 1 and len(classes):
        best = int(np.argmax(values))
        return f"{literal(classes[best], 20)} {_signed(values[best])}"
    return ", ".join(map(_signed, values[:4]))
