"""Several runs in step, as one model: their mean, stopped on their pooled validation rows."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.boosting.run import Result, RoundState, Stop, history_arrays
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Training
from stagewise.data.dataset import Dataset
from stagewise.model.forest import Forest, Tree
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

# Members run a few rounds ahead, each on its own threads, which changes nothing in the model.
_SECONDS_AHEAD, _MOST_ROUNDS_AHEAD = 0.05, 24


class Member(NamedTuple):
    training: Training
    validation_weight: float
    in_model: bool  # if not, it only tells the others when to stop


class Averaging:
    """A `Stepper`. The number of members in the model is a power of two, so scaling is exact."""

    def __init__(
        self,
        members: Sequence[Member],
        settings: Settings,
        team: Team,
        earlier: Result | None,
        same_rows: bool,
    ) -> None:
        """If all members validate on the `same_rows`, it is their mean that is judged."""
        self.settings, self._members, self._team = settings, members, team
        self.history = earlier.states() if earlier else []
        self.rehearsed = list[tuple[Dataset, Array]]()  # held-out rows of other runs, to report on
        self._rounds_ahead = 1
        self._scores_ahead = [deque[Array]() for _ in members] if same_rows else None

    @property
    def train_loss(self) -> float:
        return self._mean([member.training.train_loss for member in self._members])

    def step(self) -> Stop | None:
        number = len(self.history)
        if any(len(member.training.history) <= number for member in self._members):
            self._run_to(min(number + self._rounds_ahead, self.settings.n_estimators))
        states = [member.training.history[number : number + 1] for member in self._members]
        if not all(states):
            return Stop.NO_EDGE
        train_loss = self._mean([state.train_loss for (state,) in states])
        validation = self._validate([state for (state,) in states])
        self.history.append(RoundState(number + 1, train_loss, *validation))
        return None

    def result(self, n_rounds: int, stop: Stop) -> Result:
        trainings = [member.training for member in self._members if member.in_model]
        if not n_rounds:
            return trainings[0].result(0, stop)
        runs, share = [training.run for training in trainings], 1 / len(trainings)
        stages = [[tree for run in runs for tree in run.stages[at]] for at in range(n_rounds)]
        forest = Forest.of(
            share * np.sum([run.baseline for run in runs], axis=0), self.settings.width, stages
        )
        records = {"baselines": np.concatenate([run.baseline for run in runs])}
        if "wide_until" in runs[0].records:
            records["wide_untils"] = np.array(
                [run.records["wide_until"][n_rounds - 1] for run in runs], float
            )
        return Result(
            self.settings,
            replace(forest, values=share * forest.values),
            history_arrays(self.history),
            records,
            stop,
        )

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        found = [each for member in self._members for each in member.training.held_out(n_rounds)]
        if found and self._scores_ahead is not None:
            return [(found[0][0], np.mean([scores for _, scores in found], axis=0))]
        return found or self.rehearsed

    def _validate(self, states: list[RoundState]) -> tuple[float | None, float | None]:
        """The validation loss and score of the next round, from the members' own."""
        if self._scores_ahead is not None:
            mean = np.mean([scores.popleft() for scores in self._scores_ahead], axis=0)
            judged = self._members[0].training.judge(mean)
            return judged.validation_loss, judged.validation_score
        weights = [member.validation_weight for member in self._members]
        if not any(weights):
            return None, None
        return (
            _pool([state.validation_loss for state in states], weights),
            _pool([state.validation_score for state in states], weights),
        )

    def _mean(self, losses: list[float]) -> float:
        """Over the members in the model."""
        return _pool(losses, [float(member.in_model) for member in self._members])

    def _run_to(self, n_rounds: int) -> None:
        def run(number: int) -> None:
            training = self._members[number].training
            while len(training.history) < n_rounds and training.step() is None:
                if self._scores_ahead is not None:
                    self._scores_ahead[number].append(training.validation_scores())

        started = time.monotonic()
        self._team.map(run, range(len(self._members)))
        quick = self._team.size > 1 and time.monotonic() - started < _SECONDS_AHEAD / 2
        self._rounds_ahead = min(self._rounds_ahead * (1 + quick), _MOST_ROUNDS_AHEAD)


def _pool(values: Sequence[float | None], weights: Sequence[float]) -> float:
    """The weighted mean of those defined: a score may not be, on a fold that lacks a class."""
    defined = [
        pair
        for pair in zip(values, weights, strict=True)
        if pair[0] is not None and pair[0] == pair[0]
    ]
    total = sum(weight for _, weight in defined)
    return sum((value or 0) * weight for value, weight in defined) / total if total else math.nan


def members_of(result: Result) -> Iterator[Result]:
    """Take an averaged model apart again, so that its members can go on."""
    forest = result.model
    assert isinstance(forest, Forest)
    baselines = result.records["baselines"].reshape(-1, len(forest.baseline))
    size, stages = forest.trees_per_round // len(baselines), list(forest.stages())

    def unscaled(tree: Tree) -> Tree:
        return tree._replace(values=len(baselines) * tree.values)

    for number, baseline in enumerate(baselines):
        own = [list(map(unscaled, stage[number * size :][:size])) for stage in stages]
        records = {}
        if "wide_untils" in result.records:
            records["wide_until"] = np.full(len(stages), result.records["wide_untils"][number])
        yield replace(
            result, model=Forest.of(baseline, result.settings.width, own), records=records
        )
