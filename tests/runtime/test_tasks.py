"""An error in a compiled task reaches the caller, whichever thread it happens on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stagewise.runtime import atomics, waiting
from stagewise.runtime.arrays import record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Counted, in_turn, jobs_at, new_record
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

NONE = -1


@helper
def refuse(index, refused):
    if index == refused:
        raise ValueError("refused")


@Task
def count(index, worker, counts, refused):
    refuse(index, refused[0])
    counts[index] += 1


@Task
def count_down(index, worker, left):
    left[0] -= 1
    refuse(left[0], 3)


@Task
def meet_and_fail(index, worker, arrived, finished, failing):
    """Each of two threads holds one task. One fails at once, and the other takes its time."""
    atomics.add(arrived, 0, 1)
    while atomics.read(arrived, 0) < 2:
        waiting.yield_processor()
    refuse(worker, failing)
    for _ in range(1_000_000):
        atomics.add(finished, 0, 1)


@Task
def always_fail(index, worker, begun):
    atomics.add(begun, 0, 1)
    raise KeyError("always")


@Task
def stop_iteration(index, worker):
    raise StopIteration


def cell(value=0):
    return np.array([value], np.int64)


@pytest.fixture(params=[1, 2, 5])
def team(request):
    with Team(request.param) as team:
        yield team


@pytest.mark.parametrize(("n_tasks", "index"), [(1, 0), (40, 0), (40, 17), (40, 39)])
def test_an_error_is_raised_and_the_team_works_on(team, n_tasks, index):
    counts, refused = np.zeros(n_tasks, np.int64), cell()
    job = team.bind(count, n_tasks, counts, refused)
    for _ in range(50):
        refused[0] = index
        with pytest.raises(ValueError, match="refused"):
            job()
        counts[:], refused[0] = 0, NONE
        job()
        assert_array_equal(counts, 1)


@pytest.mark.parametrize("failing", [0, 1], ids=["caller", "helper"])
def test_the_error_waits_until_every_thread_has_left(monkeypatch, failing):
    def attend_until_closed(team, member):  # a helper that left early would never be met
        while not team.closing:
            attend(team, member)
            team.absent.clear()

    attend, finished = Team._attend, cell()
    monkeypatch.setattr(Team, "_attend", attend_until_closed)
    with Team(2) as team:
        with pytest.raises(ValueError, match="refused"):
            team.run(meet_and_fail, 2, cell(), finished, failing)
        assert finished[0] == 1_000_000


def test_no_task_begins_after_an_error(team):
    begun, counts = cell(), np.zeros(8, np.int64)
    jobs = in_turn(team.bind(always_fail, 1000, begun), team.bind(count, 8, counts, cell(NONE)))
    with pytest.raises(KeyError, match="always"):
        jobs()
    assert 1 <= begun[0] <= team.size
    assert not counts.any()


@Task
def repeat(index, worker, address, left):
    (job,) = jobs_at(address)
    while left[0]:
        job()


def counting_down(team, left):
    job = team.bind(count_down, 1, left)
    return team.bind(repeat, 1, (job.address,), left).holding(job)


def test_compiled_code_calls_a_job_and_hears_its_error(team):
    left = cell(2)
    job = counting_down(team, left)
    job()
    assert left[0] == 0
    left[0] = 10
    with pytest.raises(ValueError, match="refused"):
        job()
    assert left[0] == 3


@pytest.mark.parametrize("failing", range(3))
def test_an_error_leaves_jobs_side_by_side(team, failing):
    lefts = [cell(10 if each == failing else 2) for each in range(3)]
    with pytest.raises(ValueError, match="refused"):
        team.side_by_side([counting_down(Team(1), left) for left in lefts])()
    assert lefts[failing][0] == 3


def test_a_counted_job_follows_its_record(team):
    counts, record = np.zeros(12, np.int64), new_record(record_type(other=np.int8, n=np.int64))
    job = team.bind(count, Counted(record, "n", times=3), counts, cell(NONE))
    for n in (0, 1, 3):
        record["n"] = n
        job()
    assert counts.tolist() == [2] * 3 + [1] * 6 + [0] * 3


def test_an_error_leaves_a_mapped_function(team):
    def run(refused):
        Team(1).run(count, 4, np.zeros(4, np.int64), cell(refused))

    with pytest.raises(ValueError, match="refused"):
        team.map(run, [NONE, 2, NONE])


def test_stop_iteration_is_an_error_too(team):
    with pytest.raises(StopIteration):
        team.run(stop_iteration, 4)
