"""What the regressor, the ranker and the survival model share."""

from collections.abc import Iterator
from typing import Any

from stagewise.data.dataset import Dataset
from stagewise.data.targets import Numbers, Target
from stagewise.estimators.base import BaseBoosting
from stagewise.estimators.fitting import settings_for_loss
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.inputs import read_values
from stagewise.estimators.lazy import by_partition
from stagewise.estimators.parameters.declaring import parameters_of
from stagewise.objectives import objective_for
from stagewise.runtime.arrays import Array


class NumericBoosting(BaseBoosting):
    """A gradient booster whose predictions are numbers."""

    @by_partition
    def predict(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Array:
        """The prediction for each row. Under a log link, `offset` is added to its logarithm.

        A ranker's is higher for a row that should come first. A survival model's is a risk, which
        is higher for a sooner event.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        ndarray of shape (rows,), (rows, quantiles) or (rows, targets)

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.predict([[0], [3]]).round(1)
        array([1., 5.])
        """
        model = self._model_of(n_rounds)
        return model.objective.predict(model.predict(X, offset, self.n_jobs, self.device))

    @explains_keywords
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
        ndarray of shape (rows,), (rows, quantiles) or (rows, targets)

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

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        values = read_values(y, argument, n_rows)
        objective_for(vars(self), 0).check_values(values, argument)
        return Numbers(values)

    def _own_settings(self, parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
        return settings_for_loss(parameters, data, parameters_of(type(self)))
