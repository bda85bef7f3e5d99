"""Turn a file into batches of predictions, for `predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stagewise.cli.columns import NUMBER
from stagewise.cli.expected import Expected
from stagewise.cli.labelled import listed, to_array
from stagewise.cli.options import Reading
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array


def scored_batches(
    model: Any, expected: Expected, path: Path, keep: list[str], reading: Reading
) -> Iterator[pl.DataFrame]:
    reading, offset = expected.completed(reading, path), expected.offset
    if batches := expected.sparse_batches(path, reading):
        if keep:
            raise ValueError(f"{path} is in libsvm format, which has no named columns to keep.")
        yield from (_score(model, batch.X, None) for batch in batches)
        return
    interpret, kinds = expected.table(path, reading)
    keep = listed(keep, interpret.file.names, path)
    if taken := set(keep) & set(_output_names(model)):
        raise ValueError(f"Cannot keep {taken.pop()!r}: the output has a column of that name.")
    n_rows = 0
    needed = kinds | ({offset: NUMBER} if offset else {})
    for batch in interpret.batches(
        {name: kind for name, kind in needed.items() if name not in keep}
    ):
        typed = interpret(batch, needed)
        X = pl.DataFrame([typed[name] for name in kinds])
        scored = _score(model, X, to_array(typed[offset]) if offset else None)
        n_rows += len(batch)
        yield pl.DataFrame([*(batch[name] for name in keep), *scored])
    if not n_rows:
        yield pl.DataFrame(schema=dict.fromkeys([*keep, *_output_names(model)], pl.String))


def _output_names(model: Any) -> list[str]:
    if names := fitted_model(model).objective.score_names:
        return list(names)
    return ["prediction", *(f"probability_{label}" for label in fitted_model(model).fitted.classes)]


def _score(model: Any, X: Any, offset: Array | None) -> pl.DataFrame:
    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(X, offset=offset)
        labels = pl.Series(model.classes_.tolist()).gather(probabilities.argmax(axis=1))
        columns = [labels, *probabilities.T]
    else:
        columns = list(np.atleast_2d(model.predict(X, offset=offset).T))
    return pl.DataFrame(dict(zip(_output_names(model), columns, strict=True)))
