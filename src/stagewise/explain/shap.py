"""SHAP values and their baseline, in terms of the user's columns."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.features import Features
from stagewise.data.table import Piece
from stagewise.explain.pair_shap import Divider
from stagewise.explain.tree_shap import tree_shap
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array

_DIVIDERS = WeakKeyDictionary[Predictor, Divider]()  # each takes longer to make than a row does


def expected_value(fitted: Fitted) -> Any:
    forest = fitted.result.model
    if not isinstance(forest, Forest):
        raise AttributeError("expected_value_ needs the built-in trees.")
    means = _mean_scores(forest)
    means = means - means.mean() if fitted.result.settings.needs_centring else means
    return means if fitted.result.settings.objective.has_score_axis else float(means[0])


def shap_values(fitted: Fitted, predictor: Predictor, table: Piece, n_jobs: int | None) -> Array:
    """Only the columns that the trees use are worked on: a sparse table may have millions more."""
    features, forest = fitted.features, fitted.result.model
    assert isinstance(forest, Forest)
    columns, used = _of_used_columns(features, forest, predictor, table, n_jobs)
    if fitted.result.settings.needs_centring:
        used -= used.mean(axis=2, keepdims=True)
    if fitted.result.settings.objective.sorts_scores:
        _follow_sorting(used, _mean_scores(forest))
    values = np.zeros((features.n_columns, len(forest.baseline), table.n_rows)).transpose(2, 0, 1)
    values[:, columns] = used
    if (column := features.offset_column) is not None:
        offsets = table.block(np.array([column]), slice(None)).T
        values[:, column] = offsets * fitted.result.settings.objective.offset_shares
    if trend := features.trend:  # its terms are centred, so they leave the baseline as it is
        values[:, list(trend.sources)] += trend.terms(table).T[:, :, None]
    return values if fitted.result.settings.objective.has_score_axis else values[:, :, 0]


def _of_used_columns(
    features: Features, forest: Forest, predictor: Predictor, table: Piece, n_jobs: int | None
) -> tuple[Array, Array]:
    """Those columns, and their values as (rows, columns, scores).

    The features of one column are one player. A pair is a player whose columns divide its value
    by their effects, and a combination of categories is one whose columns divide it equally.
    """
    first, second = features.sources.T
    players = np.where(first == second, first, np.arange(len(first)))
    for extractor, own in zip(features.extractors, features.extracted, strict=True):
        if len(extractor.columns) > 1:
            players[features.n_columns :][own] = features.n_columns + own.start
    players, by_split = np.unique(players[forest.splits["feature"]], return_inverse=True)
    by_player = tree_shap(forest, predictor, by_split, len(players), table, n_jobs)

    is_single, is_pair = players < features.n_columns, first[players] != second[players]
    combinations = {
        at: list(features.columns_of(players[at])) for at in np.flatnonzero(~is_single & ~is_pair)
    }
    columns = np.unique(np.concatenate([features.sources[players].ravel(), *combinations.values()]))
    places = np.searchsorted(columns, features.sources[players])
    values = np.zeros((len(columns), *by_player.shape[1:]))
    values[places[is_single, 0]] = by_player[: is_single.sum()]
    for at, members in combinations.items():
        values[np.searchsorted(columns, members)] += by_player[at] / len(members)
    if len(by_pair := by_player[is_pair]):
        if predictor not in _DIVIDERS:
            _DIVIDERS[predictor] = Divider(features, forest)
        portions = _DIVIDERS[predictor].to_first_columns(by_pair, table, n_jobs)
        for (x, y), whole, to_first in zip(places[is_pair], by_pair, portions, strict=True):
            values[x] += to_first
            values[y] += whole - to_first
    return columns, values.transpose(2, 0, 1)


def _mean_scores(forest: Forest) -> Array:
    if not forest.n_trees:
        return forest.baseline.copy()
    firsts = forest.first_leaves[:-1]
    sums = np.add.reduceat(forest.values * forest.covers[:, None], firsts)
    means = sums / np.add.reduceat(forest.covers, firsts)[:, None]
    return forest.baseline + means.reshape(-1, len(forest.baseline)).sum(axis=0)


def _follow_sorting(values: Array, means: Array) -> None:
    """Where quantiles crossed and were sorted, share the change out by each column's magnitude."""
    scores = values.sum(axis=1) + means
    changes = np.sort(scores, axis=1) - scores
    crossed = changes.any(axis=1)
    sizes = np.abs(values[crossed]).sum(axis=2, keepdims=True) + np.finfo(float).tiny
    values[crossed] += sizes / sizes.sum(axis=1, keepdims=True) * changes[crossed, None]
