"""Put the rows of each query in the order of their relevance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.base import Objective
from stagewise.objectives.lambdas import bind_lambdas
from stagewise.objectives.metrics import Metric, metric
from stagewise.objectives.ndcg import Queries
from stagewise.runtime.arrays import Array

_HIGHEST_GRADE = 31
_POINTWISE, _FEW_QUERIES, _LEAST_REACH = 8.0, 500, 10.0
_FEW_ROWS, _WHEN_SMALL = 50_000, {"max_depth": 4, "n_runs": 8}
_RANKS_PER_CUTOFF, _FEWEST_RANKS = 3, 30  # rows just below the cutoff teach much about those above


class LambdaRank(Objective):
    """The loss is 1 - NDCG. `y` is (rows, 2), as in `Relevances`."""

    name, task, parameter = "lambdarank", "ranking", "ndcg_at"
    models_the_tail = True
    runs_on_gpu = runs_on_cluster = False

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        super().__init__(parameters, n_classes)
        self._pointwise = parameters.get("pointwise_weight", 0.0)

    def check_values(self, y: Array, argument: str) -> None:
        if (y < 0).any():
            raise ValueError(f"{argument} holds a negative relevance. Grades start at 0.")
        if (y > _HIGHEST_GRADE).any():
            raise ValueError(
                f"{argument} holds the relevance {y.max():g}, past the limit of {_HIGHEST_GRADE}. "
                "A row's gain is 2^relevance - 1, so give an amount as log2(1 + amount)."
            )

    def check_training(self, data: Dataset) -> None:
        if self.count_outcomes(data):
            return
        if len(np.unique(data.target.values[:, 1])) == data.n_rows:
            raise ValueError(
                "Every query has one row, so there is nothing to rank. groups must give each "
                "row's query."
            )
        raise ValueError("No query has rows of different relevance, so there is no order to learn.")

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        return {"l2_regularization": 1.0, "max_delta_step": 3.0}

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """Few queries have too few pairs near the top, so their grades are fitted as well.

        NDCG is also too rough on them to tell an early round from a lucky one, or one depth from
        another. So they get shallow trees, and as many runs as few rows do.
        """
        n_queries = self.count_outcomes(data)
        pointwise = _POINTWISE * min(_FEW_QUERIES / n_queries, 1)
        is_small = n_queries <= _FEW_QUERIES and data.n_distinct <= _FEW_ROWS
        return (_WHEN_SMALL if is_small else {}) | {
            "pointwise_weight": pointwise,
            "l2_regularization": (1 + pointwise) * n_queries / data.n_distinct * data.usual_weight,
            "least_reach": _LEAST_REACH,
        }

    def count_outcomes(self, data: Dataset) -> float:
        """The queries whose rows differ in relevance."""
        grades, queries = data.target.values.T
        _, firsts, query_of_row = np.unique(queries, return_index=True, return_inverse=True)
        differs = grades != grades[firsts][query_of_row]
        return len(np.unique(query_of_row[differs]))

    def bind_gradients(self, rows: Rows) -> Evaluate:
        n_ranks = max(_RANKS_PER_CUTOFF * self.value, _FEWEST_RANKS)
        terms = (self.value, n_ranks, self._pointwise)
        return rows.bind_host_loss(lambda arrays: bind_lambdas(arrays, rows, *terms))

    def guess_is_best(self, data: Dataset) -> bool:
        """A constant changes nothing."""
        return True

    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        """A constant stands for a random order."""
        queries, both = (
            Queries(y, weights),
            (scores[:, 0], np.zeros(len(y)) if offset is None else offset[:, 0]),
        )
        cutoffs = dict.fromkeys([self.value, 1, 5])
        found = [metric(f"ndcg_{k}", *(queries.ndcg(each, k) for each in both)) for k in cutoffs]
        return [*found, metric("mrr", *map(queries.reciprocal_rank, both))]

    def hardness(self, y: Array, scores: Array) -> Array:
        return Queries(y, None).displacements(scores[:, 0])
