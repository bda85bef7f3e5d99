"""Gradient boosting for regression."""

from typing import Any

from sklearn.base import RegressorMixin

from stagewise.boosting.loop import Booster
from stagewise.boosting.results import Calibration
from stagewise.data.targets import Target
from stagewise.defaults.calibration import bind_calibration
from stagewise.defaults.request import Request
from stagewise.estimators import inputs
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.numeric import NumericBoosting
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.domains import PROPER_SHARE, check_values
from stagewise.estimators.parameters.gradient import GradientRegressorParameters
from stagewise.estimators.targets import read_several
from stagewise.objectives.normal import Normal
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array


@with_parameters
class GradientBoostingRegressor(GradientRegressorParameters, RegressorMixin, NumericBoosting):
    """Gradient-boosted trees for a numeric target, or for several at once.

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
    def predict_interval(self, X: Any, coverage: float = 0.9, *, offset: Any = None) -> Array:
        """A range that holds the target of a new row with this chance, wider where the noise is.

        It is conformal, from the rows that a default fit held out. The chance is over all rows like
        those, and a miss is as likely on either side.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        coverage : float in (0, 1), default=0.9
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Returns
        -------
        ndarray of shape (rows, 2) or (rows, targets, 2)
            The lower and the upper bound.

        Raises
        ------
        ValueError
            If the fit was a plain run, or held out too few rows for this coverage.

        Examples
        --------
        >>> import numpy as np
        >>> from stagewise import GradientBoostingRegressor
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000))
        >>> X, y = x[:, None], x + noise
        >>> model = GradientBoostingRegressor().fit(X[:2000], y[:2000])
        >>> low, high = model.predict_interval(X[2000:], 0.8).T
        >>> round(float(np.mean((low <= y[2000:]) & (y[2000:] <= high))), 1)
        0.8
        """
        check_values({"coverage": coverage}, {"coverage": (PROPER_SHARE,)})
        model = self._model
        if (intervals := model.fitted.result.intervals) is None:
            raise ValueError(
                "predict_interval needs the held-out rows of a finished default fit, and this "
                "model has none. Fit it on at least 16 rows, with n_estimators='auto'."
            )
        assert isinstance(model.objective, Regression)
        table = model.features_of(X, self.n_jobs)
        scores = model.scores_of(table, offset, self.n_jobs, self.device)
        centres = model.objective.centres(scores)
        bounds = intervals.bounds(table, scores, centres, coverage, self.n_jobs)
        return bounds if model.settings.target_names else bounds[:, 0]

    @explains_keywords
    def predict_distribution(
        self, X: Any, *, offset: Any = None, n_rounds: int | None = None
    ) -> Any:
        """Under `loss="normal"`, each row's distribution.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. The result is in memory.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        scipy.stats.norm
            Frozen, with a mean and a standard deviation for each row.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [0], [1], [1]], [0, 2, 0, 10]
        >>> model = GradientBoostingRegressor(loss="normal", n_estimators=300).fit(X, y)
        >>> model.predict_distribution([[0], [1]]).std().round(1)
        array([1., 5.])
        """
        from scipy.stats import norm  # which is slow to import

        if not isinstance(objective := self._model.objective, Normal):
            raise ValueError(
                "predict_distribution needs a model fitted with loss='normal'. Any default fit "
                "has predict_interval."
            )
        (scores,) = in_memory(self._scores(X, offset=offset, n_rounds=n_rounds))
        return norm(objective.predict(scores), objective.spreads(scores))

    @explains_keywords
    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        n_rounds: int | None = None,
    ) -> float:
        """R²; or, for a list of quantiles, the mean share of their pinball loss explained.

        For several targets it is the mean of their R², each in the rows that have it.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : array-like of shape (rows,) or (rows, targets)
            The true targets.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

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
        predicted = self._predict_to_score(X, offset=offset, n_rounds=n_rounds)
        return self._score(*in_memory(predicted, y, sample_weight))

    def _score(self, predicted: Array, y: Any, sample_weight: Any, groups: Any = None) -> float:
        objective = self._model.objective
        assert isinstance(objective, Regression)
        if self._model.settings.target_names:
            y = self._known_target(y, None, len(predicted)).values
            sample_weight = inputs.read_weights(sample_weight, len(predicted))
        return objective.share_explained(y, predicted, sample_weight)

    @by_partition
    def _scores(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Array:
        return self._model_of(n_rounds).predict(X, offset, self.n_jobs, self.device)

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        return read_several(y, argument, n_rows) or super()._read_target(y, argument, n_rows)

    @property
    def _calibrates(self) -> bool:
        return self._is_default_fit

    def _bind_calibration(self, booster: Booster, request: Request) -> Calibration | None:
        return bind_calibration(booster, request) if self._calibrates else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.loss == "squared_error"
        return tags
