"""A team of threads that shares out compiled tasks in about a microsecond.

A team lasts for one fit or prediction: nothing is shared between calls or inherited by a fork.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from stagewise.runtime.board import CLOSED, allocate_board, assist
from stagewise.runtime.jobs import Counted, Job, run_one_of
from stagewise.runtime.tasks import Task

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_limit() -> int:
    """The cores that the process may use, by its affinity and its container's quota."""
    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """What `n_jobs` means here. The default also honours limits set by joblib or Dask."""
    if n_jobs == 1:
        return 1  # without counting the cores, which reads files
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, thread_limit())
    cores = joblib.cpu_count()
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(limit))) if limit.isdigit() else cores


class Team:
    """`size` threads, counting the caller's. Use it as a context manager."""

    def __init__(self, size: int) -> None:
        self.size, self.board = size, allocate_board(size)
        self.absent = list(range(1, size))
        self._pool = ThreadPoolExecutor(size, thread_name_prefix="stagewise")

    def __enter__(self) -> Self:
        return self

    @property
    def closing(self) -> bool:
        """Long calls of `map` should watch this: it is set when the owner is interrupted."""
        return bool(self.board[CLOSED])

    def __exit__(self, *_: object) -> None:
        self.board[CLOSED] = 1
        self._pool.shutdown(cancel_futures=True)

    def bind(self, task: Task, n_tasks: int | Counted, *arguments: Any) -> Job:
        """The job sees later changes to its arrays and records."""
        return Job.of(self, task, n_tasks, arguments)

    def run(self, task: Task, n_tasks: int, *arguments: Any) -> None:
        self.bind(task, n_tasks, *arguments)()

    def side_by_side(self, jobs: Sequence[Job]) -> Job:
        """Give each job, which must be for a team of one, a thread."""
        addresses = np.array([job.address for job in jobs])
        return self.bind(run_one_of, len(jobs), addresses).holding(jobs)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Share out calls of a Python function that spends its time without the GIL."""
        return list(self._pool.map(function, items) if self.size > 1 else map(function, items))

    def summon(self) -> None:
        while self.absent:
            self._pool.submit(self._attend, self.absent.pop())

    def _attend(self, member: int) -> None:
        assist(self.board, member)
        self.absent.append(member)
