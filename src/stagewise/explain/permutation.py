"""Permutation importance: how much the model's own loss rises when a column is shuffled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from stagewise.backends.cpu.rows import CpuRows
from stagewise.boosting.results import Fitted
from stagewise.boosting.settings import Settings
from stagewise.data.bins import DenseBins, empty_columns
from stagewise.data.dataset import Dataset
from stagewise.data.features import Features
from stagewise.data.recipes import derive
from stagewise.data.table import DenseTable, Piece, SparseTable, as_dense
from stagewise.explain.columns import used_columns
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


def permutation_importances(
    fitted: Fitted, data: Dataset, scores_of: Callable[[Piece], Array], n_repeats: int
) -> Array:
    """(columns,). `data` has just the columns, and `scores_of` takes the derived features too.

    Every column is shuffled in the same orders. One that the model does not use gets 0.
    """
    settings, rises = fitted.result.settings, np.zeros(fitted.features.n_columns)
    shuffler, loss_of = (
        _Shuffler(fitted.features, data.table.gathered()),
        _bind_loss(settings, data),
    )
    loss, used = loss_of(scores_of(shuffler.whole)), np.flatnonzero(used_columns(fitted)).tolist()
    random = np.random.default_rng(settings.random_state)
    for _ in range(n_repeats):
        tables = shuffler.each_shuffled(used, random.permutation(data.n_rows))
        rises[used] += [loss_of(scores_of(table)) - loss for table in tables]
    return rises / n_repeats


def _bind_loss(settings: Settings, data: Dataset) -> Callable[[Array], float]:
    """The mean loss of some scores, as boosting measures it. Spreads have their level by now."""
    objective = replace(settings, relative_spread=False).objective
    no_bins = DenseBins(data.n_rows, empty_columns(0, data.n_rows, np.dtype(np.uint8)))
    rows = CpuRows(data, no_bins, objective.n_scores, Team(1))
    if objective.reweighs:
        reweigh = rows.bind_exponential_loss()

        def total() -> float:
            sums = reweigh()
            return float(np.exp(sums.log_largest) * sums.weight)
    else:
        total = objective.bind_gradients(rows)

    def loss_of(scores: Array) -> float:
        rows.write_scores(scores)
        return total() / data.total_weight

    return loss_of


class _Shuffler:
    """Shuffles a copy of the table in place, and derives its features anew."""

    def __init__(self, features: Features, table: Piece) -> None:
        self._features, self._team = features, Team(1)
        table = as_dense(table) if features.categories else table
        self.whole = features.extend(table, self._team).gathered()
        self._table = table
        self._extracted = [each.features_of(as_dense(table)) for each in features.extractors]

    def each_shuffled(self, columns: Sequence[int], order: Array) -> Iterator[Piece]:
        """For each column, the features if row `i` had its cell from row `order[i]`.

        A table is good until the next is asked for.
        """
        if isinstance(self._table, SparseTable):
            tables = _in_sparse(self._table, columns, order)
        else:
            tables = _in_dense(self._table, columns, order)
        for column, table in zip(columns, tables, strict=True):
            yield self._extend(table, column, order) if len(self._features.recipes) else table

    def _extend(self, table: Piece, column: int, order: Array) -> Piece:
        """A text or an embedding is slow to read, and its features just follow its cells."""
        features = self._features
        derived = derive(features.recipes, features.lookups, table, self._team)
        each = zip(features.extractors, features.extracted, self._extracted, strict=True)
        for extractor, own, known in each:
            if column not in extractor.columns:
                derived[:, own] = known
            elif len(extractor.columns) == 1:
                derived[:, own] = known[order]
            else:
                derived[:, own] = extractor.features_of(as_dense(table))
        return table.widened(derived)


def _in_dense(table: DenseTable, columns: Sequence[int], order: Array) -> Iterator[Piece]:
    copy = DenseTable(tuple(np.array(table.read(part, slice(None))) for part in table.parts))
    for column in columns:
        part = np.searchsorted(copy.part_starts, column, side="right") - 1
        cells = copy.parts[part][:, column - copy.part_starts[part]]
        before = cells.copy()
        cells[:] = before[order]
        yield copy
        cells[:] = before


def _in_sparse(table: SparseTable, columns: Sequence[int], order: Array) -> Iterator[Piece]:
    csc, new_rows = table.csr.tocsc(), np.argsort(order)
    for column in columns:
        rows = csc.indices[csc.indptr[column] : csc.indptr[column + 1]]
        before = rows.copy()
        rows[:] = new_rows[before]
        yield SparseTable(csc.tocsr())
        rows[:] = before
