"""Choose the task and the estimator, from the options of `train` and from the target."""

import ast
import contextlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

import stagewise
from stagewise.cli.foreign import as_options, option_for
from stagewise.cli.reading import Lesson
from stagewise.cli.roles import Roles
from stagewise.data.notation import DECIMALS, parse_number
from stagewise.estimators.foreign.advice import for_value
from stagewise.estimators.foreign.guards import check_parameters
from stagewise.estimators.parameters.domains import either
from stagewise.objectives import REGISTRY
from stagewise.runtime.arrays import Array

_MOST_NUMBERED_CLASSES = 30
_RARE = 0.05  # of the rows
_NUMBERS_PER_STRAY = 5

_GRADIENT_BOOSTERS: dict[str, Any] = {
    "classification": stagewise.GradientBoostingClassifier,
    "regression": stagewise.GradientBoostingRegressor,
    "ranking": stagewise.GradientBoostingRanker,
    "survival": stagewise.GradientBoostingSurvival,
}
_TASK_BY_PARAMETER = {"ndcg_at": "ranking", "aft_scale": "survival"}


class Choice(NamedTuple):
    """What the options ask for."""

    task: str | None  # None leaves it to the target
    cause: str  # the option that settles the task
    algorithm: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, task: str, algorithm: str, texts: Mapping[str, str | None], roles: Roles) -> Self:
        """Refuses options that do not go together."""
        parameters = {name: _parse(text) for name, text in texts.items() if text is not None}
        asked = _tasks_asked_for(task, algorithm, parameters, roles)
        cause = next(iter(asked), "")
        for option, other in asked.items():
            if other != asked[cause]:
                raise ValueError(f"{option} is for {other}, but {cause} is for {asked[cause]}.")
        choice = cls(asked.get(cause), cause, algorithm, parameters)
        if choice.task == "survival" and not roles.event:
            raise ValueError(
                "Survival needs --event, the column that tells whether each row's time ended in "
                "the event."
            )
        if len(roles.targets) > 1 and choice.task in ("ranking", "survival"):
            raise ValueError(f"{cause} is for {choice.task}, which takes one --target.")
        if len(roles.targets) > 1 and algorithm != "gradient":
            raise ValueError(f"--algorithm {algorithm} is AdaBoost, which takes one --target.")
        return choice

    def check_for_cluster(self) -> None:
        """Refuse a loss that a cluster cannot train."""
        if self.task is None:
            return
        loss = self.parameters.get("loss") or _GRADIENT_BOOSTERS[self.task]().loss
        if not REGISTRY[loss].runs_on_cluster:
            other = ", or pass --loss aft" if self.task == "survival" else ""
            raise ValueError(
                f"The {self.task} loss {loss!r} compares rows with each other, so it cannot be "
                f"trained on a cluster. Leave out --scheduler{other}."
            )


def _parse(text: str) -> Any:
    """As JSON; or else as Python, which also takes .1; or else as a word."""
    for spelling in (text, text.lower().replace("none", "null"), f"[{text}]"):
        with contextlib.suppress(ValueError):
            return json.loads(spelling)
    with contextlib.suppress(SyntaxError, TypeError, ValueError):
        return ast.literal_eval(text)
    return text


def _tasks_asked_for(
    task: str, algorithm: str, parameters: dict[str, Any], roles: Roles
) -> dict[str, str]:
    """By each option that implies one."""
    asked = {} if task == "auto" else {f"--task {task}": task}
    if "loss" in parameters:
        if (loss := str(parameters["loss"])) not in REGISTRY:
            ours = as_options(for_value("loss", loss))
            raise ValueError(
                f"--loss must be {either(list(REGISTRY))}; got {loss!r}. {ours}".strip()
            )
        asked[f"--loss {loss}"] = REGISTRY[loss].task
    if roles.event:
        asked["--event"] = "survival"
    asked |= {
        option_for(name): own for name, own in _TASK_BY_PARAMETER.items() if name in parameters
    }
    if algorithm != "gradient":
        asked[f"--algorithm {algorithm}"] = "classification"
    return asked


def choose_task(choice: Choice, lesson: Lesson) -> str:
    if choice.cause != "--task classification" and not lesson.declares_classes:
        _refuse_strays(lesson)
    if choice.task == "classification":
        _refuse_fractions(lesson.labels, choice.cause)
    return choice.task or _evident_task(lesson)


def _evident_task(lesson: Lesson) -> str:
    values = lesson.labels
    if lesson.data.has_several_columns:
        return "classification" if np.isin(values, (0, 1)).all() else "regression"
    few = len(values) <= max(min(_MOST_NUMBERED_CLASSES, lesson.n_rows**0.5), 2)
    if values.dtype.kind in "Mm" and not few:
        raise ValueError(
            f"The target holds {len(values):,} different dates or durations. Turn them into "
            "numbers, or pass --task classification if each is a class."
        )
    if values.dtype.kind not in "iuf":
        return "classification"
    if lesson.data.offset is not None and len(values) > 2:  # one column cannot offset more classes
        return "regression"
    return "classification" if few and (values == np.rint(values)).all() else "regression"


def _refuse_fractions(labels: Array, option: str) -> None:
    """Name the option that asked for classes, if the target is continuous."""
    if labels.dtype.kind == "f" and (labels != np.rint(labels)).any():
        raise ValueError(
            f"{option} needs classes, but the target is continuous. Leave the option out to "
            "predict numbers, or give the classes as integers or text."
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


def make_estimator(task: str, algorithm: str, parameters: dict[str, Any], labels: Array) -> Any:
    if algorithm == "gradient":
        estimator = _GRADIENT_BOOSTERS[task]()
    else:
        estimator = stagewise.AdaBoostClassifier(algorithm=algorithm)
    if foreign := sorted(parameters.keys() - estimator.get_params()):
        raise ValueError(f"{option_for(foreign[0])} does not apply to {type(estimator).__name__}.")
    if isinstance(parameters.get("class_weight"), dict) and labels.dtype.kind in "biuf":
        parameters["class_weight"] = {
            _parse(str(label)): factor for label, factor in parameters["class_weight"].items()
        }
    try:
        check_parameters(type(estimator), parameters)
    except ValueError as error:
        raise ValueError(as_options(str(error))) from None
    return estimator.set_params(verbose=True, **parameters)
