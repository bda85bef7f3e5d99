"""Start a fit on every worker that has rows, and give the client its part in it."""

import contextlib
from collections.abc import Iterator

import cloudpickle

from stagewise.data.sources import Arguments
from stagewise.distributed.cluster import Cluster
from stagewise.distributed.follower import Program
from stagewise.distributed.layout import Shard
from stagewise.distributed.leader import Leader


@contextlib.contextmanager
def on_cluster(
    program: Program, training: Arguments, validation: Arguments
) -> Iterator[list[Arguments]]:
    """The workers run `program`. The body must run the same fit, on the arguments yielded."""
    cluster = Cluster()
    tables = [Shard.whole(training, "", cluster)]
    if validation.X is not None:
        tables.append(Shard.whole(validation, "_val", cluster))
    workers, tasks = cluster.workers(), {}
    deals = [table.deal(workers, cluster) for table in tables]
    for worker in workers:
        shards = [table.narrowed(deal[worker]) for table, deal in zip(tables, deals, strict=True)]
        if any(shard.parts for shard in shards):
            tasks[worker] = cloudpickle.dumps((program, *[*shards, None][:2]))
    with cluster.talking_directly(), contextlib.closing(Leader(cluster, tasks)) as leader:
        yield [*(table.narrowed([]).open(leader, None) for table in tables), validation][:2]
