"""What the rest of the package may ask of an estimator, beyond what users may."""

from typing import TYPE_CHECKING, Any

from stagewise.data.dataset import Dataset
from stagewise.data.sources import Arguments
from stagewise.data.table import Piece
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.targets import aligned
from stagewise.estimators.weights import weigh_rows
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


def encoded(estimator: "BaseBoosting", table: Piece, given: Arguments) -> Dataset:
    """New rows as `fit` would take them, with their class weights. Their offset has been read."""
    known_target(estimator, given.y, given.groups, table.n_rows)  # for its errors
    n_rows, fitted = table.n_rows, estimator._fitted
    target = estimator._read_target(given.y, "y", n_rows)
    data = Dataset(
        table,
        aligned(target, fitted.result.settings.target_names, "y"),
        groups=estimator._read_groups(given.groups, "groups", n_rows),
        offset=given.offset,
    )
    data = weigh_rows(data, given.sample_weight, "sample_weight")
    return estimator._encode(data, None, fitted)[0]


def hold_out_for_metrics(estimator: "BaseBoosting") -> None:
    """Make `fit` keep validation rows for `LiveFit.held_out`, even without early stopping."""
    estimator._holds_out_for_metrics = True
