"""Check the arguments of `importances`, and read its held-out rows."""

from typing import Any

from stagewise.data.dataset import Dataset
from stagewise.data.sources import Arguments, is_dask
from stagewise.data.table import Piece
from stagewise.estimators.devices import on_host
from stagewise.estimators.internal import encoded, fitted_model
from stagewise.estimators.lazy import in_memory
from stagewise.estimators.offsets import read_offset
from stagewise.estimators.parameters.domains import check_values, integers
from stagewise.explain.importances import column_importances, split_counts
from stagewise.runtime.arrays import Array

_CHOICES = {"kind": ("gain", "split", "permutation"), "n_repeats": (integers(1), None)}
_N_REPEATS = 5


def importances(estimator: Any, kind: str, given: Arguments, n_repeats: int | None) -> Array:
    model = fitted_model(estimator)
    check_values({"kind": kind, "n_repeats": n_repeats}, _CHOICES)
    if kind == "permutation":
        return _by_permutation(estimator, given, n_repeats or _N_REPEATS)
    for name, value in (given._asdict() | {"n_repeats": n_repeats}).items():
        if value is not None:
            raise ValueError(f"{name} is ignored by kind={kind!r}: it is for 'permutation'.")
    if kind == "split":
        return split_counts(model.fitted, model.forest("kind='split'"))
    try:
        return column_importances(model.fitted)
    except AttributeError as error:  # of an estimator=
        raise ValueError(f"kind='gain' is not known, since {error}. Use 'permutation'.") from None


def _by_permutation(estimator: Any, given: Arguments, n_repeats: int) -> Array:
    from stagewise.explain.permutation import permutation_importances

    model, data = fitted_model(estimator), _held_out(estimator, given)

    def scores_of(table: Piece) -> Array:
        return model.scores_of(table, data.offset, estimator.n_jobs, estimator.device)

    return permutation_importances(model.fitted, data, scores_of, n_repeats)


def _held_out(estimator: Any, given: Arguments) -> Dataset:
    model = fitted_model(estimator)
    if given.X is None or given.y is None:
        raise ValueError("kind='permutation' needs X and y: rows that the model was not fitted on.")
    if is_dask(given.X):
        raise ValueError("kind='permutation' needs X in memory: pass X.compute(), or a sample.")
    if given.groups is not None and model.objective.task != "ranking":
        raise ValueError("groups is ignored here: it is for a ranker's queries.")
    table = model.columns_of(given.X)
    y, weights, groups = in_memory(given.y, given.sample_weight, given.groups)
    offset = read_offset(on_host(given.offset, "offset"), "offset", table.n_rows)
    data = encoded(estimator, table, Arguments(None, y, weights, offset, groups))
    if data.n_rows < 2:
        raise ValueError("kind='permutation' needs at least two rows of positive weight.")
    return data
