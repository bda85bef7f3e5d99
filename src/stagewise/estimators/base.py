"""The stages of `fit`, and the hooks by which an estimator differs in them."""

import contextlib
import copy
import functools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from stagewise.backends.cpu.backend import CpuBackend
from stagewise.backends.interface import Backend
from stagewise.boosting.loop import Booster, Callback, boost
from stagewise.boosting.results import Calibration, Fitted, Result, Stop
from stagewise.data.copies import mark_copies
from stagewise.data.dataset import Dataset
from stagewise.data.partitions import Declared
from stagewise.data.sources import Arguments, is_dask
from stagewise.data.targets import Target
from stagewise.defaults.auto import start_default
from stagewise.defaults.plain import start_plain
from stagewise.defaults.refitting import start_refit
from stagewise.defaults.request import Request
from stagewise.estimators import warm_start
from stagewise.estimators.common_methods import CommonMethods
from stagewise.estimators.datasets import DatasetReader, Datasets
from stagewise.estimators.devices import backend_for, take_arguments
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.fitting import given_settings, useful_threads
from stagewise.estimators.foreign.guards import check_callbacks, check_parameters
from stagewise.estimators.inputs import read_groups
from stagewise.estimators.live import LiveFit
from stagewise.estimators.metrics import make_metrics
from stagewise.estimators.notebook import NotebookDisplay
from stagewise.estimators.offsets import find_offset_column, with_offsets
from stagewise.estimators.parameters.declaring import default_values, values_of
from stagewise.estimators.progress import showing_rounds
from stagewise.estimators.scoring import make_scorer
from stagewise.estimators.streaming import can_stream, streamed
from stagewise.estimators.targets import aligned
from stagewise.estimators.weights import without_unit
from stagewise.objectives import objective_for
from stagewise.runtime.extras import require_extra
from stagewise.runtime.team import Team, thread_count


