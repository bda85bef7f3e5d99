"""The methods that take rows with their targets, as every estimator has them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

from stagewise.boosting.loop import Callback
from stagewise.data.sources import Arguments
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.inspection import Inspectable
from stagewise.estimators.lazy import in_memory
from stagewise.estimators.parameters.declaring import values_of
from stagewise.estimators.refit_checks import check_refit
from stagewise.runtime.arrays import Array


class CommonMethods(Inspectable, ABC):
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
        offset_val: Any = None,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : table of shape (rows, columns)
            A pandas, Polars or Arrow table, a NumPy array, a SciPy sparse matrix or a list of
            dicts. Strings, dates and gaps go in as they are. A Dask array or data frame is fitted
            on the active `distributed.Client`. A CuPy or PyTorch array is read on its GPU. A
            large Polars `LazyFrame` is streamed, and kept in memory only as bins.
        y : array-like of shape (rows,) or (rows, targets)
            Labels for a classifier, and numbers for a regressor. The gradient boosters also take
            several columns, of numbers or of 0/1 labels, with NaN where one is missing. Survival
            takes a frame with `time` and `event`, or scikit-survival's structured array.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight in the loss. Their unit changes no default model.
        groups : array-like of shape (rows,), optional
            Rows of one group stay on one side of every random split. A splitter gets them too.
        offset : array-like of shape (rows,) or (rows, classes), optional
            Added to each row's score by the gradient boosters, such as the log of an exposure. The
            prediction methods then need one too.
        X_val : table, optional
            Validation rows. They never enter trees, bins or target statistics.
        y_val : array-like, optional
            Their targets.
        sample_weight_val : array-like, optional
            Their weights.
        offset_val : array-like, optional
            Their offsets, if `offset` is given.
        callbacks : sequence of callables, optional
            Each gets a `RoundState` after every round, and may return True to stop.

        Returns
        -------
        self

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100)
        >>> model.fit(X, y, X_val=[[0], [3]], y_val=[2, 4]).stop_reason_
        'early_stopping'
        """
        return self._fit_anywhere(
            Arguments(X, y, sample_weight, offset, groups),
            Arguments(X_val, y_val, sample_weight_val, offset_val),
            callbacks,
        )

    @explains_keywords
    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        decay_rate: float = 0.0,
    ) -> Self:
        """Keep every split, and fit the leaves again on new rows. This changes the estimator.

        Boosting starts over, and takes the trees in turn. A leaf that no row reaches keeps its
        value. Learnt features and any trend stay; `history_`, intervals and survival curves are
        made anew. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : array-like
            The targets, as in `fit`. They may lack a class.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight in the loss.
        groups : array-like of shape (rows,), optional
            As in `fit`. A ranker needs each row's query.
        offset : array-like, optional
            As in `fit`. A model that was fitted with one needs one.
        decay_rate : float in [0, 1), default=0.0
            The share of its old value that a leaf keeps. Raise it if the new rows are few, and much
            like the old.

        Returns
        -------
        self

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X = [[0], [1], [2], [3]]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, [1, 1, 5, 5])
        >>> model.refit(X, [2, 2, 9, 9]).predict([[0], [3]]).round(1)
        array([2., 9.])
        """
        check_refit(self._model, values_of(self), decay_rate, offset)
        rows = Arguments(X, y, sample_weight, offset, groups)
        return self._fit_anywhere(rows, Arguments(None, None, None, None), (), float(decay_rate))

    @explains_keywords
    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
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
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        float

        Examples
        --------
        >>> from stagewise import AdaBoostClassifier
        >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
        >>> list(AdaBoostClassifier(n_estimators=3).fit(X, y).staged_score(X, y))
        [0.8, 0.8, 1.0]
        """
        known = in_memory(y, sample_weight)
        return (self._score(each, *known) for each in self.staged_predict(X, offset=offset))

    def _predict_to_score(self, X: Any, **keywords: Any) -> Array:
        """With only the keywords that are set, since a subclass's `predict` may lack the rest."""
        given = {name: value for name, value in keywords.items() if value is not None}
        return self.predict(X, **given)

    @abstractmethod
    def predict(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Array: ...

    @abstractmethod
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]: ...

    @abstractmethod
    def _score(self, predicted: Array, y: Any, sample_weight: Any, groups: Any = None) -> float:
        """`score`, from what `predict` gave. Every argument is in memory."""

    @abstractmethod
    def _fit_anywhere(
        self,
        training: Arguments,
        validation: Arguments,
        callbacks: Sequence[Callback],
        decay_rate: float | None = None,
    ) -> Self:
        """With a `decay_rate`, it is a refit."""
