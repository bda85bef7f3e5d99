"""Boosting on exponential loss: discrete and real AdaBoost, SAMME and SAMME.R."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from stagewise.backends.interface import Rows
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import Rounds, Stop
from stagewise.boosting.settings import Settings
from stagewise.model.forest import Tree
from stagewise.model.votes import discrete_votes, real_votes
from stagewise.objectives.classification import Exponential
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import scalar_exp, scalar_log
from stagewise.runtime.jobs import in_turn
from stagewise.tree.grower import NO_MOMENTS

_ROUNDING = 1e-12  # weights closer than this share count as equal
_PERFECT_ERROR = 1e-10  # stands in for zero in the weight of a perfect tree


class Proposal(NamedTuple):
    """A weak classifier, as groups of rows ("leaves") that it treats alike."""

    class_weights: Array  # (leaves, classes), summing to 1
    beliefs: Array  # (leaves, classes): the classifier prefers the largest, by their ratios
    commit: Callable[[Array, float], Any]  # adds leaf values, of weight α, to every score


class WeakLearner(Protocol):
    def propose(self, n_rounds: int) -> Proposal:
        """Fit the training rows' weights as they now are."""


class TreeLearner:
    def __init__(
        self, training: Rows, validation: Rows | None, problem: Problem, settings: Settings
    ) -> None:
        spec = settings.tree_spec(training, problem.binning, problem.features, problem.offered)
        self._old_trees = old = problem.old_trees
        self._growers = old.growers(training, spec) if old else training.growers(spec)
        self._grower = grower = self._growers.by_score[0]
        self._is_real = settings.algorithm == "real"
        others = [validation.bind_add_tree(grower.tree, 0)] if validation else []
        self._add_tree = in_turn(training.bind_add_tree(grower.tree, 0, grower.leaves), *others)
        self._smoothing = 0.0
        if self._is_real:
            given = settings.smoothing
            self._smoothing = 0.5 / training.data.total_count if isinstance(given, str) else given

    def propose(self, n_rounds: int) -> Proposal:
        next(self._growers.grow_round(n_rounds, narrow=False, moments=NO_MOMENTS))
        tree = self._grower.tree
        class_weights = tree.gradients[: tree.n_leaves.item()]
        class_weights = class_weights / class_weights.sum()
        beliefs = class_weights + self._smoothing
        if self._old_trees:
            beliefs = self._old_trees.fill_beliefs(beliefs)
        return Proposal(class_weights, beliefs, self._commit)

    def _commit(self, values: Array, alpha: float) -> Tree:
        self._grower.tree.values[: len(values)] = values
        if self._old_trees and self._is_real:
            self._old_trees.blend_values(self._grower.tree)
        self._add_tree()
        tree = self._grower.tree.to_tree()
        tree.gains[:] = alpha * tree.gains / (tree.gains.sum() or 1)
        return tree


class _Loss:
    """The mean exponential loss, kept as a logarithm since it underflows."""

    log_mean: float
    error: float  # the weighted share of rows that the scores get wrong

    def __init__(self, rows: Rows) -> None:
        self._reweigh, self._total_weight = rows.bind_exponential_loss(), rows.data.total_weight

    def refresh(self) -> None:
        """Also give the rows their weights for the next round."""
        log_largest, weight, wrong = self._reweigh()
        self.log_mean = log_largest + scalar_log(weight / self._total_weight)
        self.error = wrong / self._total_weight

    @property
    def mean(self) -> float:
        return scalar_exp(self.log_mean) if self.log_mean > -700 else 0.0


class AdaBoost:
    """A `Method`."""

    def __init__(
        self, learner: WeakLearner, training: Rows, validation: Rows | None, settings: Settings
    ) -> None:
        self._learner, self._settings, self._data = learner, settings, training.data
        self._loss = _Loss(training)
        self._validation_loss = _Loss(validation) if validation else None
        limit = 1 if isinstance(settings.max_features, float) else training.data.table.n_features
        self._sampled = settings.subsample < 1 or settings.max_features < limit

    def best_constant(self) -> Array:
        return self._settings.objective.first_guess(self._data)

    def without_rounds(self, baseline: Array) -> Array:
        """No weak classifier beat chance, so the classes' weights are all there is to go by."""
        return cast(Exponential, self._settings.objective).prior(self._data, self._data.weights)

    def refresh(self) -> None:
        self._loss.refresh()

    def add_round(self, rounds: Rounds) -> Stop | None:
        settings, n_classes = self._settings, self._settings.n_classes
        class_weights, beliefs, commit = self._learner.propose(len(rounds.stages))
        best = beliefs.max(axis=1, keepdims=True)
        chosen = (beliefs >= best * (1 - _ROUNDING)).argmax(axis=1)
        error = float(class_weights[chosen[:, None] != np.arange(n_classes)].sum())
        # The next round would repeat this one, unless it draws another sample.
        if error >= 1 - 1 / n_classes - _ROUNDING and not self._sampled:
            return Stop.NO_EDGE

        if settings.algorithm == "discrete":
            alpha = self._weight(error, rounds)
            values = discrete_votes(alpha, n_classes)[chosen]
        else:
            alpha, values = 1.0, settings.learning_rate * real_votes(beliefs)
        rounds.stages.append([commit(values, alpha)])

        before = self._loss.log_mean
        self._loss.refresh()
        rounds.records["error"].append(error)
        rounds.records["alpha"].append(alpha)
        rounds.records["rate"].append(settings.learning_rate)
        rounds.records["log_normalizer"].append(self._loss.log_mean - before)
        rounds.records["log_loss"].append(self._loss.log_mean)
        rounds.records["training_error"].append(self._loss.error)
        perfect = settings.stop_when_perfect and error == 0 and self._loss.error == 0
        return Stop.PERFECT_FIT if perfect else None

    def dispersion(self) -> float:
        return 0.0

    def losses(self) -> tuple[float, float | None]:
        if self._validation_loss is None:
            return self._loss.mean, None
        self._validation_loss.refresh()
        return self._loss.mean, self._validation_loss.mean

    def _weight(self, error: float, rounds: Rounds) -> float:
        """α = ν (ln((1 - e) / e) + ln(K - 1)). A perfect tree also outvotes all before it."""
        odds = (1 - error) / (error or _PERFECT_ERROR) * (self._settings.n_classes - 1)
        alpha = self._settings.learning_rate * max(scalar_log(odds), 0.0)
        return alpha if error else alpha + sum(rounds.records["alpha"])
