"""The active Dask client, with waits that end when no worker is left."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import distributed
from distributed.comm import connect

Value = TypeVar("Value")

POLL_SECONDS = 0.5
_SECONDS_WITHOUT_WORKERS = 30.0
_SECONDS_TO_REACH = 2.0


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

    @contextlib.contextmanager
    def talking_directly(self) -> Iterator[None]:
        """Bypass the scheduler, which doubles a round trip's time, if the workers can be reached."""
        client, setting = self.client, self.client.direct_to_workers

        async def reach(address: str) -> None:
            await (await connect(address, _SECONDS_TO_REACH, **client.connection_args)).close()

        if setting is None:
            addresses = self.workers()
            with contextlib.suppress(OSError):
                for address in addresses:
                    client.sync(reach, address)
                client.direct_to_workers = True
        try:
            yield
        finally:
            client.direct_to_workers = setting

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
