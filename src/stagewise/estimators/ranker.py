"""Gradient boosting for ranking."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from stagewise.boosting.loop import Callback
from stagewise.boosting.results import Fitted
from stagewise.data.dataset import Dataset
from stagewise.data.sources import Arguments
from stagewise.data.targets import Target
from stagewise.estimators import inputs
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.lazy import in_memory
from stagewise.estimators.numeric import NumericBoosting
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import RankerParameters
from stagewise.estimators.targets import read_queries, relevances, with_queries
from stagewise.objectives.ndcg import Queries
from stagewise.runtime.arrays import Array


@with_parameters
class GradientBoostingRanker(RankerParameters, NumericBoosting):
    """Gradient-boosted trees that put the rows of each query in order, by LambdaRank.

    Parameters left at "auto" are chosen from the data, and `params_` shows what they became. A
    number for `n_estimators` makes one plain run instead. Queries stay whole in every sample and
    hold-out. The losses in `history_` are 1 - NDCG.

    Examples
    --------
    >>> from stagewise import GradientBoostingRanker
    >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
    >>> model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=query)
    >>> model.predict([[0], [1]]).argmax().item()
    1
    """

    @explains_keywords
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups_val: Any = None,
        offset_val: Any = None,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : table of shape (rows, columns)
            A pandas, Polars or Arrow table, a NumPy array, a SciPy sparse matrix or a list of
            dicts. Strings, dates and gaps go in as they are.
        y : array-like of shape (rows,)
            Each row's relevance, from 0 to 31. Its gain is 2^y - 1.
        sample_weight : array-like of shape (rows,), optional
            It multiplies a row's gradient and Hessian. In NDCG, a query has its rows' mean weight.
        groups : array-like of shape (rows,)
            Each row's query, as a number or a string. The rows may be in any order.
        offset : array-like of shape (rows,), optional
            Added to each row's score. The prediction methods then need one too.
        X_val : table, optional
            Validation rows. They never enter trees, bins or target statistics.
        y_val : array-like, optional
            Their relevances.
        sample_weight_val : array-like, optional
            Their weights.
        groups_val : array-like, optional
            Their queries.
        offset_val : array-like, optional
            Their offsets, if `offset` is given.
        callbacks : sequence of callables, optional
            Each gets a `RoundState` after every round, and may return True to stop.

        Returns
        -------
        self

        Examples
        --------
        >>> from stagewise import GradientBoostingRanker
        >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
        >>> model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=query)
        >>> model.n_estimators_
        10
        """
        return self._fit_anywhere(
            Arguments(X, y, sample_weight, offset, groups),
            Arguments(X_val, y_val, sample_weight_val, offset_val, groups_val),
            callbacks,
        )

    @explains_keywords
    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        n_rounds: int | None = None,
    ) -> float:
        """The mean NDCG at `ndcg_at` of the queries that have a relevant row.

        Rows with equal predictions share their gains.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : array-like of shape (rows,)
            The true relevances.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight. A query has its rows' mean.
        groups : array-like of shape (rows,)
            Each row's query.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        float

        Examples
        --------
        >>> from stagewise import GradientBoostingRanker
        >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
        >>> model = GradientBoostingRanker(n_estimators=10).fit(X, y, groups=query)
        >>> round(model.score(X, y, groups=query), 3)
        1.0
        """
        predicted = self._predict_to_score(X, offset=offset, n_rounds=n_rounds)
        return self._score(*in_memory(predicted, y, sample_weight, groups))

    @explains_keywords
    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> Iterator[float]:
        """`score` after each round.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.
        y : array-like
            The true targets, as in `fit`.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.
        groups : array-like of shape (rows,)
            Each row's query.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        float

        Examples
        --------
        >>> from stagewise import GradientBoostingRanker
        >>> X, y, query = [[0], [1], [2], [3]], [0, 2, 0, 1], ["a", "a", "b", "b"]
        >>> model = GradientBoostingRanker(n_estimators=2).fit(X, y, groups=query)
        >>> [round(each, 3) for each in model.staged_score(X, y, groups=query)]
        [1.0, 1.0]
        """
        known = in_memory(y, sample_weight, groups)
        return (self._score(each, *known) for each in self.staged_predict(X, offset=offset))

    def _score(self, predicted: Array, y: Any, sample_weight: Any, groups: Any = None) -> float:
        target = self._known_target(y, groups, len(predicted))
        queries = Queries(target.values, inputs.read_weights(sample_weight, len(predicted)))
        return queries.ndcg(predicted, self._model.objective.value)

    _read_groups = staticmethod(read_queries)

    def _known_target(self, y: Any, groups: Any, n_rows: int) -> Target:
        grades = self._read_target(y, "y", n_rows).values
        return relevances(grades, read_queries(groups, "groups", n_rows), "groups")

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None]:
        return with_queries(data, "groups"), validation and with_queries(validation, "groups_val")
