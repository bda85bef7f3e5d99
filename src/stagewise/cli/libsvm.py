"""Files in libsvm format. Feature `i` is column `i`, whether the file counts from 0 or from 1."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from stagewise.cli.files import open_text
from stagewise.cli.options import Reading
from stagewise.runtime.arrays import Array

_BATCH_CHARACTERS = 2**24
_MOST_FEATURES = 2**24


def libsvm_batches(
    path: Path, reading: Reading, n_features: int | None
) -> Iterator[tuple[Any, Array]]:
    """Features from `n_features` on are left out: the model never saw them."""
    with open_text(path, reading) as text:
        while chunk := text.read(_BATCH_CHARACTERS) + text.readline():
            try:
                X, y = load_svmlight_file(io.BytesIO(chunk.encode()), zero_based=True)
            except (OverflowError, ValueError) as error:
                raise ValueError(f"Cannot read {path} as libsvm: {error}") from None
            if n_features is None and X.shape[1] > _MOST_FEATURES:
                raise ValueError(
                    f"{path} has {X.shape[1]:,} features, past the limit of {_MOST_FEATURES:,}."
                )
            X.resize(X.shape[0], n_features or X.shape[1])
            if len(y):
                yield X, y


def read_libsvm(path: Path, reading: Reading, n_features: int | None = None) -> tuple[Any, Array]:
    parts, targets = zip(*libsvm_batches(path, reading, n_features), strict=True)
    for part in parts:
        part.resize(part.shape[0], max(each.shape[1] for each in parts))
    return sparse.vstack(parts), np.concatenate(targets)
