"""A scikit-learn classifier as AdaBoost's weak learner."""

import numpy as np
from sklearn.base import clone

from stagewise.backends.interface import Rows
from stagewise.boosting.adaboost import Proposal
from stagewise.boosting.problem import Problem
from stagewise.boosting.settings import Settings
from stagewise.model.weak_classifiers import WeakClassifier, select_columns
from stagewise.runtime.arrays import Array


class ForeignLearner:
    """Every row is a leaf of its own."""

    def __init__(
        self, training: Rows, validation: Rows | None, problem: Problem, settings: Settings
    ) -> None:
        if not training.data.table.in_memory:
            raise ValueError("estimator= needs every row in one process, and so takes no cluster.")
        self._training, self._validation = training, validation
        self._classes, self._settings = training.data.target.classes, settings
        self._X = select_columns(training.data.table.gathered(), problem.offered)
        if validation:
            self._validation_X = select_columns(validation.data.table.gathered(), problem.offered)

    def propose(self, n_rounds: int) -> Proposal:
        settings, labels = self._settings, self._training.data.target.values
        estimator = clone(settings.estimator)
        random = np.random.default_rng([settings.random_state, n_rounds])
        seeded = [name for name in estimator.get_params() if name.endswith("random_state")]
        estimator.set_params(**{name: int(random.integers(2**31)) for name in seeded})
        weights = self._training.read_weights()
        weights = weights / weights.sum()
        estimator.fit(self._X, self._classes[labels], sample_weight=weights.copy())
        weak = WeakClassifier(estimator, settings.learning_rate, settings.algorithm == "real")
        class_weights = np.zeros((len(labels), len(self._classes)))
        class_weights[np.arange(len(labels)), labels] = weights

        def commit(values: Array, alpha: float) -> WeakClassifier:
            weighed = weak if weak.real else weak._replace(weight=alpha)
            self._training.write_scores(self._training.read_scores() + values)
            if self._validation:
                votes = weighed.votes(self._validation_X, self._classes)
                self._validation.write_scores(self._validation.read_scores() + votes)
            return weighed

        return Proposal(class_weights, weak.beliefs(self._X, self._classes), commit)
