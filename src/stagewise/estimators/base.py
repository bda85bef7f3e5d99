"""What the three estimators share: the stages of `fit`, and the way to a prediction."""

import contextlib
import copy
import functools
import inspect
import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from stagewise.boosting.loop import Callback, Watch, boost
from stagewise.boosting.run import Fitted, Result
from stagewise.data.copies import mark_copies
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import ask_splitter
from stagewise.data.partitions import continue_table, infer_table, read_table
from stagewise.data.schema import Schema
from stagewise.data.sources import Arguments, is_dask
from stagewise.data.table import Table
from stagewise.defaults.auto import plan_auto
from stagewise.defaults.plain import plan_plain
from stagewise.defaults.request import Plan, Request
from stagewise.estimators import inputs, persistence, warm_start
from stagewise.estimators.fitting import chosen_parameters, given_settings
from stagewise.estimators.lazy import by_partition
from stagewise.estimators.live import LiveFit
from stagewise.estimators.offsets import find_offset_column, read_offset, with_offsets
from stagewise.estimators.parameters import Choices, check_parameters
from stagewise.estimators.progress import progress_bar
from stagewise.estimators.scoring import make_scorer
from stagewise.estimators.serving import Server
from stagewise.estimators.weights import weigh_rows, without_unit
from stagewise.explain.importances import column_importances
from stagewise.explain.shap import expected_value, shap_values
from stagewise.runtime.arrays import Array
from stagewise.runtime.extras import require_extra
from stagewise.runtime.team import Team, thread_count
from stagewise.storage.codec import why_not_savable
from stagewise.storage.migrations import with_present_arrays

_CELLS_PER_THREAD = 8000
_LEADERS_ROWS = 64  # it has none, but searching a histogram is about as much work
_FITTED_STATE = (
    "_fitted",
    "_ready",
    "_fitted_parameters",
    "_notes",
    "_unsaved",
    "history_",
    "estimator_errors_",
    "estimator_weights_",
)


