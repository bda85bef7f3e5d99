"""One tree, drawn from left to right."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.explain.dump import Node, tree_nodes
from stagewise.plot.canvas import axes, literal, score_labels


def tree(model: Any, index: int = 0, max_depth: int = 3, *, ax: Axes | None = None) -> Axes:
    """The top levels of a tree. Rows that meet a condition take the upper branch.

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
    >>> plot.tree(model).texts[-1].get_text()
    'x0 ≤ 1.5'
    """
    trained = fitted_model(model)
    forest = trained.forest("plot.tree")
    if not 0 <= index < forest.n_trees:
        raise ValueError(f"index must be below the model's {forest.n_trees} tree(s); got {index}.")
    nodes = tree_nodes(trained.fitted, forest, index)
    tips = [
        node
        for node in nodes
        if node.depth == max_depth or (node.depth < max_depth and node.left is None)
    ]
    heights = {node.node: -float(place) for place, node in enumerate(tips)}
    depth = max(node.depth for node in tips)
    ax = axes(ax, (2.6 * (depth + 1), max(0.6 * len(tips), 2)))
    for node in reversed([node for node in nodes if node.depth <= max_depth]):
        inner = node.left is not None and node.right is not None and node.depth < max_depth
        if node.left is not None and node.right is not None and inner:
            heights[node.node] = (heights[node.left] + heights[node.right]) / 2
            for child, answer, missing in (
                (node.left, "yes", node.missing_left),
                (node.right, "no", not node.missing_left),
            ):
                ax.plot(
                    [node.depth, node.depth, node.depth + 1],
                    [heights[node.node], heights[child], heights[child]],
                    color="gray",
                    linewidth=0.8,
                )
                ax.text(
                    node.depth + 0.03,
                    heights[child],
                    f"{answer}, missing" if missing else answer,
                    fontsize=7,
                    va="bottom" if answer == "yes" else "top",
                    color="dimgray",
                )
        box = {
            "boxstyle": "round",
            "facecolor": "#e8f0f8" if node.condition else "#f3f3ee",
            "edgecolor": "silver",
        }
        ax.text(
            node.depth,
            heights[node.node],
            _caption(node, trained, inner),
            ha="center",
            va="center",
            fontsize=8,
            bbox=box,
        )
    ax.set(xlim=(-0.5, depth + 0.5), ylim=(0.4 - len(tips), 0.6))
    ax.set_axis_off()
    return ax


def _caption(node: Node, trained: FittedModel, inner: bool) -> str:
    if node.value is None:
        condition = textwrap.fill(literal(node.condition, 78), 26)
        return condition if inner else f"{condition} …"
    values = np.atleast_1d(node.value).tolist()
    return f"{_leaf_in_words(values, node.tree, trained)}\nweight {node.cover:,.0f}"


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
