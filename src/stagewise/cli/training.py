"""The `train` command."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

from stagewise.boosting.results import RoundState
from stagewise.cli import summaries
from stagewise.cli.choosing import Choice, choose_task, make_estimator
from stagewise.cli.columns import spelt_as
from stagewise.cli.expected import Expected
from stagewise.cli.files.names import listed
from stagewise.cli.files.table import noted_targets
from stagewise.cli.held_out import held_out_rows
from stagewise.cli.labelled import whole_numbers_as_integers
from stagewise.cli.options import Reading
from stagewise.cli.output import protect_inputs
from stagewise.cli.reading import Lesson, read_lesson
from stagewise.cli.roles import Roles
from stagewise.cli.terminal import print_json, remark
from stagewise.cli.verdicts import Verdict
from stagewise.data.spill import Spill
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.estimators.internal import adopt, fitted_model, hold_out_for_metrics
from stagewise.estimators.live import LiveFit
from stagewise.estimators.streaming import can_stream, partitions_of
from stagewise.runtime.extras import require_extra

_FEWEST_ROWS_TO_SPARE = 100  # with fewer, a plain run holds out none for the metrics


def train(
    source: str,
    scheduler: str | None,
    validation_path: Path | None,
    output: Path,
    reading: Reading,
    roles: Roles,
    choice: Choice,
    as_json: bool,
) -> None:
    roles = roles._replace(ranks=choice.task == "ranking")
    with contextlib.ExitStack() as resources:
        if scheduler is None:
            protect_inputs(output, Path(source), validation_path)
            keeper = resources if can_stream(choice.parameters) else None
            lesson = read_lesson(Path(source), reading, roles, keeper)
        else:
            choice.check_for_cluster()
            require_extra("dask", "distributed")
            from stagewise.cli.cluster import lesson_on_cluster, local_files

            protect_inputs(output, *local_files(source), validation_path)
            lesson = resources.enter_context(lesson_on_cluster(scheduler, source, reading, roles))
        _fit(lesson, source, validation_path, output, reading, choice, as_json)


def _fit(
    lesson: Lesson,
    source: str,
    validation_path: Path | None,
    output: Path,
    reading: Reading,
    choice: Choice,
    as_json: bool,
) -> None:
    data, labels, parameters = lesson.data, lesson.labels, dict(choice.parameters)
    task = choose_task(choice, lesson)
    has_classes = task == "classification" and not data.has_several_columns
    if has_classes and whole_numbers_as_integers(labels) is not labels:
        data = data._replace(y=data.y.astype(np.int64))
    holds_out = parameters.get("validation_fraction") != 0
    if not holds_out:
        parameters |= {"validation_fraction": "auto", "early_stopping": validation_path is not None}
    if isinstance(texts := parameters.get("text_features"), str) and texts != "auto":
        parameters["text_features"] = listed([texts], list(lesson.kinds), Path(source))
    if isinstance(names := parameters.get("metrics"), str):
        parameters["metrics"] = [name.strip() for name in names.split(",")]
    parameters["categorical_features"] = lesson.categorical
    estimator = make_estimator(task, choice.algorithm, parameters, labels)
    summaries.announce(source, lesson, task, estimator.text_features)

    validation = _validation(validation_path, reading, lesson, task) if validation_path else {}
    is_plain = estimator.n_estimators != "auto"
    fewest_rows = _FEWEST_ROWS_TO_SPARE if is_plain else FEWEST_ROWS
    if validation or (holds_out and lesson.n_rows >= fewest_rows):
        hold_out_for_metrics(estimator)
        if is_plain and not (validation or _stops_early(estimator)):
            remark("Holding out some rows for the metrics; --validation-fraction 0 trains on all.")
    follower = _Follower()
    with follower.catching_interrupts(), contextlib.ExitStack() as bars:
        if isinstance(data.X, Spill):
            data = data._replace(X=partitions_of(data.X, True, bars))
        estimator.fit(**data._asdict(), **validation, callbacks=[follower])
    _note_reading(estimator, lesson.notes)
    estimator.save(output)
    if follower.interrupted:
        remark(f"Saved {output}, with the best round before the interruption.")
    else:
        remark(f"Saved {output}")

    verdict = Verdict.on(estimator, held_out_rows(follower.fit, estimator))
    if as_json:
        print_json(
            {"model": str(output), "rows": lesson.n_rows}
            | verdict.for_json()
            | summaries.facts(estimator)
            | (_history(estimator) if estimator.metrics else {})
        )
    else:
        verdict.print("held-out metric")
        summaries.print_columns(estimator, top=10)
    if follower.interrupted:
        raise typer.Exit(130)


def _validation(path: Path, reading: Reading, lesson: Lesson, task: str) -> dict[str, Any]:
    """The arguments of `fit` that hold this file's rows."""
    targets, n_features = noted_targets(lesson.notes), lesson.data.X.shape[1]
    several = targets if len(targets) > 1 else ()
    expected = Expected(lesson.kinds, n_features, lesson.labels, lesson.notes, task, several)
    rows = expected.labelled(path, reading)._asdict()
    return {f"{name}_val": value for name, value in rows.items() if value is not None}


def _history(estimator: Any) -> dict[str, Any]:
    """With null for NaN, which JSON lacks."""
    columns = estimator.history_.items()
    return {"history": {key: np.where(np.isfinite(each), each, None) for key, each in columns}}


def _note_reading(estimator: Any, notes: dict[str, Any]) -> None:
    """Record how the file was read: for later files, and for its text when scored in Python."""
    model = fitted_model(estimator)
    spelt = model.fitted._replace(schema=spelt_as(model.fitted.schema, notes))
    adopt(estimator, replace(model, fitted=spelt, notes=notes))


def _stops_early(estimator: Any) -> bool:
    """Of a plain run."""
    if estimator.early_stopping != "auto":
        return bool(estimator.early_stopping)
    return estimator.n_iter_no_change is not None


class _Follower:
    """A callback that stops the fit at Ctrl-C, and keeps its validation rows within reach."""

    interrupted = False

    def attach(self, fit: LiveFit) -> None:
        self.fit = fit

    def __call__(self, state: RoundState) -> bool:
        return self.interrupted

    @contextlib.contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, usual)  # a second Ctrl-C gives up at once

        usual = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
