"""What needs rows in one place: the user's scorer and metrics, and a report."""

from collections.abc import Callable
from functools import partial

from stagewise.backends.interface import Rows
from stagewise.boosting.problem import Metrics, Problem
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

_MOST_SCORED_ROWS, MOST_SHOWN_ROWS = 2_000_000, 100_000  # that are gathered
_MOST_MEASURED_ROWS = 200_000


def bind_scorer(problem: Problem) -> Callable[[Array], float] | None:
    """The user's scorer, as a function of this process's validation scores."""
    data, scorer = problem.validation, problem.scorer
    if data is None or scorer is None:
        return None
    if data.total_rows > _MOST_SCORED_ROWS and not data.network.is_local:
        raise ValueError(
            f"On a cluster, scoring takes at most {_MOST_SCORED_ROWS:,} validation rows, not "
            f"{data.total_rows:,}. Lower validation_fraction, or use scoring='loss'."
        )
    target, weights = map(data.global_rows.collect, (data.target.values, data.weights))
    return lambda scores: data.network.broadcast(
        partial(scorer, target, weights, data.global_rows.collect(scores))
    )


def bind_metrics(
    metrics: Metrics | None, rows: Rows | None, prefix: str
) -> Callable[[], dict[str, float]]:
    """The user's metrics of these rows' scores as they are at the time, by their history's keys.

    Of many rows they take a sample, unless that would cut queries.
    """
    if metrics is None or rows is None:
        return dict
    data, global_rows = rows.data, rows.data.global_rows
    taken: Array | slice = slice(None)
    if data.total_rows > _MOST_MEASURED_ROWS and data.target.queries is None:
        taken = global_rows.sample(_MOST_MEASURED_ROWS)
        global_rows = global_rows.take(taken)
    target = global_rows.collect(data.target.values[taken])
    weights = None if data.weights is None else global_rows.collect(data.weights[taken])

    def measure() -> dict[str, float]:
        scores = global_rows.collect(rows.read_scores()[taken])
        found = data.network.broadcast(partial(metrics, target, weights, scores))
        return {f"{prefix}_{name}": value for name, value in found.items()}

    return measure


def rows_to_show(problem: Problem) -> Dataset | None:
    """The validation rows; or, if they are not in memory, a sample where one will be asked for."""
    data = problem.validation
    if data is None or data.table.in_memory:
        return data
    return data.sample(MOST_SHOWN_ROWS) if problem.reports else None
