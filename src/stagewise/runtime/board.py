"""The board in shared memory on which the calling thread, the leader, posts work for its helpers.

Each member takes tasks from its own range first, for the sake of its cache, and then from the
others'. The leader is a member too, so a job never waits for a helper to arrive. Helpers poll the
board without the GIL, and leave when it has been quiet for a while.

A member whose task fails leaves the error on the board, and no member begins another task. The
leader raises it once all have left, so that no thread is still using the job's arrays.
"""

import numpy as np

from stagewise.runtime import atomics
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import call_frame, raise_any
from stagewise.runtime.waiting import wait

# A job's program is (stages, 3): for each stage, the address of its task's frame, the address of a
# count, and how many tasks there are for each unit of that count.
FRAME, COUNT, TIMES = 0, 1, 2

# The board has a row for each group of words that threads contend for. Then each member has one,
# with the next task of its range and the end of that range.
_ROW = 16
_JOB, _POSTED_FRAME, CLOSED, _ERROR = 0, 1, 2, 3  # the job's number is odd while helpers may join
_INSIDE, _RANGES = _ROW, 2 * _ROW
_PATIENCE = 2**21  # polls of a quiet board before a helper leaves: a millisecond or two


def allocate_board(n_members: int) -> Array:
    return aligned_zeros((_RANGES + n_members * _ROW,), np.int64)


@kernel
def lead(board: Array, program: Array) -> None:
    """Run the stages in turn. Each ends when all of its tasks have."""
    size = (len(board) - _RANGES) // _ROW
    for stage in range(len(program)):
        frame = program[stage, FRAME]
        n_tasks = atomics.read_at(program[stage, COUNT]) * program[stage, TIMES]
        if n_tasks <= 1 or size == 1:
            for index in range(n_tasks):
                raise_any(call_frame(frame, index, 0))
            continue
        for member in range(size):
            board[_RANGES + member * _ROW] = n_tasks * member // size
            board[_RANGES + member * _ROW + 1] = n_tasks * (member + 1) // size
        board[_POSTED_FRAME], board[_ERROR] = frame, 0
        atomics.add(board, _JOB, 1)
        _take_tasks(board, 0)
        atomics.add(board, _JOB, 1)
        polls = 0
        while atomics.read(board, _INSIDE):
            polls = wait(polls)
        raise_any(board[_ERROR])


@kernel
def assist(board: Array, member: int) -> None:
    """Take tasks until the board is closed or has been quiet for long."""
    last_job = polls = 0
    while polls < _PATIENCE and not atomics.read(board, CLOSED):
        job = atomics.read(board, _JOB)
        if job % 2 and job != last_job:
            atomics.add(board, _INSIDE, 1)
            if atomics.read(board, _JOB) == job:  # still open, so the leader will wait for us
                _take_tasks(board, member)
            atomics.add(board, _INSIDE, -1)
            last_job, polls = job, 0
        else:
            polls = wait(polls)


@helper
def _take_tasks(board: Array, member: int) -> None:
    size = (len(board) - _RANGES) // _ROW
    for step in range(size):
        cursor = _RANGES + (member + step) % size * _ROW
        stop = board[cursor + 1]
        while atomics.read(board, cursor) < stop and not atomics.read(board, _ERROR):
            index = atomics.add(board, cursor, 1)
            error = call_frame(board[_POSTED_FRAME], index, member) if index < stop else 0
            if error:
                atomics.write(board, _ERROR, error)
