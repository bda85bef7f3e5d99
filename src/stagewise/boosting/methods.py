"""The two ways to add a round: by fitting gradients, and by reweighing rows."""

from typing import Protocol

from stagewise.backends.interface import Rows
from stagewise.boosting.adaboost import AdaBoost, TreeLearner
from stagewise.boosting.foreign import ForeignLearner
from stagewise.boosting.gradient import GradientBoosting
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import Rounds, Stop
from stagewise.boosting.settings import Settings
from stagewise.runtime.arrays import Array


class Method(Protocol):
    def add_round(self, rounds: Rounds) -> Stop | None:
        """Fit one round, and append it to `rounds` and to every score unless it is of no use."""

    def best_constant(self) -> Array:
        """The scores that minimise the training loss. It may leave the rows' scores changed."""

    def without_rounds(self, baseline: Array) -> Array:
        """The scores of a model that started from `baseline`, and kept no round."""

    def refresh(self) -> None:
        """Take in scores that were set from outside."""

    def dispersion(self) -> float:
        """The mean gain, for one score, of a split made at random; 0 if that is not known."""

    def losses(self) -> tuple[float, float | None]:
        """The training and the validation loss, as of the last round."""


def choose_method(
    training: Rows, validation: Rows | None, problem: Problem, settings: Settings
) -> Method:
    if not settings.objective.reweighs:
        return GradientBoosting(training, validation, problem, settings)
    kind = TreeLearner if settings.estimator is None else ForeignLearner
    learner = kind(training, validation, problem, settings)
    return AdaBoost(learner, training, validation, settings)
