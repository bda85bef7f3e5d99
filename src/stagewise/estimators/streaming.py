"""Read a large Polars `LazyFrame` in batches. A small one is left to be collected.

A fit runs the query once, into a `Spill`, and makes its passes over that. So a CSV file is parsed
once, and every pass sees the same rows.
"""

import contextlib
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from stagewise.data.global_rows import GlobalRows
from stagewise.data.partitions import Partitions
from stagewise.data.sources import Arguments
from stagewise.estimators.devices import is_lazy_frame, on_host
from stagewise.estimators.offsets import read_offset
from stagewise.estimators.progress import counting_rows
from stagewise.runtime.arrays import Array
from stagewise.runtime.network import LOCAL

if TYPE_CHECKING:
    import polars as pl

    from stagewise.data.spill import Spill

_BATCH_CELLS, _FEWEST_BATCH_ROWS = 2**22, 1000
_ROUNDING = 1e-5  # by which a query's sums may differ between two runs, as a share of the spread


def rows_to_stream(X: Any) -> int:
    """The rows of a `LazyFrame` that should be read in batches; for anything else, 0."""
    if not (is_lazy_frame(X) and hasattr(X, "collect_batches")):  # which came with Polars 1.34
        return 0
    import polars as pl

    from stagewise.data.spill import is_large

    dtypes = X.collect_schema().dtypes()
    if not dtypes or pl.Object in dtypes:  # Python's objects cannot be spilt
        return 0
    # For `pl.len()`, Polars would map the whole of a CSV file into memory.
    n_rows = X.select(pl.first().is_null().count()).collect(engine="streaming").item()
    return n_rows if is_large(n_rows, len(dtypes)) else 0


def can_stream(parameters: dict[str, Any]) -> bool:
    """A GPU and a weak learner from outside each take the whole table."""
    return parameters.get("device", "cpu") == "cpu" and parameters.get("estimator") is None


@contextlib.contextmanager
def streamed(
    training: Arguments, validation: Arguments, verbose: bool
) -> Iterator[tuple[Arguments, Arguments]]:
    """The arguments, with `Partitions` in place of each large `LazyFrame`."""
    with contextlib.ExitStack() as resources:
        training = training._replace(X=_opened(training.X, "X", verbose, resources))
        if isinstance(training.X, Partitions):  # or else threads would read X_val side by side
            validation = validation._replace(X=_opened(validation.X, "X_val", verbose, resources))
        yield training, validation


def partitions_of(spill: "Spill", verbose: bool, resources: contextlib.ExitStack) -> Partitions:
    """`resources` ends the progress bar of a pass that an error cuts short."""
    bar = resources.enter_context(contextlib.ExitStack())

    def load() -> Iterator["pl.DataFrame"]:
        with bar:
            count = bar.enter_context(counting_rows("Preparing features", len(spill), verbose))
            yield from map(count, spill.batches())

    global_rows = GlobalRows(LOCAL, np.array(spill.sizes), np.arange(len(spill.sizes)))
    return Partitions(global_rows, next(spill.batches())[[0]], load)


def map_batches(method: Callable[..., Array], X: Any, n_rows: int, offset: Any) -> Array:
    """The results of `method(batch)`, or of `method(batch, offset=...)`, one after another."""
    offset = read_offset(on_host(offset, "offset"), "offset", n_rows)
    results, start = [], 0
    for batch in _batches(X, n_rows, "X"):
        options = {} if offset is None else {"offset": offset[start : start + len(batch)]}
        results.append(method(batch, **options))
        start += len(batch)
    return np.concatenate(results)


def _opened(X: Any, argument: str, verbose: bool, resources: contextlib.ExitStack) -> Any:
    if not (n_rows := rows_to_stream(X)):
        return X
    from stagewise.data.spill import Spill

    spill = resources.enter_context(contextlib.closing(Spill()))
    with (
        contextlib.closing(_batches(X, n_rows, argument)) as batches,  # an error ends the query
        counting_rows(f"Reading {argument}", n_rows, verbose) as count,
    ):
        spill.extend(map(count, batches))
    _check_order(X, spill, argument)
    return partitions_of(spill, verbose, resources)


def _batches(X: "pl.LazyFrame", n_rows: int, argument: str) -> Generator["pl.DataFrame"]:
    size, n_read = max(_BATCH_CELLS // X.collect_schema().len(), _FEWEST_BATCH_ROWS), 0
    for batch in filter(len, X.collect_batches(chunk_size=size)):
        n_read += len(batch)
        if n_read > n_rows:
            break
        yield batch
    if n_read != n_rows:
        raise _unsteady(argument)


def _check_order(X: "pl.LazyFrame", spill: "Spill", argument: str) -> None:
    """The labels come from another run of the query. So does one column here, which must agree.

    It is the column that best tells the rows apart, at the start of the table.
    """
    import polars as pl

    head = next(spill.batches()).head(_FEWEST_BATCH_ROWS)
    n_values = [0 if each.dtype.is_nested() else each.alias("").n_unique() for each in head]
    position = int(np.argmax(n_values))
    first, second = spill[head.columns[position]], X.select(pl.nth(position)).collect().to_series()
    if not _agree(first.alias(""), second.alias("")):
        raise _unsteady(argument)


def _agree(first: "pl.Series", second: "pl.Series") -> bool:
    if len(first) != len(second) or not first.dtype.is_float():
        return first.equals(second)
    values = first.to_numpy()
    finite = values[np.isfinite(values)]
    spread = np.ptp(np.quantile(finite, [0.25, 0.75])) if len(finite) else 0.0
    last_digits = 16 * np.finfo(values.dtype).eps
    return np.allclose(values, second.to_numpy(), last_digits, _ROUNDING * spread, equal_nan=True)


def _unsteady(argument: str) -> ValueError:
    return ValueError(
        f"The rows of {argument} changed between two runs of its query, so they may not match what "
        "goes with them. Fix their order, as by maintain_order in a join or a group_by, or write "
        "them to Parquet first."
    )
