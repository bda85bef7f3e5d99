"""How a thread waits for another: it polls while it has a core to itself, and naps while it shares.

Polling answers within a microsecond. But threads that only yield to each other keep a core as busy
as if they worked. Linux alone tells a thread that it has lost its core, so elsewhere none naps.
"""

import sys
from typing import Any

from numba import types

from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import INT32, INT64, call

_POLLS_PER_YIELD = 2**11
_POLLS_PER_PROBE = 2**14  # most waits of a lone fit end sooner, and so never pay for one
_NAP_MICROSECONDS, _POLLS_PER_NAP = 500, 2**19  # which take about as long
_RUSAGE_THREAD, _RUSAGE_WORDS, _RU_NIVCSW = 1, 18, 17  # of `getrusage`, on 64-bit Linux


@helper
def wait(polls: int) -> int:
    """Call it after each poll in vain, from 0. It returns how long the wait has been, in polls."""
    polls += 1
    if polls % _POLLS_PER_PROBE == 0:
        if core_is_shared():
            _nap()
            polls += _POLLS_PER_NAP
    elif polls % _POLLS_PER_YIELD == 0:
        yield_processor()
    return polls


@helper
def core_is_shared() -> bool:
    """Offer this core to other threads, and tell whether one took it."""
    before = _involuntary_switches()
    yield_processor()
    return _involuntary_switches() != before


@intrinsic
def yield_processor(_: Any) -> Any:
    """Let another thread run, if one is waiting for this core."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32, [])

    return types.void(), generate


@intrinsic
def _involuntary_switches(_: Any) -> Any:
    """How often this thread has left a core while it could have run on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if sys.platform != "linux":
            return INT64(0)
        with builder.goto_entry_block():
            usage = builder.alloca(INT64, _RUSAGE_WORDS)
        switches = builder.gep(usage, [INT32(_RU_NIVCSW)])
        builder.store(INT64(0), switches)  # in case a sandbox refuses the call
        call(builder, "getrusage", INT32, [INT32(_RUSAGE_THREAD), usage])
        return builder.load(switches)

    return types.int64(), generate


@intrinsic
def _nap(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if sys.platform == "linux":
            call(builder, "usleep", INT32, [INT32(_NAP_MICROSECONDS)])

    return types.void(), generate
