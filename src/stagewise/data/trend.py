"""A linear start for the boosting, which carries a trend on where trees would go flat."""

from typing import NamedTuple

import numpy as np

from stagewise.data.combinations import places_among
from stagewise.data.table import Table
from stagewise.runtime.arrays import Array


class Trend(NamedTuple):
    """A term for each column, `slope * (clip(x, low, high) - centre)`, or 0 where x is missing.

    The first column is the time, which counts as missing beyond its bounds. If a `key` column tells
    several series apart, each of them adds an intercept and a slope in time of its own.
    """

    columns: tuple[int, ...]
    lines: Array  # (columns, 4): low, high, centre and slope
    key: int | None
    series: Array  # the key's values, ascending
    by_series: Array  # (series + 1, 2): intercept and slope. The last row, for any other, is zeros
    limits: Array  # the least and the most that the terms may sum to
    shares: Array  # by source: of the variance of the target, which the trend explains

    @property
    def sources(self) -> tuple[int, ...]:
        """The column behind each of the `terms`."""
        return self.columns if self.key is None else (*self.columns, self.key)

    def terms(self, table: Table) -> Array:
        """(sources, rows)."""
        terms = np.empty((len(self.sources), table.n_rows))
        low, high, centre, slope = self.lines.T[:, :, None]
        for rows, piece in table.pieces():
            values = piece.block(np.array(self.sources), slice(None))
            values[0, (values[0] < low[0]) | (values[0] > high[0])] = np.nan
            centred = np.clip(values[: len(self.columns)], low, high) - centre
            centred[np.isnan(centred)] = 0
            terms[: len(self.columns), rows] = centred * slope
            if self.key is not None:
                intercepts, slopes = self.by_series[places_among(self.series, values[-1])].T
                half = slopes * centred[0] / 2  # the key and the time share the credit
                terms[0, rows] += half
                terms[-1, rows] = intercepts + half
        total = _in_turn(terms)
        terms[0] += np.clip(total, *self.limits) - total
        return terms

    def scores(self, table: Table) -> Array:
        """(rows, 1)."""
        return _in_turn(self.terms(table))[:, None]


def _in_turn(terms: Array) -> Array:
    """Their sum, in an order that is the same for a row alone as in a batch."""
    return np.cumsum(terms, axis=0)[-1].copy()
