"""The columns that `predict` writes for each kind of model."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stagewise.cli.reasons import Reasons
from stagewise.estimators.internal import adopt, fitted_model
from stagewise.objectives.normal import Normal
from stagewise.runtime.arrays import Array

_NAME_BY_TASK = {"regression": "prediction", "ranking": "score", "survival": "risk"}


class Columns(NamedTuple):
    """Columns that are computed together."""

    names: list[str]
    compute: Callable[[Any, Array | None], Iterable[Any]]  # from X and the offset, each in turn


class Asked(NamedTuple):
    """The options that decide the columns."""

    times: Sequence[str] = ()
    coverage: float | None = None
    reasons: int | None = None
    reasons_for: str | None = None
    n_rounds: int | None = None


def columns_for(model: Any, asked: Asked) -> list[Columns]:
    """Refuses what the model cannot give."""
    if asked.n_rounds is not None:
        model = _first_rounds(model, asked.n_rounds, asked)
    is_classifier = fitted_model(model).objective.task == "classification"
    found = [_classes(model) if is_classifier else _numbers(model)]
    if asked.times:
        found.append(_survival(model, asked.times))
    if asked.coverage is not None:
        found.append(_bounds(model, asked.coverage))
    if asked.reasons:
        reasons = Reasons(model, asked.reasons, asked.reasons_for)
        found.append(Columns(reasons.names, reasons.compute))
    elif asked.reasons_for is not None:
        raise ValueError("--reasons-for needs --reasons, the number of them in each row.")
    return found


def predicted(outputs: Sequence[Columns], X: Any, offset: Array | None) -> list[pl.Series]:
    return [
        pl.Series(name, values)
        for names, compute in outputs
        for name, values in zip(names, compute(X, offset), strict=True)
    ]


def _first_rounds(model: Any, n_rounds: int, asked: Asked) -> Any:
    """A copy of the estimator, with just those rounds."""
    if n_rounds > model.n_estimators_:
        raise ValueError(f"--n-rounds is {n_rounds}, but the model has {model.n_estimators_}.")
    if asked.times or asked.coverage is not None:
        option = "--times" if asked.times else "--interval"
        raise ValueError(f"{option} holds only for the whole model, so leave out --n-rounds.")
    shortened = type(model)(**model.get_params(deep=False))
    adopt(shortened, fitted_model(model).first_rounds(n_rounds))
    return shortened


def _by_target(model: Any, *kinds: str) -> list[str]:
    """Each kind of column for the first target, then for the next. One target needs no name."""
    targets = fitted_model(model).settings.target_names
    return [f"{kind}_{target}" for target in targets for kind in kinds] or list(kinds)


def _columns(values: Array) -> Array:
    return values.reshape(len(values), -1).T


def _classes(model: Any) -> Columns:
    def labels(X: Any, offset: Array | None) -> Iterable[Any]:
        for chances in model.predict_proba(X, offset=offset).T:
            yield (chances > 0.5).astype(np.int64)
            yield chances

    def classes(X: Any, offset: Array | None) -> Iterable[Any]:
        chances = model.predict_proba(X, offset=offset)
        return [pl.Series(model.classes_.tolist()).gather(chances.argmax(axis=1)), *chances.T]

    if fitted_model(model).settings.target_names:
        return Columns(_by_target(model, "prediction", "probability"), labels)
    return Columns(["prediction", *(f"probability_{label}" for label in model.classes_)], classes)


def _numbers(model: Any) -> Columns:
    def mean_and_spread(X: Any, offset: Array | None) -> Iterable[Any]:
        distribution = model.predict_distribution(X, offset=offset)
        return distribution.mean(), distribution.std()

    trained = fitted_model(model)
    if isinstance(trained.objective, Normal):
        return Columns(["prediction", "spread"], mean_and_spread)
    if trained.settings.target_names:
        names = _by_target(model, "prediction")
    else:
        names = list(trained.objective.score_names) or [_NAME_BY_TASK[trained.objective.task]]
    return Columns(names, lambda X, offset: _columns(model.predict(X, offset=offset)))


def _survival(model: Any, given: Sequence[str]) -> Columns:
    """`given` are the values of --times. Each time names its column as it was typed."""
    if (task := fitted_model(model).objective.task) != "survival":
        raise ValueError(f"--times needs a survival model, but this one is for {task}.")
    texts = dict.fromkeys(text.strip() for each in given for text in each.split(","))
    times = list(map(_time, texts))
    return Columns(
        [f"survival_{text}" for text in texts],
        lambda X, offset: _columns(model.predict_survival(X, times, offset=offset)),
    )


def _time(text: str) -> float:
    try:
        time = float(text)
    except ValueError:
        time = math.nan
    if not 0 <= time < math.inf:
        raise ValueError(f"--times takes numbers from 0 up, such as 30,365; got {text!r}.")
    return time


def _bounds(model: Any, coverage: float) -> Columns:
    trained = fitted_model(model)
    if not 0 < coverage < 1:
        raise ValueError(f"--interval must lie between 0 and 1, such as 0.9; got {coverage:g}.")
    if (task := trained.objective.task) != "regression":
        raise ValueError(f"--interval needs a regression model, but this one is for {task}.")
    if trained.fitted.result.intervals is None:
        raise ValueError(
            "--interval needs the rows that a default fit holds out, and this model has none. "
            "Train it on at least 16 rows, without --n-estimators."
        )
    return Columns(
        _by_target(model, "lower", "upper"),
        lambda X, offset: _columns(model.predict_interval(X, coverage, offset=offset)),
    )
