"""Several runs in step, as one model: their mean, stopped on their pooled validation rows."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stagewise.boosting.results import Result, RoundState, Stop, history_arrays, joint_records
from stagewise.boosting.run import Run
from stagewise.data.dataset import Dataset
from stagewise.data.features import Features
from stagewise.model.forest import Forest, Tree
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

# Runs go a few rounds ahead, each on its own threads, which changes nothing in the model.
_SECONDS_AHEAD, _MOST_ROUNDS_AHEAD = 0.05, 24


class AveragedRuns:
    """A `Booster`. The model is the mean of the first `n_averaged` runs.

    Any further run only tells them when to stop.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        n_averaged: int,
        features: Features,
        team: Team,
        earlier: Result | None,
        same_rows: bool,
    ) -> None:
        """If all runs validate on the `same_rows`, it is their mean that is judged."""
        self.problem, self.settings = replace(runs[0].problem, features=features), runs[0].settings
        self.history = earlier.states() if earlier else []
        self.rehearsed = list[tuple[Dataset, Array]]()  # held-out rows of other runs, to report on
        self._runs, self._averaged, self._team = runs, runs[:n_averaged], team
        self._weights = [_validation_weight(run) for run in runs]
        self._rounds_ahead = 1
        self._scores_ahead = [deque[Array]() for _ in runs] if same_rows else None

    @property
    def train_loss(self) -> float:
        return _mean([run.train_loss for run in self._averaged])

    def step(self) -> Stop | None:
        number = len(self.history)
        if any(len(run.history) <= number for run in self._runs):
            self._run_to(min(number + self._rounds_ahead, self.settings.n_estimators))
        if any(len(run.history) <= number for run in self._runs):
            return Stop.NO_EDGE
        states = [run.history[number] for run in self._runs]
        averaged = states[: len(self._averaged)]
        loss, score, metrics = self._validate(states)
        metrics = _pool_metrics(averaged, [1.0] * len(averaged), "train_") | metrics
        train_loss = _mean([state.train_loss for state in averaged])
        self.history.append(RoundState(number + 1, train_loss, loss, score, metrics))
        return None

    def result(self, n_rounds: int, stop: Stop) -> Result:
        if not n_rounds:
            return self._runs[0].result(0, stop)
        built, share = [run.rounds for run in self._averaged], 1 / len(self._averaged)
        stages = [[tree for each in built for tree in each.stages[at]] for at in range(n_rounds)]
        baselines = [each.baseline for each in built]
        forest = Forest.of(share * np.sum(baselines, axis=0), self.settings.width, stages)
        records = joint_records(built, n_rounds)
        forest = (forest.packed() if self.settings.has_byte_leaves else forest).scaled(share)
        return Result(self.settings, forest, history_arrays(self.history), records, stop)

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        found = [each for run in self._runs for each in run.held_out(n_rounds)]
        if found and self._scores_ahead is not None:
            return [(found[0][0], np.mean([scores for _, scores in found], axis=0))]
        return found or self.rehearsed

    def _validate(
        self, states: list[RoundState]
    ) -> tuple[float | None, float | None, dict[str, float]]:
        """The validation loss, score and metrics of the next round, from the runs' own."""
        if self._scores_ahead is not None:
            mean = np.mean([scores.popleft() for scores in self._scores_ahead], axis=0)
            judged = self._runs[0].judge(mean)
            return judged.validation_loss, judged.validation_score, judged.metrics
        if not any(self._weights):
            return None, None, {}
        return (
            _pool([state.validation_loss for state in states], self._weights),
            _pool([state.validation_score for state in states], self._weights),
            _pool_metrics(states, self._weights, "validation_"),
        )

    def _run_to(self, n_rounds: int) -> None:
        def advance(number: int) -> None:
            run = self._runs[number]
            while len(run.history) < n_rounds and run.step() is None:
                if self._scores_ahead is not None:
                    self._scores_ahead[number].append(run.validation_scores())

        started = time.monotonic()
        self._team.map(advance, range(len(self._runs)))
        if self._team.size > 1 and time.monotonic() - started < _SECONDS_AHEAD / 2:
            self._rounds_ahead = min(2 * self._rounds_ahead, _MOST_ROUNDS_AHEAD)


def _validation_weight(run: Run) -> float:
    return run.problem.validation.total_weight if run.problem.validation else 0.0


def _mean(values: Sequence[float]) -> float:
    return _pool(values, [1.0] * len(values))


def _pool(values: Sequence[float | None], weights: Sequence[float]) -> float:
    """The weighted mean of those defined: a score may not be, on a fold that lacks a class."""
    total = total_weight = 0.0
    for value, weight in zip(values, weights, strict=True):
        if value is not None and not math.isnan(value):
            total, total_weight = total + value * weight, total_weight + weight
    return total / total_weight if total_weight else math.nan


def _pool_metrics(
    states: Sequence[RoundState], weights: Sequence[float], prefix: str
) -> dict[str, float]:
    keys = dict.fromkeys(key for state in states for key in state.metrics if key.startswith(prefix))
    return {key: _pool([state.metrics.get(key) for state in states], weights) for key in keys}


def runs_of(result: Result) -> Iterator[Result]:
    """Take an averaged model apart again, so that its runs can go on."""
    forest = result.model
    assert isinstance(forest, Forest)
    runs, stages = list(result.by_run()), list(forest.stages())
    size = forest.trees_per_round // len(runs)

    def unscaled(tree: Tree) -> Tree:
        """Dividing by the runs cost a last bit, unless they are a power of two."""
        values = len(runs) * tree.values
        if result.settings.rounds_leaves:
            fractions, exponents = np.frexp(values)
            values = np.ldexp(fractions.astype(np.float32), exponents, dtype=float)
        return tree._replace(values=values)

    for number, (baseline, records) in enumerate(runs):
        own = [list(map(unscaled, stage[number * size :][:size])) for stage in stages]
        model = Forest.of(baseline, result.settings.width, own)
        yield replace(result, model=model, records=records)
