"""Gradient boosting for regression."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import RegressorMixin

from stagewise.data.dataset import Dataset
from stagewise.data.targets import Numbers, Target
from stagewise.estimators import inputs
from stagewise.estimators.base import BaseBoosting
from stagewise.estimators.fitting import settings_for_loss
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.parameters.declaring import parameters_of
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import GradientRegressorParameters
from stagewise.objectives import objective_for
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array


@with_parameters
class GradientBoostingRegressor(GradientRegressorParameters, RegressorMixin, BaseBoosting):
    """Gradient-boosted trees for a numeric target.

    Parameters left at "auto" are chosen from the data, and `params_` shows what they became. A
    number for `n_estimators` makes one plain run instead. A value that you set is obeyed exactly,
    and one that would be ignored raises a ValueError.

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> model.predict([[0.2], [2.8]]).round(1)
    array([1., 5.])
    """

    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The prediction for each row. Under a log link, `offset` is added to its logarithm.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Returns
        -------
        ndarray of shape (rows,) or (rows, quantiles)

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.predict([[0], [3]]).round(1)
        array([1., 5.])
        """
        model = self._model
        return model.objective.predict(model.predict(X, offset, self.n_jobs, self.device))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        ndarray of shape (rows,) or (rows, quantiles)

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> next(model.staged_predict([[0], [3]])).round(2)
        array([2.87, 3.13])
        """
        stages = self._model.staged_scores(X, offset, self.n_jobs)
        return map(self._model.objective.predict, stages)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R²; or, for a list of quantiles, the mean share of their pinball loss explained.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : array-like of shape (rows,)
            The true targets.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Returns
        -------
        float

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> round(model.score(X, y), 3)
        1.0
        """
        predicted, y, sample_weight = in_memory(self.predict(X, offset=offset), y, sample_weight)
        objective = self._model.objective
        assert isinstance(objective, Regression)
        return objective.share_explained(y, predicted, sample_weight)

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        values = inputs.read_values(y, argument, n_rows)
        objective_for(vars(self), 0).check_values(values, argument)
        return Numbers(values)

    def _own_settings(self, parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
        return settings_for_loss(parameters, data, parameters_of(type(self)))
