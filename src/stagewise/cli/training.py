"""The `train` command."""

import ast
import contextlib
import json
import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

import stagewise
from stagewise.boosting.results import RoundState
from stagewise.cli import summaries
from stagewise.cli.columns import spelt_as
from stagewise.cli.expected import Expected
from stagewise.cli.labelled import listed, whole_numbers_as_integers
from stagewise.cli.options import Reading
from stagewise.cli.output import protect_inputs
from stagewise.cli.reading import Lesson, Roles, read_lesson
from stagewise.cli.terminal import print_json, remark
from stagewise.data.notation import DECIMALS, parse_number
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.estimators.internal import adopt, fitted_model, hold_out_for_metrics
from stagewise.estimators.live import LiveFit
from stagewise.estimators.parameters.declaring import allowed_values
from stagewise.estimators.parameters.domains import check_values, either
from stagewise.objectives import REGISTRY
from stagewise.objectives.metrics import Metric
from stagewise.runtime.arrays import Array
from stagewise.runtime.extras import require_extra

_MOST_NUMBERED_CLASSES = 30
_FEWEST_ROWS_TO_SPARE = 100  # with fewer, a plain run holds out none for the metrics
_RARE = 0.05  # of the rows
_NUMBERS_PER_STRAY = 5


class Choice(NamedTuple):
    task: str
    algorithm: str
    parameters: dict[str, str | None]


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
    with contextlib.ExitStack() as resources:
        if scheduler is None:
            protect_inputs(output, Path(source), validation_path)
            lesson = read_lesson(Path(source), reading, roles)
        else:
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
    data, labels = lesson.data, lesson.labels
    parameters = {
        name: _parse(text) for name, text in choice.parameters.items() if text is not None
    }
    task = _task(choice, parameters, lesson)
    if task == "classification":
        _refuse_fractions(labels, choice)
    if task == "classification" and whole_numbers_as_integers(labels) is not labels:
        data = data._replace(y=data.y.astype(np.int64))
    holds_out = parameters.get("validation_fraction") != 0
    if not holds_out:
        parameters |= {"validation_fraction": "auto", "early_stopping": validation_path is not None}
    if isinstance(texts := parameters.get("text_features"), str) and texts != "auto":
        parameters["text_features"] = listed([texts], list(lesson.kinds), Path(source))
    parameters["categorical_features"] = lesson.categorical
    estimator = _estimator(task, choice.algorithm, parameters, labels)
    summaries.announce(source, lesson, task)

    validation = None
    if validation_path:
        expected = Expected(lesson.kinds, data.X.shape[1], labels, lesson.notes)
        validation = expected.labelled(validation_path, reading)
    is_plain = estimator.n_estimators != "auto"
    fewest_rows = _FEWEST_ROWS_TO_SPARE if is_plain else FEWEST_ROWS
    if validation or (holds_out and lesson.n_rows >= fewest_rows):
        hold_out_for_metrics(estimator)
        if is_plain and not (validation or _stops_early(estimator)):
            remark("Holding out some rows for the metrics; --validation-fraction 0 trains on all.")
    follower, arguments = _Follower(), data._asdict()
    if validation:
        arguments |= {
            f"{name}_val": value for name, value in validation._asdict().items() if name != "groups"
        }
    with follower.catching_interrupts():
        estimator.fit(**arguments, callbacks=[follower])
    _note_reading(estimator, lesson.notes)
    estimator.save(output)
    if follower.interrupted:
        remark(f"Saved {output}, with the best round before the interruption.")
    else:
        remark(f"Saved {output}")

    metrics = follower.metrics(estimator)
    if as_json:
        print_json(
            {"model": str(output), "rows": lesson.n_rows, "metrics": summaries.by_name(metrics)}
            | summaries.facts(estimator)
        )
    else:
        summaries.print_metrics(metrics, "held-out metric")
        summaries.print_columns(estimator, top=10)
    if follower.interrupted:
        raise typer.Exit(130)


def _note_reading(estimator: Any, notes: dict[str, Any]) -> None:
    """Record how the file was read: for later files, and for its text when scored in Python."""
    model = fitted_model(estimator)
    spelt = model.fitted._replace(schema=spelt_as(model.fitted.schema, notes))
    adopt(estimator, replace(model, fitted=spelt, notes=notes))


def _parse(text: str) -> Any:
    """As JSON; or else as Python, which also takes .1; or else as a word."""
    for spelling in (text, text.lower().replace("none", "null"), f"[{text}]"):
        with contextlib.suppress(ValueError):
            return json.loads(spelling)
    with contextlib.suppress(SyntaxError, TypeError, ValueError):
        return ast.literal_eval(text)
    return text


