"""The partitions of a Dask collection, and how a worker reads them."""

import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import distributed
import numpy as np
from dask.core import get_dependencies
from dask.delayed import Delayed
from dask.sizeof import sizeof
from dask.utils import key_split
from distributed.core import Status
from scipy import sparse

from stagewise.data.sources import is_dask
from stagewise.distributed.cluster import Cluster, wait

_FINGERPRINT_ROWS = 16
_SECONDS_PAUSED = 60.0  # a worker that is full of bins would stay paused for ever


class Part(NamedTuple):
    """Consecutive rows of an argument."""

    source: Any  # a Delayed, or else the rows themselves
    n_rows: int
    fingerprint: int = 0
    first_row: Any = None
    n_bytes: int = 0


def to_partitions(collection: Any) -> list[Any]:
    """A Delayed for each partition of whole rows."""
    if not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed().ravel())


def is_shuffled(collection: Any) -> bool:
    """Dask can take each partition from a shuffle only once, and not always in the same order."""
    return any("barrier" in key_split(key) for key in to_partitions(collection)[0].dask)


def split(value: Any, cluster: Cluster) -> list[Any]:
    """A collection's partitions, each with only the tasks that it needs. Anything else is one.

    What the partitions have in common, such as a column's mean, is computed once and kept.
    """
    if not is_dask(value):
        return [value]
    partitions = to_partitions(value)
    graph = dict(partitions[0].dask)
    first, last = (_needed(graph, partitions[at].key) for at in (0, -1))
    used = {each for key in first.keys() - last.keys() for each in get_dependencies(graph, key)}
    if common := [key for key in used & last.keys() if get_dependencies(graph, key) - {key}]:
        futures = cluster.keep(cluster.client.get(graph, common, sync=False))
        graph.update(zip(common, futures, strict=True))
    return [Delayed(each.key, _needed(graph, each.key)) for each in partitions]


def _needed(graph: dict[Any, Any], key: Any) -> dict[Any, Any]:
    """Like `dask.optimization.cull`, which fails on the futures of a persisted collection."""
    needed, keys = {}, [key]
    while keys:
        if (key := keys.pop()) in graph and key not in needed:
            needed[key] = graph[key]
            keys += get_dependencies(graph, key)
    return needed


def survey(arguments: list[list[Any]], cluster: Cluster) -> list[list[Part]]:
    """Measure the partitions of several arguments, in one pass over the data."""
    lazy = [dask.delayed(_measure)(each) for own in arguments for each in own if is_dask(each)]
    measures = iter(cluster.compute(lazy) if lazy else ())
    return [
        [Part(each, *(next(measures) if is_dask(each) else _measure(each))) for each in own]
        for own in arguments
    ]


def _measure(rows: Any) -> tuple[int, int, Any, int]:
    if sparse.issparse(rows):
        raise ValueError("A cluster takes dense tables, but X or X_val is sparse.")
    some = np.asarray(rows[:: len(rows) // _FINGERPRINT_ROWS + 1]) if len(rows) else np.empty(0)
    # A slice of an array or of a pandas column would keep the whole partition in memory.
    first_row = rows.take([0], axis=0) if len(rows) and hasattr(rows, "ndim") else rows[:1]
    return len(rows), zlib.crc32(repr(some.tolist()).encode()), first_row, sizeof(rows)


def _unchanged(part: Part, rows: Any) -> Any:
    if _measure(rows)[:2] != (part.n_rows, part.fingerprint):
        raise ValueError(
            "A partition's rows changed between two readings, so they may no longer match "
            "their labels. Persist the collection, or write it to Parquet, before the fit."
        )
    return rows


def fetch(parts: list[Part], cluster: Cluster) -> Callable[[list[Part]], Iterator[Any]]:
    """Bring these parts to the client, in one pass. The function returned reads any of them."""
    lazy = {part.source.key: part for part in parts if is_dask(part.source)}
    computed = cluster.compute([part.source for part in lazy.values()])
    held = dict(zip(lazy, map(_unchanged, lazy.values(), computed), strict=True))
    return lambda own: (held[at.source.key] if is_dask(at.source) else at.source for at in own)


class Reader:
    """Has Dask compute partitions on this worker, a few at a time, and lets each go once read."""

    def __init__(self, check: Callable[[], None]) -> None:
        """`check` raises if the reading should end."""
        self._worker, self._client = distributed.get_worker(), distributed.get_client()
        self.n_threads, self._check = self._worker.state.nthreads, check

    @property
    def closing(self) -> bool:
        return self._worker.status in (Status.closing, Status.closed)

    def read(self, parts: Iterable[Part]) -> Iterator[Any]:
        ordered: deque[tuple[Part, Any]] = deque()
        try:
            for part in parts:
                ordered.append((part, self._order(part) if is_dask(part.source) else None))
                if len(ordered) > self.n_threads:
                    yield self._receive(*ordered[0])
                    _release(ordered.popleft()[1])
            while ordered:
                yield self._receive(*ordered[0])
                _release(ordered.popleft()[1])
        finally:
            for _, future in ordered:
                _release(future)

    def _order(self, part: Part) -> Any:
        """Only the last task is bound to this worker, since other workers may need the rest."""
        here = {"workers": [self._worker.address]}
        rows = self._client.compute(
            part.source, optimize_graph=False, allow_other_workers=True, **here
        )
        return self._client.submit(_bring, rows, pure=False, **here)

    def _receive(self, part: Part, future: Any) -> Any:
        if future is None:
            return part.source
        deadline = time.monotonic() + _SECONDS_PAUSED

        def check() -> None:
            self._check()
            if self._worker.status == Status.paused and time.monotonic() > deadline:
                raise MemoryError(
                    f"Dask has paused the worker {self._worker.address} for lack of memory. Use "
                    "more workers, a higher memory limit or smaller partitions."
                )

        wait(lambda timeout: distributed.wait(future, timeout), check)
        rows = self._worker.data[future.key] if future.status == "finished" else future.result()
        return _unchanged(part, rows)


def _bring(rows: Any) -> Any:
    return rows


def _release(future: Any) -> None:
    if future is not None:
        future.release()
