"""A regressor's actual outcomes against the expected ones, in groups by their prediction."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from stagewise.diagnostics.metrics import Scored, scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import log_rates
from stagewise.objectives.regression import Quantile
from stagewise.runtime.arrays import Array


def decile_table(
    model: Any, X: Any, y: Any, n_groups: int = 10, *, sample_weight: Any = None, offset: Any = None
) -> pl.DataFrame:
    """Actual against expected, in groups of equal exposure from the lowest predicted rate up.

    A row's exposure is its weight; under a log link, times exp(offset). Its rate is its prediction
    for a unit of exposure. Rows of equal rate stay together, so there may be fewer groups.

    Parameters
    ----------
    model : fitted regressor
        Of one target, and not of quantiles.
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true targets.
    n_groups : int, default=10
        The most groups.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    polars.DataFrame
        For each `group`: its `rows` and `exposure`, the totals `actual` and `expected`, those over
        the exposure as `actual_rate` and `expected_rate`, and `actual_over_expected`.

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, diagnostics
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(loss="poisson", n_estimators=100).fit(X, y)
    >>> diagnostics.decile_table(model, X, y)["actual_rate"].to_list()
    [1.0, 5.0]
    """
    trained = fitted_model(model)
    objective = trained.objective
    if (
        objective.task != "regression"
        or trained.settings.target_names
        or isinstance(objective, Quantile)
    ):
        raise ValueError(
            "Actual against expected needs a regressor of one target, and not of quantiles."
        )
    check_n_groups(n_groups)
    return by_decile(model, scored(model, X, y, sample_weight, offset), n_groups)


def check_n_groups(value: Any, name: str = "n_groups") -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {value!r}.")


def by_decile(model: Any, rows: Scored, n_groups: int = 10) -> pl.DataFrame:
    order, exposures = risks_and_exposures(model, rows)
    groups = equal_groups(order, rows.counts * exposures, n_groups)
    predicted = fitted_model(model).objective.predict(rows.scores)
    exposure, actual, expected = (
        np.bincount(groups, rows.counts * each) for each in (exposures, rows.y, predicted)
    )
    totals = {"exposure": exposure, "actual": actual, "expected": expected}
    return (
        pl.DataFrame({"rows": np.bincount(groups), **totals})
        .filter(pl.col("exposure") > 0)
        .with_row_index("group", 1)
        .with_columns(
            actual_rate=pl.col("actual") / pl.col("exposure"),
            expected_rate=pl.col("expected") / pl.col("exposure"),
            actual_over_expected=pl.when(pl.col("expected") != 0).then(
                pl.col("actual") / pl.col("expected")
            ),
        )
    )


def equal_groups(values: Array, weights: Array, n_groups: int) -> Array:
    """(rows): each one's group, from 0 for the lowest values. Equal values stay together."""
    ranks = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(ranks, weights)
    middles = (np.cumsum(sizes) - sizes / 2) / (sizes.sum() or 1)
    return np.minimum(middles * n_groups, n_groups - 1).astype(int)[ranks]


def risks_and_exposures(model: Any, rows: Scored) -> tuple[Array, Array]:
    """(rows) twice: what puts them in the order of their rates, and their unweighted exposures."""
    objective = fitted_model(model).objective
    if not objective.log_link:
        return objective.predict(rows.scores), np.ones(len(rows.y))
    known = np.zeros(len(rows.y)) if rows.offset is None else rows.offset[:, 0]
    return log_rates(rows.scores[:, 0], known), np.exp(known)
