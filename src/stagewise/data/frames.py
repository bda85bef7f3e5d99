"""Open the columns of a pandas, Polars or Arrow table."""

from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from stagewise.data.cells import LARGEST_EXACT
from stagewise.data.clocks import zone_name
from stagewise.data.columns import Coded, Numbers, code_cells, open_values
from stagewise.data.native_columns import open_pandas, open_polars, pandas_array
from stagewise.runtime.arrays import Array

_WIDE = 1000  # columns, from which it pays to take those of one float type together
_FIRST_COLUMNS = 16  # which show most mixed frames sooner than pandas can list their types


class PandasFrame:
    def __init__(self, frame: Any) -> None:
        self._frame, self.shape, self.labels = frame, frame.shape, frame.columns.tolist()

    def matrix(self) -> Array | None:
        """The frame's own array, if it holds numbers of one type."""
        first = range(min(self.shape[1], _FIRST_COLUMNS))
        if not all(_is_numeric(pandas_array(self._frame, at).dtype) for at in first):
            return None
        dtypes = set(self._frame.dtypes)
        return self._frame.to_numpy() if len(dtypes) == 1 else None

    def column(self, position: int) -> Numbers | Coded:
        if column := open_pandas(pandas_array(self._frame, position)):
            return column
        series = self._frame.iloc[:, position]  # a label may be a tuple, a flag or NaN
        return open_series(nw.from_native(series, series_only=True))


class Frame:
    """Any other table that Narwhals knows."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self.shape, self.labels = frame, frame.shape, frame.columns
        self._polars = frame.to_native() if frame.implementation.is_polars() else None

    def matrix(self) -> None:
        """Its columns lie apart."""

    def column(self, position: int) -> Numbers | Coded:
        if position in self._taken_together:
            return open_values(self._taken_together[position])
        if self._polars is not None and (column := open_polars(self._polars.to_series(position))):
            return column
        # Polars would take a name like ^a$ for a pattern.
        return open_series(self._frame.get_column(self.labels[position]).alias(""))

    @cached_property
    def _taken_together(self) -> dict[int, Array]:
        """The float columns of a wide frame, where taking each costs more than copying it."""
        if self.shape[1] < max(_WIDE, self.shape[0]):
            return {}
        dtypes = list(self._frame.schema.values())
        columns: dict[int, Array] = {}
        for kind in (nw.Float32, nw.Float64):
            if positions := [at for at, dtype in enumerate(dtypes) if dtype == kind]:
                columns |= zip(positions, self._frame[:, positions].to_numpy().T, strict=True)
        return columns


def open_frame(X: Any) -> PandasFrame | Frame | None:
    """None if `X` is no table that Narwhals knows."""
    pandas, arrow = nw.dependencies.get_pandas(), nw.dependencies.get_pyarrow()
    if pandas and isinstance(X, pandas.DataFrame):
        return PandasFrame(X)
    if arrow and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    return PandasFrame(frame.to_native()) if frame.implementation.is_pandas() else Frame(frame)


def open_series(series: Any) -> Numbers | Coded:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _open_numbers(series)
    if dtype == nw.Datetime and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return open_values(in_utc.to_numpy(), zone_name(dtype.time_zone))
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return open_values(series.to_numpy())
    if dtype in (nw.List, nw.Array):
        return code_cells(list(series.to_numpy()))
    declared = dtype in (nw.Categorical, nw.Enum)
    coded = _code(series, as_text=declared or dtype == nw.String)
    return coded._replace(declared=True, order=_order(series)) if declared else coded


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _open_numbers(series: Any) -> Numbers | Coded:
    """What NumPy has no type for becomes floats, unless that would merge whole numbers."""
    beyond_numpy = series.dtype in (nw.Decimal, nw.Int128, nw.UInt128)
    if series.dtype.is_float() or not (beyond_numpy or series.null_count()):
        return open_values(series.to_numpy())
    present = series.drop_nulls()
    if len(present) and max(-float(present.min()), float(present.max())) >= LARGEST_EXACT:
        return _code(series, as_text=False)
    return open_values(series.cast(nw.Float64).to_numpy())


def _code(series: Any, as_text: bool) -> Coded:
    if series.implementation.is_pandas():
        try:
            codes, cells = series.to_native().factorize()
        except TypeError:
            return code_cells(series.to_list())
        return Coded(codes, cells.tolist())
    if not as_text:
        return code_cells(series.to_list())
    series = series.cast(nw.String)
    cells = series.drop_nulls().unique(maintain_order=True).to_list()
    if not cells:
        return Coded(np.full(len(series), -1), cells)
    codes = series.replace_strict(cells, list(range(len(cells))), default=-1, return_dtype=nw.Int64)
    return Coded(codes.fill_null(-1).to_numpy(), cells)


def _order(series: Any) -> tuple[Any, ...]:
    """Narwhals shows an ordered pandas type as an Enum, but does not list Arrow's categories."""
    if series.dtype == nw.Enum:
        return tuple(series.dtype.categories)
    native = series.to_native()
    if not (series.implementation.is_pyarrow() or hasattr(native.dtype, "pyarrow_dtype")):
        return ()
    chunks = nw.dependencies.get_pyarrow().chunked_array(
        native if series.implementation.is_pyarrow() else native.array.__arrow_array__()
    )
    if not chunks.type.ordered:
        return ()
    return tuple(chunks.combine_chunks().dictionary.cast("string").to_pylist())
