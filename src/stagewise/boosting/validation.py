"""What needs all the validation rows in one place: the user's scorer, and a report."""

from collections.abc import Callable
from functools import partial

from stagewise.boosting.problem import Problem
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

_MOST_SCORED_ROWS, MOST_SHOWN_ROWS = 2_000_000, 100_000  # that are gathered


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


def rows_to_show(problem: Problem) -> Dataset | None:
    """The validation rows; or, if they are not in memory, a sample where one will be asked for."""
    data = problem.validation
    if data is None or data.table.in_memory:
        return data
    return data.sample(MOST_SHOWN_ROWS) if problem.reports else None