class BaseBoosting(NotebookDisplay, CommonMethods, ABC):
    _holds_out_for_metrics = False

    def _fit_anywhere(
        self,
        training: Arguments,
        validation: Arguments,
        callbacks: Sequence[Callback],
        decay_rate: float | None = None,
    ) -> Self:
        """Here, on a GPU or on a cluster."""
        started = time.monotonic()
        parameters = values_of(self)
        check_parameters(type(self), parameters)
        check_callbacks(callbacks)
        deadline = started + self.max_time if self.max_time and decay_rate is None else math.inf
        backend = backend_for(parameters, training.X, validation.X)
        training, validation = take_arguments(training, ""), take_arguments(validation, "_val")
        if is_dask(training.X):
            require_extra("dask", "distributed")
            from stagewise.distributed.fitting import on_cluster

            program = functools.partial(self._follow, decay_rate)
            is_default_fit = self.n_estimators == "auto" and decay_rate is None
            opened = on_cluster(program, training, validation, is_default_fit)
        elif can_stream(parameters):
            opened = streamed(training, validation, bool(self.verbose))
        else:
            return self._fit(training, validation, backend, callbacks, deadline, decay_rate)
        with opened as (training, validation):
            return self._fit(training, validation, backend, callbacks, deadline, decay_rate)

    def _follow(
        self, decay_rate: float | None, training: Arguments, validation: Arguments, n_threads: int
    ) -> None:
        """A worker's part in a fit. The leader shows the progress, and ends it when it is time."""
        follower = copy.copy(self)
        follower.verbose, follower.n_jobs = False, self.n_jobs or n_threads
        follower._fit(training, validation, CpuBackend(), (), math.inf, decay_rate)  # noqa: SLF001

    def _fit(
        self,
        rows: Arguments,
        held_out: Arguments,
        backend: Backend,
        callbacks: Sequence[Callback],
        deadline: float,
        decay_rate: float | None,
    ) -> Self:
        parameters, refits = values_of(self), decay_rate is not None
        goes_on = refits or (self.warm_start and hasattr(self, "_fitted"))
        earlier = self._fitted if goes_on else None
        datasets = self._read(rows, held_out, earlier, refits)
        with contextlib.ExitStack() as resources:
            request = self._request(parameters, datasets, earlier, backend, deadline, resources)
            del datasets  # the request has its own targets and weights
            booster = (
                self._start(request) if decay_rate is None else start_refit(request, decay_rate)
            )
            calibrate = self._bind_calibration(booster, request)
            result = boost(booster, self._attach(callbacks, booster, resources), deadline)
            if calibrate and request.data.network.is_leader:
                result = calibrate(result)
        self._review(result)
        fitted = booster.problem.fitted(replace(result, stop=Stop.REFIT) if refits else result)
        notes = self._model.notes if refits else {}
        self._adopt(FittedModel(fitted, type(self).__name__, parameters, notes))
        return self

    def _start(self, request: Request) -> Booster:
        booster = start_default(request) if self._is_default_fit else start_plain(request)
        if request.earlier:
            warm_start.check_rows(request.earlier, booster, self._is_default_fit)
        return booster

    def _read(
        self, rows: Arguments, held_out: Arguments, earlier: Fitted | None, refits: bool
    ) -> Datasets:
        """The rows, with their targets as the engine takes them."""
        splits = held_out.X is None or (self._is_default_fit and not self.early_stopping)
        has_splitter = splits and not isinstance(self.validation_split, str)
        splitter = self.validation_split if has_splitter else None
        reader = DatasetReader(type(self).__name__, self._read_target, self._read_groups)
        if earlier and refits:
            schema, training = earlier.schema, reader.known(rows, earlier.schema, splitter)
        else:
            declared = Declared(self.categorical_features, self.text_features)
            schema, training = reader.training(rows, earlier and earlier.schema, declared, splitter)
        validation = reader.validation(held_out, schema)
        names = earlier.result.settings.target_names if earlier else training.target.names
        training = replace(training, target=aligned(training.target, names, "y"))
        if validation:
            validation = replace(validation, target=aligned(validation.target, names, "y_val"))
        training, validation = self._encode(training, validation, earlier)
        if self._is_default_fit or schema.categories or self._may_hold_out:
            training = mark_copies(training, schema)
        return Datasets(schema, training, validation)

    def _request(
        self,
        parameters: dict[str, Any],
        datasets: Datasets,
        earlier: Fitted | None,
        backend: Backend,
        deadline: float,
        resources: contextlib.ExitStack,
    ) -> Request:
        """Join the parameters to the rows, and refuse what does not fit together."""
        schema, data, validation = datasets
        given = given_settings(parameters, datasets, earlier)
        given |= self._own_settings(parameters, data)
        objective = objective_for(given, data.target.n_classes)
        offset_column = find_offset_column(parameters.get("offset_column"), schema, objective)
        data, validation = with_offsets(data, validation, offset_column, objective)
        if given["unitless_weights"]:
            data, validation = without_unit(data), validation and without_unit(validation)
        if earlier:
            warm_start.check_unsaved(self._model, parameters, default_values(type(self)))
            warm_start.check_settings(earlier, given, offset_column)

        n_threads = min(thread_count(self.n_jobs), useful_threads(datasets, self._is_default_fit))
        return Request(
            given=given,
            schema=schema,
            data=data,
            validation=validation,
            offset_column=offset_column,
            feature_pairs=bool(parameters.get("feature_pairs")),
            n_runs=None if isinstance(n_runs := parameters.get("n_runs"), str) else n_runs,
            texts_declared=not isinstance(self.text_features, str),
            validation_split=self.validation_split,
            reports=self._holds_out_for_metrics,
            calibrates=self._calibrates,
            make_scorer=functools.partial(make_scorer, self.scoring, data.target.classes),
            make_metrics=functools.partial(make_metrics, self.metrics, data.target.classes),
            earlier=earlier,
            deadline=deadline,
            backend=backend,
            team=resources.enter_context(Team(n_threads)),
            resources=resources,
        )

    def _attach(
        self, callbacks: Sequence[Callback], booster: Booster, resources: contextlib.ExitStack
    ) -> Sequence[Callback]:
        """Let callbacks see the fit, and add the one that shows its progress."""
        for callback in callbacks:
            if hasattr(callback, "attach"):
                callback.attach(LiveFit(self, booster))
        if not self.verbose:
            return callbacks
        progress = showing_rounds(booster.settings.n_estimators, every=int(self.verbose))
        return [*callbacks, resources.enter_context(progress)]

    @property
    def _is_default_fit(self) -> bool:
        return bool(self.n_estimators == "auto")

    @property
    def _may_hold_out(self) -> bool:
        """Whether a plain run may set rows aside."""
        stops = not isinstance(self.early_stopping, str) and self.early_stopping
        return bool(stops or self.n_iter_no_change or self._holds_out_for_metrics)

    @property
    def _calibrates(self) -> bool:
        """Whether the calibration reads the validation rows."""
        return False

    @abstractmethod
    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target: ...

    _read_groups = staticmethod(read_groups)

    def _known_target(self, y: Any, groups: Any, n_rows: int) -> Target:
        """Of rows by which the fitted model is judged, as its objective takes it."""
        target = self._read_target(y, "y", n_rows)
        return aligned(target, self._model.settings.target_names, "y")

    @abstractmethod
    def _own_settings(self, parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
        """The settings that differ from the parameters. Refuses what does not apply."""

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None]:
        """The datasets with their targets as the engine takes them."""
        return data, validation

    def _bind_calibration(self, booster: Booster, request: Request) -> Calibration | None:
        """Every process calls it, before the first round."""
        return None

    def _review(self, result: Result) -> None:
        """Warn about a result, if need be."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
