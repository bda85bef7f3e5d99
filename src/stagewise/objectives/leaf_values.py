"""From a leaf's sums to its value."""

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import scalar_log
from stagewise.runtime.tasks import Task
from stagewise.tree.grown import GrownTree
from stagewise.tree.splitting import soft_threshold

_LEAST_RATIO = 1e-12  # a leaf of zero counts would otherwise step to -∞


@Task
def apply_l1(_: int, worker: int, tree: GrownTree, l1: float) -> None:
    """Put T(G) in place of each leaf's G, before its value is found."""
    for leaf in range(tree.n_leaves[0]):
        for k in range(tree.values.shape[1]):
            tree.gradients[leaf, k] = soft_threshold(tree.gradients[leaf, k], l1)


@Task
def newton_steps(_: int, worker: int, tree: GrownTree, l2: Array) -> None:
    """γ⁺ = -G / (H + λ), which for squared error is the exact minimiser. `l2` is by score."""
    for leaf in range(tree.n_leaves[0]):
        for k in range(tree.values.shape[1]):
            tree.values[leaf, k] = 0.0 - tree.gradients[leaf, k] / (tree.hessians[leaf, k] + l2[k])


@Task
def log_ratios(_: int, worker: int, tree: GrownTree, l2: float, power: float) -> None:
    """The minimiser of Tweedie loss, ln(A / B), with A = Σ y·μ^(1-p) and B = Σ μ^(2-p).

    The sums at hand are G = B - A and H = (p-1) A + (2-p) B.
    """
    for leaf in range(tree.n_leaves[0]):
        gradient, hessian = tree.gradients[leaf, 0], tree.hessians[leaf, 0] + l2
        above = max(hessian - (2 - power) * gradient, _LEAST_RATIO * hessian)
        below = max(hessian + (power - 1) * gradient, _LEAST_RATIO * hessian)
        tree.values[leaf, 0] = scalar_log(above / below)


@Task
def shrink(
    _: int, worker: int, tree: GrownTree, limit: float, centred: bool, factors: Array
) -> None:
    """Clip each step, centre a leaf's steps if they are for classes, and scale them."""
    for leaf in range(tree.n_leaves[0]):
        steps, mean = tree.values[leaf], 0.0
        for k in range(len(steps)):
            steps[k] = min(max(steps[k], -limit), limit)
            mean += steps[k] / len(steps) if centred else 0.0
        for k in range(len(steps)):
            steps[k] = factors[k] * (steps[k] - mean)


@Task
def make_monotonic(_: int, worker: int, tree: GrownTree, directions: Array) -> None:
    """From the root down, keep the leaves on each side of a constrained split on that side of the
    midpoint between the two sides' means."""
    values = tree.values[:, 0]
    for index in range(tree.n_leaves[0] - 1):
        split, direction = tree.splits[index], directions[tree.routes[index].column]
        if not direction:
            continue
        midpoint, low, high = 0.0, np.inf, -np.inf
        for first, stop in ((split.first, split.middle), (split.middle, split.stop)):
            total = weight = 0.0
            for leaf in range(first, stop):
                total += values[leaf] * tree.covers[leaf]
                weight += tree.covers[leaf]
                low, high = min(low, values[leaf]), max(high, values[leaf])
            midpoint += total / weight / 2
        midpoint = min(max(midpoint, low), high)  # rounding must not undo an ancestor's bound
        for leaf in range(split.first, split.stop):
            below = (leaf < split.middle) == (direction > 0)
            values[leaf] = min(values[leaf], midpoint) if below else max(values[leaf], midpoint)
