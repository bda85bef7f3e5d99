"""What a callback with an `attach` method can ask of the fit that it follows."""

from typing import Any, NamedTuple

from sklearn.base import clone

from stagewise.boosting.run import Fitted, Stop
from stagewise.data.dataset import Dataset
from stagewise.defaults.request import Plan
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import adopt
from stagewise.runtime.arrays import Array


class LiveFit(NamedTuple):
    estimator: Any
    plan: Plan
    classes: Array

    def snapshot(self) -> Any:
        """An estimator with every round so far, whose `fit` goes on from there."""
        schema, features, stepper = self.plan
        copy = clone(self.estimator).set_params(
            warm_start=True, random_state=stepper.settings.random_state
        )
        result = stepper.result(len(stepper.history), Stop.CHECKPOINT)
        fitted = Fitted(schema, features, self.classes, result)
        adopt(copy, FittedModel(fitted, type(copy).__name__, copy.get_params(deep=False)))
        return copy

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        return self.plan.stepper.held_out(n_rounds)
