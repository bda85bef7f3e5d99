"""A worker's side of a fit: an actor whose thread runs the fit on one shard.

At each allreduce of a value, the thread offers it and waits. The leader calls `exchange` on
a few actors, which pass the call down a tree of the others and merge their offers on the way back.
"""

import asyncio
import functools
import pickle
import queue
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from stagewise.data.sources import Arguments
from stagewise.distributed.parts import Reader
from stagewise.runtime.network import Merge, Network, Value

# Runs a fit, given the training and the validation rows and a number of threads.
Program = Callable[[Arguments, Arguments, int], None]


@dataclass(frozen=True)
class Offer:
    value: Any
    merge: Merge | None  # None if the value is the exception that ended the fit, and its trace

    def __add__(self, other: "Offer") -> "Offer":
        if self.merge is None or other.merge is None:
            return other if self.merge else self
        return Offer(self.merge(self.value, other.value), self.merge)


@dataclass(frozen=True)
class Answer:
    number: int  # from 1; the first exchange has none to bring
    pickled: bytes


class _Dismissed(BaseException):
    pass


class _Following(Network):
    is_local, is_leader = False, False

    def __init__(self) -> None:
        self.backlog = deque[bytes]()
        self.answers = queue.SimpleQueue[bytes]()
        self.offer, self._dismissed = Future[Offer](), False

    @property
    def catching_up(self) -> bool:  # type: ignore[override]
        return bool(self.backlog)

    def allreduce(self, value: Any, merge: Merge, conclude: Callable[[Any], Value]) -> Value:
        if not self.backlog:
            self.offer.set_result(Offer(value, merge))
            self.backlog.append(self.answers.get())
        self.check()
        return pickle.loads(self.backlog.popleft())

    def run(self, task: bytes, reader: Reader) -> None:
        try:
            program, *shards = pickle.loads(task)
            rows = (
                each.open(self, reader.read) if each else Arguments(None, None) for each in shards
            )
            program(*rows, reader.n_threads)
            raise RuntimeError("A worker finished the fit before the client. Do versions differ?")
        except (Exception, _Dismissed) as error:
            # A worker that is closing fails for that reason alone, and the leader replaces it.
            if not (self.offer.done() or reader.closing):
                self.offer.set_result(_failure(error))

    def dismiss(self) -> None:
        self._dismissed = True
        self.answers.put(b"")

    def check(self) -> None:
        if self._dismissed:
            raise _Dismissed


def _failure(error: BaseException) -> Offer:
    """The exception, or its text if it would not survive the journey, and its traceback."""
    trace = "".join(traceback.format_exception(error))
    try:
        return Offer((pickle.loads(pickle.dumps(error)), trace), None)
    except Exception:
        return Offer((RuntimeError(repr(error)), trace), None)


class Follower:
    def __init__(self) -> None:
        self._network = _Following()
        self._reader, self._children = Reader(self._network.check), list[Any]()
        self._calls: set[asyncio.Future[Any]] = set()
        weakref.finalize(self, self._network.dismiss)  # as when the client dies

    async def start(self, task: bytes, answers: bytes) -> None:
        """Begin the fit, and catch up with the `answers` that the leader has given so far."""
        self._network.backlog.extend(pickle.loads(answers))
        self._n_answers = len(self._network.backlog)
        self._thread = threading.Thread(
            target=self._network.run, args=(task, self._reader), name="stagewise", daemon=True
        )
        self._thread.start()

    async def adopt(self, *children: Any) -> None:
        self._children = list(children)
        for child in children:  # a failed call would wait for this future, which is the client's
            child._future = None
        for call in self._calls:  # they may be waiting for a lost worker
            call.cancel()

    async def exchange(self, last: Answer) -> Offer:
        """The merged offers that follow the last answer. To ask again does no harm."""
        if last.number > self._n_answers:
            self._n_answers, self._network.offer = last.number, Future()
            self._network.answers.put(last.pickled)
        own = asyncio.shield(asyncio.wrap_future(self._network.offer))
        others = (child.exchange(last) for child in self._children)
        self._calls.add(call := asyncio.gather(own, *others))
        try:
            return functools.reduce(Offer.__add__, await call)
        except asyncio.CancelledError:
            raise ConnectionError("The exchange was called off.") from None
        finally:
            self._calls.discard(call)

    async def stop(self) -> None:
        await self.adopt()
        self._network.dismiss()
        await asyncio.to_thread(self._thread.join)
