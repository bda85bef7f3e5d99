"""Trials on one split of a table, and how to judge between them."""

import math
import time
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from stagewise.boosting.problem import Problem, RunSpec
from stagewise.defaults.request import Request
from stagewise.defaults.sizes import crowding
from stagewise.defaults.trials import MOST_ROUNDS, TRIAL_ROWS, Trial, short_run, try_out

Changes = dict[str, Any]  # to the settings
Done = dict[Hashable, tuple[RunSpec, Trial]]  # by `_key`. The spec keeps its rows' ids in use

WORTH_ITS_TIME = 0.94  # of the loss, that a change which slows the runs must reach
_FEWEST_ROUNDS = 15
_SHARE_OF_MAX_TIME = 0.3


class Answer(NamedTuple):
    share: float  # of the runs that make the changes
    changes: Changes

    @property
    def verdict(self) -> Changes:
        return self.changes if self.share > 0.5 else {}


def sampled(problem: Problem) -> Problem:
    """As many of its rows as trials take, in the leader's memory."""
    assert problem.validation is not None
    training = problem.training.sample(TRIAL_ROWS)
    validation = problem.validation.sample(TRIAL_ROWS // 2)
    return replace(problem, training=training, validation=validation)


def _key(spec: RunSpec) -> Hashable:
    problem, settings = spec
    rows = (id(problem.training), id(problem.validation))
    return rows, problem.offered.tobytes(), repr(settings)


class Contest:
    """Every trial is the `choices` with some changes."""

    def __init__(self, request: Request, problem: Problem, choices: Changes, done: Done) -> None:
        now = time.monotonic()
        deadline = now + _SHARE_OF_MAX_TIME * (request.deadline - now)
        self.request = replace(request, deadline=deadline)
        self.problem, self.choices, self._done = problem, choices, done

    def spec(
        self, changes: Changes, problem: Problem | None = None, n_rounds: int = MOST_ROUNDS
    ) -> RunSpec:
        settings = self.request.settings(**self.choices | changes)
        affordable = max(round(MOST_ROUNDS / crowding(self.request)), _FEWEST_ROUNDS)
        return short_run(problem or self.problem, settings, min(n_rounds, affordable))

    def run(self, *specs: RunSpec) -> list[Trial]:
        """A trial that has been made already is looked up."""
        new = {_key(spec): spec for spec in specs if _key(spec) not in self._done}
        trials = try_out(list(new.values()), self.request)
        self._done.update(zip(new, zip(new.values(), trials, strict=True), strict=True))
        return [self._done[_key(spec)][1] for spec in specs]

    def share(
        self, challenger: Trial, holder: Trial, head_start: float = 0.0, margin: float = 1.0
    ) -> float:
        """From 0 to 1, as the challenger's lead grows beyond what chance would give.

        It is level at `margin` times the holder's loss.
        """
        validation = self.problem.validation
        assert validation is not None
        wild_loss = min(challenger.wild_loss, holder.wild_loss)
        new, old = challenger.loss - wild_loss, holder.loss - wild_loss
        if not (new > 0 and old > 0):
            return float(new < old)
        if validation.has_classes:
            telling_rows = validation.n_distinct * holder.unexplained
        else:
            telling_rows = self.request.objective.count_outcomes(validation) / 2
        lead = math.log(margin * old / new) * math.sqrt(max(telling_rows, 2))
        return (1 + math.tanh(lead + head_start)) / 2
