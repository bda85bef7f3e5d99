"""A team of threads that shares out compiled tasks in about a microsecond.

The calling thread posts a job on a board in shared memory. Each member takes tasks from its own
range first, for the sake of its cache, and then from the others'. The caller is a member too, so
a job never waits for a helper to arrive. Helpers poll the board without the GIL, and leave when
it has been quiet for a while. A team lasts for one fit or prediction: nothing is shared between
calls or inherited by a fork.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from stagewise.runtime import atomics
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task, call_frame

Item = TypeVar("Item")
Result = TypeVar("Result")

# The board has a row for each group of words that threads contend for, then one per member.
_ROW = 16
_JOB, _FRAME, _CLOSED = 0, 1, 2  # the job's number is odd while helpers may join it
_INSIDE, _RANGES = _ROW, 2 * _ROW
_PATIENCE = 4000  # polls of a quiet board before a helper leaves: a millisecond or two


def thread_count(n_jobs: int | None) -> int:
    """What `n_jobs` means here. The default honours quotas, and limits set by joblib or Dask."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = joblib.cpu_count()
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(limit))) if limit.isdigit() else cores


class Team:
    """`size` threads, counting the caller's. Use it as a context manager."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._board = aligned_zeros((_RANGES + size * _ROW,), np.int64)
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="stagewise")
        self._absent = list(range(1, size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._board[_CLOSED] = 1
        self._pool.shutdown(cancel_futures=True)

    def bind(self, task: Task, *arguments: Any) -> Callable[[int], None]:
        """A job to repeat: call it with the number of tasks. It sees changes to its arrays."""
        frame, board = task.frame(arguments), self._board

        def job(n_tasks: int, _alive: tuple[Any, ...] = arguments) -> None:
            if self._absent and n_tasks > 1:
                self._summon()
            _lead(board, frame, n_tasks)

        return job

    def run(self, task: Task, n_tasks: int, *arguments: Any) -> None:
        self.bind(task, *arguments)(n_tasks)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Share out calls of a Python function that spends its time without the GIL."""
        return list(self._pool.map(function, items) if self.size > 1 else map(function, items))

    def _summon(self) -> None:
        while self._absent:
            self._pool.submit(self._attend, self._absent.pop())

    def _attend(self, member: int) -> None:
        _assist(self._board, member)
        self._absent.append(member)


@helper
def _take_tasks(board: Array, member: int) -> None:
    size = (len(board) - _RANGES) // _ROW
    for step in range(size):
        cursor = _RANGES + (member + step) % size * _ROW
        stop = board[cursor + 1]
        while atomics.read(board, cursor) < stop:
            index = atomics.add(board, cursor, 1)
            if index < stop:
                call_frame(board[_FRAME], index, member)


@kernel
def _lead(board: Array, frame: Array, n_tasks: int) -> None:
    size = (len(board) - _RANGES) // _ROW
    if n_tasks == 1 or size == 1:
        for index in range(n_tasks):
            call_frame(frame.ctypes.data, index, 0)
        return
    for member in range(size):
        board[_RANGES + member * _ROW] = n_tasks * member // size
        board[_RANGES + member * _ROW + 1] = n_tasks * (member + 1) // size
    board[_FRAME] = frame.ctypes.data
    atomics.add(board, _JOB, 1)
    _take_tasks(board, 0)
    atomics.add(board, _JOB, 1)
    while atomics.read(board, _INSIDE):
        atomics.yield_processor()


@kernel
def _assist(board: Array, member: int) -> None:
    last_job = polls = 0
    while polls < _PATIENCE and not atomics.read(board, _CLOSED):
        job = atomics.read(board, _JOB)
        if job % 2 and job != last_job:
            atomics.add(board, _INSIDE, 1)
            if atomics.read(board, _JOB) == job:  # still open, so the leader will wait for us
                _take_tasks(board, member)
            atomics.add(board, _INSIDE, -1)
            last_job, polls = job, 0
        else:
            atomics.yield_processor()
            polls += 1
