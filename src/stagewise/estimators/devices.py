"""What `device` means for a fit and for a prediction, and arguments that lie on a GPU."""

import importlib.util
from typing import Any

from scipy import sparse

from stagewise.backends.cpu.backend import CpuBackend
from stagewise.backends.interface import Backend
from stagewise.data.sources import Arguments, is_dask
from stagewise.data.table import DenseTable, Piece, RemoteMatrix
from stagewise.estimators.foreign.guards import check_table
from stagewise.objectives import REGISTRY
from stagewise.objectives.custom import CustomRegression

_FEWEST_ROWS = 10_000  # of a host table, to repay sending the model


def backend_for(parameters: dict[str, Any], *tables: Any) -> Backend:
    """Refuses whatever the device, or a cluster, cannot do with these `X` and `X_val`."""
    loss = parameters.get("loss", "exponential")
    kind = REGISTRY[loss] if isinstance(loss, str) else CustomRegression
    if any(map(is_dask, tables)) and not kind.runs_on_cluster:
        raise ValueError(
            f"loss={loss!r} compares rows with each other, so it cannot be fitted on a Dask "
            "collection. Pass the rows in memory, as from X.compute()."
        )
    if parameters["device"] == "cpu":
        return CpuBackend()
    beyond_it = {
        "a sparse matrix": any(map(sparse.issparse, tables)),
        "a Dask collection": any(map(is_dask, tables)),
        f"loss={loss!r}" if isinstance(loss, str) else "a custom loss": not kind.runs_on_gpu,
        "an estimator=": parameters.get("estimator") is not None,
    }
    for what, is_given in beyond_it.items():
        if is_given:
            raise ValueError(f"device='cuda' cannot fit with {what}: use device='cpu'.")
    from stagewise.backends.cuda.backend import CudaBackend

    return CudaBackend()


def is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__cuda_array_interface__")


def in_place(X: Any, argument: str) -> Any:
    """A table on a GPU as one that is read where it lies, and any other as it is."""
    if not is_on_gpu(X):
        check_table(X, argument)
        return X
    from stagewise.backends.cuda.matrices import DeviceMatrix

    return DeviceMatrix.of(X, argument)


def is_lazy_frame(value: Any) -> bool:
    """Of Polars, which is not imported just to tell."""
    return hasattr(type(value), "sink_ipc")


def on_host(values: Any, argument: str) -> Any:
    """Values by row, which the host must see, from a GPU or a `LazyFrame` if they are there."""
    if is_lazy_frame(values):
        frame = values.collect()
        return frame.to_series() if frame.width == 1 else frame
    if not is_on_gpu(values):
        return values
    matrix = in_place(values, argument)
    return matrix.astype(matrix.dtype)


def take_arguments(given: Arguments, suffix: str) -> Arguments:
    by_row = (on_host(getattr(given, name), name + suffix) for name in given._fields[1:])
    return Arguments(in_place(given.X, f"X{suffix}"), *by_row)


def predicts_on_gpu(device: str, table: Piece) -> bool:
    """Both give the same bits, so a small batch or a machine without a GPU uses the processor."""
    if not isinstance(table, DenseTable):
        return False
    if isinstance(table.parts[0], RemoteMatrix):
        return True
    if device == "cpu" or table.n_rows < _FEWEST_ROWS or not importlib.util.find_spec("numba_cuda"):
        return False
    from stagewise.backends.cuda.device import is_available

    return is_available()