class Booster(BaseEstimator, ABC):
    _allowed: ClassVar[Mapping[str, Choices]]
    _reports = False  # the command line does, on validation rows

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
        X : array, sparse matrix or data frame of shape (rows, features)
            A Dask array or data frame is fitted on the active `distributed.Client`.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Each row's weight in the loss. Their unit changes no default model.
        groups : array of shape (rows,), optional
            Rows of one group stay on one side of every random split. A splitter gets them too.
        offset : array of shape (rows,) or (rows, classes), optional
            Added to each row's score by the gradient boosters, such as the log of an exposure.
            The prediction methods then need one too.
        X_val, y_val, sample_weight_val, offset_val : optional
            Validation rows. They never enter trees, bins or target statistics.
        callbacks : sequence of callables
            Each gets a `RoundState` after every round, and may return True to stop.
        """
        deadline = time.monotonic()
        check_parameters(self.get_params(deep=False), self._allowed)
        deadline += self.max_time or math.inf
        if not all(map(callable, callbacks if isinstance(callbacks, Sequence) else [None])):
            raise ValueError("callbacks must be a list of callables.")
        training = Arguments(X, y, sample_weight, offset, groups)
        validation = Arguments(X_val, y_val, sample_weight_val, offset_val)
        if not is_dask(X):
            return self._fit(training, validation, callbacks, deadline)
        require_extra("dask", "distributed")
        from stagewise.distributed.fitting import on_cluster

        with on_cluster(self._follow, training, validation) as (training, validation):
            return self._fit(training, validation, callbacks, deadline)

    def _follow(self, training: Arguments, validation: Arguments, n_threads: int) -> None:
        """A worker's part in a fit. The leader shows the progress, and ends it when it is time."""
        follower = copy.copy(self).set_params(verbose=False, n_jobs=self.n_jobs or n_threads)
        follower._fit(training, validation, (), math.inf)

    def _fit(
        self, rows: Arguments, held_out: Arguments, callbacks: Sequence[Callback], deadline: float
    ) -> Self:
        parameters = self.get_params(deep=False)
        with contextlib.ExitStack() as resources:
            request = self._request(rows, held_out, deadline, resources)
            automatic = request.is_free("n_estimators")
            plan = plan_auto(request) if automatic else plan_plain(request)
            if request.earlier:
                warm_start.check_rows(request.earlier, plan.stepper, automatic)
            result = boost(plan.stepper, self._watch(callbacks, plan, request))
        self._review(result)
        self._adopt(Fitted(plan.schema, plan.features, request.classes, result), parameters)
        return self

    def _request(
        self, rows: Arguments, held_out: Arguments, deadline: float, resources: contextlib.ExitStack
    ) -> Request:
        """Read the arguments and the parameters, and refuse what does not fit together."""
        parameters = self.get_params(deep=False)
        earlier = self._fitted if self.warm_start and hasattr(self, "_fitted") else None
        automatic = parameters["n_estimators"] == "auto"
        schema, table = self._read_training_table(rows.X, earlier)
        splits = held_out.X is None or (automatic and not self.early_stopping)
        splitter = None if isinstance(self.validation_split, str) else self.validation_split
        data = self._read_rows(table, rows, "", splitter if splits else None)
        validation = self._read_validation(schema, held_out)
        data, validation, classes = self._encode(data, validation, earlier)
        if automatic or schema.categories or self._holds_out():
            data = mark_copies(data, schema)

        given = given_settings(
            parameters, schema, data, len(classes), validation is not None, earlier
        )
        given |= self._method(parameters, data, len(classes))
        offset_column = find_offset_column(parameters.get("offset_column"), schema, len(classes))
        data, validation = with_offsets(data, validation, offset_column, given)
        if given["unitless_weights"]:
            data, validation = without_unit(data), validation and without_unit(validation)
        if earlier:
            usual = _default_parameters(type(self))
            warm_start.check_unsaved(earlier, self._unsaved, parameters, usual)
            warm_start.check_settings(earlier, given, offset_column)

        cells = (data.n_rows or _LEADERS_ROWS) * table.n_features * max(len(classes) - 1, 1)
        useful_threads = (1 + cells // _CELLS_PER_THREAD) * (8 if automatic else 1)
        return Request(
            given=given,
            schema=schema,
            data=data,
            validation=validation,
            classes=classes,
            offset_column=offset_column,
            feature_pairs=bool(parameters.get("feature_pairs")),
            validation_split=self.validation_split,
            reports=self._reports,
            make_scorer=functools.partial(make_scorer, self.scoring, classes),
            earlier=earlier,
            deadline=deadline,
            team=resources.enter_context(Team(min(thread_count(self.n_jobs), useful_threads))),
            resources=resources,
        )

    @by_partition
    def apply(self, X: Any) -> Array:
        """The leaf of each row in each tree, numbered from left to right.

        The shape is (rows, rounds), with a last axis if a round has several trees.
        """
        return self._server.leaves(X, self.n_jobs)

    @property
    def columns_(self) -> Any:
        """How each column of `X` was read, and what was made from it."""
        from stagewise.explain.columns import describe_columns

        return describe_columns(self._server.fitted)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain of all splits."""
        return column_importances(self._server.fitted)

    @property
    def expected_value_(self) -> Any:
        """The mean score of the training rows, to which `shap_values` add."""
        return expected_value(self._server.fitted)

    @by_partition
    def shap_values(self, X: Any) -> Array:
        """Exact path-dependent TreeSHAP, by the columns of `X`.

        The shape is (rows, columns), with a last axis if there are several scores. With
        `expected_value_` the values sum to the scores, which come before any link or `offset=`.
        """
        server = self._server
        server.forest("shap_values")
        return shap_values(
            server.fitted, server.trees, server.features_of(X, self.n_jobs), self.n_jobs
        )

    def dump_trees(self) -> Any:
        """Every node of every tree, as a Polars data frame."""
        from stagewise.explain.dump import dump_trees

        return dump_trees(self._server.fitted, self._server.forest("dump_trees"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `stagewise.load`. A failure leaves an earlier file whole."""
        persistence.save(self, path)

    def to_onnx(self) -> Any:
        """The model as an `onnx.ModelProto`."""
        require_extra("onnx", "onnx")
        from stagewise.export.graph import to_onnx

        return to_onnx(self._server.fitted, self._server.forest("to_onnx"))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the model file's bytes, and so outlives upgrades as the file does."""
        state = vars(self).copy()
        if "_fitted" not in state or why_not_savable(self._fitted):
            return state
        kept = {name: value for name, value in state.items() if name not in _FITTED_STATE}
        return kept | {"_model_file": persistence.to_bytes(self, quietly=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state.copy()
        usual = _default_parameters(type(self))  # an earlier release may have had fewer
        self.__dict__.update(usual)
        if "_model_file" in state:
            self.__dict__.update(vars(persistence.from_bytes(state.pop("_model_file"))))
        elif "_fitted" in state:
            fitted = with_present_arrays(state.pop("_fitted"))
            self._adopt(fitted, usual | state.pop("_fitted_parameters"))
            del state["_ready"]
        self.__dict__.update(state)

    @abstractmethod
    def _read_target(self, y: Any, argument: str, n_rows: int) -> Array: ...

    @abstractmethod
    def _method(self, parameters: dict[str, Any], data: Dataset, n_classes: int) -> dict[str, Any]:
        """The settings that differ from the parameters. Refuses what does not apply."""

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None, Array]:
        """The datasets with their targets as the engine takes them, and the classes if any."""
        return data, validation, np.empty(0)

    def _review(self, result: Result) -> None:
        """Warn about a result, if need be."""

    def _holds_out(self) -> bool:
        """Whether a plain run may set rows aside."""
        stops = not isinstance(self.early_stopping, str) and self.early_stopping
        return bool(stops or self.n_iter_no_change or self._reports)

    def _read_training_table(self, X: Any, earlier: Fitted | None) -> tuple[Schema, Table]:
        if earlier:
            return continue_table(X, earlier.schema, type(self).__name__)
        return infer_table(X, self.categorical_features)

    def _read_rows(
        self, table: Table, given: Arguments, suffix: str, splitter: Any = None
    ) -> Dataset:
        if given.y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        data = Dataset(
            table,
            self._read_target(given.y, f"y{suffix}", table.n_rows),
            groups=inputs.read_groups(given.groups, table.n_rows),
            offset=read_offset(given.offset, f"offset{suffix}", table.n_rows),
        )
        if splitter is not None:
            data = replace(data, sides=ask_splitter(data, splitter))
        return weigh_rows(data, given.sample_weight, f"sample_weight{suffix}")

    def _read_validation(self, schema: Schema, given: Arguments) -> Dataset | None:
        if all(each is None for each in given):
            return None
        if given.X is None or given.y is None:
            raise ValueError("X_val and y_val must be given together.")
        table = read_table(given.X, schema, "X_val", type(self).__name__)
        return self._read_rows(table, given, "_val")

    def _watch(self, callbacks: Sequence[Callback], plan: Plan, request: Request) -> Watch:
        for callback in callbacks:
            if hasattr(callback, "attach"):
                callback.attach(LiveFit(self, plan, request.classes))
        if self.verbose:
            bar = progress_bar(plan.stepper.settings.n_estimators)
            callbacks = [*callbacks, request.resources.enter_context(bar)]
        return Watch(callbacks, request.deadline)

    def _adopt(self, fitted: Fitted, parameters: dict[str, Any]) -> None:
        """Become the fitted estimator."""
        schema, result = fitted.schema, fitted.result
        self._fitted, self._ready = fitted, Server(fitted, type(self).__name__)
        self.n_features_in_ = len(schema.fields)
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None and schema.string_labels:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        self.n_estimators_ = result.model.n_rounds
        self.history_, self.stop_reason_ = result.history, result.stop.value
        self._fitted_parameters, self._notes = parameters, dict[str, Any]()
        self._unsaved = list[str]()  # the parameters that a loaded file had left out
        self.params_ = chosen_parameters(parameters, fitted)

    @property
    def _server(self) -> Server:
        try:
            return self._ready
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet: call fit first."
            ) from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _default_parameters(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
