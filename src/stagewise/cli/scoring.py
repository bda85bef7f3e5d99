"""Turn a file into batches of predictions, for `predict`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from stagewise.cli.columns import NUMBER
from stagewise.cli.expected import Expected
from stagewise.cli.files.names import listed
from stagewise.cli.labelled import to_array
from stagewise.cli.options import Reading
from stagewise.cli.predictions import Columns, predicted


def scored_batches(
    outputs: Sequence[Columns], expected: Expected, path: Path, keep: list[str], reading: Reading
) -> Iterator[pl.DataFrame]:
    reading, offset = expected.completed(reading, path), expected.offset
    if batches := expected.sparse_batches(path, reading):
        if keep:
            raise ValueError(f"{path} is in libsvm format, which has no named columns to keep.")
        yield from (pl.DataFrame(predicted(outputs, batch.X, None)) for batch in batches)
        return
    interpret, kinds = expected.table(path, reading)
    keep = listed(keep, interpret.file.names, path)
    names = [name for each in outputs for name in each.names]
    if taken := set(keep) & set(names):
        raise ValueError(f"Cannot keep {taken.pop()!r}: the output has a column of that name.")
    n_rows = 0
    needed = kinds | ({offset: NUMBER} if offset else {})
    for batch in interpret.batches(
        {name: kind for name, kind in needed.items() if name not in keep}
    ):
        typed = interpret(batch, needed)
        X = pl.DataFrame([typed[name] for name in kinds])
        scored = predicted(outputs, X, to_array(typed[offset]) if offset else None)
        n_rows += len(batch)
        yield pl.DataFrame([*(batch[name] for name in keep), *scored])
    if not n_rows:
        yield pl.DataFrame(schema=dict.fromkeys([*keep, *names], pl.String))
