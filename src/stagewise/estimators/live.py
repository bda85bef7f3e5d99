"""What a callback with an `attach` method can ask of the fit that it follows."""

from typing import Any, NamedTuple

from sklearn.base import clone

from stagewise.boosting.loop import Booster
from stagewise.boosting.results import Stop
from stagewise.data.dataset import Dataset
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import adopt
from stagewise.estimators.parameters.declaring import values_of
from stagewise.runtime.arrays import Array


class LiveFit(NamedTuple):
    estimator: Any
    booster: Booster

    def snapshot(self) -> Any:
        """An estimator with every round so far, whose `fit` goes on from there."""
        booster = self.booster
        copy = clone(self.estimator)
        copy.warm_start, copy.random_state = True, booster.settings.random_state
        result = booster.result(len(booster.history), Stop.CHECKPOINT)
        fitted = booster.problem.fitted(result)
        adopt(copy, FittedModel(fitted, type(copy).__name__, values_of(copy)))
        return copy

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        return self.booster.held_out(n_rounds)
