"""Mostly constant features, as a list for each row of the cells outside their commonest bins."""

from typing import Any

import numpy as np
from scipy import sparse

from stagewise.data.bins import Bins, DenseBins, SparseBins
from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array

IDLE_CELLS = 8  # a scratch histogram starts with these, which take padding and are never read
_SURPRISE_ENTRIES = 10  # that cost as much as a mispredicted branch
_SAMPLE_ROWS = 2048


def commonest_bins(bins: Bins, global_rows: GlobalRows) -> tuple[Array, Array]:
    """Each feature's commonest bin, and about what share of the rows lies outside it."""
    if isinstance(bins, SparseBins):
        return bins.zero_bins.astype(np.int64), np.diff(bins.starts) / bins.n_rows
    step = -(-global_rows.n_rows // _SAMPLE_ROWS)
    rows = global_rows.find(np.arange(0, global_rows.n_rows, step))
    sample = global_rows.take(rows).collect(bins.columns.take(rows, axis=1).T).T

    def describe() -> tuple[Array, Array]:
        medians = np.sort(sample, kind="stable")[:, sample.shape[1] // 2]  # any majority covers it
        return medians.astype(np.int64), (sample != medians[:, None]).mean(axis=1)

    return global_rows.network.broadcast(describe)


def list_cells(bins: Bins, features: Array) -> Any:
    """A CSR array whose entries are the scratch cells of the uncommon bins, and then idle ones."""
    rows, cells = [], []
    described = features[["index", "common_bin", "scratch_cell"]].tolist()
    for index, common_bin, scratch_cell in described:
        if isinstance(bins, DenseBins):
            column = bins.columns[index, : bins.n_rows]
            kept = np.flatnonzero(column != common_bin)
            rows.append(kept)
        else:
            entries = slice(*bins.starts[index : index + 2])
            column = bins.bins[entries]
            kept = np.flatnonzero(column != common_bin)
            rows.append(bins.rows[entries][kept])
        cells.append(column[kept] + np.uint32(scratch_cell))
    lengths = np.bincount(np.concatenate(rows), minlength=bins.n_rows)
    for idle_cell in range(_even_length(lengths)):
        rows.append(np.flatnonzero(lengths <= idle_cell))
        cells.append(np.full(len(rows[-1]), idle_cell % IDLE_CELLS, np.uint32))
    by_column = (np.concatenate(cells), np.concatenate(rows), np.cumsum([0, *map(len, rows)]))
    return sparse.csc_array(by_column, shape=(bins.n_rows, len(rows))).tocsr()


def _even_length(lengths: Array) -> int:
    """Rows are padded to this many entries, since a loop of unforeseen length costs more."""
    longer = len(lengths) - np.cumsum(np.bincount(lengths, minlength=1))
    padding = np.cumsum(np.r_[0, len(lengths) - longer[:-1]])
    return int(np.argmin(padding + _SURPRISE_ENTRIES * longer))
