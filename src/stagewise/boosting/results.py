"""What a run of boosting has produced."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.data.features import Features
from stagewise.data.schema import Schema
from stagewise.model.forest import Forest
from stagewise.model.intervals import Intervals
from stagewise.model.predictor import Predictor
from stagewise.model.survival_curves import Curves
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
    REFIT = "refit"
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
    metrics : dict of float
        The figures that `metrics` asks for, by their keys in `history_`.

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
    metrics: dict[str, float] = field(default_factory=dict, hash=False)


# Every history has these. Any further key is one of `RoundState.metrics`.
HISTORY_KEYS = tuple(each.name for each in fields(RoundState) if each.name != "metrics")

# The keys of `records`, which are saved under these names. These have a value for each round:
ADABOOST_RECORDS = ("training_error", "error", "alpha", "rate", "log_normalizer", "log_loss")
WIDE_UNTIL = "wide_until"  # in gradient boosting, the round from which lanes may be narrow again
# An average has these instead: each run's baseline, end to end, and each run's last WIDE_UNTIL.
RUNS_BASELINES, RUNS_WIDE_UNTIL = "baselines", "wide_untils"


def history_arrays(states: Sequence[RoundState]) -> dict[str, Array]:
    """A column for each field and each metric, with NaN where a round has none."""
    kinds = dict.fromkeys(HISTORY_KEYS, float) | {"round": int}
    arrays = {key: np.array([getattr(state, key) for state in states], kinds[key]) for key in kinds}
    for key in dict.fromkeys(key for state in states for key in state.metrics):
        arrays[key] = np.array([state.metrics.get(key) for state in states], float)
    return arrays


@dataclass(frozen=True)
class Result:
    """A finished run, which another can go on from."""

    settings: Settings
    model: Forest | ClassifierEnsemble
    history: dict[str, Array]  # may run past the last round kept
    records: dict[str, Array]  # what the method noted about each round kept
    stop: Stop
    intervals: Intervals | None = None  # of a default regressor
    curves: Curves | None = None  # of a survival model

    @property
    def is_average(self) -> bool:
        """Whether the model is the mean of several runs. Its records are then by run."""
        return RUNS_BASELINES in self.records

    @property
    def n_runs(self) -> int:
        return len(self.records.get(RUNS_BASELINES, self.model.baseline)) // len(
            self.model.baseline
        )

    def by_run(self) -> Iterator[tuple[Array, dict[str, Array]]]:
        """Of an average: each run's baseline, and the records that it needs to go on."""
        baselines = self.records[RUNS_BASELINES].reshape(-1, len(self.model.baseline))
        for number, baseline in enumerate(baselines):
            records = {}
            if RUNS_WIDE_UNTIL in self.records:
                last = self.records[RUNS_WIDE_UNTIL][number]
                records[WIDE_UNTIL] = np.full(self.model.n_rounds, last)
            yield baseline, records

    def states(self) -> list[RoundState]:
        """The history of the rounds kept."""
        columns, states = {key: each.tolist() for key, each in self.history.items()}, []
        for at in range(self.model.n_rounds):
            row = {key: column[at] for key, column in columns.items()}
            number, train_loss, *validation = map(row.pop, HISTORY_KEYS)
            loss, score = (None if math.isnan(each) else each for each in validation)
            states.append(RoundState(number, train_loss, loss, score, metrics=row))
        return states


# Adds what is learnt once the trees are done. It runs on the leader alone, which may have stopped
# the fit while the others were at their next round, so it must not allreduce.
Calibration = Callable[[Result], Result]


class Fitted(NamedTuple):
    """Everything that a fit leaves."""

    schema: Schema
    features: Features
    classes: Array  # empty unless the target is one column of labels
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
        if not result.is_average:
            rounds.records |= {name: values.tolist() for name, values in result.records.items()}
        return rounds

    @property
    def wide_until(self) -> float:
        return self.records[WIDE_UNTIL][-1] if self.records[WIDE_UNTIL] else 0


def joint_records(runs: Sequence[Rounds], n_rounds: int) -> dict[str, Array]:
    """The records of the runs' average, which `Result.by_run` takes apart again."""
    records = {RUNS_BASELINES: np.concatenate([run.baseline for run in runs])}
    if WIDE_UNTIL in runs[0].records:
        last = [run.records[WIDE_UNTIL][n_rounds - 1] for run in runs]
        records[RUNS_WIDE_UNTIL] = np.array(last, float)
    return records


def predictor_for(model: Forest | ClassifierEnsemble) -> Predictor | ClassifierEnsemble:
    return Predictor(model) if isinstance(model, Forest) else model
