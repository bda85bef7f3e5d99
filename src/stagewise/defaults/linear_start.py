"""Fit a `Trend`, by ridge regression on the time, the numeric columns and each series."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from stagewise.data.dataset import Dataset
from stagewise.data.recipes import DAY
from stagewise.data.trend import Trend
from stagewise.runtime.arrays import Array

_PENALTY = 1e-3  # times the weight of the rows that a standardised coefficient rests on
_MOST_GAPS = 0.2  # the share of a column's rows, above which it takes no part
_ROWS_PER_SERIES, _MOST_REPEATS = 10, 0.01
_ROWS_PER_MOMENT, _TELLING = 1.2, 0.8  # of a panel; of the variance that one line leaves
_FURTHEST = 10  # times the span of the training times, up to which the trend is followed
_YEAR, _YEARS_FOR_SEASONS = 365.25 * DAY, 1.25


def usual_times(times: Array) -> tuple[float, float]:
    """The bounds beyond which a time is far from all others, such as 1970-01-01 or 9999-12-31."""
    if np.isnan(times).all():
        return np.nan, np.nan
    first, last = np.nanquantile(times, [0.02, 0.98], method="nearest")
    return 2 * first - last, 2 * last - first


def without_strays(times: Array) -> Array:
    """With NaN for any beyond the `usual_times`."""
    low, high = usual_times(times)
    return np.where((times >= low) & (times <= high), times, np.nan)


def find_series_key(
    data: Dataset, time: int, categories: Sequence[int], numbers: Sequence[int]
) -> int | None:
    """The column with the fewest values that tells each moment's rows apart, as a shop does.

    Failing that, as among transactions, it is the category whose own lines fit best, if any do.
    """
    times = without_strays(column_of(data, time))
    moments, moment_of_row = np.unique(times, return_inverse=True)
    is_panel, n_series, unexplained = _ROWS_PER_MOMENT * len(moments) <= data.n_rows, {}, {}
    for column in (*categories, *numbers):
        series, series_of_row = np.unique(column_of(data, column), return_inverse=True)
        if len(series) * _ROWS_PER_SERIES > data.n_rows or (series % 1 > 0).any():
            continue
        n_cells = len(np.unique(moment_of_row * len(series) + series_of_row))
        if is_panel and n_cells >= (1 - _MOST_REPEATS) * data.n_distinct:
            n_series[column] = len(series)
        elif column in categories:
            unexplained[column] = _variance_about_lines(data.target.values, times, series_of_row)
    if n_series:
        return min(n_series, key=n_series.__getitem__)
    bar = _TELLING * _variance_about_lines(data.target.values, times, np.zeros(data.n_rows, int))
    return min(
        (at for at in unexplained if unexplained[at] < bar),
        key=unexplained.__getitem__,
        default=None,
    )


def _variance_about_lines(target: Array, times: Array, series: Array) -> float:
    """With a least-squares line in time for each series."""
    dated = ~np.isnan(times)
    series = series[dated]
    sizes = np.bincount(series)
    y, t = (
        each - np.bincount(series, each)[series] / sizes[series]
        for each in (target[dated], times[dated])
    )
    slopes = np.bincount(series, y * t) / np.maximum(np.bincount(series, t * t), 1)
    return float(np.square(y - slopes[series] * t).sum() / max(len(y) - 2 * len(sizes), 1))


def fit_trend(data: Dataset, time: int, numbers: Sequence[int], key: int | None) -> Trend | None:
    """To the rows without gaps, of a sample in memory. None if their times do not vary."""
    table, columns = data.table.gathered(), np.array([time, *numbers])
    values = table.block(columns, slice(None))
    values[0] = without_strays(values[0])
    present = np.abs(values) < 1e100
    filled = present.mean(axis=1) >= 1 - _MOST_GAPS
    rows = np.flatnonzero(present[filled].all(axis=0))
    if not (filled[0] and len(rows) and np.ptp(values[0, rows])):
        return None
    varies = np.flatnonzero(filled)[np.ptp(values[filled][:, rows], axis=1) > 1e-100]
    columns, values = columns[varies], values[varies][:, rows]
    weights = np.ones(len(rows)) if data.counts is None else data.counts[rows]
    centres, spreads = values.mean(axis=1), values.std(axis=1)
    regressors = np.c_[(values.T - centres) / spreads, _seasons(values[0])]

    keys = np.zeros(len(rows)) if key is None else column_of(data, key)[rows]
    series, series_of_row = np.unique(keys, return_inverse=True)
    target = data.target.values[rows]
    mean = target.mean()
    slopes, by_series = _ridge(regressors, series_of_row, target - mean, weights / weights.sum())

    # A column is followed as far again beyond its range: enough for a lag, and no wild value.
    low, high = (
        values.min(axis=1) - np.ptp(values, axis=1),
        values.max(axis=1) + np.ptp(values, axis=1),
    )
    high[0] += (_FURTHEST - 1) * np.ptp(values[0])
    trend = Trend(
        columns=tuple(columns.tolist()),
        lines=np.c_[low, high, centres, slopes[: len(columns)] / spreads],
        key=key,
        series=series,
        by_series=np.r_[by_series / [1, spreads[0]], [[0, 0]]],
        # A target that never changed its sign, such as a count, is not taken across zero.
        limits=np.where([target.min() >= 0, target.max() <= 0], -mean, [-np.inf, np.inf]),
        shares=np.empty(0),
    )
    terms = trend.terms(table)[:, rows]
    explained = max(1 - np.var(target - terms.sum(axis=0)) / (np.var(target) or np.inf), 0)
    return trend._replace(shares=explained * terms.var(axis=1) / (terms.var(axis=1).sum() or 1))


def _seasons(times: Array) -> Array:
    """(rows, waves). They keep a yearly cycle from tilting the line, and are then left to trees."""
    cycles = [1, 2] if np.ptp(times) >= _YEARS_FOR_SEASONS * _YEAR else []
    angles = np.outer(times, cycles) * (2 * np.pi / _YEAR)
    return np.c_[np.sin(angles), np.cos(angles)]


def _ridge(regressors: Array, series: Array, target: Array, weights: Array) -> tuple[Array, Array]:
    """The slopes of the `regressors`, and each series' intercept and slope in the first."""
    n_rows, n_columns = regressors.shape
    members = sparse.csr_array((np.ones(n_rows), (np.arange(n_rows), series)))
    n_series = members.shape[1]
    design = sparse.hstack([regressors, members, members * regressors[:, :1]], format="csr")
    penalties = np.repeat([1, 1e-6 / n_series, 1 / n_series], [n_columns, n_series, n_series])
    weighted = (design * weights[:, None]).T
    normal = weighted @ design + sparse.diags_array(_PENALTY * penalties)
    solution = spsolve(normal.tocsc(), weighted @ target)
    slopes, by_series = solution[:n_columns], solution[n_columns:].reshape(2, -1).T
    # The penalty shares the common slope out, but a new series, or no key, must get all of it.
    common = by_series[:, 1].mean()
    slopes[0] += common
    return slopes, by_series - [0, common]


def column_of(data: Dataset, column: int) -> Array:
    return data.table.gathered().block(np.array([column]), slice(None))[0]
