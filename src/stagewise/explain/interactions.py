"""SHAP interaction values, in terms of the user's columns.

Each matrix starts with the SHAP values on its diagonal, and every interaction moves from there to
its two cells. So the matrix is symmetric, and its rows sum to the SHAP values.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.combinations import places_among
from stagewise.data.table import Piece
from stagewise.explain.main_effects import parents_of
from stagewise.explain.pair_shap import Division
from stagewise.explain.paths import ROWS, padded
from stagewise.explain.players import Players
from stagewise.explain.shap import Explainer
from stagewise.explain.tree_interactions import Members, find_slots, tree_interactions
from stagewise.runtime.arrays import Array

MOST_VALUES = 2**28  # which take 2 GiB


def check_size(fitted: Fitted, n_rows: int) -> None:
    n_columns, n_scores = fitted.features.n_columns, fitted.result.settings.n_scores
    per_row = n_columns**2 * n_scores
    if n_rows * per_row <= MOST_VALUES:
        return
    scores = f" × {n_scores:,} scores" if n_scores > 1 else ""
    most_rows = MOST_VALUES // per_row
    raise ValueError(
        f"shap_interaction_values would give {n_rows:,} rows × {n_columns:,}² columns{scores}, "
        f"past the limit of {MOST_VALUES:,} values. "
        + (f"Pass at most {most_rows:,} rows at a time." if most_rows else "Fit on fewer columns.")
    )


def interaction_values(explainer: Explainer, table: Piece, n_jobs: int | None) -> Array:
    """(rows, columns, columns), and a last axis if the model has one for its scores."""
    walk, n_columns, n_rows = explainer.walk, explainer.features.n_columns, table.n_rows
    slots = find_slots(walk, parents_of(explainer.forest.splits))
    if len(slots.meetings) * walk.n_scores * ROWS > MOST_VALUES:
        raise ValueError(
            f"shap_interaction_values would track {len(slots.meetings) * walk.n_scores:,} pairs "
            f"of columns over all scores, past the limit of {MOST_VALUES // ROWS:,}. Fit on fewer "
            "columns, or with a lower max_depth."
        )
    divisions, centred = explainer.divide_pairs(table, n_jobs), explainer.settings.needs_centring
    members = _members(explainer.players, divisions, n_rows)
    cells = np.zeros((n_columns, n_columns, walk.n_scores, n_rows))
    found = tree_interactions(walk, slots, members, centred, table, n_jobs, cells)
    by_player, shared = found.values[..., :n_rows], found.shared[..., :n_rows]
    used = explainer.columns
    cells[used, used] += explainer.by_column(by_player, divisions, table)
    within = _within_players(explainer.players, by_player, shared, divisions, centred)
    for first, second, half in itertools.chain(within, _within_trend(explainer, table)):
        for i, j in ((first, second), (second, first)):
            cells[i, i] -= half
            cells[i, j] += half
    return explainer.rows_first(cells)


def _members(players: Players, divisions: list[Division], n_rows: int) -> Members:
    sizes = np.array([1] * len(players.singles) + [*map(len, players.joint)], np.int64)
    starts = np.r_[0, sizes.cumsum()]
    shares = np.repeat(1 / sizes.repeat(sizes)[:, None], padded(n_rows), axis=1)
    for player, number in players.pair_numbers.items():
        share = divisions[number].share
        shares[starts[player] : starts[player + 1], :n_rows] = share, 1 - share
    return Members(starts, players.members, shares)


def _within_players(
    players: Players, by_player: Array, shared: Array, divisions: list[Division], centred: bool
) -> Iterator[tuple[int, int, Array]]:
    """Two columns of one player, and half of their interaction, as (scores, rows).

    A combination's own effect needs all of its m columns. In such a game, any two of them have
    an interaction of 1 / (m - 1) of the effect.
    """
    for player, columns in players.each_joint():
        if player in players.pair_numbers:
            half = divisions[players.pair_numbers[player]].interaction / 2
            half = half - half.mean(axis=0) if centred else half
        else:
            half = (by_player[player] - shared[player]) / (2 * (len(columns) - 1))
        yield from ((*two, half) for two in itertools.combinations(columns, 2))


def _within_trend(explainer: Explainer, table: Piece) -> Iterator[tuple[int, int, Array]]:
    """A series' own slope needs both its key and the time. The key's term has half of that."""
    trend = explainer.features.trend
    if trend and trend.key is not None:
        (keys,) = table.block(np.array([trend.key]), slice(None))
        intercepts = trend.by_series[places_among(trend.series, keys), 0]
        yield trend.columns[0], trend.key, trend.terms(table)[-1] - intercepts
