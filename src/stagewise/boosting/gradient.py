"""Gradient boosting: fit trees to a loss's gradients, and minimise the loss in each leaf."""

import contextlib
import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from stagewise.backends.interface import NotFinite, Rows
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import WIDE_UNTIL, Rounds
from stagewise.boosting.settings import Settings
from stagewise.objectives.leaf_values import apply_l1, make_monotonic, shrink
from stagewise.objectives.rounding import round_to_bytes, round_to_few_bits
from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step, in_turn
from stagewise.tree.grower import Grower, Moments
from stagewise.tree.precision import ROUNDS_TO_STAY_WIDE, allows_narrow_lanes

_MOST_STEPS_TO_A_CONSTANT = 60


class GradientBoosting:
    """A `Method`. A round has one tree for all scores, or one for each."""

    def __init__(
        self, training: Rows, validation: Rows | None, problem: Problem, settings: Settings
    ) -> None:
        self._training, self._validation, self._settings = training, validation, settings
        self._objective = objective = settings.objective
        self._evaluate = objective.bind_gradients(training)
        self._evaluate_validation = objective.bind_gradients(validation) if validation else None

        data = training.data
        spec = settings.tree_spec(training, problem.binning, problem.features, problem.offered)
        self._old_trees = old = problem.old_trees
        self._growers = old.growers(training, spec) if old else training.growers(spec)
        self._any_levels = spec.constraints.by_levels.any()
        self._add_tree = {
            first: self._bind_add_tree(grower, first, spec.constraints.directions)
            for first, grower in self._growers.by_score.items()
        }
        self._allows_narrow = not old and allows_narrow_lanes(spec, data)
        # A penalty makes nodes of tiny bounded gradients irrelevant, whatever rounding hides.
        penalised = settings.l2_regularization > 0 or objective.unit_hessian
        self._needs_precision = not (objective.bounded_gradient and penalised)
        self._by_weight, self._copies = spec.rules.splits_by_weight, 1.0
        if data.evidence is not None:  # the gradients of a row's copies add up, and do not cancel
            self._copies = data.global_rows.mean(1 / data.evidence, None)

    def add_round(self, rounds: Rounds) -> None:
        """Gradients are computed once, before any of the round's trees."""
        trees, n_rounds, wide_until = [], len(rounds.stages), rounds.wide_until
        narrow = self._allows_narrow and n_rounds >= wide_until
        moments = Moments(
            self.dispersion() if self._any_levels else 0.0,
            self._usual_gradient() if self._settings.samples_by_gradient else 0.0,
        )
        number = n_rounds * len(self._add_tree)
        for first in self._growers.grow_round(number, narrow, moments):
            grower = self._growers.by_score[first]
            if narrow and self._needs_precision and grower.lost_precision:
                wide_until = n_rounds + ROUNDS_TO_STAY_WIDE
                grower.grow(number + first, first, narrow=False, moments=moments)
            self._add_tree[first]()
            trees.append(grower.tree.to_tree())
        rounds.stages.append(trees)
        rounds.records[WIDE_UNTIL].append(wide_until)
        self.refresh()
        if not math.isfinite(self._train_loss):
            raise ValueError(f"The loss overflowed in round {n_rounds + 1}: lower learning_rate.")

    def refresh(self) -> None:
        self._train_loss = self._evaluate() / self._training.data.total_weight
        self._sums: tuple[float, float] | None = None  # until they are asked for

    def dispersion(self) -> float:
        """The mean gradient² over the mean Hessian."""
        square, hessian = self._square_and_hessian()
        return self._copies * square / hessian if hessian > 0 else 0.0

    def losses(self) -> tuple[float, float | None]:
        if self._validation is None or self._evaluate_validation is None:
            return self._train_loss, None
        return self._train_loss, self._evaluate_validation() / self._validation.data.total_weight

    def best_constant(self) -> Array:
        """Minimise the loss over a single leaf, beside any offset."""
        objective, rows, grower = self._objective, self._training, self._growers.by_score[0]
        constant = objective.first_guess(rows.data)
        if objective.guess_is_best(rows.data):
            return constant
        set_values = objective.bind_leaf_values(rows, grower, 0.0)
        for _ in range(2 if objective.exact_leaves else _MOST_STEPS_TO_A_CONSTANT):
            rows.write_scores(rows.data.with_offset(constant))
            self.refresh()
            steps = np.empty_like(constant)
            for first in self._add_tree:
                grower.grow_single_leaf(first, self._allows_narrow)
                set_values()
                steps[first : first + self._settings.width] = grower.tree.values[0]
            if not objective.exact_leaves:
                steps = self._backtrack(constant, steps)
            constant, before = constant + steps, constant
            if np.allclose(constant, before, rtol=1e-12, atol=0):
                break
        return constant - constant.mean() if objective.sums_to_zero else constant

    def without_rounds(self, baseline: Array) -> Array:
        return baseline

    def _usual_gradient(self) -> float:
        return math.sqrt(self._square_and_hessian()[0] / self._training.data.total_rows)

    def _square_and_hessian(self) -> tuple[float, float]:
        """The sums over rows of gradient² and of the Hessian."""
        self._sums = self._sums or self._moments()
        return self._sums

    @cached_property
    def _moments(self) -> Callable[[], tuple[float, float]]:
        return self._training.bind_moments(self._by_weight)

    def _backtrack(self, constant: Array, steps: Array) -> Array:
        """Halve a Newton step until it lowers the loss."""
        rows = self._training
        for _ in range(_MOST_STEPS_TO_A_CONSTANT):
            rows.write_scores(rows.data.with_offset(constant + steps))
            with np.errstate(all="ignore"), contextlib.suppress(NotFinite):
                if self._evaluate() / rows.data.total_weight <= self._train_loss:
                    return steps
            steps = steps / 2
        return 0 * steps

    def _bind_add_tree(self, grower: Grower, first_score: int, directions: Array) -> Step:
        """Give the grower's tree its values, and add them to every row's scores."""
        settings, objective = self._settings, self._objective
        rows, tree = self._training, grower.tree
        limit, factor = float(settings.max_delta_step or math.inf), float(settings.learning_rate)
        if objective.sums_to_zero:
            factor *= 1 - 1 / objective.n_scores
        units = np.array(objective.units or [1.0] * objective.n_scores)
        factors = factor * units[first_score : first_score + settings.width]
        centred = objective.sums_to_zero and settings.width > 1
        steps: list[Step] = [
            objective.bind_leaf_values(rows, grower, float(settings.l2_regularization)),
            rows.team.bind(shrink, 1, tree, limit, centred, factors),
        ]
        if settings.l1_regularization:
            steps.insert(0, rows.team.bind(apply_l1, 1, tree, float(settings.l1_regularization)))
        if self._old_trees:
            steps.append(partial(self._old_trees.blend_values, tree))
        if directions.any():
            steps.append(rows.team.bind(make_monotonic, 1, tree, directions))
        if settings.rounds_leaves:
            rounding = round_to_bytes if settings.has_byte_leaves else round_to_few_bits
            steps.append(rows.team.bind(rounding, 1, tree))
        steps.append(rows.bind_add_tree(tree, first_score, grower.leaves))
        if self._validation:
            steps.append(self._validation.bind_add_tree(tree, first_score))
        return in_turn(*steps)
