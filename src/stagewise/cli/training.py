"""The `train` command."""

import contextlib
import json
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

import stagewise
from stagewise.boosting.run import RoundState
from stagewise.cli import summaries
from stagewise.cli.columns import CATEGORY, NUMBER, Interpreter
from stagewise.cli.files import kind_of, open_table
from stagewise.cli.labelled import (
    Labelled,
    listed,
    protect_inputs,
    read_labelled,
    whole_numbers_as_integers,
)
from stagewise.cli.libsvm import read_libsvm
from stagewise.cli.options import Reading
from stagewise.cli.terminal import print_json, remark
from stagewise.cli.using import read_for_model
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.data.table import DenseTable
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.diagnostics.metrics import Metric, measure
from stagewise.estimators.live import LiveFit
from stagewise.estimators.parameters import check_parameters
from stagewise.runtime.arrays import Array

_MOST_NUMBERED_CLASSES = 30


class Roles(NamedTuple):
    target: str | None
    weight: str | None
    group: str | None
    offset: str | None
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]


class Choice(NamedTuple):
    task: str
    algorithm: str
    parameters: dict[str, str | None]


def train(
    path: Path,
    validation_path: Path | None,
    output: Path,
    reading: Reading,
    roles: Roles,
    choice: Choice,
    as_json: bool,
) -> None:
    protect_inputs(output, path, validation_path)
    parameters = {
        name: _parse(text) for name, text in choice.parameters.items() if text is not None
    }
    data, notes, categorical = _read(path, reading, roles)
    task = _task(choice, parameters, data.y)
    if task == "classification":
        data = data._replace(y=whole_numbers_as_integers(data.y))
    holds_out = parameters.get("validation_fraction") != 0
    if not holds_out:
        parameters |= {"validation_fraction": "auto", "early_stopping": validation_path is not None}
    estimator = _estimator(
        task, choice.algorithm, parameters | {"categorical_features": categorical}, data.y
    )
    kinds = summaries.column_kinds(data.X, categorical)
    summaries.announce(path, data, task, roles.target, kinds)

    validation = None
    if validation_path:
        validation = read_for_model(validation_path, reading, kinds, notes, data.y, data.X.shape[1])
    elif holds_out and not _validates_itself(estimator) and len(data.y) >= FEWEST_ROWS:
        data, validation = _split(data, estimator, task)
        estimator.set_params(early_stopping=False)
        remark(
            f"Holding out {len(validation.y):,} rows for the metrics; --validation-fraction 0 "
            "trains on all."
        )
    follower, arguments = _Follower(), data._asdict()
    if validation:
        arguments |= {
            f"{name}_val": value for name, value in validation._asdict().items() if name != "groups"
        }
    with follower.catching_interrupts():
        estimator.fit(**arguments, callbacks=[follower])
    estimator._notes = notes
    estimator.save(output)
    remark(
        f"Saved {output}" + ", with the best round before the interruption." * follower.interrupted
    )

    metrics = follower.metrics(estimator)
    if as_json:
        print_json(
            {"model": str(output), "rows": len(data.y), "metrics": summaries.by_name(metrics)}
            | summaries.facts(estimator)
        )
    else:
        summaries.print_metrics(metrics, "held-out metric")
        summaries.print_columns(estimator, top=10)
    if follower.interrupted:
        raise typer.Exit(130)


def _parse(text: str) -> Any:
    for spelling in (text, text.lower().replace("none", "null"), f"[{text}]"):
        with contextlib.suppress(ValueError):
            return json.loads(spelling)
    return text


def _read(path: Path, reading: Reading, roles: Roles) -> tuple[Labelled, dict[str, Any], list[str]]:
    """The rows; what later commands need to read a file alike; the columns marked as categories."""
    if kind_of(path, reading) == "libsvm":
        if any(roles[1:]):
            raise ValueError(f"{path} is in libsvm format, which has no named columns to choose.")
        return Labelled(*read_libsvm(path, reading)), {"libsvm": True}, []
    if roles.target is None:
        raise ValueError("Name the column to predict with --target.")
    file = open_table(path, reading, [roles.target])
    ignored, categorical, numeric = (listed(each, file) for each in roles[4:])
    special = [name for name in roles[:4] if name is not None]
    if len(set(special)) < len(special):
        raise ValueError("--target, --weight, --group and --offset must name different columns.")
    marked = dict.fromkeys(categorical, CATEGORY) | dict.fromkeys(numeric, NUMBER)
    features = {name: marked.get(name) for name in file.names if name not in {*special, *ignored}}
    if not features:
        raise ValueError(f"{path} has no column left to learn from. If it has, pass --separator.")
    interpret = Interpreter(file, reading)
    data = read_labelled(
        interpret,
        features,
        roles.target,
        marked.get(roles.target),
        roles.weight,
        roles.offset,
        roles.group,
    )
    if empty := [column.name for column in data.X if column.null_count() == len(column)]:
        remark(f"Left out empty column(s): {', '.join(empty)}.")
        data = data._replace(X=data.X[[name for name in features if name not in empty]])
    notes = {
        "target": roles.target,
        "weight": roles.weight,
        "offset": roles.offset,
        "na_values": reading.na_values,
    }
    return (
        data,
        notes | interpret.conventions,
        [name for name in categorical if name in data.X.columns],
    )


def _task(choice: Choice, parameters: dict[str, Any], y: Array) -> str:
    if choice.task != "auto":
        return choice.task
    if "loss" in parameters:
        return (
            "classification" if parameters["loss"] in ("log_loss", "exponential") else "regression"
        )
    if y.dtype.kind not in "iuf" or choice.algorithm != "gradient":
        return "classification"
    values = np.unique(y)
    few = len(values) <= max(min(_MOST_NUMBERED_CLASSES, len(y) ** 0.5), 2)
    return "classification" if few and (values == np.rint(values)).all() else "regression"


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
    for name in parameters.keys() - estimator.get_params():
        raise ValueError(
            f"--{name.replace('_', '-')} does not apply to {type(estimator).__name__}."
        )
    if isinstance(parameters.get("class_weight"), dict) and y.dtype.kind in "biuf":
        parameters["class_weight"] = {
            _parse(label): factor for label, factor in parameters["class_weight"].items()
        }
    check_parameters(parameters, estimator._allowed)
    return estimator.set_params(verbose=True, **parameters)


def _validates_itself(estimator: Any) -> bool:
    if estimator.early_stopping != "auto":
        return bool(estimator.early_stopping)
    return estimator.n_estimators == "auto" or estimator.n_iter_no_change is not None


def _split(data: Labelled, estimator: Any, task: str) -> tuple[Labelled, Labelled]:
    target = np.zeros(len(data.y))
    if task == "classification":
        target = np.unique(
            data.y.astype(str) if data.y.dtype == object else data.y, return_inverse=True
        )[1].astype(np.uint16)
    groups = None if data.groups is None else data.groups.astype(str)
    fraction = 0.1 if estimator.validation_fraction == "auto" else estimator.validation_fraction
    rows = hold_out(
        Dataset(DenseTable((target[:, None],)), target, groups=groups),
        estimator.validation_split,
        fraction,
        estimator.random_state,
    )
    return data.take(rows[0]), data.take(rows[1])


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
        target = np.concatenate([data.target for data, _ in parts])
        counts = [np.ones(data.n_rows) if data.counts is None else data.counts for data, _ in parts]
        scores = np.concatenate([scores for _, scores in parts])
        return measure(target, scores, np.concatenate(counts), estimator._server.settings)
