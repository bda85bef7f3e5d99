"""The active Dask client, with waits that end when no worker is left."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import distributed

Value = TypeVar("Value")

POLL_SECONDS = 0.5
_SECONDS_WITHOUT_WORKERS = 30.0


class ClusterError(ConnectionError):
    """The cluster cannot go on with a fit."""


class Cluster:
    def __init__(self) -> None:
        try:
            self.client = distributed.get_client()
        except ValueError:
            raise ValueError(
                "X is a Dask collection, but there is no active client. Start one with "
                "distributed.Client(), or pass X.compute() to fit on this machine."
            ) from None

    def workers(self) -> list[str]:
        """Their addresses. If there are none, they get a while to start or restart."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (addresses := sorted(self.client.nthreads())):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The Dask cluster has had no workers for {_SECONDS_WITHOUT_WORKERS:g} "
                    "seconds, so the fit cannot go on."
                )
            time.sleep(POLL_SECONDS)
        return addresses

    def compute(self, tasks: list[Any]) -> list[Any]:
        futures = self.client.compute(tasks)
        try:
            wait(lambda timeout: distributed.wait(futures, timeout), self.workers)
            return self.client.gather(futures)
        finally:
            for future in futures:
                future.release()


def wait(result: Callable[[float], Value], check: Callable[[], Any]) -> Value:
    """Call `result(timeout)` until it answers. Between calls, `check` may raise."""
    while True:
        try:
            return result(POLL_SECONDS)
        except TimeoutError:
            check()
