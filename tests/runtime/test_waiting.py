"""Threads that wait on one core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stagewise.runtime import atomics
from stagewise.runtime.jit import kernel
from stagewise.runtime.waiting import wait

ARRIVED, NAPPED = 0, 1


@kernel
def wait_until_one_naps(flags):
    atomics.add(flags, ARRIVED, 1)
    while atomics.read(flags, ARRIVED) < 2:
        pass
    polls = 0
    for calls in range(1, 2**28):
        polls = wait(polls)
        if polls > calls:  # a nap counts as many polls
            atomics.write(flags, NAPPED, 1)
        if atomics.read(flags, NAPPED):
            break


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a core is shared")
def test_a_thread_naps_when_its_core_is_shared():
    import resource

    def on_one_core(flags):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # of this thread alone
        wait_until_one_naps(flags)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw

    flags = np.zeros(2, np.int64)
    with ThreadPoolExecutor(2) as pool:
        switches = sum(pool.map(on_one_core, [flags, flags]))
    if not switches:
        pytest.skip("this sandbox counts no context switches")
    assert flags[NAPPED]
