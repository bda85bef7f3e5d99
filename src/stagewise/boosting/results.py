"""What a run of boosting has produced."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.data.features import Features
from stagewise.data.schema import Schema
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.model.weak_classifiers import ClassifierEnsemble
from stagewise.runtime.arrays import Array


class Stop(StrEnum):
    """Why a run ended: the values of `stop_reason_`."""

    N_ESTIMATORS = "n_estimators"
    EARLY_STOPPING = "early_stopping"
    CALLBACK = "callback"
    MAX_TIME = "max_time"
    PERFECT_FIT = "perfect_fit"
    NO_EDGE = "no_better_than_chance"
    CHECKPOINT = "checkpoint"  # it has not ended


@dataclass(frozen=True)
class RoundState:
    """What a callback sees after each round.

    Attributes
    ----------
    round : int
        How many rounds are done, from 1.
    train_loss : float
        The mean loss of the training rows.
    validation_loss : float or None
        The mean loss of the validation rows, if there are any.
    validation_score : float or None
        Their figure under `scoring`. Higher is better.

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor
    >>> def stop_at_three(state):
    ...     return state.round == 3
    >>> model = GradientBoostingRegressor(n_estimators=100)
    >>> model.fit([[0], [1], [2], [3]], [1, 1, 5, 5], callbacks=[stop_at_three]).n_estimators_
    3
    """

    round: int
    train_loss: float
    validation_loss: float | None
    validation_score: float | None


HISTORY_KEYS = tuple(each.name for each in fields(RoundState))
ADABOOST_RECORDS = ("training_error", "error", "alpha", "rate", "log_normalizer", "log_loss")


def history_arrays(states: Sequence[RoundState]) -> dict[str, Array]:
    """A column for each field, with NaN for None."""
    kinds = dict.fromkeys(HISTORY_KEYS, float) | {"round": int}
    return {key: np.array([getattr(state, key) for state in states], kinds[key]) for key in kinds}


@dataclass(frozen=True)
class Result:
    """A finished run, which another can go on from."""

    settings: Settings
    model: Forest | ClassifierEnsemble
    history: dict[str, Array]  # may run past the last round kept
    records: dict[str, Array]  # what the method noted about each round kept
    stop: Stop

    def states(self) -> list[RoundState]:
        """The history of the rounds kept."""
        columns = (self.history[key][: self.model.n_rounds].tolist() for key in HISTORY_KEYS)
        return [
            RoundState(number, train_loss, *(None if math.isnan(each) else each for each in rest))
            for number, train_loss, *rest in zip(*columns, strict=True)
        ]


class Fitted(NamedTuple):
    """Everything that a fit leaves."""

    schema: Schema
    features: Features
    classes: Array  # empty in regression
    result: Result

    @property
    def needs_offset(self) -> bool:
        return self.result.settings.needs_offset


@dataclass
class Rounds:
    """What a run in progress has built so far."""

    baseline: Array
    stages: list[Sequence[Any]] = field(default_factory=list)  # the trees of each round
    records: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def of(cls, result: Result) -> Self:
        rounds = cls(result.model.baseline, list(result.model.stages()))
        if "baselines" not in result.records:  # an average's records are not by round
            rounds.records.update(
                {name: values.tolist() for name, values in result.records.items()}
            )
        return rounds


def predictor_for(model: Forest | ClassifierEnsemble) -> Predictor | ClassifierEnsemble:
    return Predictor(model) if isinstance(model, Forest) else model
