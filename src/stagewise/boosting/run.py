"""What a run of boosting has produced so far."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.model.committee import Committee
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


class Stop(StrEnum):
    """Why a run ended: the values of `stop_reason_`."""

    N_ESTIMATORS = "n_estimators"
    EARLY_STOPPING = "early_stopping"
    CALLBACK = "callback"
    MAX_TIME = "max_time"
    PERFECT_FIT = "perfect_fit"
    NO_EDGE = "no_better_than_chance"


@dataclass(frozen=True)
class RoundState:
    """What callbacks see after each round. The validation fields are None without such rows."""

    round: int  # how many rounds are done
    train_loss: float
    validation_loss: float | None
    validation_score: float | None  # higher is better


HISTORY_KEYS = tuple(each.name for each in fields(RoundState))


@dataclass(frozen=True)
class Result:
    """A finished run, which another can go on from."""

    settings: Settings
    model: Forest | Committee
    history: dict[str, Array]  # the fields of `RoundState`; may run past the last round kept
    records: dict[str, Array]  # what the method noted about each round kept
    stop: Stop
    wide_until: int


@dataclass
class Run:
    baseline: Array
    stages: list[Sequence[Any]] = field(default_factory=list)  # the trees of each round
    history: list[RoundState] = field(default_factory=list)
    records: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    wide_until: int = 0  # the round from which narrow lanes are worth trying again

    @classmethod
    def resume(cls, result: Result) -> Self:
        model = result.model
        if not model.n_rounds:
            return cls(np.zeros_like(model.baseline))
        run = cls(model.baseline, list(model.stages()), wide_until=result.wide_until)
        columns = (result.history[key][: model.n_rounds].tolist() for key in HISTORY_KEYS)
        run.history = [RoundState(*values) for values in zip(*columns, strict=True)]
        run.records.update({name: values.tolist() for name, values in result.records.items()})
        return run

    def result(self, settings: Settings, classes: Array, n_rounds: int, stop: Stop) -> Result:
        """The model of the first `n_rounds` rounds."""
        members = [member for stage in self.stages[:n_rounds] for member in stage]
        model: Forest | Committee
        if settings.estimator is None:
            model = Forest.of(self.baseline, settings.trees_per_round, members)
        else:
            model = Committee(self.baseline, members, classes)
        history = {
            key: np.array([getattr(state, key) for state in self.history], float)
            for key in HISTORY_KEYS
        }
        history["round"] = history["round"].astype(np.int64)
        records = {name: np.array(values[:n_rounds]) for name, values in self.records.items()}
        return Result(settings, model, history, records, stop, self.wide_until)
