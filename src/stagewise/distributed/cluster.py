"""The active Dask client, with waits that end when no worker is left."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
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
        if self.client.asynchronous:
            raise ValueError("fit needs a synchronous client, but the active one is asynchronous.")
        self._kept: list[Any] = []

    def keep(self, results: Value) -> Value:
        """Hold futures, or collections made of them, on the workers until `close`."""
        self._kept += distributed.futures_of(results)
        return results

    def close(self) -> None:
        for future in self._kept:
            future.release()

    def running(self, among: Collection[str] | None = None) -> list[str]:
        """The workers that take tasks. If none does, they get a while to start or resume."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while True:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            running = [
                at for at in among or workers if workers.get(at, {}).get("status") == "running"
            ]
            if running:
                return sorted(running)
            if time.monotonic() > deadline:
                cause = "workers paused for lack of memory" if workers else "no workers"
                raise ClusterError(
                    f"The Dask cluster has had {cause} for {_SECONDS_WITHOUT_WORKERS:g} seconds, "
                    "so the fit cannot go on."
                )
            time.sleep(POLL_SECONDS)

    @contextlib.contextmanager
    def talking_directly(self) -> Iterator[None]:
        """Bypass the scheduler, which slows every round trip, if the workers can be reached."""
        client, setting = self.client, self.client.direct_to_workers

        async def reach(address: str) -> None:
            await (await connect(address, _SECONDS_TO_REACH, **client.connection_args)).close()

        if setting is None:
            addresses = self.running()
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
            wait(lambda timeout: distributed.wait(futures, timeout), self.running)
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
