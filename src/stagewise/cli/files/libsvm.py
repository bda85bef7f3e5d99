"""Files in libsvm format.

A file's *base* is the number of its first feature, 0 or 1. A model trained on such a file has
feature `i` in column `i` and records the base. Any other has its first feature in column 0.
"""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stagewise.cli.files.streams import open_text
from stagewise.cli.files.table import Notes
from stagewise.cli.options import Reading
from stagewise.runtime.arrays import Array

_BATCH_CHARACTERS = 2**24
_MOST_FEATURES = 2**24
_QUERY = re.compile(r"(?m)^[ \t]*[^\s#]+[ \t]+qid:([^\s#]+)")
_STATED_BASE = re.compile(r"# Column indices are (zero|one)-based")  # by scikit-learn


class Batch(NamedTuple):
    X: Any
    y: Array
    queries: Array  # the qid of each row that has one


def read_libsvm(path: Path, reading: Reading) -> tuple[Batch, int]:
    """The rows to train on, and their base."""
    rows = join_batches(_parse(path, reading), path)
    if len(rows.queries):
        require_queries(rows, path)
    if 0 in rows.X.indices:
        if reading.index_base == 1:
            raise ValueError(f"{path} has a feature 0, so it does not count from 1.")
        return rows, 0
    stated = _stated_base(path, reading)
    return rows, 1 if stated is None else stated


def require_queries(rows: Batch, path: Path) -> Array:
    if not len(rows.queries):
        raise ValueError(f"Ranking needs each row's query, but {path} has no qid.")
    if len(rows.queries) < len(rows.y):
        raise ValueError(f"Only {len(rows.queries):,} of the rows of {path} have a qid.")
    return rows.queries


def libsvm_batches(path: Path, reading: Reading, n_features: int, notes: Notes) -> Iterator[Batch]:
    """The rows, with each feature in the model's column for it."""
    base = _stated_base(path, reading)
    if "libsvm" not in notes:
        base = _evident_base(path, reading, n_features) if base is None else base
        for rows in _parse(path, reading):
            if rows.X.shape[1] - base > n_features or (base and 0 in rows.X.indices):
                raise ValueError(
                    f"Counting from {base}, {path} has more than the model's {n_features} features."
                )
            yield _shifted(rows, -base, n_features)
        return
    recorded = notes.get("index_base")
    if recorded is None and reading.index_base is not None:
        raise ValueError("The model has no record of its own base, so --index-base does not apply.")
    for rows in _parse(path, reading):
        if base is None and recorded is not None:
            _require_base(rows.X, recorded, n_features, path)
        yield _shifted(rows, 0 if base is None or recorded is None else recorded - base, n_features)


def join_batches(batches: Iterable[Batch], path: Path) -> Batch:
    if not (batches := list(batches)):
        raise ValueError(f"{path} has no rows.")
    parts, targets, queries = zip(*batches, strict=True)
    width = max(part.shape[1] for part in parts)
    for part in parts:
        part.resize(part.shape[0], width)
    return Batch(sparse.vstack(parts), np.concatenate(targets), np.concatenate(queries))


def _stated_base(path: Path, reading: Reading) -> int | None:
    if reading.index_base is not None:
        return reading.index_base
    with open_text(path, reading) as text:
        stated = _STATED_BASE.search(text.read(1000))
    return ("zero", "one").index(stated[1]) if stated else None


def _evident_base(path: Path, reading: Reading, n_features: int) -> int:
    any_feature = False
    for batch in _parse(path, reading):
        X = batch.X
        if 0 in X.indices:
            return 0
        if X.shape[1] > n_features:
            return 1
        any_feature |= X.nnz > 0
    if any_feature:
        raise ValueError(
            f"{path} has neither a feature 0 nor a feature {n_features}, so it may count from 0 or "
            "from 1. Pass --index-base 0 or 1."
        )
    return 0


def _require_base(X: Any, recorded: int, n_features: int, path: Path) -> None:
    """Raise if the rows look shifted by one from those that were trained on."""
    has_zero = 0 in X.indices
    if recorded == 1 and has_zero:
        sign = "has a feature 0"
    elif recorded == 0 and not has_zero and X.shape[1] == n_features + 1:
        sign = f"has a feature {n_features} and no feature 0"
    else:
        return
    raise ValueError(
        f"{path} {sign}, unlike the file that was trained on. Pass --index-base {1 - recorded} if "
        f"its features are shifted by one, or --index-base {recorded} if they are numbered alike."
    )


def _shifted(rows: Batch, shift: int, n_features: int) -> Batch:
    """Features that fall outside the model's columns were never seen in training."""
    X = rows.X
    if shift > 0:
        X = sparse.hstack([sparse.csr_array((len(rows.y), shift)), X], format="csr")
    elif shift < 0:
        X = X[:, -shift:]
    X.resize(len(rows.y), n_features)
    return rows._replace(X=X)


def _parse(path: Path, reading: Reading) -> Iterator[Batch]:
    from sklearn.datasets import load_svmlight_file

    with open_text(path, reading) as text:
        while chunk := text.read(_BATCH_CHARACTERS) + text.readline():
            try:
                X, y = load_svmlight_file(io.BytesIO(chunk.encode()), zero_based=True)
            except (OverflowError, ValueError) as error:
                raise ValueError(f"Cannot read {path} as libsvm: {error}") from None
            if X.shape[1] > _MOST_FEATURES:
                raise ValueError(f"{path} is past the limit of {_MOST_FEATURES:,} features.")
            if len(y):  # scikit-learn's own `query_id` takes quadratic time, and only numbers
                yield Batch(X, y, np.array(_QUERY.findall(chunk) if "qid:" in chunk else [], str))
