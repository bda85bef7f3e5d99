"""Convert times from UTC to a zone's wall clock, by a table of when its clocks move."""

import functools

import numpy as np

from stagewise.data.clocks import Clock
from stagewise.data.recipes import DAY
from stagewise.export.builder import Tensor
from stagewise.runtime.arrays import Array

# No clock moved before the first year. From the second, all follow rules that repeat with the
# calendar, so that 400 years of them serve for ever.
_FIRST_MOVE, _RULES_ONLY = (float(np.datetime64(year, "s").view(int)) for year in ("1840", "2100"))
_CYCLE = 146_097 * DAY
_SHORTEST_STAY = 3 * DAY  # no zone has kept an offset for less


def on_wall_clock(instants: Tensor, zone: str) -> Tensor:
    add, (starts, offsets) = instants.add, _periods(zone)
    if len(offsets) == 1:
        return instants + offsets[0]
    within_table = instants - ((instants - _RULES_ONLY) // _CYCLE).clip(0, 1e9) * _CYCLE
    n_steps = (len(starts) - 1).bit_length()
    starts = np.pad(starts, (0, 2**n_steps - len(starts)), constant_values=np.nan)
    period: Tensor | np.int64 = np.int64(0)
    for step in 2 ** np.arange(n_steps)[::-1]:  # a binary search
        later = add("Add", period, step)
        has_begun = add("LessOrEqual", add("Gather", starts, later), within_table)
        period = add("Where", has_begun, later, period)
    return instants + add("Gather", offsets, period)


@functools.cache
def _periods(zone: str) -> tuple[Array, Array]:
    """The instant at which each offset from UTC begins, and that offset."""

    def offsets_at(instants: Array) -> Array:
        return Clock(zone).read_all(instants, "UTC") - instants

    probes = np.arange(_FIRST_MOVE, _RULES_ONLY + _CYCLE + 2 * _SHORTEST_STAY, _SHORTEST_STAY)
    offsets = offsets_at(probes)
    moves = np.flatnonzero(np.diff(offsets))
    before, after = probes[moves], probes[moves + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        moved = offsets_at(middle) != offsets[moves]
        before, after = np.where(moved, before, middle), np.where(moved, middle, after)
    return np.r_[-np.inf, after], offsets[np.r_[0, moves + 1]]
