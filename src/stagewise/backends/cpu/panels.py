"""The bins again, row by row, in panels of features whose histograms fit in the cache together.

A dense panel holds each row's bins side by side. A sparse panel lists each row's cells, leaving
out each feature's commonest bin, whose sums are recovered by subtraction. A cell is one bin of
one feature.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.entries import IDLE_CELLS, commonest_bins, list_cells
from stagewise.data.bins import Bins, DenseBins, SparseBins
from stagewise.runtime.arrays import LINE_DOUBLES, Array, aligned_zeros, odd_multiple, record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.tree.spec import TreeSpec
from stagewise.tree.splitting import SPLITS_AT_ONCE

# Cells from one feature to the next while a dense panel is summed. A constant folds into the
# address, and one that is not a power of two spreads features over the cache's sets.
BYTE_STRIDE = 264
DENSE_FEATURES = 16  # in a panel, or half as many if a bin takes two bytes
BINS_AT_ONCE = 4  # that `cumulate` takes, so it writes a little past the end of a feature's sums
_GAP_CELLS = 8  # between panels in a histogram, for that reason
_SPARSE_CELLS = 8192
_ENTRY_COST, _SPARSE_ROW_COST = 2.0, 10.0  # in updates of a dense panel
_SAMPLING_GAIN = 4
_FEWEST_ENTRIES_PER_ROW = 10
_ROWS_PER_TASK = 2048

_PANEL = record_type(
    first=np.int64,  # it holds the features from `first` up to `stop`
    stop=np.int64,
    sparse=np.bool_,
    offset=np.int64,  # where it starts in `bins`, or in `row_starts` if it is sparse
    stride=np.int64,  # if dense: the scratch cells from one feature to the next
)


class Panels(NamedTuple):
    listed: Array  # (panel) of _PANEL, the dense ones first
    features: Array  # of FEATURE, panel by panel
    bins: Array  # each dense panel as (row, feature), end to end; then room to read one more row
    row_starts: Array  # for each sparse panel, (row + 1): where the row starts in `entries`
    entries: Array  # scratch cells
    n_cells: int  # in a node's histogram


@helper
def stride_of(bins: Array, stride: int) -> int:
    return BYTE_STRIDE if isinstance(bins[0], np.uint8) else stride


def lay_out(bins: Bins, spec: TreeSpec, team: Team) -> Panels:
    """Arrange the features that can be split."""
    dtype = bins.columns.dtype if isinstance(bins, DenseBins) else bins.bins.dtype
    common_bins, densities = commonest_bins(bins, spec.global_rows)
    is_sparse = _choose_sparse(bins, spec, densities)
    dense, sparse = np.flatnonzero(spec.varies & ~is_sparse), np.flatnonzero(is_sparse)
    dense = dense[np.argsort(spec.constraints.scores[dense], kind="stable")]  # trees skip panels
    n_dense = -(-len(dense) * dtype.itemsize // DENSE_FEATURES)
    n_sparse = min(
        -(-spec.n_bins[sparse].sum() // _SPARSE_CELLS),
        max(1, int(densities[sparse].sum() / _FEWEST_ENTRIES_PER_ROW)),
    )
    groups = np.array_split(dense, n_dense) if n_dense else []
    groups += _even_groups(sparse, spec.n_bins[sparse], n_sparse)

    features = spec.describe(np.concatenate([dense, sparse]))
    features["common_bin"] = np.where(is_sparse, common_bins, -1)[features["index"]]
    features["cell"] += _GAP_CELLS * np.repeat(np.arange(len(groups)), [*map(len, groups)])
    last_cell = int((features["cell"] + features["n_bins"]).max(initial=0))

    panels, first = np.zeros(len(groups), _PANEL), 0
    row_starts, entries = [np.empty(0, np.int64)], [np.empty(0, np.uint32)]
    for index, group in enumerate(groups):
        own = features[first : first + len(group)]
        if is_sparse[group[0]]:
            sizes = -(-own["n_bins"] // BINS_AT_ONCE) * BINS_AT_ONCE
            own["scratch_cell"] = np.cumsum(sizes) - sizes + IDLE_CELLS
            by_row = list_cells(bins, own)
            panels[index] = first, first + len(own), True, sum(map(len, row_starts)), 0
            row_starts.append(by_row.indptr.astype(np.int64) + sum(map(len, entries)))
            entries.append(by_row.data)
        else:
            room = odd_multiple(own["n_bins"].max() + BINS_AT_ONCE, LINE_DOUBLES)
            stride = BYTE_STRIDE if dtype == np.uint8 else room
            own["scratch_cell"] = np.arange(len(own)) * stride + IDLE_CELLS
            panels[index] = first, first + len(own), False, first * bins.n_rows, stride
        first += len(own)

    packed = aligned_zeros((len(dense) * bins.n_rows + DENSE_FEATURES,), dtype)
    if len(dense) and isinstance(bins, DenseBins):
        n_tasks = -(-bins.n_rows // _ROWS_PER_TASK)
        team.run(_interleave, n_tasks, bins.n_rows, bins.columns, panels, features, packed)
    n_cells = odd_multiple(last_cell + SPLITS_AT_ONCE, LINE_DOUBLES)
    starts = np.concatenate(row_starts)
    return Panels(panels, features, packed, starts, np.concatenate(entries), n_cells)


def _choose_sparse(bins: Bins, spec: TreeSpec, densities: Array) -> Array:
    """Which features to list. A sparse panel sums all of its own, however few a node searches."""
    if isinstance(bins, SparseBins):
        return spec.varies
    saving = min(_SAMPLING_GAIN * spec.searched_share, 1) - _ENTRY_COST * densities
    is_sparse = spec.varies & (saving > 0.25)
    return is_sparse if saving[is_sparse].sum() >= _SPARSE_ROW_COST else np.zeros_like(is_sparse)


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
    """Copy a stretch of rows from `columns`, which is (feature, row), to every dense panel."""
    start = index * _ROWS_PER_TASK
    for panel in panels:
        if panel.sparse:
            break
        n_features = panel.stop - panel.first
        for position in range(n_features):
            column = columns[features[panel.first + position].index, start:n_rows]
            out = bins[panel.offset + start * n_features + position :]
            for row in range(min(_ROWS_PER_TASK, len(column))):
                out[np.uint64(row * n_features)] = column[row]
