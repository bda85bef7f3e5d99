"""One run of boosting: a sequence of rounds on one set of rows."""

from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np

from stagewise.backends.interface import Rows
from stagewise.boosting.methods import choose_method
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import (
    Result,
    Rounds,
    RoundState,
    Stop,
    history_arrays,
    predictor_for,
)
from stagewise.boosting.settings import Settings
from stagewise.boosting.validation import bind_metrics, bind_scorer, rows_to_show
from stagewise.data.dataset import Dataset
from stagewise.model.forest import FINEST_STEP, Forest
from stagewise.model.predictor import Predictor
from stagewise.model.weak_classifiers import ClassifierEnsemble
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


class Run:
    """A `Booster`, from the start or from where `earlier` ended.

    The problem has just this run's bins: it is from `Problem.binned` or `Problem.for_run`.
    """

    def __init__(
        self, problem: Problem, settings: Settings, team: Team, earlier: Result | None = None
    ) -> None:
        self.problem, self.settings, self.history = problem, settings, list[RoundState]()
        load = partial(problem.backend.load, n_scores=settings.n_scores, team=team)
        training = load(problem.training)
        self._validation = load(problem.validation) if problem.validation else None
        self._score, self._shown = bind_scorer(problem), rows_to_show(problem)
        self._training_metrics = bind_metrics(problem.metrics, training, "train")
        self._validation_metrics = bind_metrics(problem.metrics, self._validation, "validation")
        self._method = choose_method(training, self._validation, problem, settings)
        all_rows = [training, self._validation] if self._validation else [training]
        if earlier and earlier.model.n_rounds:
            self._resume(earlier, all_rows)
        else:
            self._start(all_rows)

    def step(self) -> Stop | None:
        stop = self._method.add_round(self.rounds)
        if stop != Stop.NO_EDGE:
            self.history.append(self._observe())
        return stop

    @property
    def train_loss(self) -> float:
        return self._method.losses()[0]

    def dispersion(self) -> float:
        return self._method.dispersion()

    def result(self, n_rounds: int, stop: Stop) -> Result:
        settings, data, rounds = self.settings, self.problem.training, self.rounds
        baseline = rounds.baseline if n_rounds else self._method.without_rounds(rounds.baseline)
        stages = rounds.stages[:n_rounds]
        model: Forest | ClassifierEnsemble
        if settings.estimator is None:
            model = Forest.of(baseline, settings.width, stages)
        else:
            weak = [only for (only,) in stages]
            model = ClassifierEnsemble(baseline, weak, data.target.classes, self.problem.offered)
        records = {
            name: np.array(values[:n_rounds], float)
            for name, values in rounds.records.items()
            if len(values) == len(rounds.stages)
        }
        return Result(settings, model, history_arrays(self.history), records, stop)

    def held_out(self, n_rounds: int) -> list[tuple[Dataset, Array]]:
        if (data := self._shown) is None or not n_rounds:
            return []
        predictor = predictor_for(self.result(n_rounds, Stop.CHECKPOINT).model)
        return [(data, data.with_offset(predictor.predict(data.table.gathered(), None)))]

    def validation_scores(self) -> Array:
        assert self._validation is not None
        return self._validation.read_scores().copy()

    def judge(self, scores: Array) -> RoundState:
        """The validation figures that other scores for the validation rows would give."""
        assert self._validation is not None
        own = self.validation_scores()
        self._validation.write_scores(scores)
        state = self._validate()
        self._validation.write_scores(own)
        return state

    def _start(self, all_rows: list[Rows]) -> None:
        zero = self.settings.init == "zero"
        baseline = np.zeros(self.settings.n_scores) if zero else self._method.best_constant()
        if self.problem.old_trees:
            baseline = self.problem.old_trees.baseline(baseline)
        if self.settings.has_byte_leaves:  # so that every sum of leaves is exact
            baseline = np.rint(baseline / FINEST_STEP) * FINEST_STEP
        for rows in all_rows:
            rows.write_scores(rows.data.with_offset(baseline))
        self.rounds = Rounds(baseline)
        self._method.refresh()

    def _resume(self, earlier: Result, all_rows: list[Rows]) -> None:
        predictor = predictor_for(earlier.model)
        for rows in all_rows:
            rows.write_scores(_replay(predictor, earlier.model.baseline, rows.data, rows.team.size))
        self.rounds, self.history = Rounds.of(earlier), earlier.states()
        self._method.refresh()
        # Earlier scores compete for the best round only if they were taken on the same rows.
        if (now := self._observe()).validation_score != self.history[-1].validation_score:
            self.history = [*(replace(at, validation_score=None) for at in self.history[:-1]), now]

    def _observe(self) -> RoundState:
        metrics, state = self._training_metrics(), self._validate()
        return replace(state, metrics=metrics | state.metrics) if metrics else state

    def _validate(self) -> RoundState:
        n_rounds = len(self.rounds.stages)
        train_loss, loss = self._method.losses()
        if self._validation is None or loss is None:
            return RoundState(n_rounds, train_loss, None, None)
        score = self._score(self._validation.read_scores()) if self._score else -loss
        return RoundState(n_rounds, train_loss, loss, score, self._validation_metrics())


def _replay(
    predictor: Predictor | ClassifierEnsemble, baseline: Array, data: Dataset, n_jobs: int
) -> Array:
    """The rows' scores, with every addition in the order of training: any offset comes first."""
    scores = np.empty((data.n_rows, len(baseline)))
    for own, piece in data.table.pieces():
        if data.offset is None or isinstance(predictor, ClassifierEnsemble):
            scores[own] = predictor.predict(piece, n_jobs)
        else:
            stages = predictor.staged_scores(piece, n_jobs, baseline + data.offset[own])
            scores[own] = deque(stages, maxlen=1)[0]
    return scores
