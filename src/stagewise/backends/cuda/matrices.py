"""Arrays that are on the GPU already, such as CuPy's and PyTorch's, read where they lie."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from stagewise.backends.cuda import device
from stagewise.backends.cuda.blocks import grid_items
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.porting import device_function
from stagewise.data.table import RemoteMatrix
from stagewise.runtime.arrays import Array

# Rows, columns, the step between rows, and how many rows are listed if they are not consecutive.
Layout = tuple[int, int, int, int]


@dataclass(frozen=True)
class DeviceMatrix(RemoteMatrix):
    """Element `(i, j)` is `values[rows[i] * row_step + offsets[j]]`. Indexing copies nothing."""

    values: DeviceArray
    rows: range | Array
    row_step: int
    offsets: Array  # (column)
    is_vector: bool = False  # it has one column, and no axis for it

    @classmethod
    def of(cls, array: Any, argument: str) -> Self:
        """From any object with the CUDA array interface."""
        described = array.__cuda_array_interface__
        shape, dtype = tuple(described["shape"]), np.dtype(described["typestr"])
        if dtype.kind not in "biuf" or dtype == np.float16 or described.get("mask") is not None:
            raise ValueError(f"{argument} on the GPU must be unmasked, and not of type {dtype}.")
        if len(shape) not in (1, 2) or 0 in shape:
            raise ValueError(f"{argument} has the shape {shape}, which is not that of rows.")
        n_rows, n_columns = shape[0], shape[1] if len(shape) == 2 else 1
        strides = described.get("strides") or (n_columns * dtype.itemsize, dtype.itemsize)
        row_step, column_step = (int(each) // dtype.itemsize for each in (*strides, 0)[:2])
        corners = np.add.outer([0, (n_rows - 1) * row_step], [0, (n_columns - 1) * column_step])
        lowest, span = int(corners.min()), int(np.ptp(corners)) + 1
        start = (described["data"][0] + lowest * dtype.itemsize, described["data"][1])
        flat = described | {"shape": (span,), "strides": None, "data": start}
        offsets = np.arange(n_columns) * column_step - lowest
        return cls(device.borrow(flat, array), range(n_rows), row_step, offsets, len(shape) == 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.rows),) if self.is_vector else (len(self.rows), len(self.offsets))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def __getitem__(self, key: Any) -> Self:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        offsets = self.offsets[columns]
        if isinstance(self.rows, range) and not isinstance(rows, slice):
            rows = self.rows.start + self.rows.step * np.asarray(rows, np.int64)
        else:
            rows = self.rows[rows]
        is_vector = self.is_vector or offsets.ndim == 0
        return replace(self, rows=rows, offsets=np.atleast_1d(offsets), is_vector=is_vector)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Array:
        size = len(self.rows) * len(self.offsets)
        compact = device.empty(size, self.dtype)
        _gather(device.blocks_for(size), *self.arguments(), compact)
        return device.download(compact, *self.shape).astype(dtype, copy=False)

    def arguments(self) -> tuple[Any, ...]:
        """For a kernel that calls `value_at`: `values`, `rows`, `offsets`, then the `layout`."""
        if isinstance(self.rows, range):
            listed, first, step = np.empty(0, np.int64), self.rows.start, self.rows.step
        else:
            listed, first, step = self.rows, 0, 1
        offsets = device.upload(self.offsets + first * self.row_step)
        layout = (len(self.rows), len(self.offsets), step * self.row_step, len(listed))
        return self.values, device.upload(listed), offsets, layout


@device_function
def value_at(
    values: DeviceArray,
    rows: DeviceArray,
    offsets: DeviceArray,
    layout: Layout,
    row: int,
    column: int,
) -> float:
    _, _, row_step, n_listed = layout
    return values[(rows[row] if n_listed else row) * row_step + offsets[column]]


@Kernel
def _gather(
    values: DeviceArray, rows: DeviceArray, offsets: DeviceArray, layout: Layout, into: DeviceArray
) -> None:
    n_rows, n_columns = layout[:2]
    for at in grid_items(n_rows * n_columns):
        into[at] = value_at(values, rows, offsets, layout, at // n_columns, at % n_columns)
