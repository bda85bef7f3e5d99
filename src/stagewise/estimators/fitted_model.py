"""From whatever the user passes to a fitted model's scores."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stagewise.boosting.results import Fitted, predictor_for
from stagewise.data.cells import Kind
from stagewise.data.sources import is_dask, is_records, open_source
from stagewise.data.table import DenseTable, Piece, as_dense
from stagewise.estimators.devices import in_place, on_host, predicts_on_gpu
from stagewise.estimators.offsets import by_score, plus_column, read_offset
from stagewise.estimators.parameters.domains import check_values, integers
from stagewise.model.forest import Forest
from stagewise.model.predictor import FEW_ROWS, Predictor
from stagewise.model.softmax import probabilities
from stagewise.model.weak_classifiers import ClassifierEnsemble
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team, thread_count

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_DERIVED_VALUES_PER_THREAD = 2**18


@dataclass(eq=False, repr=False)
class FittedModel:
    """What an estimator has learnt, ready to score any table."""

    fitted: Fitted
    name: str  # of the estimator's class, for messages
    parameters: dict[str, Any] = field(default_factory=dict)  # as they were when it was fitted
    notes: dict[str, Any] = field(default_factory=dict)  # how the command line read its file
    unsaved: list[str] = field(default_factory=list)  # the parameters that its file left out

    def __post_init__(self) -> None:
        fitted = self.fitted
        self.settings = fitted.result.settings
        self.objective, self.needs_centring = self.settings.objective, self.settings.needs_centring
        has_column = fitted.features.offset_column is not None
        self._has_offset = fitted.needs_offset or has_column or fitted.features.trend is not None
        direct = fitted.schema.all_numbers and isinstance(fitted.result.model, Forest)
        self._direct_shape = (len(fitted.schema.fields),) if direct else None
        self._shortened: FittedModel | None = None  # the last that `first_rounds` made

    def first_rounds(self, n_rounds: int) -> "FittedModel":
        """The model of just those rounds, to predict with."""
        result, shortened = self.fitted.result, self._shortened
        if type(n_rounds) is not int or not 1 <= n_rounds <= result.model.n_rounds:
            allowed = (integers(1, result.model.n_rounds), None)
            check_values({"n_rounds": n_rounds}, {"n_rounds": allowed})
        if n_rounds == result.model.n_rounds:
            return self
        if shortened is None or shortened.fitted.result.model.n_rounds != n_rounds:
            result = replace(result, model=result.model.rounds(0, int(n_rounds)))
            self._shortened = shortened = replace(self, fitted=self.fitted._replace(result=result))
        return shortened

    def predict(
        self,
        X: Any,
        offset: Any,
        n_jobs: int | None,
        device: str = "cpu",
        softmax_scale: float = 0.0,
    ) -> Array:
        """Scores of shape (rows, scores); or probabilities, given the softmax's scale."""
        if offset is not None or self._has_offset:
            table = self.features_of(X, n_jobs)
            scores = self.scores_of(table, offset, n_jobs, device)
            return probabilities(scores, softmax_scale) if softmax_scale else scores
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._direct_shape
            and 0 < len(X) <= FEW_ROWS
            and X.dtype in _FLOATS
        ):
            return self.trees.predict_few(self.fitted.features.extend_few(X), softmax_scale)
        return self._predict_batch(self.features_of(X, n_jobs), n_jobs, device, softmax_scale)

    def scores_of(self, table: Piece, offset: Any, n_jobs: int | None, device: str) -> Array:
        """(rows, scores), for a table from `features_of`."""
        return self.offset(offset, table) + self._predict_batch(table, n_jobs, device, 0.0)

    def _predict_batch(
        self, table: Piece, n_jobs: int | None, device: str, softmax_scale: float
    ) -> Array:
        forest = self.fitted.result.model
        if not (isinstance(forest, Forest) and predicts_on_gpu(device, table)):
            return self.predictor.predict(table, n_jobs, softmax_scale)
        from stagewise.backends.cuda.predicting import predict

        with self.trees.team_for(table, n_jobs) as team:
            return predict(forest, self.trees, as_dense(table), team, softmax_scale)

    def staged_scores(self, X: Any, offset: Any, n_jobs: int | None) -> Iterator[Array]:
        if is_dask(X):
            raise ValueError("Staged predictions need X in memory: pass X.compute(), or a sample.")
        table = self.features_of(X, n_jobs)
        added = self.offset(offset, table)
        return (scores + added for scores in self.predictor.staged_scores(table, n_jobs))

    def leaves(self, X: Any, n_jobs: int | None) -> Array:
        forest, table = self.forest("apply"), self.features_of(X, n_jobs)
        leaves = np.empty((forest.n_trees, table.n_rows), np.int32)
        for index, own in enumerate(self.trees.leaves(table, n_jobs)):
            leaves[index] = own
        return (
            leaves.T.reshape(table.n_rows, -1, forest.trees_per_round)
            if forest.trees_per_round > 1
            else leaves.T
        )

    def forest(self, purpose: str) -> Forest:
        if not isinstance(self.fitted.result.model, Forest):
            raise ValueError(
                f"{purpose} needs the built-in trees, but this model holds an estimator=."
            )
        return self.fitted.result.model

    def columns_of(self, X: Any) -> Piece:
        if is_records(X):
            return self.fitted.schema.read_records(X)
        if isinstance(X, Mapping) and not sparse.issparse(X) and not self._holds_columns(X):
            return self.fitted.schema.read_records([X])
        return self.fitted.schema.read(open_source(in_place(X, "X"), "X"), "X", self.name)

    def _holds_columns(self, X: Mapping[Any, Any]) -> bool:
        """Whether a dict has a sequence for every column. In one record, only embeddings do."""
        return all(
            isinstance(cell, Iterable) and not isinstance(cell, str | bytes) for cell in X.values()
        ) and any(each.kind != Kind.EMBEDDING for each in self.fitted.schema.fields)

    def features_of(self, X: Any, n_jobs: int | None) -> Piece:
        return self.extended(self.columns_of(X), n_jobs)

    def extended(self, table: Piece, n_jobs: int | None) -> Piece:
        """A table from `columns_of`, with the derived features after its columns."""
        features = self.fitted.features
        if not len(features.recipes):
            return table
        if table.n_rows <= FEW_ROWS and isinstance(table, DenseTable):
            return features.extend_small(table)
        useful = table.n_rows * len(features.recipes) // _DERIVED_VALUES_PER_THREAD
        with Team(min(thread_count(n_jobs), useful) if useful > 1 else 1) as team:
            return features.extend(table, team).gathered()

    def offset(self, offset: Any, table: Piece) -> Array:
        """What adds to the trees' scores, from the argument, the table and any trend."""
        if offset is None and self.fitted.needs_offset:
            raise ValueError(
                f"This {self.name} was fitted with an offset, so it needs offset= here too; "
                "offset=0 leaves it out. In a search or a pipeline, use offset_column instead."
            )
        given = read_offset(on_host(offset, "offset"), "offset", table.n_rows)
        whole = plus_column(given, table, self.fitted.features.offset_column)
        if trend := self.fitted.features.trend:
            whole = trend.scores(table) + (0 if whole is None else whole)
        if whole is None:
            return np.zeros(())
        return by_score(whole, self.objective, "offset")

    @cached_property
    def predictor(self) -> Predictor | ClassifierEnsemble:
        return predictor_for(self.fitted.result.model)

    @cached_property
    def trees(self) -> Predictor:
        assert isinstance(self.predictor, Predictor)
        return self.predictor
