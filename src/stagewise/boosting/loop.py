"""Forward stagewise additive modelling: keep the scores, add the best stage, repeat."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from stagewise.boosting.rows import Rows
from stagewise.boosting.run import RoundState, Run, Stop
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array

Callback = Callable[[RoundState], Any]
Scorer = Callable[[Dataset, Array], float]  # of validation rows and their (rows, scores) array


class Method(Protocol):
    def add_stage(self, run: Run) -> Stop | None:
        """Fit one round, and append it to `run` and to every score unless it is of no use."""

    def losses(self) -> tuple[float, float | None]:
        """The training and the validation loss, as of the last stage."""


@dataclass(frozen=True)
class Watch:
    """What follows a run from outside."""

    scorer: Scorer | None = None  # None scores by the loss
    callbacks: Sequence[Callback] = ()
    deadline: float = math.inf  # on the monotonic clock


def boost(
    method: Method, run: Run, validation: Rows | None, settings: Settings, watch: Watch
) -> tuple[int, Stop]:
    """Return how many rounds to keep, and why the run ended."""
    best = _BestRound(settings)
    if run.stages:
        best.update(_observe(method, len(run.stages), validation, watch))
    stop = None
    while stop is None and len(run.stages) < settings.n_estimators:
        stop = method.add_stage(run)
        if stop == Stop.NO_EDGE:
            break
        state = _observe(method, len(run.stages), validation, watch)
        run.history.append(state)
        if best.update(state):
            stop = stop or Stop.EARLY_STOPPING
        if [callback for callback in watch.callbacks if callback(state)]:
            stop = stop or Stop.CALLBACK
        if time.monotonic() >= watch.deadline and state.round < settings.n_estimators:
            stop = stop or Stop.MAX_TIME
    return best.round, stop or Stop.N_ESTIMATORS


def _observe(method: Method, n_rounds: int, validation: Rows | None, watch: Watch) -> RoundState:
    train_loss, validation_loss = method.losses()
    if validation is None or validation_loss is None:
        return RoundState(n_rounds, train_loss, None, None)
    if watch.scorer is None:
        return RoundState(n_rounds, train_loss, validation_loss, -validation_loss)
    score = watch.scorer(validation.data, validation.scores)
    return RoundState(n_rounds, train_loss, validation_loss, score)


class _BestRound:
    """The round to keep: the one with the best validation score, or else the last."""

    def __init__(self, settings: Settings) -> None:
        self._patience, self._tol = settings.n_iter_no_change, settings.tol
        self._best_score = self._score_to_beat = -math.inf
        self.round = self._last_progress = 0

    def update(self, state: RoundState) -> bool:
        """Return whether patience has run out."""
        score = state.validation_score
        if self._patience is None or score is None:
            self.round = state.round
            return False
        if score > self._best_score or not self.round:
            self._best_score, self.round = score, state.round
        if score > self._score_to_beat:
            self._score_to_beat, self._last_progress = score + self._tol, state.round
        return state.round - self._last_progress >= self._patience
