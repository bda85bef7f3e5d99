"""Gradient boosting: fit trees to a smooth loss's residuals, with Newton steps in the leaves."""

import math

import numpy as np

from stagewise.boosting.derivatives import allocate_derivatives
from stagewise.boosting.losses import SmoothLoss
from stagewise.boosting.rows import Rows
from stagewise.boosting.run import Run
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning
from stagewise.runtime.arrays import aligned_zeros
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import in_turn
from stagewise.tree.grower import Grower
from stagewise.tree.shape import Shape
from stagewise.tree.statistics import NO_LABELS, Statistics

_ROUNDS_TO_STAY_WIDE = 16
_UNEVEN_WEIGHTS = 256  # largest over median, from which narrow lanes lose the light rows


class _Evaluation:
    """Calling it brings the derivatives up to date, and returns the mean loss."""

    def __init__(self, loss: SmoothLoss, rows: Rows) -> None:
        self.derivatives, self._total_weight = allocate_derivatives(rows), rows.data.total_weight
        self._job = rows.team.bind(loss.task, rows.n_blocks, self.derivatives, loss.parameters)

    def __call__(self) -> float:
        self._job()
        return float(np.add.reduce(self.derivatives.losses)) / self._total_weight


class GradientBoosting:
    def __init__(
        self,
        loss: SmoothLoss,
        training: Rows,
        validation: Rows | None,
        binning: Binning,
        settings: Settings,
    ) -> None:
        self._evaluate = _Evaluation(loss, training)
        self._validate = validation and _Evaluation(loss, validation)
        self._by_weight = settings.criterion == "squared_error"
        weights = training.weights
        self._largest_weight = float(weights.max()) if len(weights) else 1.0
        self._even = not len(weights) or weights.max() <= _UNEVEN_WEIGHTS * np.median(weights)
        # A penalty makes nodes of tiny bounded residuals irrelevant, whatever rounding hides.
        self._minds_blur = not (loss.bounded and settings.l2_regularization > 0)

        rules, width = settings.tree_rules, settings.n_scores // settings.trees_per_round
        counted = loss.unit_hessian or self._by_weight
        if counted and training.data.weights is training.data.counts:
            rules = rules.counted_by_hessian()
        statistics = self._statistics(training)
        self._grower = grower = Grower(
            training.bins, binning, rules, statistics, width, training.team
        )
        shrinkage = settings.learning_rate * (
            1 - 1 / settings.n_classes if settings.n_classes > 2 else 1
        )
        limits = (float(settings.l2_regularization), float(settings.max_delta_step or math.inf))
        set_values = training.team.bind(_newton_steps, 1, grower.shape, *limits, float(shrinkage))
        self._adders = {
            first: in_turn(
                set_values,
                training.adder(grower.shape, first, grower.leaves),
                *([validation.adder(grower.shape, first)] if validation else []),
            )
            for first in range(0, settings.n_scores, width)
        }
        self._refresh()

    def add_stage(self, run: Run) -> None:
        """Probabilities are computed once, before any of the round's trees."""
        trees, n_rounds, grow = [], len(run.stages), self._grower.grow
        for first, add_tree in self._adders.items():
            number = n_rounds * len(self._adders) + first
            narrow = self._even and n_rounds >= run.wide_until
            if grow(number, first, narrow) and self._minds_blur:
                run.wide_until = n_rounds + _ROUNDS_TO_STAY_WIDE
                grow(number, first, narrow=False)
            add_tree()
            trees.append(self._grower.shape.copy_tree())
        run.stages.append(trees)
        self._refresh()
        if not math.isfinite(self._train_loss):
            raise ValueError(f"The loss overflowed in round {n_rounds + 1}: lower learning_rate.")

    def losses(self) -> tuple[float, float | None]:
        return self._train_loss, self._validate() if self._validate else None

    def _refresh(self) -> None:
        self._train_loss = self._evaluate()
        if self._by_weight:
            self._evaluate.derivatives.largest[:, 2] = self._largest_weight

    def _statistics(self, rows: Rows) -> Statistics:
        own = self._evaluate.derivatives
        split_hessians = own.hessians
        if self._by_weight:
            split_hessians = aligned_zeros((1, own.hessians.shape[1]), np.float64)
            split_hessians[0, : rows.data.n_rows] = rows.weights if len(rows.weights) else 1
        return Statistics(
            own.residuals, own.hessians, split_hessians, own.largest, rows.counts, NO_LABELS
        )


@Task
def _newton_steps(
    _: int, worker: int, shape: Shape, l2: float, limit: float, shrinkage: float
) -> None:
    """γ⁺ = Σr / (Σh + λ), clipped; centred if the tree serves several classes; then shrunk."""
    width = shape.values.shape[1]
    for leaf in range(shape.n_leaves[0]):
        steps, mean = shape.values[leaf], 0.0
        for k in range(width):
            step = shape.residuals[leaf, k] / (shape.hessians[leaf, k] + l2)
            steps[k] = min(max(step, -limit), limit)
            mean += steps[k] / width if width > 1 else 0.0
        for k in range(width):
            steps[k] = shrinkage * (steps[k] - mean)
