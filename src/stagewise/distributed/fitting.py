"""Start a fit on every worker that has rows, and give the client its part in it."""

import contextlib
from collections.abc import Iterator

import cloudpickle
import dask
from dask.utils import parse_bytes

from stagewise.data.sources import Arguments
from stagewise.distributed.cluster import Cluster
from stagewise.distributed.follower import Program
from stagewise.distributed.layout import Shard
from stagewise.distributed.leader import Leader
from stagewise.distributed.parts import fetch
from stagewise.runtime.network import LOCAL

# With less, the round trips of a default fit's thousands of trees cost more than their sums.
_GATHERED_BELOW = "256 MiB"


@contextlib.contextmanager
def on_cluster(
    program: Program, training: Arguments, validation: Arguments, is_default_fit: bool
) -> Iterator[tuple[Arguments, Arguments]]:
    """The workers run `program`. The body must run the same fit, on the arguments yielded.

    Or else the rows are so few that they come to the client, and the body fits them alone.
    """
    with contextlib.closing(Cluster()) as cluster, cluster.talking_directly():
        table = Shard.whole(training, "", cluster)
        held_out = None if validation.X is None else Shard.whole(validation, "_val", cluster)
        parts = table.every_part + (held_out.every_part if held_out else [])
        limit = parse_bytes(dask.config.get("stagewise.gather-below", _GATHERED_BELOW))
        if is_default_fit and sum(part.n_bytes for part in parts) < limit:
            read = fetch(parts, cluster)
            yield table.open(LOCAL, read), held_out.open(LOCAL, read) if held_out else validation
            return
        tasks = dict(_tasks(program, table, held_out, cluster))
        with contextlib.closing(Leader(cluster, tasks)) as leader:
            training = table.narrowed([]).open(leader, iter)  # the client reads no part
            yield training, held_out.narrowed([]).open(leader, iter) if held_out else validation


def _tasks(
    program: Program, table: Shard, held_out: Shard | None, cluster: Cluster
) -> Iterator[tuple[str, bytes]]:
    workers = cluster.running()
    hands = table.deal(workers, cluster)
    held_out_hands = held_out.deal(workers, cluster) if held_out else {}
    for worker in workers:
        if hands[worker] or held_out_hands.get(worker):
            own_held_out = held_out and held_out.narrowed(held_out_hands[worker])
            yield worker, cloudpickle.dumps((program, table.narrowed(hands[worker]), own_held_out))
