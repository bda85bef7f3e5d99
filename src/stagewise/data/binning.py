"""Turn values into bin numbers: bin `b` holds the values up to the `b`-th edge.

A search starts from a uniform grid over each feature's edges, which leaves a step or two of
bisection unless the feature is very skewed.
"""

from collections.abc import Sequence

import numpy as np

from stagewise.data.bins import Bins, DenseBins, SparseBins, empty_columns
from stagewise.data.table import DenseTable, SparseTable, Table, as_dense, as_floats
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

_CELLS_PER_EDGE = 4
_ROWS_PER_TASK = 512
_VALUES_PER_READ = 2**22

_GRID = record_type(
    origin=np.float64, scale=np.float64, first_edge=np.int64, n_edges=np.int64, first_step=np.int64
)

MOST_LEVELS = 255  # of one feature, so that their bins and that of missing values fit in a byte


def level_edges(n_levels: int = MOST_LEVELS) -> Array:
    """The edges that put the code `c` in bin `c + 1`."""
    return np.r_[np.arange(n_levels - 1) + 0.5, np.inf]


class Binning:
    """The edges of some features of a table. Each feature's edges ascend and end with +∞."""

    def __init__(self, edges: Sequence[Array], features: Array | None = None) -> None:
        self.features = np.arange(len(edges)) if features is None else features
        self.edges = np.concatenate([np.empty(0), *edges])
        self.n_edges = np.array([len(each) for each in edges], np.int64)
        self.first_edges = np.cumsum(self.n_edges) - self.n_edges
        self.dtype = np.min_scalar_type(self.n_edges.max(initial=0))
        self._grids = np.zeros(len(edges), _GRID)
        self._grids["first_edge"], self._grids["n_edges"] = self.first_edges, self.n_edges
        self._edges_before = np.zeros(_CELLS_PER_EDGE * len(self.edges), np.uint32)
        _lay_grids(self.edges, self._grids, self._edges_before)

    def apply(self, table: Table, team: Team) -> Bins:
        if isinstance(table, SparseTable):
            return self._apply_sparse(table, team)
        columns = empty_columns(len(self.features), table.n_rows, self.dtype)
        for rows, piece in table.pieces():
            self._fill(as_dense(piece), rows.start, columns, team)
        return DenseBins(table.n_rows, columns)

    def _fill(self, table: DenseTable, first_row: int, columns: Array, team: Team) -> None:
        bounds = np.searchsorted(self.features, table.part_starts)
        for index, part in enumerate(table.parts):
            own = slice(bounds[index], bounds[index + 1])
            sources = self.features[own] - table.part_starts[index]
            search = (self._grids[own], self.edges, self._edges_before)
            step = max(_ROWS_PER_TASK * team.size, _VALUES_PER_READ // part.shape[1])
            for start in range(0, table.n_rows if len(sources) else 0, step):
                values = table.read(part, slice(start, start + step)).view()
                values.flags.writeable = False  # one compiled variant, however the input came
                n_tasks = -(-len(values) // _ROWS_PER_TASK)
                into = (first_row + start, columns[own])
                team.run(_bin_rows, n_tasks, values, sources, *search, *into)

    def _apply_sparse(self, table: SparseTable, team: Team) -> SparseBins:
        whole = len(self.features) == table.n_features
        csc = table.csc if whole else table.csr[:, self.features].tocsc()
        bins = SparseBins(
            table.n_rows,
            csc.indptr.astype(np.int64),
            csc.indices.astype(np.uint32),
            np.empty(csc.nnz, self.dtype),
            np.empty(len(self.features), self.dtype),
        )
        search = (self._grids, self.edges, self._edges_before)
        team.run(_bin_entries, len(self.features), as_floats(csc.data), *search, bins)
        return bins


@helper
def _grid_cell(value: float, origin: float, scale: float, last_cell: float) -> np.uint32:
    place = (value - origin) * scale
    place = place if place > 0.0 else 0.0
    return np.uint32(np.int32(place if place < last_cell else last_cell))


@kernel
def _lay_grids(all_edges: Array, grids: Array, all_before: Array) -> None:
    for grid in grids:
        edges = all_edges[grid.first_edge : grid.first_edge + grid.n_edges - 1]
        before = all_before[_CELLS_PER_EDGE * grid.first_edge :][: _CELLS_PER_EDGE * grid.n_edges]
        if len(edges) > 1:
            grid.origin, grid.scale = edges[0], (len(before) - 1) / (edges[-1] - edges[0])
        for edge in edges:
            before[_grid_cell(edge, grid.origin, grid.scale, len(before) - 1.0)] += 1
        seen, grid.first_step = 0, 1
        for cell in range(len(before)):
            while 2 * grid.first_step <= before[cell]:
                grid.first_step *= 2
            before[cell], seen = seen, seen + before[cell]


@helper
def _bin_values(
    values: Array, grid: Record, all_edges: Array, all_before: Array, bins: Array
) -> None:
    edges = all_edges[grid.first_edge :]
    before = all_before[_CELLS_PER_EDGE * grid.first_edge :]
    origin, scale, first_step = grid.origin, grid.scale, np.uint32(grid.first_step)
    last_cell, last_edge = _CELLS_PER_EDGE * grid.n_edges - 1.0, np.uint32(grid.n_edges - 1)
    for row in range(len(values)):
        value = np.float64(values[row])
        below = np.uint64(before[_grid_cell(value, origin, scale, last_cell)])
        step = np.uint64(first_step)
        while step > 1:
            probe = min(below + step - np.uint64(1), np.uint64(last_edge))
            below += step * np.uint64(edges[probe] < value)
            step >>= np.uint64(1)
        below += np.uint64(edges[below] < value)
        bins[row] = below + np.uint64(1) if value == value else np.uint64(0)


@Task
def _bin_rows(
    index: int,
    worker: int,
    values: Array,
    sources: Array,
    grids: Array,
    edges: Array,
    before: Array,
    start: int,
    columns: Array,
) -> None:
    first = index * _ROWS_PER_TASK
    for column in range(len(sources)):
        block = values[first : first + _ROWS_PER_TASK, sources[column]]
        _bin_values(block, grids[column], edges, before, columns[column][start + first :])


_ZERO = np.zeros(1)


@Task
def _bin_entries(
    column: int,
    worker: int,
    values: Array,
    grids: Array,
    edges: Array,
    before: Array,
    table: SparseBins,
) -> None:
    first, stop = table.starts[column], table.starts[column + 1]
    _bin_values(values[first:stop], grids[column], edges, before, table.bins[first:stop])
    _bin_values(_ZERO, grids[column], edges, before, table.zero_bins[column:])
