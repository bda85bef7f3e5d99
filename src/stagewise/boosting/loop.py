"""Forward stagewise additive modelling: keep the scores, add the best stage, repeat."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from stagewise.boosting.problem import Problem
from stagewise.boosting.results import Result, RoundState, Stop
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

Callback = Callable[[RoundState], Any]


class Booster(Protocol):
    """A model in training: one `Run`, or `AveragedRuns`."""

    problem: Problem
    settings: Settings
    history: list[RoundState]  # has an entry for each round so far

    @property
    def train_loss(self) -> float:
        """As of the last round, on the present rows."""

    def step(self) -> Stop | None:
        """Add a round, unless the method finds that none helps."""

    def result(self, n_rounds: int, stop: Stop) -> Result:
        """The model of the first `n_rounds` rounds."""

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        """Validation rows, with their scores from trees that never saw them."""


def boost(
    booster: Booster, callbacks: Sequence[Callback] = (), deadline: float = math.inf
) -> Result:
    """Add rounds until something says stop. `deadline` is on the monotonic clock."""
    settings, best = booster.settings, _BestRound(booster.settings)
    stop = Stop.EARLY_STOPPING if best.replay(booster.history) else None
    while stop is None and len(booster.history) < settings.n_estimators:
        stop = booster.step()
        if stop == Stop.NO_EDGE:
            break
        state = booster.history[-1]
        if best.update(state):
            stop = stop or Stop.EARLY_STOPPING
        answers = [callback(state) for callback in callbacks]  # every one is called
        if any(answers):
            stop = stop or Stop.CALLBACK
        if time.monotonic() >= deadline and state.round < settings.n_estimators:
            stop = stop or Stop.MAX_TIME
    return booster.result(best.round, stop or Stop.N_ESTIMATORS)


class _BestRound:
    """The round to keep: the one with the best validation score, or else the last."""

    def __init__(self, settings: Settings) -> None:
        self._patience, self._tol = settings.n_iter_no_change, settings.tol
        self._first = settings.least_reach / settings.learning_rate
        self._best_score = self._score_to_beat = -math.inf
        self.round = self._last_progress = 0

    def update(self, state: RoundState) -> bool:
        """Return whether patience has run out."""
        score = state.validation_score
        if self._patience is None or score is None or state.round < self._first:
            self.round = self._last_progress = state.round
            return False
        if math.isnan(score):
            raise ValueError(
                "scoring gave NaN, so no round is best. Do the validation rows lack a class?"
            )
        if score > self._best_score or not self.round:
            self._best_score, self.round = score, state.round
        if score > self._score_to_beat:
            self._score_to_beat, self._last_progress = score + self._tol, state.round
        return state.round - self._last_progress >= self._patience

    def replay(self, history: Sequence[RoundState]) -> bool:
        """Catch up with the rounds before a warm start, and return whether patience has run out."""
        has_run_out = False
        for state in history:
            has_run_out = self.update(state)
        return has_run_out
