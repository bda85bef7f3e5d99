"""Gradient boosting for regression."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from stagewise.data.dataset import Dataset
from stagewise.estimators import inputs
from stagewise.estimators import parameters as allowed
from stagewise.estimators.base import Booster
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.parameters import refuse_ignored
from stagewise.estimators.scoring import regression_values
from stagewise.runtime.arrays import Array


class GradientBoostingRegressor(RegressorMixin, Booster):
    """Gradient-boosted trees for a numeric target. `docs/parameters.md` lists every parameter.

    Parameters left at "auto" are chosen from the data, and `params_` shows what they became.

    Parameters
    ----------
    loss : str or Loss
        "squared_error", "absolute_error", "huber", "quantile"; or, with a log link, "poisson",
        "gamma" or "tweedie".
    quantile : float or ascending list of floats, optional
        0.5 if left out. With a list, predictions have a column for each, and never cross.
    huber_delta : float or "auto"
        The error, in the target's units, from which Huber's loss is linear.
    tweedie_power : float from 1 to 2, optional
        1.5 if left out.
    n_estimators : int or "auto"
        A number makes the fit one plain run of that many rounds.
    """

    _allowed = allowed.REGRESSOR

    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        quantile: Any = None,
        huber_delta: float | str = "auto",
        tweedie_power: float | None = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        init: str = "prior",
        criterion: str = "newton",
        l2_regularization: float | str = "auto",
        min_child_weight: float | str = "auto",
        max_delta_step: float | str | None = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int = 1,
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        categorical_features: Any = "auto",
        feature_pairs: bool | str = "auto",
        offset_column: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        validation_split: Any = "auto",
        scoring: Any = "loss",
        n_iter_no_change: int | None = None,
        tol: float | str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.tweedie_power = tweedie_power
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.init = init
        self.criterion = criterion
        self.l2_regularization = l2_regularization
        self.min_child_weight = min_child_weight
        self.max_delta_step = max_delta_step
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.feature_pairs = feature_pairs
        self.offset_column = offset_column
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.validation_split = validation_split
        self.scoring = scoring
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The prediction for each row. Under a log link, `offset` is added to its logarithm."""
        server = self._server
        return regression_values(server.predict(X, offset, self.n_jobs), server.settings)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round."""
        stages = self._server.staged_scores(X, offset, self.n_jobs)
        return (regression_values(scores, self._server.settings) for scores in stages)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R²; or, for a list of quantiles, the mean share of their pinball loss explained."""
        from sklearn.metrics import d2_pinball_score, r2_score

        predicted, y, sample_weight = in_memory(self.predict(X, offset=offset), y, sample_weight)
        quantile = self._server.settings.quantile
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
