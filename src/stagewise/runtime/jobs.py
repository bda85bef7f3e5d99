"""Jobs: tasks bound to their arguments and to a team, to run as often as needed.

Python and compiled code call a job alike, as `job()`. So a function that only calls jobs, such as
`tree.grower.grow`, can be stepped through in a debugger, or compiled to run without the GIL.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types
from numba.extending import lower_builtin, models, register_model

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.board import COUNT, FRAME, TIMES, lead
from stagewise.runtime.jit import intrinsic, kernel
from stagewise.runtime.llvm import INT64
from stagewise.runtime.numba_internals import call_function
from stagewise.runtime.tasks import Task, call_frame, raise_any

Step = Callable[[], None]  # a job, or a Python function in the place of one


class Counted(NamedTuple):
    """A number of tasks that is read anew at each run: `times` the record's field."""

    record: Record
    field: str
    times: int = 1


class Threads(Protocol):
    board: Array

    def summon(self) -> None:
        """Call back the helpers that have left."""


def new_record(dtype: np.dtype[np.void], **fields: Any) -> Record:
    """A lone record, which Python and compiled code can both change in place."""
    return np.array([tuple(fields.get(name, 0) for name in dtype.names or ())], dtype)[0]


class Job:
    """`a + b` runs `a` and then `b`, without returning to Python."""

    def __init__(self, threads: Threads, program: Array, alive: tuple[Any, ...]) -> None:
        """`alive` holds whatever the `program` points to."""
        self._threads, self.program, self.alive = threads, program, alive

    @classmethod
    def of(cls, threads: Threads, task: Task, n_tasks: int | Counted, arguments: Any) -> "Job":
        frame, program = task.frame(arguments), np.empty((1, 3), np.int64)
        if isinstance(n_tasks, Counted):
            count, times = n_tasks.record.base[n_tasks.field], n_tasks.times
        else:
            count, times = _ONCE, int(n_tasks)
        _write_stage(frame, count, times, program)
        return cls(threads, program, (frame, count, arguments))

    def __call__(self) -> None:
        self._threads.summon()
        lead(self._threads.board, self.program)

    def __add__(self, other: "Job") -> "Job":
        program = np.concatenate([self.program, other.program])
        return Job(self._threads, program, self.alive + other.alive)

    def holding(self, needed: object) -> "Job":
        """The same job, which keeps alive what its arguments point to."""
        return Job(self._threads, self.program, (*self.alive, needed))

    @cached_property
    def address(self) -> int:
        """Of a frame that runs the job, which is how compiled code holds it."""
        self._frame = _lead.frame((self._threads.board, self.program))
        return self._frame.ctypes.data


def in_turn(*steps: Step) -> Step:
    """One step for all `steps`; a job, if they all are."""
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


_ONCE = np.ones(1, np.int64)


@kernel
def _write_stage(frame: Array, count: Array, times: int, program: Array) -> None:
    program[0, FRAME], program[0, COUNT] = frame.ctypes.data, count.ctypes.data
    program[0, TIMES] = times


@Task
def _lead(_: int, worker: int, board: Array, program: Array) -> None:
    lead(board, program)


def _run_frame(address: int) -> None:
    raise_any(call_frame(address, 0, 0))


@Task
def run_one_of(index: int, worker: int, addresses: Array) -> None:
    """Run the job at `addresses[index]`."""
    raise_any(call_frame(addresses[index], 0, 0))


class _JobType(types.Callable):
    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return None if arguments or keywords else types.none().replace(recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [types.none()], False

    def get_impl_key(self, signature: Any) -> type:
        return Job


@register_model(_JobType)
class _JobModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _JobType) -> None:
        super().__init__(manager, kind, INT64)


@intrinsic
def jobs_at(_: Any, addresses: Any) -> Any:
    """From a tuple of `Job.address`, a tuple of jobs that compiled code can call."""
    jobs = types.UniTuple(_JobType("job"), len(addresses))
    return jobs(addresses), lambda context, builder, signature, arguments: arguments[0]


@lower_builtin(Job, _JobType)
def _call_job(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return call_function(context, builder, _run_frame, types.none(types.int64), arguments)
