"""The checked mode lets each kind of access reach the ends of its array, and no further."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest

from stagewise.runtime import atomics, waiting
from stagewise.runtime.arrays import aligned_zeros
from stagewise.runtime.bit_sets import contains, lanes_outside
from stagewise.runtime.checking import CHECKED
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.scalars import peek
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.runtime.unrolling import load_packed
from stagewise.runtime.vectors import (
    add_to,
    gather,
    load,
    prefetch,
    scatter,
    splat,
    store,
    store_selected,
)
from stagewise.runtime.views import stack_words, with_padding

SIZE = 40
checked = pytest.mark.skipif(not CHECKED, reason="runs in a process of its own")


@pytest.mark.skipif(CHECKED, reason="this process is checked already")
def test_this_file_passes_in_the_checked_mode():
    command = [sys.executable, "-m", "pytest", __file__]
    variables = os.environ | {"STAGEWISE_CHECKED": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert " passed, 1 skipped" in done.stdout


@kernel
def use_load(array, at):
    load(array, at, 8)


@kernel
def use_store(array, at):
    store(array, at, splat(1.0, 4))


@kernel
def use_add_to(array, at):
    add_to(array, at, splat(np.int32(1), 2))


@kernel
def use_scatter(array, at):
    scatter(array, at, 3, splat(1.0, 4))


@kernel
def use_gather(array, at):
    gather(array, array, at)


@kernel
def use_gathered_index(array, at):
    indices = stack_words(8)
    store(indices, 0, splat(np.uint32(0), 8))
    indices[7] = at
    gather(array, indices, 0)


@kernel
def use_store_selected(array, at):
    store_selected(array, at, splat(np.uint32(1), 8), 1)


@kernel
def use_load_packed(array, at):
    load_packed(array, at, 16)


@kernel
def use_peek(array, at):
    peek(array, at)


@kernel
def use_lanes_outside(array, at):
    lanes_outside(array, at, splat(np.uint8(0), 32))


@kernel
def use_atomic_read(array, at):
    atomics.read(array, at)


@kernel
def use_atomic_write(array, at):
    atomics.write(array, at, 1)


@kernel
def use_atomic_add(array, at):
    atomics.add(array, at, 1)


@kernel
def use_index(array, at):
    array[np.uint64(at)] = 1


@kernel
def use_stack(array, at):
    stack_words(SIZE)[np.uint64(at)] = 1


@checked
@pytest.mark.parametrize(
    ("use", "dtype", "span"),
    [
        (use_load, np.float64, 8),
        (use_store, np.float64, 4),
        (use_add_to, np.int32, 2),
        (use_scatter, np.float64, 10),
        (use_gather, np.uint32, 8),
        (use_gathered_index, np.float64, 1),
        (use_store_selected, np.uint32, 8),
        (use_load_packed, np.uint16, 16),
        (use_peek, np.uint32, 1),
        (use_lanes_outside, np.uint8, 32),
        (use_atomic_read, np.int64, 1),
        (use_atomic_write, np.int64, 1),
        (use_atomic_add, np.int64, 1),
        (use_index, np.float64, 1),
        (use_stack, np.float64, 1),
    ],
)
def test_an_access_stays_within_its_view(use, dtype, span):
    whole = np.zeros(3 * SIZE, dtype)
    view = whole[SIZE : 2 * SIZE]
    use(view, 0)
    use(view, SIZE - span)
    for at in (-1, SIZE - span + 1):
        with pytest.raises(IndexError, match=f"out of bounds, in {use.__name__} at test_checking"):
            use(view, at)
    assert not whole[:SIZE].any()
    assert not whole[2 * SIZE :].any()


@kernel
def has_member(members, number):
    prefetch(members, 10**6)
    return contains(members, number)


@checked
def test_a_short_bit_set_is_caught_and_a_prefetch_is_not():
    assert has_member(np.full(31, 255, np.uint8), 247)
    with pytest.raises(IndexError, match="in contains at bit_sets"):
        has_member(np.full(31, 255, np.uint8), 248)


@kernel
def read_padding(array, start, count, at):
    return with_padding(array[start:], count)[at]


@checked
@pytest.mark.parametrize("allocate", [np.zeros, aligned_zeros])
@pytest.mark.parametrize("shape", [(12,), (3, 4)])
@pytest.mark.parametrize("start", [0, 1])
def test_a_padding_must_be_declared_and_allocated(allocate, shape, start):
    whole = allocate((15,), np.float64)
    whole[-1], view = 7, whole[:12].reshape(shape)
    last = view[start:].size + 2
    assert read_padding(view, start, 3, last) == 7
    with pytest.raises(IndexError, match="out of bounds"):
        read_padding(view, start, 2, last)
    with pytest.raises(IndexError, match="padding is not allocated, in read_padding"):
        read_padding(view, start, 4, 0)


@checked
def test_an_array_that_owns_its_memory_has_no_padding():
    assert read_padding(np.ones((3, 4)), 1, 0, 7) == 1
    with pytest.raises(IndexError, match="padding is not allocated"):
        read_padding(np.ones((3, 4)), 1, 1, 0)


@helper
def mark(marks, at):
    marks[at] = 1


@Task
def overrun_on_another_thread(index, worker, begun, marks):
    atomics.add(begun, worker, 1)
    if worker:
        mark(marks, len(marks))
    for _ in range(1000):
        if not atomics.read(begun, 1):
            waiting.yield_processor()


@checked
def test_an_error_on_another_thread_names_its_line():
    line = inspect.getsourcelines(mark.py_func)[1] + 2
    arrays = (np.zeros(2, np.int64), np.zeros(3))

    def run_until_it_fails(team):  # the other thread may come too late for any one job
        for _ in range(1000):
            team.run(overrun_on_another_thread, 64, *arrays)

    with Team(2) as team, pytest.raises(IndexError, match=f"in mark at test_checking.py:{line}$"):
        run_until_it_fails(team)
