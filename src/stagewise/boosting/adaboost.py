"""Boosting on exponential loss: discrete and real AdaBoost, SAMME and SAMME.R."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from stagewise.boosting.exponential import ExponentialLoss
from stagewise.boosting.losses import centred_log_prior
from stagewise.boosting.rows import Rows
from stagewise.boosting.run import Run, Stop
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning
from stagewise.data.dataset import Dataset
from stagewise.model.forest import Tree
from stagewise.model.votes import discrete_votes, real_votes
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp, scalar_log
from stagewise.runtime.team import in_turn
from stagewise.tree.grower import Grower
from stagewise.tree.rules import Constraints
from stagewise.tree.site import Site
from stagewise.tree.statistics import Statistics

_ROUNDING = 1e-12  # weights closer than this share count as equal
_PERFECT_ERROR = 1e-10  # stands in for zero in the weight of a perfect tree


class Proposal(NamedTuple):
    """A weak classifier, as groups of rows ("leaves") that it treats alike."""

    class_weights: Array  # (leaves, classes), summing to 1
    beliefs: Array  # (leaves, classes): the classifier prefers the largest, by their ratios
    commit: Callable[[Array, float], Any]  # adds leaf values, of weight α, to every score


class Learner(Protocol):
    def propose(self, n_rounds: int) -> Proposal:
        """Fit the weights that the learner was given, as they now are."""


def prior_scores(data: Dataset, n_classes: int) -> Array:
    """The constant that minimises exponential loss."""
    scores = (n_classes - 1) * centred_log_prior(data, n_classes)
    return scores[1:] if n_classes == 2 else scores


class TreeLearner:
    def __init__(
        self,
        weights: Array,
        training: Rows,
        validation: Rows | None,
        binning: Binning,
        constraints: Constraints,
        settings: Settings,
    ) -> None:
        sums, largest = (weights, weights, weights), np.ones((1, 3, 1))
        statistics = Statistics(*sums, largest, np.zeros(1), training.counts, training.target)
        table, rules = (training.bins, training.data.global_rows, binning), settings.tree_rules
        site = Site(*table, rules, constraints, statistics, settings.n_scores, training.team)
        self._grower = grower = Grower(site, training.team)
        self._grow = grower.bind()
        others = [validation.adder(grower.shape, 0)] if validation else []
        self._add_tree = in_turn(training.adder(grower.shape, 0, grower.leaves), *others)
        auto = 0.5 / training.data.total_count
        self._smoothing = auto if isinstance(settings.smoothing, str) else settings.smoothing
        self._smoothing *= settings.algorithm == "real"

    def propose(self, n_rounds: int) -> Proposal:
        self._grower.number[0] = n_rounds
        self._grow()
        shape = self._grower.shape
        class_weights = shape.gradients[: shape.n_leaves.item()]
        class_weights = class_weights / class_weights.sum()
        return Proposal(class_weights, class_weights + self._smoothing, self._commit)

    def _commit(self, values: Array, alpha: float) -> Tree:
        self._grower.shape.values[: len(values)] = values
        self._add_tree()
        tree = self._grower.shape.copy_tree()
        tree.gains[:] = alpha * tree.gains / (tree.gains.sum() or 1)
        return tree


class AdaBoost:
    def __init__(
        self,
        make_learner: Callable[[Array], Learner],
        training: Rows,
        validation: Rows | None,
        settings: Settings,
    ) -> None:
        self._loss, self._settings = ExponentialLoss(training), settings
        self._learner = make_learner(self._loss.weights)
        self._validation_loss = ExponentialLoss(validation) if validation else None
        self._data, everything = training.data, training.data.table.n_features
        limit = 1 if isinstance(settings.max_features, float) else everything
        self._sampled = settings.subsample < 1 or settings.max_features < limit

    def best_constant(self) -> Array:
        data, n_classes = self._data, self._settings.n_classes
        if data.offset is not None:  # what is left to fit are the weights exp(-y·offset)
            margins = np.c_[-data.offset, data.offset] if n_classes == 2 else data.offset
            logs = -margins[np.arange(data.n_rows), data.target] / (n_classes - 1)
            top = data.network.allreduce_max(logs.max(initial=-np.inf))
            weights = array_exp(logs - top) * (1.0 if data.weights is None else data.weights)
            data = replace(data, weights=weights)
        return prior_scores(data, n_classes)

    def refresh(self) -> None:
        self._loss.refresh()

    def add_stage(self, run: Run) -> Stop | None:
        settings, n_classes = self._settings, self._settings.n_classes
        class_weights, beliefs, commit = self._learner.propose(len(run.stages))
        best = beliefs.max(axis=1, keepdims=True)
        chosen = np.argmax(beliefs >= best * (1 - _ROUNDING), axis=1)
        error = float(class_weights[chosen[:, None] != np.arange(n_classes)].sum())
        # The next round would repeat this one, unless it draws another sample.
        if error >= 1 - 1 / n_classes - _ROUNDING and not self._sampled:
            return Stop.NO_EDGE

        if settings.algorithm == "discrete":
            alpha = self._weight(error, run)
            values = discrete_votes(alpha, n_classes)[chosen]
        else:
            alpha, values = 1.0, settings.learning_rate * real_votes(beliefs)
        run.stages.append([commit(values, alpha)])

        before = self._loss.log_mean
        self._loss.refresh()
        run.records["error"].append(error)
        run.records["alpha"].append(alpha)
        run.records["rate"].append(settings.learning_rate)
        run.records["log_normalizer"].append(self._loss.log_mean - before)
        run.records["log_loss"].append(self._loss.log_mean)
        run.records["training_error"].append(self._loss.error)
        perfect = settings.stop_when_perfect and error == 0 and self._loss.error == 0
        return Stop.PERFECT_FIT if perfect else None

    def dispersion(self) -> float:
        return 0.0

    def losses(self) -> tuple[float, float | None]:
        if self._validation_loss is None:
            return self._loss.mean, None
        self._validation_loss.refresh()
        return self._loss.mean, self._validation_loss.mean

    def _weight(self, error: float, run: Run) -> float:
        """α = ν (ln((1 - e) / e) + ln(K - 1)). A perfect tree also outvotes all before it."""
        odds = (1 - error) / (error or _PERFECT_ERROR) * (self._settings.n_classes - 1)
        alpha = self._settings.learning_rate * max(scalar_log(odds), 0.0)
        return alpha if error else alpha + sum(run.records["alpha"])
