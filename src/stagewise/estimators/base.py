"""What the three estimators share: the stages of `fit`, and the way to a prediction."""

import contextlib
import math
import numbers
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from stagewise.boosting.loop import Callback, Watch
from stagewise.boosting.run import Result
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Trainer, predictor_for
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.data.schema import Schema
from stagewise.data.sources import is_records, open_source
from stagewise.data.table import Table
from stagewise.defaults.plain import plain_settings
from stagewise.estimators import inputs
from stagewise.estimators.parameters import Choices, check_parameters, feature_count
from stagewise.estimators.progress import progress_bar
from stagewise.estimators.scoring import make_scorer
from stagewise.model.predictor import FEW_ROWS, Predictor
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team, thread_count

_CELLS_PER_THREAD = 4000
_FEWEST_ROWS_TO_HOLD_OUT = 100
_SETTINGS = {each.name for each in fields(Settings)}


class Booster(BaseEstimator, ABC):
    _allowed: ClassVar[Mapping[str, Choices]]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            A weight counts as that many repeats of its row.
        groups : array of shape (rows,), optional
            Rows of one group stay on one side of a validation split.
        X_val, y_val, sample_weight_val : optional
            Validation rows. They never enter trees, bins or target statistics.
        callbacks : sequence of callables
            Each gets a `RoundState` after every round, and may return True to stop.
        """
        started = time.monotonic()
        check_parameters(self.get_params(deep=False), self._allowed)
        if not all(map(callable, callbacks if isinstance(callbacks, Sequence) else [None])):
            raise ValueError("callbacks must be a list of callables.")
        earlier = self._result if self.warm_start and hasattr(self, "_result") else None
        schema, table = self._read_training_table(X, earlier)
        data, validation, classes = self._read_rows(
            schema, table, y, sample_weight, groups, X_val, y_val, sample_weight_val
        )
        settings = self._settings(data, classes, validation is not None)
        if earlier:
            self._check_continuation(earlier.settings, settings, classes)
        if validation is None and settings.n_iter_no_change:
            split = (self.validation_split, self.validation_fraction, settings.random_state)
            data, validation = map(data.take, hold_out(data, *split))

        scorer = make_scorer(self.scoring, settings, classes)
        deadline = started + (self.max_time or math.inf)
        cells = data.n_rows * table.n_features * settings.n_scores
        with contextlib.ExitStack() as stack:
            team = stack.enter_context(
                Team(min(thread_count(self.n_jobs), 1 + cells // _CELLS_PER_THREAD))
            )
            if self.verbose:
                callbacks = [*callbacks, stack.enter_context(progress_bar(settings.n_estimators))]
            watch = Watch(scorer, callbacks, deadline)
            result = Trainer(data, validation, classes, team).run(settings, watch, earlier)
        self._review(result)
        self._adopt(schema, classes, result)
        return self

    def apply(self, X: Any) -> Array:
        """The leaf of each row in each round: (rows, rounds), with an axis of classes if each
        has its own tree. Leaves are numbered from left to right."""
        table = self._read(X)
        if not isinstance(self._predictor, Predictor):
            raise ValueError("apply needs the built-in trees, but this model holds an estimator=.")
        per_round = self._result.settings.trees_per_round
        leaves = np.empty((self.n_estimators_ * per_round, table.n_rows), np.int32)
        for index, own in enumerate(self._predictor.leaves(table, self.n_jobs)):
            leaves[index] = own
        return leaves.T.reshape(table.n_rows, -1, per_round) if per_round > 1 else leaves.T

    @property
    def feature_importances_(self) -> Array:
        self._require_fit()
        return self._result.model.importances(self.n_features_in_)

    @abstractmethod
    def _read_target(self, y: Any, argument: str, n_rows: int) -> Array: ...

    @abstractmethod
    def _method(self, parameters: dict[str, Any], n_classes: int) -> dict[str, Any]:
        """The settings that differ from the parameters. Refuses parameters that do not apply."""

    def _encode(
        self, data: Dataset, validation: Dataset | None
    ) -> tuple[Dataset, Dataset | None, Array]:
        """The datasets with their targets as the engine takes them, and the classes if any."""
        return data, validation, np.empty(0)

    def _review(self, result: Result) -> None:
        """Warn about a result, if need be."""

    def _read_training_table(self, X: Any, earlier: Result | None) -> tuple[Schema, Table]:
        if earlier:
            return self._schema, self._read(X)
        source = open_source(X, "X")
        marked = inputs.feature_positions(self.categorical_features, source, "categorical_features")
        return Schema.infer(source, marked)

    def _read_rows(
        self,
        schema: Schema,
        table: Table,
        y: Any,
        sample_weight: Any,
        groups: Any,
        X_val: Any,
        y_val: Any,
        sample_weight_val: Any,
    ) -> tuple[Dataset, Dataset | None, Array]:
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        target = self._read_target(y, "y", table.n_rows)
        data = inputs.read_rows(table, target, sample_weight, "sample_weight", groups)
        if X_val is None and y_val is None and sample_weight_val is None:
            return self._encode(data, None)
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        table = schema.read(open_source(X_val, "X_val"), "X_val", name)
        target = self._read_target(y_val, "y_val", table.n_rows)
        return self._encode(
            data, inputs.read_rows(table, target, sample_weight_val, "sample_weight_val")
        )

    def _settings(self, data: Dataset, classes: Array, has_validation: bool) -> Settings:
        parameters = self.get_params(deep=False)
        stops = self.early_stopping
        if isinstance(stops, str):
            spare_rows = (
                self.n_estimators == "auto" and data.total_count >= _FEWEST_ROWS_TO_HOLD_OUT
            )
            stops = has_validation or self.n_iter_no_change is not None or spare_rows
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        given = {name: value for name, value in parameters.items() if name in _SETTINGS} | {
            "n_classes": len(classes),
            "max_features": feature_count(self.max_features, data.table.n_features),
            "n_iter_no_change": (self.n_iter_no_change or "auto") if stops else None,
            "random_state": int(seed),
        }
        return plain_settings(given | self._method(parameters, len(classes)), data.table.n_features)

    def _check_continuation(self, earlier: Settings, settings: Settings, classes: Array) -> None:
        if settings.n_estimators < self.n_estimators_:
            raise ValueError(
                f"n_estimators={settings.n_estimators} must be at least the "
                f"{self.n_estimators_} rounds already fitted when warm_start is on."
            )
        if classes.tolist() != getattr(self, "classes_", classes).tolist():
            raise ValueError("warm_start needs the same classes in y as the fit that it continues.")
        for name in ("loss", "algorithm", "trees_per_round", "estimator"):
            before, now = getattr(earlier, name), getattr(settings, name)
            if (before is None) != (now is None) if name == "estimator" else before != now:
                name = name.replace("trees_per_round", "multiclass")
                raise ValueError(f"{name} cannot change between fits when warm_start is on.")

    def _adopt(self, schema: Schema, classes: Array, result: Result) -> None:
        """Become the fitted estimator."""
        self._schema, self._result = schema, result
        self._predictor = predictor_for(result.model)
        direct = schema.all_numbers and isinstance(self._predictor, Predictor)
        self._direct_width = len(schema.fields) if direct else -1
        self.n_features_in_ = len(schema.fields)
        vars(self).pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        self.n_estimators_ = result.model.n_rounds
        self.history_, self.stop_reason_ = result.history, result.stop.value
        parameters, settings = self.get_params(deep=False), vars(result.settings)
        self.params_ = parameters | {
            name: settings[name] for name in parameters if name in settings and name != "loss"
        }
        self.params_["early_stopping"] = result.settings.n_iter_no_change is not None

    def _require_fit(self) -> None:
        if not hasattr(self, "_result"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _read(self, X: Any) -> Table:
        self._require_fit()
        if is_records(X):
            return self._schema.read_records(X)
        return self._schema.read(open_source(X, "X"), "X", type(self).__name__)

    def _predict(self, X: Any, softmax_scale: float = 0.0) -> Array:
        """Scores of shape (rows, scores); or probabilities, given the softmax's scale."""
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.shape[1] == getattr(self, "_direct_width", -1)
            and 0 < len(X) <= FEW_ROWS
            and X.dtype in _FLOATS
        ):
            return self._predictor.predict_few(X, softmax_scale)  # type: ignore[union-attr]
        table = self._read(X)
        return self._predictor.predict(table, self.n_jobs, softmax_scale)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        table = self._read(X)
        return self._predictor.staged_scores(table, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
