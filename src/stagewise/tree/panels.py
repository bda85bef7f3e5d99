"""The bins again, row by row, in panels of features whose histograms fit in the cache together.

A dense panel holds each row's bins side by side. A sparse panel lists each row's cells, leaving
out each feature's commonest bin, whose sums are recovered by subtraction. A cell is one bin of
one feature.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.bins import Bins, DenseBins, SparseBins
from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array, aligned_zeros, record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.entries import IDLE_CELLS, commonest_bins, list_cells
from stagewise.tree.rules import Constraints

# Cells from one feature to the next while a dense panel is summed. A constant folds into the
# address, and one that is not a power of two spreads features over the cache's sets.
BYTE_STRIDE = 264
DENSE_FEATURES = 16  # in a panel, or half as many if a bin takes two bytes
_GAP_CELLS = 8  # between panels in a histogram, since each is written a little past its end
_SPARSE_CELLS = 8192
_ENTRY_COST, _SPARSE_ROW_COST = 2.0, 10.0  # in updates of a dense panel
_SAMPLING_GAIN = 4
_FEWEST_ENTRIES_PER_ROW = 10
_ROWS_PER_TASK = 2048

_FEATURE = record_type(
    index=np.int64,  # in the table
    n_bins=np.int64,
    direction=np.int64,  # of its monotonic constraint
    by_levels=np.bool_,
    common_bin=np.int64,  # left out of a sparse panel; -1 in a dense one
    cell=np.int64,  # its first cell in a node's histogram
    scratch_cell=np.int64,  # and in the scratch histogram of its panel
)
_PANEL = record_type(
    first=np.int64,  # it holds the features from `first` up to `stop`
    stop=np.int64,
    sparse=np.bool_,
    offset=np.int64,  # where it starts in `bins`, or in `row_starts` if it is sparse
    stride=np.int64,
)


class Panels(NamedTuple):
    panels: Array
    features: Array
    bins: Array
    row_starts: Array
    cells: Array
    every_bin: Array  # 0, 1, 2, …, with enough over to be read in fours


@helper
def stride_of(bins: Array, stride: int) -> int:
    return BYTE_STRIDE if isinstance(bins[0], np.uint8) else stride


def lay_out(
    table: Bins,
    global_rows: GlobalRows,
    n_bins: Array,
    any_missing: Array,
    constraints: Constraints,
    searched_share: float,
    team: Team,
) -> Panels:
    """Arrange the features that can be split. `n_bins` counts the bin of missing values."""
    varies = (n_bins > 2) | any_missing
    common_bins, densities = commonest_bins(table, global_rows)
    # A sparse panel sums all of its features, however few a node may search.
    saving = (min(_SAMPLING_GAIN * searched_share, 1) - _ENTRY_COST * densities) * varies
    is_sparse = varies & (isinstance(table, SparseBins) | (saving > 0.25))
    if isinstance(table, DenseBins) and saving[is_sparse].sum() < _SPARSE_ROW_COST:
        is_sparse[:] = False

    dense, listed = np.flatnonzero(varies & ~is_sparse), np.flatnonzero(is_sparse)
    most_panels = max(1, int(densities[listed].sum() / _FEWEST_ENTRIES_PER_ROW))
    dtype = table.columns.dtype if isinstance(table, DenseBins) else table.bins.dtype
    n_panels = -(-len(dense) * dtype.itemsize // DENSE_FEATURES)
    groups = np.array_split(dense, n_panels) if n_panels else []
    groups += _even_groups(
        listed, n_bins[listed], min(most_panels, -(-n_bins[listed].sum() // _SPARSE_CELLS))
    )
    order = np.concatenate([dense, listed])
    features = np.zeros(len(order), _FEATURE)
    features["index"], features["n_bins"] = order, n_bins[order]
    features["common_bin"] = np.where(is_sparse, common_bins, -1)[order]
    features["direction"] = constraints.directions[order]
    features["by_levels"] = constraints.by_levels[order]
    gaps = _GAP_CELLS * np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    features["cell"] = np.cumsum(features["n_bins"]) - features["n_bins"] + gaps

    panels = np.zeros(len(groups), _PANEL)
    row_starts, cells = [np.empty(0, np.int64)], [np.empty(0, np.uint32)]
    first = 0
    for index, group in enumerate(groups):
        own = features[first : first + len(group)]
        if is_sparse[group[0]]:
            sizes = (own["n_bins"] + 3) & ~3  # cells are cumulated in fours
            own["scratch_cell"] = np.cumsum(sizes) - sizes + IDLE_CELLS
            entries = list_cells(table, own)
            panels[index] = first, first + len(own), True, sum(map(len, row_starts)), 0
            row_starts.append(entries.indptr.astype(np.int64) + sum(map(len, cells)))
            cells.append(entries.data)
        else:
            stride = BYTE_STRIDE if dtype == np.uint8 else (own["n_bins"].max() + 8) | 8
            own["scratch_cell"] = np.arange(len(own)) * stride + IDLE_CELLS
            panels[index] = first, first + len(own), False, first * table.n_rows, stride
        first += len(own)

    bins = aligned_zeros((len(dense) * table.n_rows + 1,), dtype)
    if len(dense) and isinstance(table, DenseBins):
        n_tasks = -(-table.n_rows // _ROWS_PER_TASK)
        team.run(_interleave, n_tasks, table.n_rows, table.columns, panels, features, bins)
    every_bin = np.arange(n_bins.max(initial=0) + 3, dtype=np.uint32)
    return Panels(
        panels, features, bins, np.concatenate(row_starts), np.concatenate(cells), every_bin
    )


def has_missing(table: Bins, global_rows: GlobalRows) -> Array:
    if isinstance(table, DenseBins):
        return global_rows.network.allreduce_max(
            table.columns[:, : table.n_rows].min(axis=1, initial=1) == 0
        )
    return np.diff(np.searchsorted(np.flatnonzero(table.bins == 0), table.starts)) > 0


def _even_groups(features: Array, sizes: Array, n_groups: int) -> list[Array]:
    cuts = np.searchsorted(np.cumsum(sizes), np.linspace(0, sizes.sum(), n_groups + 1)[1:-1])
    return [group for group in np.split(features, cuts) if len(group)]


@Task
def _interleave(
    index: int,
    worker: int,
    n_rows: int,
    columns: Array,
    panels: Array,
    features: Array,
    bins: Array,
) -> None:
    start = index * _ROWS_PER_TASK
    for panel in panels:
        n_features = 0 if panel.sparse else panel.stop - panel.first
        for position in range(n_features):
            column = columns[features[panel.first + position].index, start:n_rows]
            out = bins[panel.offset + start * n_features + position :]
            for row in range(min(_ROWS_PER_TASK, len(column))):
                out[np.uint64(row * n_features)] = column[row]