def _task(choice: Choice, parameters: dict[str, Any], lesson: Lesson) -> str:
    if choice.task != "classification" and not lesson.declares_classes:
        _refuse_strays(lesson)
    if choice.task != "auto":
        return choice.task
    if "loss" in parameters:
        if (loss := parameters["loss"]) not in REGISTRY:
            raise ValueError(f"--loss must be {either(list(REGISTRY))}; got {loss!r}.")
        return REGISTRY[loss].task
    values = lesson.labels
    few = len(values) <= max(min(_MOST_NUMBERED_CLASSES, lesson.n_rows**0.5), 2)
    if values.dtype.kind in "Mm" and not few:
        raise ValueError(
            f"The target holds {len(values):,} different dates or durations. Turn them into "
            "numbers, or pass --task classification if each is a class."
        )
    if values.dtype.kind not in "iuf" or choice.algorithm != "gradient":
        return "classification"
    if lesson.data.offset is not None and len(values) > 2:  # one column cannot offset more classes
        return "regression"
    return "classification" if few and (values == np.rint(values)).all() else "regression"


def _refuse_fractions(labels: Array, choice: Choice) -> None:
    """Name the option that asked for classes, if the target is continuous."""
    if labels.dtype.kind != "f" or (labels == np.rint(labels)).all():
        return
    if choice.task != "auto":
        option = f"--task {choice.task}"
    elif loss := choice.parameters.get("loss"):
        option = f"--loss {loss}"
    else:
        option = f"--algorithm {choice.algorithm}"
    raise ValueError(
        f"{option} needs classes, but the target is continuous. Leave the option out to predict "
        "numbers, or give the classes as integers or text."
    )


def _refuse_strays(lesson: Lesson) -> None:
    """Words among a target's numbers are classes only if they are common, and the numbers few."""
    texts = [label for label in lesson.labels if isinstance(label, str)]
    strays = sorted(
        text for text in texts if all(parse_number(text.strip(), mark) is None for mark in DECIMALS)
    )
    n_numbers = len(texts) - len(strays)
    if not strays or n_numbers < max(len(strays), 2):
        return
    y = lesson.data.y  # an array, or a series on a cluster
    is_stray = np.isin(y, strays) if isinstance(y, np.ndarray) else np.asarray(y.isin(strays))
    if is_stray.mean() < _RARE or n_numbers > _NUMBERS_PER_STRAY * len(strays):
        raise ValueError(
            f"The target {lesson.notes['target']!r} is numbers, but for {is_stray.sum():,} "
            f"cell(s) such as {strays[0]!r:.60}. If that means missing, pass it to --na-values, "
            "with --skip-unlabelled. If each value is a class, pass --task classification."
        )


def _estimator(task: str, algorithm: str, parameters: dict[str, Any], y: Array) -> Any:
    estimator: Any
    if algorithm == "gradient":
        estimator = (
            stagewise.GradientBoostingRegressor()
            if task == "regression"
            else stagewise.GradientBoostingClassifier()
        )
    elif task == "regression":
        raise ValueError(f"--algorithm {algorithm} is AdaBoost, which needs a classification task.")
    else:
        estimator = stagewise.AdaBoostClassifier(algorithm=algorithm)
    if foreign := sorted(parameters.keys() - estimator.get_params()):
        raise ValueError(
            f"--{foreign[0].replace('_', '-')} does not apply to {type(estimator).__name__}."
        )
    if isinstance(parameters.get("class_weight"), dict) and y.dtype.kind in "biuf":
        parameters["class_weight"] = {
            _parse(str(label)): factor for label, factor in parameters["class_weight"].items()
        }
    check_values(parameters, allowed_values(type(estimator)))
    return estimator.set_params(verbose=True, **parameters)


def _stops_early(estimator: Any) -> bool:
    """Of a plain run."""
    if estimator.early_stopping != "auto":
        return bool(estimator.early_stopping)
    return estimator.n_iter_no_change is not None


class _Follower:
    """A callback that stops the fit at Ctrl-C, and keeps its validation rows within reach."""

    interrupted = False

    def attach(self, fit: LiveFit) -> None:
        self._fit = fit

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

    def metrics(self, estimator: Any) -> list[Metric]:
        parts = self._fit.held_out(estimator.n_estimators_)
        if not parts:
            return []
        target = np.concatenate([data.target.values for data, _ in parts])
        counts = [np.ones(data.n_rows) if data.counts is None else data.counts for data, _ in parts]
        scores = np.concatenate([scores for _, scores in parts])
        return fitted_model(estimator).objective.metrics(target, scores, np.concatenate(counts))
