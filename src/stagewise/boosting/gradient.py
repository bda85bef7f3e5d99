"""Gradient boosting: fit trees to a loss's gradients, and minimise the loss in each leaf."""

import contextlib
import math

import numpy as np

from stagewise.boosting import losses
from stagewise.boosting.custom import CustomObjective, NotFinite
from stagewise.boosting.derivatives import allocate_derivatives
from stagewise.boosting.dispersion import Dispersion
from stagewise.boosting.leaf_values import make_monotonic, shrink
from stagewise.boosting.losses import Objective
from stagewise.boosting.rows import Rows
from stagewise.boosting.run import Run
from stagewise.boosting.settings import LOG_LINK_POWERS, Settings
from stagewise.data.binning import Binning
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.summation import take_sum
from stagewise.runtime.team import Call, in_turn
from stagewise.tree.grower import Grower
from stagewise.tree.rules import Constraints
from stagewise.tree.shifts import plan_shifts
from stagewise.tree.site import Site
from stagewise.tree.statistics import NO_LABELS, Statistics

_ROUNDS_TO_STAY_WIDE = 16
_UNEVEN_WEIGHTS = 256  # largest over median, from which narrow lanes lose the light rows
_MOST_STEPS_TO_A_CONSTANT = 60


def objective_for(settings: Settings) -> Objective:
    match settings.loss:
        case "log_loss":
            return losses.SoftmaxDeviance() if settings.n_classes > 2 else losses.BinaryDeviance()
        case "squared_error":
            return losses.SquaredError()
        case "absolute_error":
            return losses.AbsoluteError(0.5)
        case "quantile":
            return losses.Pinball(*np.atleast_1d(np.array(settings.quantile)))
        case "huber":
            return losses.Huber(settings.huber_delta or 1)
        case str(name):
            return losses.Tweedie(LOG_LINK_POWERS[name] or settings.tweedie_power or 1)
    return CustomObjective(settings.loss)


class _Evaluation:
    """Calling it brings the derivatives up to date, and returns the mean loss."""

    def __init__(self, objective: Objective, rows: Rows) -> None:
        self.derivatives, self._total_weight = allocate_derivatives(rows), rows.data.total_weight
        self._job, self._network = objective.evaluator(rows, self.derivatives), rows.network

    def __call__(self) -> float:
        self._job()
        return take_sum(self.derivatives.losses, self._network) / self._total_weight


