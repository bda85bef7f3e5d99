"""The client's side of a fit: it holds no rows, answers the workers, and replaces lost ones.

It keeps every answer that it has given: splits, leaf sums and a few figures about the table. A
new follower runs the fit from the start against those answers, without summing a histogram or
sending a message, and so arrives at the very state of the one that it replaces.
"""

import contextlib
import functools
import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from stagewise.distributed.cluster import POLL_SECONDS, Cluster, ClusterError, wait
from stagewise.distributed.follower import Answer, Follower, Offer
from stagewise.runtime.network import Merge, Network, Value

_CHILDREN = 8  # of the leader and of each follower, in the tree that merges offers
_MOST_LOSSES = 3  # of one shard with no progress between: it is probably what kills them
_SECONDS_TO_NOTICE = 60.0  # for the scheduler, that a worker which does not answer is gone
_SECONDS_FOR_A_SPARE = 10.0  # then a busy worker takes a second shard
_SECONDS_TO_STOP = 5.0


@dataclass(eq=False)
class _Seat:
    """A shard's task, and the follower that runs it."""

    task: bytes
    worker: str
    future: Any = None
    actor: Any = None
    losses: list[int] = field(default_factory=list)  # how many answers had been given at each


class Leader(Network):
    is_local, is_leader = False, True

    def __init__(self, cluster: Cluster, tasks: dict[str, bytes]) -> None:
        """`tasks` holds, by worker, a pickled program and its shards."""
        self._cluster, self._answers = cluster, list[bytes]()
        self._seats = [_Seat(task, worker) for worker, task in tasks.items()]

    def allreduce(self, value: Any, merge: Merge, conclude: Callable[[Any], Value]) -> Value:
        offer = self._collect()
        if offer.merge is None:
            error, trace = offer.value
            raise error from RuntimeError(f"On a worker:\n{trace}")
        answer = conclude(merge(value, offer.value))
        self._answers.append(pickle.dumps(answer))
        return answer

    def close(self) -> None:
        """Leave nothing on the cluster."""
        with contextlib.suppress(OSError, RuntimeError):  # such a follower is gone already
            for call in [seat.actor.stop() for seat in self._seats if _is_taken(seat)]:
                call.result(_SECONDS_TO_STOP)
        for seat in self._seats:
            _vacate(seat)

    def _collect(self) -> Offer:
        deadline = math.inf
        while True:
            try:
                if not all(seat.actor for seat in self._seats):
                    self._seat_followers()
                last = Answer(len(self._answers), b"".join(self._answers[-1:]))
                children = [seat.actor for seat in self._seats[:_CHILDREN]]
                calls = [child.exchange(last) for child in children]
                return functools.reduce(Offer.__add__, map(self._result, calls))
            except ClusterError:
                raise
            except Exception as error:  # Dask reports a lost worker in many ways
                if lost := self._lost_seats():
                    self._reassign(lost)
                    deadline = math.inf
                elif time.monotonic() > deadline:
                    raise
                else:
                    patience = _SECONDS_TO_NOTICE if isinstance(error, OSError) else 2
                    deadline = min(deadline, time.monotonic() + patience)
                    time.sleep(POLL_SECONDS)

    def _seat_followers(self) -> None:
        client, empty = self._cluster.client, [seat for seat in self._seats if not seat.actor]
        for seat in empty:
            _vacate(seat)
            seat.future = client.submit(Follower, actor=True, workers=[seat.worker], pure=False)
        answers = pickle.dumps(self._answers)
        for seat in empty:
            actor = self._result(seat.future, seat.worker)
            self._result(actor.start(seat.task, answers))
            seat.actor = actor
        actors = [seat.actor for seat in self._seats]
        for at, actor in enumerate(actors):
            self._result(actor.adopt(*actors[_CHILDREN * (at + 1) :][:_CHILDREN]))

    def _result(self, future: Any, worker: str | None = None) -> Any:
        """Give the `worker` if the future is a task there, which a paused worker never runs."""

        def check() -> None:
            if self._lost_seats():
                raise ConnectionError("A worker was lost.")
            if worker:
                self._cluster.running([worker])

        return wait(future.result, check)

    def _lost_seats(self) -> list[_Seat]:
        workers = self._cluster.client.nthreads()
        return [
            seat
            for seat in self._seats
            if seat.worker not in workers or (seat.actor and not _is_taken(seat))
        ]

    def _reassign(self, lost: list[_Seat]) -> None:
        for seat in lost:
            _vacate(seat)
            seat.worker = ""
            seat.losses.append(len(self._answers))
            if seat.losses.count(len(self._answers)) >= _MOST_LOSSES:
                raise ClusterError(
                    f"{_MOST_LOSSES} workers in turn died while holding the same rows. They may "
                    "have too little memory: see their logs."
                )
        deadline = time.monotonic() + _SECONDS_FOR_A_SPARE
        for seat in lost:
            while True:
                taken = [each.worker for each in self._seats]
                worker = min(self._cluster.running(), key=taken.count)
                if worker not in taken or time.monotonic() > deadline:
                    break
                time.sleep(POLL_SECONDS)
            seat.worker = worker


def _is_taken(seat: _Seat) -> bool:
    return seat.actor is not None and seat.future.status == "finished"


def _vacate(seat: _Seat) -> None:
    if seat.future is not None:
        with contextlib.suppress(OSError):  # the scheduler may be gone too
            seat.future.cancel()
    seat.future = seat.actor = None
