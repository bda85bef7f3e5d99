"""Cut the rows of a step's histograms into slices, so that threads can share one node.

A node's first slice is summed into its own slot. Further ones get spare slots, and are merged in.
"""

from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.panels import Panels
from stagewise.backends.cpu.tuning import rows_per_pass
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jobs import new_record
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import MOST_REQUESTS, Tuning
from stagewise.tree.requests import is_built
from stagewise.tree.search import add_histogram
from stagewise.tree.spec import TreeSpec

_ROWS_PER_SLICE, _MOST_SLICES_PER_THREAD = 32_768, 4  # more slices balance better, but cost merges
_FEWEST_ROWS, _FEWEST_PASSES = 1024, 6

# The node's rows number `start` up to `stop`, and the histogram that they are summed into.
_SLICE = record_type(node=np.int64, start=np.int64, stop=np.int64, slot=np.int64)
_PLAN = record_type(
    n_listed=np.int64,
    n_merging=np.int64,  # the threads, or 0 if there is nothing to merge
    n_threads=np.int64,
    per_step=np.int64,  # how many shares a step's rows are cut into
    least_rows=np.int64,
    first_spare_slot=np.int64,
    is_leader=np.bool_,  # of the processes that grow the tree
)


class Slices(NamedTuple):
    plan: Record  # _PLAN
    listed: Array  # (slice) of _SLICE: the first `plan.n_listed` are this step's


def allocate_slices(spec: TreeSpec, panels: Panels, tuning: Tuning, n_threads: int) -> Slices:
    """Work is cut by panel first, so with many panels there is one slice for each node."""
    per_thread = spec.global_rows.n_local // (n_threads * _ROWS_PER_SLICE)
    n_tasks = n_threads * min(max(per_thread, 1), _MOST_SLICES_PER_THREAD)
    per_step = -(-n_tasks // max(tuning.n_panels, 1)) if n_threads > 1 else 1
    plan = new_record(
        _PLAN,
        n_threads=n_threads,
        per_step=per_step,
        least_rows=int(max(_FEWEST_PASSES * rows_per_pass(spec, panels), _FEWEST_ROWS)),
        first_spare_slot=tuning.n_slots,
        is_leader=spec.network.is_leader,
    )
    return Slices(plan, np.zeros(MOST_REQUESTS + per_step, _SLICE))


@Task
def cut_slices(
    _: int, worker: int, state: Record, nodes: Array, all_requests: Array, slices: Slices
) -> None:
    """List slices of about equal size for the histograms that are to be built."""
    plan, requests, total = slices.plan, all_requests[: state.n_requests], 0
    for request in requests:
        if is_built(request, nodes[request.node]):
            total += nodes[request.node].n_local_rows
    size, spare_slot = max(-(-total // plan.per_step), plan.least_rows), plan.first_spare_slot
    plan.n_listed = plan.n_merging = 0
    for request in requests:
        node = nodes[request.node]
        if not is_built(request, node):
            continue
        count = max((node.n_local_rows + size // 2) // size, 1)
        for part in range(count):
            own = slices.listed[plan.n_listed]
            own.node, own.slot = request.node, node.slot
            own.start = node.n_local_rows * part // count
            own.stop = node.n_local_rows * (part + 1) // count
            if part > 0:
                own.slot, plan.n_merging = spare_slot, plan.n_threads
                spare_slot += 1
            plan.n_listed += 1


@Task
def merge_slices(part: int, worker: int, slices: Slices, nodes: Array, histograms: Array) -> None:
    """Add each node's further slices to its first, over one part of the cells."""
    n_cells, n_parts = histograms.shape[2], slices.plan.n_merging
    start, stop = n_cells * part // n_parts, n_cells * (part + 1) // n_parts
    for own in slices.listed[: slices.plan.n_listed]:
        if own.start > 0:
            add_histogram(histograms[nodes[own.node].slot], histograms[own.slot], 1.0, start, stop)
