"""Gradient boosting for censored lifetimes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stagewise.boosting.loop import Booster
from stagewise.boosting.pooling import pooled
from stagewise.boosting.results import Calibration, Fitted, Result, predictor_for
from stagewise.data.dataset import Dataset
from stagewise.data.targets import Lifetimes, Target
from stagewise.defaults.request import Request
from stagewise.estimators import inputs
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.numeric import NumericBoosting
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import SurvivalParameters
from stagewise.estimators.targets import read_lifetimes
from stagewise.model.survival_curves import LogLogisticCurves
from stagewise.objectives.concordance import concordance
from stagewise.objectives.survival import Survival, with_positive_times
from stagewise.runtime.arrays import Array

_CURVE_ROWS = 100_000
_FEWEST_EVENTS = 30  # among the held-out rows, to calibrate on


@with_parameters
class GradientBoostingSurvival(SurvivalParameters, NumericBoosting):
    """Gradient-boosted trees for the time until an event, which some rows have yet to reach.

    `y` is a frame with `time` and `event`, or scikit-survival's structured array. Parameters left
    at "auto" are chosen from the data, and `params_` shows what they became. A number for
    `n_estimators` makes one plain run instead.

    Examples
    --------
    >>> from stagewise import GradientBoostingSurvival
    >>> X, y = [[0], [0], [1], [1]], {"time": [2, 3, 8, 9], "event": [1, 1, 1, 0]}
    >>> model = GradientBoostingSurvival(n_estimators=20).fit(X, y)
    >>> model.predict([[0], [1]]).argmax().item()
    0
    """

    @by_partition
    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> Array:
        """The chance that each row lasts beyond each of the `times`.

        Under Cox's loss a curve steps down at the training events, and is flat after the last.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        times : float or array-like of shape (times,)
            In the units of the training times.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Returns
        -------
        ndarray of shape (rows, times)

        Examples
        --------
        >>> from stagewise import GradientBoostingSurvival
        >>> X, y = [[0], [0], [1], [1]], {"time": [2, 3, 8, 9], "event": [1, 1, 1, 0]}
        >>> model = GradientBoostingSurvival(n_estimators=20).fit(X, y)
        >>> model.predict_survival([[0], [1]], [1, 5]).round(1)
        array([[1. , 0.3],
               [1. , 0.8]])
        """
        if times is None:
            raise ValueError("predict_survival needs the times at which to read the curves.")
        times = inputs.read_numbers(np.atleast_1d(times), "times", np.size(times))
        if (times < 0).any():
            raise ValueError(f"times holds a negative time, {times.min():g}.")
        if (curves := self._fitted.result.curves) is None:
            raise ValueError("A checkpoint has no survival curves. Call fit to finish it.")
        return curves.survival(self.predict(X, offset=offset), times)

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
        """Harrell's C: of two rows, the chance that the one that fails first has the higher risk.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : frame or structured array
            The true times and events, as in `fit`.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. A pair has the product of its two.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        float
            NaN if no row is known to fail before another.

        Examples
        --------
        >>> from stagewise import GradientBoostingSurvival
        >>> X, y = [[0], [0], [1], [1]], {"time": [2, 3, 8, 9], "event": [1, 1, 1, 0]}
        >>> model = GradientBoostingSurvival(n_estimators=20).fit(X, y)
        >>> round(model.score(X, y), 2)
        0.83
        """
        predicted = self._predict_to_score(X, offset=offset, n_rounds=n_rounds)
        return self._score(*in_memory(predicted, y, sample_weight))

    def _score(self, predicted: Array, y: Any, sample_weight: Any, groups: Any = None) -> float:
        lifetimes = read_lifetimes(y, "y", len(predicted)).values
        return concordance(lifetimes, predicted, inputs.read_weights(sample_weight, len(predicted)))

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        return read_lifetimes(y, argument, n_rows)

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None]:
        def positive(rows: Dataset) -> Dataset:
            lifetimes = with_positive_times(rows.target.values, rows.network)
            return replace(rows, target=Lifetimes(lifetimes))

        if self.loss == "aft":
            return positive(data), validation and positive(validation)
        return data, validation

    @property
    def _calibrates(self) -> bool:
        """The training rows would make the scale too small."""
        return bool(self.loss == "aft" and self.aft_scale == "auto")

    def _bind_calibration(self, booster: Booster, request: Request) -> Calibration:
        if self.loss == "aft" and not self._calibrates:
            return partial(replace, curves=LogLogisticCurves(0.0, 1.0, float(self.aft_scale)))
        objective, sample = booster.settings.objective, booster.problem.training.sample(_CURVE_ROWS)
        assert isinstance(objective, Survival)

        def with_curves(result: Result) -> Result:
            parts = booster.held_out(result.model.n_rounds) if self._calibrates else []
            if sum(objective.count_outcomes(rows) for rows, _ in parts) < _FEWEST_EVENTS:
                own = predictor_for(result.model).predict(sample.table.gathered(), self.n_jobs)
                parts = [(sample, sample.with_offset(own))]
            rows, scores = pooled(parts, _CURVE_ROWS)
            return replace(
                result, curves=objective.curves(rows.target.values, scores, rows.weights)
            )

        return with_curves
