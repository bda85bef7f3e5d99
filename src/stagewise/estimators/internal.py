"""What the rest of the package may ask of an estimator, beyond what users may."""

from typing import TYPE_CHECKING, Any

from stagewise.estimators.fitted_model import FittedModel
from stagewise.runtime.arrays import Array

if TYPE_CHECKING:
    from stagewise.estimators.base import BaseBoosting
    from stagewise.estimators.state import FittedState


def fitted_model(estimator: "FittedState") -> FittedModel:
    """All that the estimator has learnt. Raises NotFittedError before `fit`."""
    return estimator._model


def adopt(estimator: "FittedState", model: FittedModel) -> None:
    """Leave the estimator as a `fit` that gave `model` would."""
    estimator._adopt(model)


def known_target(estimator: "BaseBoosting", y: Any, groups: Any, n_rows: int) -> Array:
    """The `y` that the fitted model's objective takes. `groups` are a ranker's queries."""
    return estimator._known_target(y, groups, n_rows).values


def hold_out_for_metrics(estimator: "BaseBoosting") -> None:
    """Make `fit` keep validation rows for `LiveFit.held_out`, even without early stopping."""
    estimator._holds_out_for_metrics = True
