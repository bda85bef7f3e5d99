"""One run of boosting, from data and settings to a model."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from stagewise.backends.cpu.rows import CpuRows
from stagewise.backends.interface import Rows
from stagewise.boosting.adaboost import AdaBoost, TreeLearner
from stagewise.boosting.foreign import ForeignLearner
from stagewise.boosting.gradient import GradientBoosting
from stagewise.boosting.problem import Problem
from stagewise.boosting.run import Result, RoundState, Run, Stop, history_arrays
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning
from stagewise.data.dataset import Dataset
from stagewise.model.committee import Committee
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.objectives.classification import Exponential
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

_MOST_SCORED_ROWS, _MOST_SHOWN_ROWS = 2_000_000, 100_000  # of validation rows on a cluster


class Method(Protocol):
    def best_constant(self) -> Array:
        """The scores that minimise the training loss. It may leave the rows' scores changed."""

    def refresh(self) -> None:
        """Take in scores that were set from outside."""

    def add_round(self, run: Run) -> Stop | None:
        """Fit one round, and append it to `run` and to every score unless it is of no use."""

    def dispersion(self) -> float:
        """The mean gain, for one score, of a split made at random; 0 if that is not known."""

    def losses(self) -> tuple[float, float | None]:
        """The training and the validation loss, as of the last stage."""


class Training:
    """A `Stepper` for one plain run, from the start or from where `earlier` ended."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        team: Team,
        earlier: Result | None = None,
    ) -> None:
        """The problem has just this run's bins: it is from `binned` or `for_run`."""
        self.settings, self._problem, self.history = settings, problem, list[RoundState]()
        rows = []
        for data in filter(None, (problem.training, problem.validation)):
            assert data.bins is not None
            rows.append(CpuRows(data, data.bins.read(team), settings.n_scores, team))
        self._validation = rows[1] if problem.validation else None
        self._score, self._shown = _scoring(problem), problem.validation
        if self._shown and not self._shown.table.in_memory:
            self._shown = self._shown.sample(_MOST_SHOWN_ROWS) if problem.reports else None
        self._method = self._choose_method(rows[0], problem.binning)
        if earlier and earlier.model.n_rounds:
            self.run, predictor = Run.resume(earlier), predictor_for(earlier.model)
            for each in rows:
                _replay(predictor, self.run.baseline, each)
            self._method.refresh()
            self.history = self._comparable(earlier.states())
        else:
            zero = settings.init == "zero"
            self.run = Run(np.zeros(settings.n_scores) if zero else self._method.best_constant())
            for each in rows:
                each.write_scores(each.data.with_offset(self.run.baseline))
            self._method.refresh()

    @property
    def train_loss(self) -> float:
        return self._method.losses()[0]

    def dispersion(self) -> float:
        return self._method.dispersion()

    def step(self) -> Stop | None:
        stop = self._method.add_round(self.run)
        if stop != Stop.NO_EDGE:
            self.history.append(self._observe())
        return stop

    def result(self, n_rounds: int, stop: Stop) -> Result:
        settings, problem, run = self.settings, self._problem, self.run
        baseline = run.baseline
        if not n_rounds and isinstance(objective := settings.objective, Exponential):  # it gave up
            baseline = objective.prior(problem.training, problem.training.weights)
        model: Forest | Committee
        if settings.estimator is None:
            model = Forest.of(baseline, settings.width, run.stages[:n_rounds])
        else:
            members = [member for (member,) in run.stages[:n_rounds]]
            model = Committee(baseline, members, problem.classes, problem.offered)
        records = {
            name: np.array(values[:n_rounds], float)
            for name, values in run.records.items()
            if len(values) == len(run.stages)
        }
        return Result(settings, model, history_arrays(self.history), records, stop)

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        if (data := self._shown) is None or not n_rounds:
            return []
        model = self.result(n_rounds, Stop.CHECKPOINT).model
        scores = predictor_for(model).predict(data.table.gathered(), None)
        return [(data, scores if data.offset is None else scores + data.offset)]

    def validation_scores(self) -> Array:
        assert self._validation is not None
        return self._validation.read_scores().copy()

    def judge(self, scores: Array) -> RoundState:
        """The state that other scores for the validation rows would give."""
        assert self._validation is not None
        own = self.validation_scores()
        self._validation.write_scores(scores)
        state = self._observe()
        self._validation.write_scores(own)
        return state

    def _observe(self) -> RoundState:
        n_rounds = len(self.run.stages)
        train_loss, loss = self._method.losses()
        if self._validation is None or loss is None:
            return RoundState(n_rounds, train_loss, None, None)
        score = self._score(self._validation.read_scores()) if self._score else -loss
        return RoundState(n_rounds, train_loss, loss, score)

    def _comparable(self, history: list[RoundState]) -> list[RoundState]:
        """Earlier scores compete for the best round only if they were taken on the same rows."""
        now = self._observe()
        if now.validation_score == history[-1].validation_score:
            return history
        return [*(replace(state, validation_score=None) for state in history[:-1]), now]

    def _choose_method(self, training: Rows, binning: Binning) -> Method:
        settings, validation, problem = self.settings, self._validation, self._problem
        constraints = settings.constraints(problem.features, problem.offered)
        if not settings.objective.reweighs:
            return GradientBoosting(training, validation, binning, constraints, settings)
        if settings.estimator is None:
            trees = TreeLearner(training, validation, binning, constraints, settings)
            return AdaBoost(trees, training, validation, settings)
        if not training.data.table.in_memory:
            raise ValueError("estimator= needs every row in one process, and so takes no cluster.")
        learner = ForeignLearner(training, validation, problem.classes, problem.offered, settings)
        return AdaBoost(learner, training, validation, settings)


def _scoring(problem: Problem) -> Callable[[Array], float] | None:
    """The user's scorer, as a function of this process's validation scores."""
    data, scorer = problem.validation, problem.scorer
    if data is None or scorer is None:
        return None
    if data.total_rows > _MOST_SCORED_ROWS and not data.network.is_local:
        raise ValueError(
            f"On a cluster, scoring takes at most {_MOST_SCORED_ROWS:,} validation rows, not "
            f"{data.total_rows:,}. Lower validation_fraction, or use scoring='loss'."
        )
    target, weights = map(data.global_rows.collect, (data.target, data.weights))
    return lambda scores: data.network.broadcast(
        partial(scorer, target, weights, data.global_rows.collect(scores))
    )


def _replay(predictor: Predictor | Committee, baseline: Array, rows: Rows) -> None:
    """Set the scores with every addition in the order of training, where an offset comes first."""
    offset, n_jobs = rows.data.offset, rows.team.size
    scores = np.empty((rows.data.n_rows, len(baseline)))
    for own, piece in rows.data.table.pieces():
        if offset is None or isinstance(predictor, Committee):
            scores[own] = predictor.predict(piece, n_jobs)
        else:
            stages = predictor.staged_scores(piece, n_jobs, baseline + offset[own])
            scores[own] = deque(stages, maxlen=1)[0]
    rows.write_scores(scores)


def predictor_for(model: Forest | Committee) -> Predictor | Committee:
    return Predictor(model) if isinstance(model, Forest) else model
