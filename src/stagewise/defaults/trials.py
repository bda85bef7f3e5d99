"""Short, fast runs on a validation split, which tell what kind of table this is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stagewise.boosting.loop import Watch, boost
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Problem, Training
from stagewise.defaults.request import Request
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

RATE = 0.3
_MOST_ROUNDS, _PATIENCE = 120, 8


class Trial(NamedTuple):
    loss: float  # on the validation rows, at the best round
    first_loss: float
    n_rounds: int
    importances: Array

    @property
    def unexplained(self) -> float:
        """The share of the first round's loss that is left."""
        return (
            min(self.loss / self.first_loss, 1.0) if self.first_loss > 0 and self.loss >= 0 else 1.0
        )

    @property
    def reach(self) -> float:
        """Rounds times rate: about the same at any small rate."""
        return self.n_rounds * RATE


def try_out(
    entries: Sequence[tuple[Problem, Settings]],
    request: Request,
    n_rounds: int = _MOST_ROUNDS,
) -> list[Trial]:
    """Run the entries side by side."""
    team = request.team

    def run(entry: tuple[Problem, Settings]) -> Trial:
        problem, settings = entry
        settings = replace(
            settings, n_estimators=n_rounds, learning_rate=RATE, n_iter_no_change=_PATIENCE, tol=0.0
        )
        with Team(max(team.size // len(entries), 1)) as own:
            training = Training(replace(problem, scorer=None), settings, own)
            result = boost(training, Watch([lambda _: team.closing], request.deadline))
        losses = np.r_[result.history["validation_loss"][: result.model.n_rounds], np.nan]
        importances = result.model.importances(len(problem.features.sources))
        return Trial(
            float(losses[max(len(losses) - 2, 0)]),
            float(losses[0]),
            result.model.n_rounds,
            importances,
        )

    return team.map(run, entries)
