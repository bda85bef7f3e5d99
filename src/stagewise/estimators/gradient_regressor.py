"""Gradient boosting for regression."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from stagewise.data.dataset import Dataset
from stagewise.estimators import inputs
from stagewise.estimators.base import BaseBoosting
from stagewise.estimators.fitting import refuse_ignored
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import GradientRegressorParameters
from stagewise.estimators.scoring import regression_values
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
        return regression_values(model.predict(X, offset, self.n_jobs), model.settings)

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
        return (regression_values(scores, self._model.settings) for scores in stages)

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
        from sklearn.metrics import d2_pinball_score, r2_score

        predicted, y, sample_weight = in_memory(self.predict(X, offset=offset), y, sample_weight)
        quantile = self._model.settings.quantile
        if not isinstance(quantile, tuple):
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        shares = [
            d2_pinball_score(y, own, sample_weight=sample_weight, alpha=each)
            for each, own in zip(quantile, predicted.T, strict=True)
        ]
        return float(np.mean(shares))

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Array:
        values = inputs.read_values(y, argument, n_rows)
        positive = self.loss == "gamma" or (self.loss == "tweedie" and self.tweedie_power == 2)
        if positive and (values <= 0).any():
            raise ValueError(f"loss={self.loss!r} needs every value of {argument} to be positive.")
        if self.loss in ("poisson", "tweedie") and (values < 0).any():
            raise ValueError(f"loss={self.loss!r} needs {argument} to hold no negative value.")
        return values

    def _method(self, parameters: dict[str, Any], data: Dataset, n_classes: int) -> dict[str, Any]:
        unused = {
            "quantile": ("quantile", None),
            "huber": ("huber_delta", "auto"),
            "tweedie": ("tweedie_power", None),
        }
        harmless = {
            name: (default,) for loss, (name, default) in unused.items() if loss != self.loss
        }
        refuse_ignored(parameters, f"by loss={self.loss!r}", **harmless)
        if self.loss in ("poisson", "tweedie") and not data.network.allreduce_any(
            data.target.any()
        ):
            raise ValueError(f"loss={self.loss!r} needs y to hold a positive value.")
        if self.loss == "tweedie":
            return {"tweedie_power": float(self.tweedie_power or 1.5)}
        if self.loss != "quantile":
            return {}
        if not np.ndim(self.quantile):
            return {"quantile": float(self.quantile or 0.5)}
        if self.monotonic_cst is not None:
            raise ValueError("monotonic_cst is not supported for a list of quantiles.")
        return {"quantile": tuple(map(float, self.quantile))}
