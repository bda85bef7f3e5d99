"""Short, fast runs on a validation split, which tell what kind of table this is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.loop import boost
from stagewise.boosting.problem import Problem, RunSpec
from stagewise.boosting.results import RoundState
from stagewise.boosting.run import Run
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.defaults.request import Request
from stagewise.model.forest import Forest
from stagewise.objectives import Objective
from stagewise.objectives.spread import wild_distance
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp
from stagewise.runtime.team import Team

TRIAL_ROWS = 50_000
RATE = 0.3
MOST_ROUNDS, _PATIENCE = 120, 8
_SPLITS_TRIED_PER_FEATURE = 3000  # in all nodes, as if they were independent


class Trial(NamedTuple):
    loss: float  # on the validation rows, at the best round. See `likelihood_factor`
    first_loss: float
    wild_loss: float  # the part of both that is owed to outliers, and that no model would remove
    n_rounds: int
    importances: Array  # by feature: the gain of its splits
    evidence: Array  # by feature: the gain beyond what the best of so many splits has by chance

    @property
    def unexplained(self) -> float:
        """The share of the first round's loss that is left."""
        left, first = self.loss - self.wild_loss, self.first_loss - self.wild_loss
        return min(left / first, 1.0) if first > 0 and left >= 0 else 1.0

    @property
    def reach(self) -> float:
        """Rounds times rate: about the same at any small rate."""
        return self.n_rounds * RATE


def short_run(problem: Problem, settings: Settings, n_rounds: int = MOST_ROUNDS) -> RunSpec:
    pace: dict[str, Any] = {"learning_rate": RATE, "n_iter_no_change": _PATIENCE, "tol": 0.0}
    problem = replace(problem, scorer=None, metrics=None)
    return RunSpec(problem, replace(settings, n_estimators=n_rounds, **pace))


def try_out(specs: Sequence[RunSpec], request: Request) -> list[Trial]:
    """Make these short runs, side by side if the back end can."""
    team = request.team
    at_once = len(specs) if request.backend.runs_side_by_side else 1

    def try_one(spec: RunSpec) -> Trial:
        problem, settings = spec
        with Team(max(team.size // at_once, 1)) as own:
            run = Run(problem.for_run(settings, own), settings, own)
            dispersions = [run.dispersion()]

            def follow(_: RoundState) -> bool:
                dispersions.append(run.dispersion())
                return team.closing

            result = boost(run, [follow], request.deadline)
            forest = result.model
            assert isinstance(forest, Forest)
            wild_loss = _wild_loss(run, forest.n_rounds)
        losses = np.r_[result.history["validation_loss"][: forest.n_rounds], np.nan]
        if settings.objective.is_likelihood and (rows := problem.validation):
            losses = array_exp(losses * likelihood_factor(settings.objective, rows))
        return Trial(
            float(losses[max(len(losses) - 2, 0)]),
            float(losses[0]),
            wild_loss,
            forest.n_rounds,
            forest.importances(len(problem.features.sources)),
            _evidence(forest, np.array(dispersions), problem),
        )

    return team.map(try_one, specs) if request.backend.runs_side_by_side else [*map(try_one, specs)]


def likelihood_factor(objective: Objective, data: Dataset) -> float:
    """exp(factor · loss) is like a variance, as it is for normal errors: its ratios tell."""
    return 2 / objective.share_with_loss(data)


def _wild_loss(run: Run, n_rounds: int) -> float:
    """The validation loss of the rows whose errors are still wild after these rounds."""
    if not run.settings.objective.linear_tails or not (held_out := run.held_out(n_rounds)):
        return 0.0
    ((rows, scores),) = held_out
    y = rows.target.values[:, None]
    is_wild = np.abs(y - scores) > wild_distance(run.problem.training)
    return run.judge(np.where(is_wild, scores, y)).validation_loss or 0.0


def _evidence(forest: Forest, dispersions: Array, problem: Problem) -> Array:
    """By chance, a gain is the dispersion times a χ² with a degree of freedom for each score."""
    surprise = math.log(_SPLITS_TRIED_PER_FEATURE * max(len(problem.offered), 1))
    freedom = forest.width
    bound = freedom + math.sqrt(2 * (freedom - 1) * surprise) + 2 * surprise
    rounds = np.repeat(np.arange(forest.n_trees) // forest.trees_per_round, np.diff(forest.starts))
    beyond = np.maximum(forest.gains - bound * dispersions[rounds], 0)
    return np.bincount(forest.splits["feature"], beyond, len(problem.features.sources))


def strongest(gains: Array, count: int) -> Array:
    """The positions of up to `count` of the largest positive gains, ascending."""
    return np.sort(np.argsort(-gains, kind="stable")[: min(count, int(np.count_nonzero(gains)))])
