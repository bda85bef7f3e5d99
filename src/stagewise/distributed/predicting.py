"""Apply a fitted model to each partition of a Dask collection, lazily."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from stagewise.data.sources import is_dask
from stagewise.distributed.parts import to_partitions
from stagewise.runtime.arrays import Array


def map_rows(method: Callable[..., Array], model: Any, X: Any, offset: Any, empty: Array) -> Any:
    """A Dask array with a chunk for each partition. `empty` is the result for no rows."""
    partitions = to_partitions(X)
    sizes = X.chunks[0] if isinstance(X, da.Array) else (np.nan,) * len(partitions)
    offsets = [offset] * len(sizes)
    if is_dask(offset) or np.ndim(offset):
        if np.isnan(sizes).any():
            sizes = _count_rows(partitions)
        offsets = _cut(offset, sizes)
    model = dask.delayed(model, traverse=False)
    chunks = [
        da.from_delayed(
            dask.delayed(_apply)(method, model, rows, own, empty),
            (size, *empty.shape[1:]),
            meta=empty,
        )
        for rows, own, size in zip(partitions, offsets, sizes, strict=True)
    ]
    return da.concatenate(chunks)


def _count_rows(partitions: list[Any]) -> tuple[int, ...]:
    """As an array, so that Dask fuses these tasks as it will the result's, and no keys clash."""
    count = dask.delayed(lambda rows: np.array([len(rows)]))
    counts = da.concatenate([da.from_delayed(count(each), (1,), int) for each in partitions])
    return tuple(counts.compute().tolist())


def _cut(offset: Any, sizes: tuple[Any, ...]) -> Any:
    if hasattr(offset, "to_dask_array"):
        offset = offset.to_dask_array()
    offset = da.asarray(offset if is_dask(offset) else np.asarray(offset))
    if np.isnan(offset.shape[0]):
        offset = offset.copy().compute_chunk_sizes()
    if len(offset) != sum(sizes):
        raise ValueError(f"offset has {len(offset):,} values for {sum(sizes):,} rows.")
    return offset.rechunk((sizes, *offset.shape[1:])).to_delayed().ravel()


def _apply(method: Callable[..., Array], model: Any, rows: Any, offset: Any, empty: Array) -> Array:
    options = {} if offset is None else {"offset": offset}
    return method(model, rows, **options) if rows.shape[0] else empty
