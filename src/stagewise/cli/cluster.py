"""Read Parquet files for `train --scheduler`, leaving their rows on the cluster."""

import contextlib
import glob
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import distributed
import fsspec  # type: ignore[import-untyped]
import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import polars as pl
import pyarrow.parquet  # type: ignore[import-untyped]

from stagewise.cli.columns import CATEGORY
from stagewise.cli.files.names import index_positions, matched_names
from stagewise.cli.labelled import Labelled, account_for_unlabelled, without_label
from stagewise.cli.options import Reading
from stagewise.cli.outcomes import outcome_frame
from stagewise.cli.reading import Lesson, column_kinds, distinct_targets, notes_on, without_empty
from stagewise.cli.roles import Roles
from stagewise.cli.row_labels import may_number_rows, without_index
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
    path = Path(pattern)
    if reading.na_values:
        raise ValueError("--na-values does not apply with --scheduler; store gaps as nulls.")
    frame, levels = _open(pattern)
    frame, features = _features(frame, levels, path, roles)
    for name in filter(None, (*roles.outcomes, roles.weight, roles.offset)):
        if str(frame[name].dtype).startswith("decimal"):
            frame[name] = frame[name].astype(np.float64)
    y = _targets(frame, roles, path)
    gaps = [y.isnull()] if y.ndim == 1 else [y[name].isnull() for name in y.columns]
    unlabelled = without_label(gaps, roles, reading)
    labelled = frame[~unlabelled]
    labels = y[~unlabelled].map_partitions(_some_labels)
    examples = frame[list(features)].map_partitions(_copy_of_head, 1)
    facts = (unlabelled.size, unlabelled.sum(), labelled[list(features)].count(), labels, examples)
    n_rows, n_unlabelled, counts, labels, examples = Cluster().compute(list(facts))
    if n_unlabelled:
        account_for_unlabelled(int(n_unlabelled), path, roles, "", reading)
        frame = labelled
    filled = without_empty(counts.to_dict())
    extras: list[Any] = [name and frame[name] for name in (roles.weight, roles.offset, roles.group)]
    data = Labelled(frame[filled], _targets(frame, roles, path), *extras)
    kinds = column_kinds(pl.from_pandas(examples[filled]), features)
    distinct = np.asarray(labels.drop_duplicates())
    marked = [name for name in filled if features[name] == CATEGORY]
    notes = notes_on(roles, reading)
    return Lesson(data, int(n_rows - n_unlabelled), distinct, kinds, marked, notes)


def _targets(frame: Any, roles: Roles, path: Path) -> Any:
    """A lazy `y`."""

    def convert(rows: Any) -> Any:
        return outcome_frame(pl.from_pandas(rows), roles, path).to_pandas().set_axis(rows.index)

    if len(roles.outcomes) == 1:
        return frame[roles.targets[0]]
    names = ("time", "event") if roles.event else roles.targets
    return frame[roles.outcomes].map_partitions(convert, meta=dict.fromkeys(names, np.float64))


def _some_labels(y: Any) -> Any:
    """The distinct targets of a partition, as far as it takes to tell that they are no classes."""
    distinct = y.drop_duplicates() if y.ndim == 1 else pd.Series(distinct_targets(y.to_numpy()))
    return _copy_of_head(distinct, MAX_CLASSES + 1)


def _open(pattern: str) -> tuple[Any, list[str]]:
    """The table, and the columns in which pandas stored its index."""
    source = glob.escape(pattern) if Path(pattern).is_file() else pattern
    try:
        frame = dd.read_parquet(source, index=False)
        if not len(frame.columns):
            raise FileNotFoundError("no file matches")
        system, _, paths = fsspec.get_fs_token_paths(source)
        files = system.find(paths[0])
        first = next((each for each in files if each.endswith((".parquet", ".pq"))), files[0])
        about = pyarrow.parquet.read_schema(first, filesystem=system).pandas_metadata or {}
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise ValueError(
            f"--scheduler takes Parquet files; cannot read {pattern}: {cause}"
        ) from None
    return frame, [level for level in about.get("index_columns", []) if isinstance(level, str)]


def _features(
    frame: Any, levels: list[str], path: Path, roles: Roles
) -> tuple[Any, dict[str, str | None]]:
    """The table's columns that have a role, and the kinds that options give to the features."""
    unnamed = [levels[at] for at in index_positions(levels)]
    stand_ins = [f"level_{levels.index(name)}" for name in unnamed if len(levels) > 1]  # by Dask
    own = [name for name in frame.columns if name not in (*stand_ins, *unnamed)]
    names = matched_names(roles.special, own, path)
    index = [*unnamed, *(names[at] for at in index_positions(names))]
    features = roles.features([*names, *unnamed], path, index)
    wanted = {
        old: name
        for old, name in zip(own, names, strict=True)
        if name in features or name in roles.special
    }
    if unnamed and (lost := [name for name in levels if name in features or name in wanted]):
        raise ValueError(
            f"Dask cannot read {lost[0]!r} from an index that has a level without a name. Save "
            f"{path} after reset_index(), or pass it to --ignore."
        )
    if len(levels) > 1 and not unnamed:  # Dask fails if it finds that it can skip some of them
        frame = frame.map_partitions(lambda rows: rows)
    frame = frame[list(wanted)].rename(columns=wanted)
    suspects = [
        name for name in may_number_rows(features, levels) if frame[name].dtype.kind in "iu"
    ]
    distinct = Cluster().compute([frame[name].nunique() == frame[name].size for name in suspects])
    return frame, without_index(features, list(itertools.compress(suspects, distinct)))
