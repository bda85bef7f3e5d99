"""How to divide the work of growing a tree. None of it changes the tree."""

from stagewise.backends.cpu.panels import Panels
from stagewise.data.bins import Bins, DenseBins
from stagewise.tree.nodes import MOST_SPLITTING, Tuning
from stagewise.tree.spec import TreeSpec

MOST_DIRECT_ROWS = 16_384
_BRIEF_VALUES = 2**23  # on so few, one thread grows even a deep tree in about a second
_KEPT_BYTES = 2**29  # for histograms that wait for their node's turn
_STEP_BYTES_PER_THREAD = 2**19  # for the histograms of one step, which then stay in the cache
_MESSAGE_BYTES = 2**25  # in place of that on a cluster, where a step costs a round trip
_FEATURE_COST = 64  # of passing over a feature, in bins
_ROWS_PER_BIN = 1.6  # that cost as much to add as a bin does to cumulate, subtract and score
_MANY_CELLS = 2**20
_DIRECT_COST = 3.0  # of a row in a node without a histogram, in histogram updates
_SMALLER_SHARE = 0.3  # of two siblings' rows, that the smaller usually has


def count_values(spec: TreeSpec) -> int:
    return spec.n_rows * max(len(spec.n_bins), 1)


def is_brief(spec: TreeSpec, bins: Bins) -> bool:
    needs_python = not (spec.network.is_local and isinstance(bins, DenseBins))
    return not needs_python and count_values(spec) * spec.width <= _BRIEF_VALUES


def rows_per_pass(spec: TreeSpec, panels: Panels) -> float:
    """How many rows have as many entries as a pass over a histogram costs."""
    entries_per_row = (len(panels.bins) + len(panels.entries)) / max(spec.global_rows.n_local, 1)
    return (panels.features["n_bins"] + _FEATURE_COST).sum() / max(entries_per_row, 1)


def tune(spec: TreeSpec, panels: Panels, n_threads: int, n_growers: int) -> Tuning:
    direct_rows, slot_bytes = _direct_rows(spec, panels), 8 * spec.n_lanes * panels.n_cells
    step_bytes = _STEP_BYTES_PER_THREAD * n_threads if spec.network.is_local else _MESSAGE_BYTES
    most_large = min(max(step_bytes // slot_bytes, 2), MOST_SPLITTING)
    most_kept = min(spec.most_leaves, spec.n_rows // (direct_rows + 1))
    n_slots = 2 * most_large + max(min(_KEPT_BYTES // (n_growers * slot_bytes), most_kept), 2)
    if spec.n_rows <= direct_rows:
        n_slots = 0
    return Tuning(len(panels.listed), direct_rows, most_large, n_slots)


def _direct_rows(spec: TreeSpec, panels: Panels) -> int:
    """Two siblings of n rows cost n·share·cost directly; by histogram, the smaller and the bins."""
    if not spec.network.is_local:
        return 0
    searched_share = 1 if len(panels.entries) else spec.searched_share
    saved_per_row = _DIRECT_COST * searched_share - _SMALLER_SHARE
    n_rows = _ROWS_PER_BIN * rows_per_pass(spec, panels) / max(saved_per_row, 1e-9)
    if panels.features["n_bins"].sum() > _MANY_CELLS and spec.n_rows < 4 * n_rows:
        n_rows = spec.n_rows  # histograms would save little, and take far more room than the table
    return int(min(n_rows, MOST_DIRECT_ROWS))