class GradientBoosting:
    def __init__(
        self,
        training: Rows,
        validation: Rows | None,
        binning: Binning,
        constraints: Constraints,
        settings: Settings,
    ) -> None:
        self._training, self._settings = training, settings
        self._objective = objective = objective_for(settings)
        self._evaluate = _Evaluation(objective, training)
        self._validate = validation and _Evaluation(objective, validation)
        self._by_weight = settings.criterion == "squared_error"
        weights, network = training.weights, training.network
        self._largest_weight = float(network.allreduce_max(weights.max(initial=0))) or 1.0
        n_light = network.allreduce_sum(
            np.count_nonzero(weights * _UNEVEN_WEIGHTS < self._largest_weight)
        )
        self._even = 2 * int(n_light) <= training.data.total_rows
        # A penalty makes nodes of tiny bounded gradients irrelevant, whatever rounding hides.
        penalised = settings.l2_regularization > 0 or objective.unit_hessian
        self._minds_blur = not (objective.bounded and penalised)

        rules = settings.tree_rules
        if (objective.unit_hessian or self._by_weight) and training.data.weights is None:
            rules = rules.counted_by_hessian()
        table, statistics = (training.bins, training.data.global_rows, binning), self._statistics()
        self._any_levels = constraints.by_levels.any()
        self._dispersion = Dispersion(training, statistics)
        site = Site(*table, rules, constraints, statistics, settings.width, training.team)
        self._shifts = plan_shifts(site, training.team)
        self._adders = {}
        for shift in self._shifts:
            for first, grower in shift.growers.items():
                self._adders[first] = in_turn(
                    self._bind_values(grower, constraints.directions),
                    training.adder(grower.shape, first, grower.leaves),
                    *([validation.adder(grower.shape, first)] if validation else []),
                )

    def best_constant(self) -> Array:
        """Minimise the loss over a single leaf, beside any offset."""
        objective, rows, grower = self._objective, self._training, self._shifts[0].growers[0]
        constant = objective.first_guess(rows.data, self._settings.n_scores)
        if self._settings.loss == "log_loss" and rows.data.offset is None:
            return constant
        set_values = objective.leaf_rule(rows, grower.shape, grower.leaves, 0.0)
        for _ in range(2 if objective.exact_leaves else _MOST_STEPS_TO_A_CONSTANT):
            rows.start_from(constant)
            self.refresh()
            steps = np.empty_like(constant)
            for first in self._adders:
                grower.sum_root(first)
                set_values()
                steps[first : first + self._settings.width] = grower.shape.values[0]
            if not objective.exact_leaves:
                steps = self._backtrack(constant, steps)
            constant, before = constant + steps, constant
            if np.allclose(constant, before, rtol=1e-12, atol=0):
                break
        return constant - constant.mean() if self._settings.n_classes > 2 else constant

    def refresh(self) -> None:
        self._train_loss = self._evaluate()
        if self._by_weight:
            self._evaluate.derivatives.largest[:, 2] = self._largest_weight

    def add_stage(self, run: Run) -> None:
        """Probabilities are computed once, before any of the round's trees."""
        trees, n_rounds = [], len(run.stages)
        wide_until = run.records["wide_until"][-1] if run.records["wide_until"] else 0
        narrow = self._even and n_rounds >= wide_until  # for all shifts, which vary with threads
        if self._any_levels:
            self._dispersion.measure()
        for shift in self._shifts:
            shift.grow(n_rounds * len(self._adders), narrow)
            for first, grower in shift.growers.items():
                if narrow and self._minds_blur and grower.blurred:
                    wide_until = n_rounds + _ROUNDS_TO_STAY_WIDE
                    grower.bind(first, narrow=False)()
                self._adders[first]()
                trees.append(grower.shape.copy_tree())
        run.stages.append(trees)
        run.records["wide_until"].append(wide_until)
        self.refresh()
        if not math.isfinite(self._train_loss):
            raise ValueError(f"The loss overflowed in round {n_rounds + 1}: lower learning_rate.")

    def dispersion(self) -> float:
        return self._dispersion.measure()

    def losses(self) -> tuple[float, float | None]:
        return self._train_loss, self._validate() if self._validate else None

    def _backtrack(self, constant: Array, steps: Array) -> Array:
        """Halve a Newton step until it lowers the loss."""
        for _ in range(_MOST_STEPS_TO_A_CONSTANT):
            self._training.start_from(constant + steps)
            with np.errstate(all="ignore"), contextlib.suppress(NotFinite):
                if self._evaluate() <= self._train_loss:
                    return steps
            steps = steps / 2
        return 0 * steps

    def _bind_values(self, grower: Grower, directions: Array) -> Call:
        settings, rows = self._settings, self._training
        many_classes, bind = settings.n_classes > 2, rows.team.bind
        factor = settings.learning_rate * (1 - 1 / settings.n_classes if many_classes else 1.0)
        limit, centred = (
            float(settings.max_delta_step or math.inf),
            many_classes and settings.width > 1,
        )
        return in_turn(
            self._objective.leaf_rule(
                rows, grower.shape, grower.leaves, float(settings.l2_regularization)
            ),
            bind(shrink, 1, grower.shape, limit, centred, float(factor)),
            *([bind(make_monotonic, 1, grower.shape, directions)] if directions.any() else []),
        )

    def _statistics(self) -> Statistics:
        own, rows = self._evaluate.derivatives, self._training
        split_hessians = own.hessians
        if self._by_weight:
            split_hessians = aligned_zeros((1, own.hessians.shape[1]), np.float64)
            split_hessians[0, : rows.data.n_rows] = rows.weights if len(rows.weights) else 1
        sums = (own.gradients, own.hessians, split_hessians)
        return Statistics(*sums, own.largest, np.zeros(1), rows.counts, NO_LABELS)
