"""A team of threads that shares out compiled tasks in about a microsecond.

The calling thread posts a job on a board in shared memory. Each member takes tasks from its own
range first, for the sake of its cache, and then from the others'. The caller is a member too, so
a job never waits for a helper to arrive. Helpers poll the board without the GIL, and leave when
it has been quiet for a while. A team lasts for one fit or prediction: nothing is shared between
calls or inherited by a fork.

A member whose task fails leaves the error on the board, and no member begins another task. The
caller raises it once all have left the job, so that no thread is still using the job's arrays.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar, cast

import joblib
import numpy as np

from stagewise.runtime import atomics
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task, call_frame, raise_any

Call = Callable[[], None]
Item = TypeVar("Item")
Result = TypeVar("Result")

# The board has a row for each group of words that threads contend for, then one per member.
_ROW = 16
_JOB, _FRAME, _CLOSED, _ERROR = 0, 1, 2, 3  # the job's number is odd while helpers may join it
_INSIDE, _RANGES = _ROW, 2 * _ROW
_POLLS_PER_YIELD = 2048
_PATIENCE = 2**21  # polls of a quiet board before a helper leaves: a millisecond or two


def thread_count(n_jobs: int | None) -> int:
    """What `n_jobs` means here. The default honours quotas, and limits set by joblib or Dask."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = joblib.cpu_count()
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(limit))) if limit.isdigit() else cores


class Job:
    """Tasks bound to their arguments, to run as often as needed. `a + b` runs `a`, then `b`."""

    def __init__(self, team: "Team", addresses: Array, alive: tuple[Any, ...]) -> None:
        self._team, self.addresses, self._alive = team, addresses, alive

    def __call__(self) -> None:
        team = self._team
        if team.absent:
            team.summon()
        _lead(team.board, self.addresses)

    def holding(self, needed: object) -> "Job":
        """The same job, which keeps alive what its arguments point to."""
        return Job(self._team, self.addresses, (*self._alive, needed))

    def __add__(self, other: "Job") -> "Job":
        addresses = np.concatenate([self.addresses, other.addresses])
        return Job(self._team, addresses, self._alive + other._alive)


def in_turn(*steps: Call) -> Call:
    """One callable for all `steps`. Neighbouring jobs run without returning to Python."""
    merged = list(steps[:1])
    for step in steps[1:]:
        if isinstance(step, Job) and isinstance(merged[-1], Job):
            merged[-1] += step
        else:
            merged.append(step)

    def run() -> None:
        for step in merged:
            step()

    return merged[0] if len(merged) == 1 else run


class Team:
    """`size` threads, counting the caller's. Use it as a context manager."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.board = aligned_zeros((_RANGES + size * _ROW,), np.int64)
        self.absent = list(range(1, size))
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="stagewise")

    def __enter__(self) -> Self:
        return self

    @property
    def closing(self) -> bool:
        """Long calls of `map` should watch this: it is set when the owner is interrupted."""
        return bool(self.board[_CLOSED])

    def __exit__(self, *_: object) -> None:
        self.board[_CLOSED] = 1
        self._pool.shutdown(cancel_futures=True)

    def bind(self, task: Task, n_tasks: int | Array, *arguments: Any) -> Job:
        """The job sees changes to its arrays, and to `n_tasks` if that is an array of one int64."""
        frame, count = task.frame(arguments), np.asarray(n_tasks, np.int64)
        addresses = np.empty((1, 2), np.int64)
        _note_addresses(frame, count.reshape(1), addresses)
        return Job(self, addresses, (frame, count, arguments))

    def run(self, task: Task, n_tasks: int, *arguments: Any) -> None:
        self.bind(task, n_tasks, *arguments)()

    def repeat(self, job: Call, condition: Array) -> Job:
        """A job in which one thread runs all of `job` for as long as `condition[0]` holds."""
        return self.bind(_repeat, 1, cast(Job, job).addresses, condition).holding(job)

    def side_by_side(self, calls: list[Call]) -> Call:
        """Give each call a thread. Several must be equally long jobs, each for a team of one."""
        if len(calls) == 1:
            return calls[0]
        addresses = np.stack([cast(Job, job).addresses for job in calls])
        return self.bind(_run_one_of, len(calls), addresses).holding(calls)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Share out calls of a Python function that spends its time without the GIL."""
        return list(self._pool.map(function, items) if self.size > 1 else map(function, items))

    def summon(self) -> None:
        while self.absent:
            self._pool.submit(self._attend, self.absent.pop())

    def _attend(self, member: int) -> None:
        _assist(self.board, member)
        self.absent.append(member)


@kernel
def _note_addresses(frame: Array, count: Array, addresses: Array) -> None:
    addresses[0, 0], addresses[0, 1] = frame.ctypes.data, count.ctypes.data


@helper
def _run_alone(addresses: Array) -> None:
    for job in range(len(addresses)):
        for index in range(atomics.read_at(addresses[job, 1])):
            raise_any(call_frame(addresses[job, 0], index, 0))


@Task
def _repeat(_: int, worker: int, addresses: Array, condition: Array) -> None:
    while condition[0]:
        _run_alone(addresses)


@Task
def _run_one_of(index: int, worker: int, addresses: Array) -> None:
    _run_alone(addresses[index])


@helper
def _take_tasks(board: Array, member: int) -> None:
    size = (len(board) - _RANGES) // _ROW
    for step in range(size):
        cursor = _RANGES + (member + step) % size * _ROW
        stop = board[cursor + 1]
        while atomics.read(board, cursor) < stop and not atomics.read(board, _ERROR):
            index = atomics.add(board, cursor, 1)
            error = call_frame(board[_FRAME], index, member) if index < stop else 0
            if error:
                atomics.write(board, _ERROR, error)


@helper
def _wait(polls: int) -> int:
    if polls % _POLLS_PER_YIELD == _POLLS_PER_YIELD - 1:
        atomics.yield_processor()
    return polls + 1


@kernel
def _lead(board: Array, addresses: Array) -> None:
    size = (len(board) - _RANGES) // _ROW
    for job in range(len(addresses)):
        frame, n_tasks = addresses[job, 0], atomics.read_at(addresses[job, 1])
        if n_tasks <= 1 or size == 1:
            _run_alone(addresses[job : job + 1])
            continue
        for member in range(size):
            board[_RANGES + member * _ROW] = n_tasks * member // size
            board[_RANGES + member * _ROW + 1] = n_tasks * (member + 1) // size
        board[_FRAME], board[_ERROR] = frame, 0
        atomics.add(board, _JOB, 1)
        _take_tasks(board, 0)
        atomics.add(board, _JOB, 1)
        polls = 0
        while atomics.read(board, _INSIDE):
            polls = _wait(polls)
        raise_any(board[_ERROR])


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
            polls = _wait(polls)
