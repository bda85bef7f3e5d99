"""Methods that take a Dask collection, or a large `LazyFrame`, a part at a time."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from stagewise.data.cells import Kind
from stagewise.data.sources import is_dask
from stagewise.estimators.devices import on_host
from stagewise.estimators.foreign.guards import keywords_of, unknown_keywords
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.streaming import map_batches, rows_to_stream
from stagewise.runtime.arrays import Array

Method = TypeVar("Method", bound=Callable[..., Array])


def by_partition(method: Method) -> Method:
    """Decorates `method(estimator, X, ..., offset=...)`, whose result has a row for each of `X`."""
    known = keywords_of(method)

    @functools.wraps(method)
    def dispatch(estimator: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if type(X) is np.ndarray and not (arguments or options):  # one row's time counts
            return method(estimator, X)
        if not known.issuperset(options):  # as `explains_keywords` does, without its call
            raise TypeError(unknown_keywords(estimator, method.__name__, options, known))
        if type(X) is np.ndarray:
            return method(estimator, X, *arguments, **options)
        if n_rows := rows_to_stream(X):
            offset = options.pop("offset", None)

            def of_batch(rows: Any, **own: Any) -> Array:
                return method(estimator, rows, *arguments, **options, **own)

            return map_batches(of_batch, X, n_rows, offset)
        if not is_dask(X):
            return method(estimator, X, *arguments, **options)
        from stagewise.distributed.predicting import map_rows

        fields = fitted_model(estimator).fitted.schema.fields
        any_row = np.array([[0.0 if field.kind == Kind.NUMBER else np.nan for field in fields]])
        offset = options.pop("offset", None)

        def bound(model: Any, rows: Any, **own: Any) -> Array:
            return dispatch(model, rows, *arguments, **options, **own)

        empty = bound(estimator, any_row, **({} if offset is None else {"offset": 0}))[:0]
        frozen = copy.copy(estimator)  # a later fit must not change what is computed
        return map_rows(bound, frozen, X, offset, empty)

    return cast(Method, dispatch)


def in_memory(*values: Any) -> list[Any]:
    """The values, with each lazy one computed, and each array on a GPU copied here."""
    return [each.compute() if is_dask(each) else on_host(each, "y") for each in values]
