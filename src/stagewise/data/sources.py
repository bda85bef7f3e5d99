"""Open whatever the user passed as `X`: a frame, an array, a sparse matrix or a list of dicts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from stagewise.data.cells import Kind, is_missing, seconds
from stagewise.runtime.arrays import Array


class Numbers(NamedTuple):
    """A column that is already numeric."""

    values: Array
    kind: Kind


class Coded(NamedTuple):
    """Any other column, as indices into its distinct cells. -1 is missing."""

    codes: Array
    cells: list[Any]
    declared: bool = False  # its type says that it holds categories


class Source(NamedTuple):
    shape: tuple[int, int]
    names: list[str] | None
    column: Callable[[int], Numbers | Coded]
    matrix: Any = None  # the whole of it, if it is one numeric array or a CSR array


class Arguments(NamedTuple):
    """A table and what goes with its rows, as `fit` takes them."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    groups: Any = None


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def open_source(X: Any, argument: str) -> Source:
    if is_records(X):
        source = _open_records(X)
    elif hasattr(X, "collect_schema") or hasattr(X, "columns"):
        source = _open_frame(X, argument)
    else:
        source = _open_array(X, argument)
    for size, unit in zip(source.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"{argument} has 0 {unit}(s) (shape={source.shape}) while a minimum of 1 is "
                "required."
            )
    return source


def _open_records(records: Sequence[Mapping[Any, Any]]) -> Source:
    keys = list(dict.fromkeys(key for record in records for key in record))

    def column(index: int) -> Coded:
        return _code_cells([record.get(keys[index]) for record in records])

    return Source((len(records), len(keys)), list(map(str, keys)), column)


def _open_array(X: Any, argument: str) -> Source:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    options = {"ensure_all_finite": False, "ensure_min_samples": 0, "ensure_min_features": 0}
    array = check_array(X, accept_sparse="csr", dtype=None, input_name=argument, **options)
    if sparse.issparse(array):
        array = sparse.csr_array(array)
        if not array.has_canonical_format:
            array = array.copy()
            array.sum_duplicates()
    elif array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)  # keep the numbers of mixed rows as numbers

    def column(index: int) -> Numbers | Coded:
        values = array[:, [index]].toarray()[:, 0] if sparse.issparse(array) else array[:, index]
        return _open_values(values)

    return Source(array.shape, None, column, array if array.dtype.kind in "biuf" else None)


def _open_values(values: Array) -> Numbers | Coded:
    if values.dtype.kind in "biuf":
        return Numbers(values, Kind.NUMBER)
    if values.dtype.kind in "Mm":
        return Numbers(seconds(values), Kind.TIME if values.dtype.kind == "M" else Kind.DURATION)
    return _code_cells(values.tolist())


def _code_cells(cells: list[Any]) -> Coded:
    try:
        distinct = list(dict.fromkeys(cells))
    except TypeError:  # a list or the like, which the schema will name
        return Coded(np.arange(len(cells)), cells)
    present = [cell for cell in distinct if not is_missing(cell)]
    code_of = dict.fromkeys(distinct, -1) | {cell: code for code, cell in enumerate(present)}
    return Coded(np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)), present)


def _open_frame(X: Any, argument: str) -> Source:
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return _open_array(X, argument)
    labels = frame.columns
    matrix = None
    if frame.implementation.is_pandas() and len(dtypes := set(X.dtypes)) == 1:
        (dtype,) = dtypes
        matrix = X.to_numpy() if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else None
    names = labels if all(isinstance(label, str) for label in labels) else None
    return Source(frame.shape, names, lambda at: _open_series(frame.get_column(labels[at])), matrix)


def _open_series(series: Any) -> Numbers | Coded:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        if dtype == nw.Decimal or (not dtype.is_float() and series.null_count()):
            series = series.cast(nw.Float64)
        return _open_values(series.to_numpy())
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _open_values(series.to_numpy())
    declared = dtype in (nw.Categorical, nw.Enum)
    if series.implementation.is_pandas():
        try:
            codes, cells = series.to_native().factorize()
        except TypeError:
            return _code_cells(series.to_list())
        return Coded(codes, list(cells), declared)
    if not declared and dtype != nw.String:
        return _code_cells(series.to_list())
    series = series.cast(nw.String)
    cells = series.drop_nulls().unique(maintain_order=True).to_list()
    if not cells:
        return Coded(np.full(len(series), -1), cells, declared)
    codes = series.replace_strict(cells, list(range(len(cells))), default=-1, return_dtype=nw.Int64)
    return Coded(codes.fill_null(-1).to_numpy(), cells, declared)
