"""Read Parquet files for `train --scheduler`, leaving their rows on the cluster."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl

from stagewise.cli.files import require_columns
from stagewise.cli.labelled import Labelled, account_for_unlabelled
from stagewise.cli.options import Reading
from stagewise.cli.reading import Lesson, Roles, column_kinds, notes_on, without_empty
from stagewise.distributed.cluster import Cluster
from stagewise.estimators.inputs import MAX_CLASSES

_SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def lesson_on_cluster(
    scheduler: str, pattern: str, reading: Reading, roles: Roles
) -> Iterator[Lesson]:
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield _read(pattern, reading, roles)


def local_files(pattern: str) -> list[Path]:
    """A file that exists is never taken as a glob."""
    return [Path(pattern)] if Path(pattern).exists() else sorted(map(Path, glob.glob(pattern)))


def _copy_of_head(rows: Any, count: int) -> Any:
    """A slice would keep the whole partition in memory."""
    return rows.take(range(min(count, len(rows))))


def _read(pattern: str, reading: Reading, roles: Roles) -> Lesson:
    path, (target, *_) = Path(pattern), roles.special
    try:
        frame = dd.read_parquet(glob.escape(pattern) if path.is_file() else pattern, index=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise ValueError(
            f"--scheduler takes Parquet files; cannot read {pattern}: {cause}"
        ) from None
    if not len(frame.columns):
        raise ValueError(f"No Parquet file matches {pattern}.")
    require_columns(roles.special, list(frame.columns), path)
    features = roles.features(list(frame.columns), path)
    labelled = frame[frame[target].notnull()]
    labels = labelled[target].map_partitions(
        lambda y: _copy_of_head(y.drop_duplicates(), MAX_CLASSES + 1)
    )
    examples = frame[list(features)].map_partitions(_copy_of_head, 1)
    facts = (frame[target].size, labelled[[target, *features]].count(), labels, examples)
    n_rows, counts, labels, examples = Cluster().compute(list(facts))
    if n_unlabelled := int(n_rows - counts[target]):
        account_for_unlabelled(n_unlabelled, path, target, "", reading)
        frame = labelled
    filled = without_empty(counts[list(features)].to_dict())
    columns: list[Any] = [name and frame[name] for name in roles[:4]]
    data = Labelled(frame[filled], *columns)
    kinds = column_kinds(pl.from_pandas(examples[filled]), features)
    distinct = np.asarray(labels.drop_duplicates())
    return Lesson(data, int(counts[target]), distinct, kinds, notes_on(roles, reading))
