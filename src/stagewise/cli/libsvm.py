"""Files in libsvm format.

For a model trained on such a file, feature `i` is column `i`, whether files count from 0 or 1.
For any other, a file counts from 1 unless it has a feature 0, as in scikit-learn.
"""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from stagewise.cli.files import open_text
from stagewise.cli.options import Reading
from stagewise.runtime.arrays import Array

_BATCH_CHARACTERS = 2**24
_MOST_FEATURES = 2**24


def libsvm_batches(
    path: Path, reading: Reading, n_features: int, trained_on_libsvm: bool
) -> Iterator[tuple[Any, Array]]:
    first = (
        0 if trained_on_libsvm else int(not any(0 in X.indices for X, _ in _parse(path, reading)))
    )
    for X, y in _parse(path, reading):
        if not trained_on_libsvm and X.shape[1] - first > n_features:
            raise ValueError(f"{path} has more than the model's {n_features} features.")
        X.resize(len(y), first + n_features)  # further ones were never seen in training
        yield X[:, first:], y


def read_libsvm(path: Path, reading: Reading) -> tuple[Any, Array]:
    return join_batches(_parse(path, reading))


def join_batches(batches: Iterable[tuple[Any, Array]]) -> tuple[Any, Array]:
    parts, targets = zip(*batches, strict=True)
    width = max(part.shape[1] for part in parts)
    for part in parts:
        part.resize(part.shape[0], width)
    return sparse.vstack(parts), np.concatenate(targets)


def _parse(path: Path, reading: Reading) -> Iterator[tuple[Any, Array]]:
    from sklearn.datasets import load_svmlight_file

    with open_text(path, reading) as text:
        while chunk := text.read(_BATCH_CHARACTERS) + text.readline():
            try:
                X, y = load_svmlight_file(io.BytesIO(chunk.encode()), zero_based=True)
            except (OverflowError, ValueError) as error:
                raise ValueError(f"Cannot read {path} as libsvm: {error}") from None
            if X.shape[1] > _MOST_FEATURES:
                raise ValueError(f"{path} is past the limit of {_MOST_FEATURES:,} features.")
            if len(y):
                yield X, y
