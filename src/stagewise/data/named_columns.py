"""A `y` of several columns, in whichever container it comes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from stagewise.runtime.arrays import Array


def named_columns(y: Any, argument: str) -> dict[str, Array] | None:
    """The columns of a frame, a dict or a structured array; otherwise None."""
    if isinstance(y, Mapping) and not sparse.issparse(y):
        columns = [(name, np.asarray(values)) for name, values in y.items()]
    elif isinstance(y, np.ndarray) and y.dtype.names:
        columns = [(name, y[name]) for name in y.dtype.names]
    elif hasattr(y, "columns"):
        import narwhals as nw  # which an array does not need

        frame = nw.from_native(y)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        columns = [(each.name, each.to_numpy()) for each in frame.iter_columns()]
    else:
        return None
    named = {str(name): values for name, values in columns}
    if len(named) < len(columns):
        raise ValueError(f"{argument} has two columns of the same name.")
    return named


def as_records(y: Any, argument: str) -> Any:
    """Several named columns as a structured array, which keeps their names and types when cut."""
    columns = named_columns(y, argument)
    if columns is None or len(columns) < 2:
        return y
    dtype = [(name, values.dtype) for name, values in columns.items()]
    return np.rec.fromarrays(columns.values(), dtype).view(np.ndarray)
