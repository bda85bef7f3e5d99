"""SHAP values and their baseline, in terms of the user's columns."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.table import Piece
from stagewise.explain.pair_shap import Divider, Division
from stagewise.explain.paths import Walk
from stagewise.explain.players import Players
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


class Explainer:
    """Works on just the `columns` that the model uses: a sparse table may have millions more.

    Its tables hold the derived features too.
    """

    def __init__(self, fitted: Fitted, predictor: Predictor) -> None:
        features, forest = fitted.features, fitted.result.model
        assert isinstance(forest, Forest)
        self.features, self.forest, self.settings = features, forest, fitted.result.settings
        self.players = players = Players.of(features, forest)
        self.walk = Walk(forest, predictor, players.by_split, players.size)
        added = [] if features.offset_column is None else [features.offset_column]
        added += features.trend.sources if features.trend else ()
        self.columns = np.union1d(players.members, np.array(added, np.int64))
        if players.pair_numbers and predictor not in _DIVIDERS:
            _DIVIDERS[predictor] = Divider(features, forest)
        self._divider = _DIVIDERS.get(predictor)

    def of_all_columns(self, table: Piece, n_jobs: int | None) -> Array:
        """(rows, the table's columns), and a last axis if the model has one for its scores."""
        values = np.zeros((self.features.n_columns, self.walk.n_scores, table.n_rows))
        values[self.columns] = self.values(table, n_jobs)
        return self.rows_first(values)

    def values(self, table: Piece, n_jobs: int | None) -> Array:
        """(`columns`, scores, rows)."""
        by_player = tree_shap(self.walk, table, n_jobs)
        return self.by_column(by_player, self.divide_pairs(table, n_jobs), table)

    def divide_pairs(self, table: Piece, n_jobs: int | None) -> list[Division]:
        return self._divider.divide(table, n_jobs) if self._divider else []

    def by_column(self, by_player: Array, divisions: list[Division], table: Piece) -> Array:
        """The players' values as the columns', with what is added beside the trees."""
        features, objective = self.features, self.settings.objective
        values = self._share_out(by_player, divisions)
        if self.settings.needs_centring:
            values -= values.mean(axis=1, keepdims=True)
        if objective.sorts_scores:
            _follow_sorting(values.transpose(2, 0, 1), _mean_scores(self.forest))
        if (column := features.offset_column) is not None:
            offsets = table.block(np.array([column]), slice(None))
            values[self._places(column)] = np.reshape(objective.offset_shares, (-1, 1)) * offsets
        if trend := features.trend:  # its terms are centred, so they leave the baseline as it is
            values[self._places(trend.sources)] += trend.terms(table)[:, None]
        return values

    def rows_first(self, values: Array) -> Array:
        """From (..., scores, rows) to the shape that users get."""
        values = np.moveaxis(values, -1, 0)
        return values if self.settings.objective.has_score_axis else values[..., 0]

    def _share_out(self, by_player: Array, divisions: list[Division]) -> Array:
        players, values = self.players, np.zeros((len(self.columns), *by_player.shape[1:]))
        values[self._places(players.singles)] = by_player[: len(players.singles)]
        for player, columns in players.each_joint():
            whole, places = by_player[player], self._places(columns)
            if player in players.pair_numbers:
                to_first = divisions[players.pair_numbers[player]].to_first(whole)
                values[places] += (to_first, whole - to_first)
            else:
                values[places] += whole / len(columns)
        return values

    def _places(self, columns: Any) -> Any:
        return np.searchsorted(self.columns, columns)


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
