"""How well a ranker orders its queries."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from stagewise.diagnostics.metrics import scored
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.ndcg import Queries
from stagewise.plot.canvas import axes, require_task
from stagewise.runtime.arrays import Array

_MOST_CUTOFFS, _BARS = 30, 20


def ndcg_by_cutoff(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean NDCG of the first k rows, beside a random order's, for k up to twice `ndcg_at`.

    Parameters
    ----------
    model : fitted ranker
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true relevances.
    groups : array-like of shape (rows,)
        Each row's query.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight. A query counts by the mean of its rows'.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRanker, plot
    >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
    >>> model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=query)
    >>> plot.ndcg_by_cutoff(model, X, y, groups=query).get_ylabel()
    'mean NDCG@k'
    """
    queries, scores = _queries_and_scores(model, X, y, groups, sample_weight, offset)
    last = min(max(2 * fitted_model(model).objective.value, 10), queries.sizes.max())
    cutoffs = np.unique(np.linspace(1, last, _MOST_CUTOFFS).round().astype(int))
    both = queries.ndcgs(scores, cutoffs), queries.random_ndcgs(cutoffs)
    own, random = np.nan_to_num(both) @ queries.shares
    ax = axes(ax)
    ax.plot(cutoffs, own, ".-", label="model")
    ax.plot(cutoffs, random, ".:", color="gray", label="random order")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="cutoff k", ylabel="mean NDCG@k", ylim=(0, 1.02))
    ax.legend(frameon=False, loc="lower right")
    return ax


def ndcg_by_query(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of the NDCG at `ndcg_at` of the queries that have a relevant row.

    Parameters
    ----------
    model : fitted ranker
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,)
        The true relevances.
    groups : array-like of shape (rows,)
        Each row's query.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight. A query counts by the mean of its rows'.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from stagewise import GradientBoostingRanker, plot
    >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
    >>> model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=query)
    >>> plot.ndcg_by_query(model, X, y, groups=query).get_xlabel()
    'NDCG@10'
    """
    queries, scores = _queries_and_scores(model, X, y, groups, sample_weight, offset)
    cutoff, counted = fitted_model(model).objective.value, queries.shares > 0
    own, shares = queries.ndcgs(scores, [cutoff])[0, counted], queries.shares[counted]
    mean, random = (queries.ndcg(each, cutoff) for each in (scores, np.zeros(len(scores))))
    ax = axes(ax)
    ax.hist(own.clip(0, 1), _BARS, range=(0, 1), weights=shares / shares.mean(), edgecolor="white")
    ax.axvline(mean, color="black", label=f"mean, {mean:.3f}")
    ax.axvline(random, color="gray", linestyle=":", label=f"of a random order, {random:.3f}")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=f"NDCG@{cutoff}", ylabel="queries")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax


def _queries_and_scores(
    model: Any, X: Any, y: Any, groups: Any, sample_weight: Any, offset: Any
) -> tuple[Queries, Array]:
    require_task(model, "ranking")
    rows = scored(model, X, y, sample_weight, offset, groups)
    queries = Queries(rows.y, rows.weights)
    if not queries.shares.any():
        raise ValueError("No row of y is relevant, so no query has an NDCG.")
    return queries, rows.scores[:, 0]
