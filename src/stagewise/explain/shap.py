"""SHAP values and their baseline, in terms of the user's columns."""

from typing import Any

import numpy as np

from stagewise.boosting.run import Fitted
from stagewise.data.table import Piece
from stagewise.explain.tree_shap import tree_shap
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array


def expected_value(fitted: Fitted) -> Any:
    forest = fitted.result.model
    if not isinstance(forest, Forest):
        raise AttributeError("expected_value_ needs the built-in trees.")
    means = _mean_scores(forest)
    means = means - means.mean() if _needs_centring(fitted) else means
    return means if _has_score_axis(fitted) else float(means[0])


def shap_values(fitted: Fitted, predictor: Predictor, table: Piece, n_jobs: int | None) -> Array:
    """The features of one column are one player. A pair is a player whose columns share equally."""
    features, forest = fitted.features, fitted.result.model
    assert isinstance(forest, Forest)
    first, second = features.sources.T
    players = np.where(first == second, first, np.arange(len(first)))
    used, players = np.unique(players[forest.splits["feature"]], return_inverse=True)
    by_player = tree_shap(forest, predictor, players, len(used), table, n_jobs)
    values = np.zeros((features.n_columns, *by_player.shape[1:]))
    for player, own in zip(used, by_player, strict=True):
        columns = set(features.sources[player].tolist())
        for column in columns:
            values[column] += own / len(columns)
    values = values.transpose(2, 0, 1)
    if _needs_centring(fitted):
        values -= values.mean(axis=2, keepdims=True)
    if isinstance(fitted.result.settings.quantile, tuple):
        _follow_sorting(values, _mean_scores(forest))
    return values if _has_score_axis(fitted) else values[:, :, 0]


def _mean_scores(forest: Forest) -> Array:
    if not forest.n_trees:
        return forest.baseline.copy()
    firsts = forest.starts[:-1] + np.arange(forest.n_trees)
    sums = np.add.reduceat(forest.values * forest.covers[:, None], firsts)
    means = sums / np.add.reduceat(forest.covers, firsts)[:, None]
    return forest.baseline + means.reshape(-1, len(forest.baseline)).sum(axis=0)


def _needs_centring(fitted: Fitted) -> bool:
    return len(fitted.classes) > 2 and fitted.result.settings.width == 1


def _has_score_axis(fitted: Fitted) -> bool:
    return len(fitted.classes) > 2 or isinstance(fitted.result.settings.quantile, tuple)


def _follow_sorting(values: Array, means: Array) -> None:
    """Where quantiles crossed and were sorted, share the change out by each column's magnitude."""
    scores = values.sum(axis=1) + means
    changes = np.sort(scores, axis=1) - scores
    crossed = changes.any(axis=1)
    sizes = np.abs(values[crossed]).sum(axis=2, keepdims=True) + np.finfo(float).tiny
    values[crossed] += sizes / sizes.sum(axis=1, keepdims=True) * changes[crossed, None]
