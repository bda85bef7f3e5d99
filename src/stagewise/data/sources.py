"""Open whatever the user passed as `X`: a frame, an array, a sparse matrix or a list of records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from stagewise.data.cells import LARGEST_EXACT, holds_text
from stagewise.data.columns import Coded, Numbers, code_cells, open_values
from stagewise.data.names import Header, header_of
from stagewise.data.table import RemoteMatrix


class Source(NamedTuple):
    shape: tuple[int, int]
    header: Header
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
        source = _open_records(X, argument)
    elif _all_rows_have(X, "_asdict"):  # named tuples
        source = _open_records([row._asdict() for row in X], argument)
    elif _all_rows_have(X, "keys"):  # such as pandas Series
        source = _open_records([dict(row) for row in X], argument)
    elif isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError(
            f"{argument} is a dict. If it is one row, wrap it in a list: [{argument}]. "
            "If it holds columns, make a data frame of it."
        )
    elif isinstance(X, RemoteMatrix):
        source = _open_remote(X, argument)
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


def _all_rows_have(X: Any, attribute: str) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(hasattr(row, attribute) for row in X)


def _open_records(records: Sequence[Mapping[Any, Any]], argument: str) -> Source:
    keys = list(dict.fromkeys(key for record in records for key in record))

    def column(index: int) -> Coded:
        return code_cells([record.get(keys[index]) for record in records])

    return Source((len(records), len(keys)), header_of(keys, argument), column)


def _open_array(X: Any, argument: str) -> Source:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    elif isinstance(X, list | tuple):
        X = _array_of_rows(X)
    options = {"ensure_all_finite": False, "ensure_min_samples": 0, "ensure_min_features": 0}
    array = check_array(X, accept_sparse="csr", dtype=None, input_name=argument, **options)
    if sparse.issparse(array):
        array = sparse.csr_array(array)
        if not array.has_canonical_format:
            array = array.copy()
            array.sum_duplicates()

    def column(index: int) -> Numbers | Coded:
        values = array[:, [index]].toarray()[:, 0] if sparse.issparse(array) else array[:, index]
        return open_values(values)

    return Source(array.shape, Header(), column, array if array.dtype.kind in "biuf" else None)


def _open_remote(X: RemoteMatrix, argument: str) -> Source:
    if len(X.shape) != 2:
        raise ValueError(f"{argument} must have two dimensions; got the shape {X.shape}.")
    n_rows, n_columns = X.shape
    return Source(
        (n_rows, n_columns), Header(), lambda at: open_values(X[:, at].astype(X.dtype)), X
    )


def _array_of_rows(rows: Sequence[Any]) -> Any:
    """NumPy would make every cell text as long as the longest, or round large whole numbers."""
    if not holds_text(rows):
        array = np.asarray(rows)
        if array.dtype != np.float64 or not (np.abs(array) >= LARGEST_EXACT).any():
            return array
    return np.array(rows, dtype=object)


def _open_frame(X: Any, argument: str) -> Source:
    from stagewise.data.frames import open_frame  # an array needs no Narwhals

    frame = open_frame(X)
    if frame is None:
        return _open_array(X, argument)
    return Source(frame.shape, header_of(frame.labels, argument), frame.column, frame.matrix())
