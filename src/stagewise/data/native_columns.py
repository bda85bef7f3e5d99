"""Open the commonest columns of pandas and Polars directly, as `frames.open_series` would.

Making a series and asking Narwhals about it costs a hundred times what reading one cell does.
Each function gives None for a column that it leaves to Narwhals.
"""

from typing import Any

import numpy as np

from stagewise.data.columns import Coded, Numbers, code_cells, open_values

_FEW_ROWS = 128  # up to which Python finds a column's distinct cells sooner than its library does
_FLAGS = (bool, np.bool_)
_STRINGS = ("str", "string", "string[pyarrow]", "large_string[pyarrow]")  # names of dtypes


def pandas_array(frame: Any, position: int) -> Any:
    """A column's NumPy or extension array, without the cost of a series if pandas allows that."""
    if hasattr(type(frame), "_get_column_array"):
        return frame._get_column_array(position)  # noqa: SLF001
    series = frame.iloc[:, position]
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def open_pandas(values: Any) -> Numbers | Coded | None:
    """`values` are from `pandas_array`."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufMm":
        return open_values(np.asarray(values))
    if len(values) > _FEW_ROWS:
        return None
    if isinstance(dtype, np.dtype):  # objects
        cells = values.tolist()
        # pandas has its own rules for when a flag and a number, such as True and 1, are one cell.
        types = set(map(type, cells))
        return code_cells(cells) if len(types) == 1 or types.isdisjoint(_FLAGS) else None
    if dtype.name in _STRINGS:
        in_arrow = dtype.storage != "python"
        return code_cells(values.__arrow_array__().to_pylist() if in_arrow else values.tolist())
    return _open_categorical(values) if dtype.name == "category" else None


def _open_categorical(values: Any) -> Coded | None:
    categories, codes = values.categories, values.codes.tolist()
    if isinstance(categories.dtype, np.dtype) and categories.dtype.kind in "biufO":
        category = categories.to_numpy().item
    elif categories.dtype.name in _STRINGS:
        category = categories.array.__getitem__
    else:
        return None
    used = code_cells([None if code < 0 else code for code in codes])
    order = tuple(categories.tolist()) if values.ordered else ()
    return Coded(used.codes, list(map(category, used.cells)), declared=True, order=order)


def open_polars(series: Any) -> Numbers | Coded | None:
    import polars  # a pandas frame needs none

    kind = type(series.dtype)
    if kind in (polars.Float64, polars.Float32):
        return open_values(series.to_numpy())
    if kind in (polars.Int64, polars.Int32, polars.Boolean) and not series.null_count():
        return open_values(series.to_numpy())
    if len(series) > _FEW_ROWS:
        return None
    if kind in (polars.String, polars.Null):
        return code_cells(series.to_list())
    if kind in (polars.Categorical, polars.Enum):
        order = tuple(series.dtype.categories) if kind is polars.Enum else ()
        return code_cells(series.to_list())._replace(declared=True, order=order)
    return None
