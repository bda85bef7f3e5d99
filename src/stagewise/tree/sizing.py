"""How to divide the work of growing a tree. None of it changes the tree."""

import numpy as np

from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.arrays import Array, Record, aligned_zeros, round_up
from stagewise.tree.histogram import MOST_DIRECT_ROWS
from stagewise.tree.nodes import MOST_EXPANDED
from stagewise.tree.panels import Panels

_KEPT_BYTES = 2**29  # for histograms that wait for their node's turn
_STEP_BYTES_PER_THREAD = 2**19  # of histograms, so that a step's stay in the cache
_MESSAGE_BYTES = 2**25  # in place of that on a cluster, where a step costs a round trip
_ROWS_PER_SLICE, _MOST_SLICES_PER_THREAD = 32_768, 4  # more slices balance better, but cost merges
_FEATURE_COST = 64  # of passing over a feature, in bins
_ROWS_PER_BIN = 1.6  # that cost as much to add as a bin does to cumulate, subtract and score
_MANY_CELLS = 2**20
_DIRECT_COST, _SMALLER_SHARE = 3.0, 0.3


def size_work(
    table: Panels, global_rows: GlobalRows, searched_share: float, n_threads: int, terms: Record
) -> None:
    n_rows = max(global_rows.n_local, 1)
    entries_per_row = max((len(table.bins) + len(table.cells)) / n_rows, 1)
    rows_per_pass = (table.features["n_bins"] + _FEATURE_COST).sum() / entries_per_row
    searched_share = 1 if len(table.cells) else searched_share
    # For two siblings of n rows: directly, n·share·cost; by histogram, the smaller and the bins.
    saved_per_row = _DIRECT_COST * searched_share - _SMALLER_SHARE
    direct_rows = _ROWS_PER_BIN * rows_per_pass / max(saved_per_row, 1e-9)
    if table.features["n_bins"].sum() > _MANY_CELLS and n_rows < 4 * direct_rows:
        direct_rows = n_rows  # histograms would save little, and take far more room than the table
    terms["direct_rows"] = min(direct_rows, MOST_DIRECT_ROWS) if global_rows.network.is_local else 0
    terms["slice_rows"] = max(6 * rows_per_pass, 1024)
    terms["n_threads"], terms["n_panels"] = n_threads, len(table.panels)
    per_thread = min(max(n_rows // (n_threads * _ROWS_PER_SLICE), 1), _MOST_SLICES_PER_THREAD)
    n_slices = -(-per_thread * n_threads // max(len(table.panels), 1))
    terms["n_slices"] = n_slices if n_threads > 1 else 1


def allocate_histograms(
    table: Panels, most_leaves: int, global_rows: GlobalRows, n_growers: int, terms: Record
) -> tuple[Array, int]:
    """The slots, and how many are for nodes. The rest are for further slices."""
    n_cells = (table.features["cell"] + table.features["n_bins"]).max(initial=0)
    n_cells = round_up(int(n_cells), 16) + 8
    slot_bytes = 8 * int(terms["n_lanes"]) * n_cells
    step_bytes = _STEP_BYTES_PER_THREAD * int(terms["n_threads"])
    step_bytes = step_bytes if global_rows.network.is_local else _MESSAGE_BYTES
    n_large = step_bytes // slot_bytes
    terms["n_large"] = n_large = min(max(n_large, 2), MOST_EXPANDED)
    if global_rows.n_rows <= terms["direct_rows"]:  # no node has a histogram
        return aligned_zeros((0, int(terms["n_lanes"]), n_cells), np.float64), 0
    most_kept = min(most_leaves, global_rows.n_rows // (int(terms["direct_rows"]) + 1))
    n_slots = 2 * n_large + max(min(_KEPT_BYTES // (n_growers * slot_bytes), most_kept), 2)
    shape = (n_slots + int(terms["n_slices"]), int(terms["n_lanes"]), n_cells)
    return aligned_zeros(shape, np.float64), n_slots
