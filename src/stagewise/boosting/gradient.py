"""Gradient boosting: fit trees to a smooth loss's residuals, with Newton steps in the leaves."""

import numpy as np

from stagewise.boosting.derivatives import Derivatives
from stagewise.boosting.losses import SmoothLoss
from stagewise.boosting.rows import Rows
from stagewise.boosting.run import Run
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning
from stagewise.model.forest import Tree
from stagewise.runtime.arrays import Array
from stagewise.tree.grower import Grower, Shape
from stagewise.tree.leaves import LeafSums
from stagewise.tree.statistics import NO_WEIGHTS, Contributions, Statistics

_ROUNDS_TO_STAY_WIDE = 16
_UNEVEN_WEIGHTS = 256  # largest over median, from which narrow lanes lose the light rows


class GradientBoosting:
    def __init__(
        self,
        loss: SmoothLoss,
        training: Rows,
        validation: Rows | None,
        binning: Binning,
        settings: Settings,
    ) -> None:
        self._training, self._validation, self._settings = training, validation, settings
        self._derivatives = Derivatives(training, loss.task, loss.parameter)
        self._validation_derivatives = validation and Derivatives(
            validation, loss.task, loss.parameter
        )
        self._train_loss = self._derivatives.refresh()

        data, weights = training.data, training.weights
        self._width = settings.n_scores // settings.trees_per_round
        self._by_weight = None
        if settings.criterion == "squared_error":
            self._by_weight = (weights if len(weights) else np.ones(data.n_rows))[None]
        counted = (loss.unit_hessian or self._by_weight is not None) and data.weights is data.counts
        counts = NO_WEIGHTS if data.counts is None else data.counts
        rows = Contributions(self._width, counts, hessians_are_counts=counted)
        self._grower = Grower(training.bins, binning, settings.tree_rules, rows, training.team)
        self._largest_weight = float(weights.max()) if len(weights) else 1.0
        self._uneven = len(weights) > 0 and weights.max() > _UNEVEN_WEIGHTS * np.median(weights)
        # A penalty makes nodes of tiny bounded residuals irrelevant, whatever rounding hides.
        self._minds_blur = not (loss.bounded and settings.l2_regularization > 0)

    def add_stage(self, run: Run) -> None:
        trees, largest = [], self._derivatives.largest()
        for first in range(0, len(largest), self._width):
            shape = self._grow(
                self._statistics(slice(first, first + self._width), largest), first, run
            )
            values = self._settings.learning_rate * self._newton_steps(shape.sums)
            self._training.add(shape.leaves, values, first)
            if self._validation:
                leaves = self._validation.route(shape.splits, shape.split_bins)
                self._validation.add(leaves, values, first)
            trees.append(Tree(shape.splits, shape.gains, values, shape.sums.covers))
        run.stages.append(trees)
        self._train_loss = self._derivatives.refresh()
        if not np.isfinite(self._train_loss):
            raise ValueError(
                f"The training loss overflowed in round {len(run.stages)}: lower learning_rate."
            )

    def losses(self) -> tuple[float, float | None]:
        derivatives = self._validation_derivatives
        return self._train_loss, derivatives.refresh() if derivatives else None

    def _statistics(self, scores: slice, largest: Array) -> Statistics:
        residuals, hessians = (
            self._derivatives.residuals[scores],
            self._derivatives.hessians[scores],
        )
        residual, hessian = largest[scores].max(axis=0).tolist()
        if self._by_weight is None:
            return Statistics(residuals, hessians, hessians, residual, hessian, hessian)
        return Statistics(
            residuals, hessians, self._by_weight, residual, hessian, self._largest_weight
        )

    def _grow(self, statistics: Statistics, score: int, run: Run) -> Shape:
        """Grow in narrow lanes where they resolve the residuals, and in wide ones otherwise."""
        n_rounds = len(run.stages)
        number = n_rounds * self._settings.trees_per_round + score
        wide = self._uneven or n_rounds < run.wide_until
        shape = self._grower.grow(statistics, number, wide)
        if self._minds_blur and self._grower.blurred:
            run.wide_until = n_rounds + _ROUNDS_TO_STAY_WIDE
            shape = self._grower.grow(statistics, number, wide=True)
        return shape

    def _newton_steps(self, sums: LeafSums) -> Array:
        """γ = (K-1)/K · (γ⁺ - mean γ⁺) with γ⁺ = Σr / (Σh + λ), where those parts apply."""
        settings = self._settings
        steps = sums.residuals / (sums.hessians + settings.l2_regularization)
        if settings.max_delta_step is not None:
            steps = np.minimum(np.maximum(steps, -settings.max_delta_step), settings.max_delta_step)
        if self._width > 1:
            steps -= steps.mean(axis=1, keepdims=True)
        return steps * (1 - 1 / settings.n_classes) if settings.n_classes > 2 else steps
