"""From the trials' findings to the runs of a default model."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stagewise.boosting.problem import Problem, RunSpec
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.defaults.combinations import combinations_win, with_combinations
from stagewise.defaults.contest import Contest, Done, sampled
from stagewise.defaults.findings import Findings, investigate
from stagewise.defaults.many_levels import more_levels_win, with_more_levels
from stagewise.defaults.pairs import pair_quantiles
from stagewise.defaults.request import Request
from stagewise.defaults.series import look_ahead, with_own_date, without_seasons
from stagewise.defaults.shared_bins import finely_binned, phase_of_run
from stagewise.defaults.sizes import (
    affordable_rounds,
    count_runs,
    crowding,
    first_choices,
    sampling_of_long_table,
)
from stagewise.defaults.trials import TRIAL_ROWS, Trial, likelihood_factor
from stagewise.defaults.widening import with_recipes

_TRIAL_FRACTION = 0.2
_STRIDE = 0.75  # from one run's held-out rows to the next's, as a share of them
_SEPARABLE, _L2_WHEN_SEPARABLE = 0.003, 0.05
_QUIET = 0.1  # the share of the first loss that is left, if the target has little noise
_MANY_LEVELS = 16  # in a feature that is split into sets
_LEAST_PROGRESS = 1e-5  # as a share of the first loss
# Each proposes a request with other features, and says whether they won their trial.
_OTHER_ENCODINGS = ((with_more_levels, more_levels_win), (with_combinations, combinations_win))


class Plan:
    """What the trials found, and the table's bins, from which the runs are made."""

    def __init__(self, request: Request) -> None:
        choices = first_choices(request)
        self._first_settings = settings = request.settings(**choices)
        whole, tried = _prepared(request, settings)
        done: Done = {}
        outlook = look_ahead(whole, Contest(request, tried, choices, done))
        trend, rewinds, self._unseasonal = outlook
        if trend:
            request = request.starting_from(trend)
            whole, tried = _prepared(request, settings, like=whole)
        for propose, is_worth_it in _OTHER_ENCODINGS:
            if proposal := propose(request, whole):
                other, rival = _prepared(proposal, settings, like=whole)
                contest = Contest(request, tried, choices, done)
                if request.data.network.broadcast(partial(is_worth_it, contest, rival)):
                    request, whole, tried = proposal, other, rival
        self._request = request
        self._findings: Findings = investigate(Contest(request, tried, choices, done))
        self._choices = choices | _pace(request, self._findings.best, settings)
        self._choices["rounds_leaves"] = not request.objective.reweighs
        self._choices |= sampling_of_long_table(request)
        self._unpaired = whole.offered
        self._whole = with_recipes(request, whole, self._findings.pairs, settings)
        n_features = len(self._whole.features.sources)
        self._dates = n_features + np.arange(len(rewinds))
        self._paired = self._whole.offered
        self._whole = with_recipes(request, self._whole, rewinds, settings)
        self.features = pair_quantiles(self._whole.features, whole.training)

    def validate_on(self, rows: Dataset | None) -> None:
        """Give these validation rows to the runs that are made from now on."""
        if rows and self._request.trend:
            rows = rows.starting_from(self._request.trend)
        self._whole = self._request.validating(self._whole, rows)

    def on_all_rows(self) -> list[RunSpec]:
        count = count_runs(self._request)
        return self._with_own_bins([self._spec(number, count) for number in range(count)])

    def holding_out(self) -> list[RunSpec]:
        """Each run holds out other rows. A regressor's share a few: see `calibration.py`."""
        request, count = self._request, count_runs(self._request)
        fraction = request.settings(**self._choices).validation_fraction
        while count * fraction > 1 and not request.n_runs:
            count //= 2
        specs, stride = [], _STRIDE if request.objective.task == "regression" else 1
        n_folds = 1 + math.floor((1 / fraction - 1) / stride + 1e-9)
        for number in range(count):
            problem, settings = self._spec(number, count)
            own = _validated(request, problem, settings, fraction, number % n_folds * stride)
            specs.append(RunSpec(own, settings))
        return self._with_own_bins(specs)

    def probe(self) -> RunSpec:
        """A run on the user's own split."""
        request, first = self._request, self._first_settings
        problem, settings = self._spec(0, 1)
        split = _validated(request, problem, first, settings.validation_fraction)
        if np.setdiff1d(problem.offered, self._unpaired).size:
            split = with_recipes(request, split, self._findings.pairs, first)
        split = without_seasons(split, self._unseasonal)
        favoured = split.features.find_like(problem.features, settings.favoured)
        settings = replace(settings, favoured=favoured)
        return RunSpec(split.for_run(settings, request.team), settings)

    def _spec(self, number: int, count: int) -> RunSpec:
        changes, takes_pairs = self._findings.traits(number, count)
        settings = self._request.settings(**self._with_little_noise(self._choices | changes))
        problem = replace(self._whole, offered=self._paired if takes_pairs else self._unpaired)
        if self._request.in_order:  # the trials learnt their own features
            favoured = problem.features.find_like(self._findings.features, settings.favoured)
            settings = replace(settings, favoured=favoured)
        return with_own_date(
            without_seasons(problem, self._unseasonal), settings, self._dates, number
        )

    def _with_own_bins(self, specs: list[RunSpec]) -> list[RunSpec]:
        request, binned = self._request, []
        for number, (problem, settings) in enumerate(specs):
            phase = phase_of_run(request, number, len(specs))
            binned.append(RunSpec(problem.for_run(settings, request.team, phase), settings))
        return binned

    def _with_little_noise(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Drop the guards against noise that, where there is little, only do harm."""
        unexplained = self._findings.best.unexplained
        if self._request.data.has_classes:
            slowed = unexplained < _SEPARABLE
            l2 = choices["l2_regularization"] * (_L2_WHEN_SEPARABLE if slowed else 1)
            return choices | {"l2_regularization": l2}
        # A level that a node's sample misses may be sent to the wrong side.
        n_levels = map(self.features.n_codes, np.flatnonzero(self.features.by_levels).tolist())
        exact = unexplained < _QUIET and max(n_levels, default=0) > _MANY_LEVELS
        return choices | ({"subsample": 1.0, "samples_by_gradient": False} if exact else {})


def _prepared(
    request: Request, settings: Settings, like: Problem | None = None
) -> tuple[Problem, Problem]:
    """The whole problem, binned; and a sample of it for trials, with validation rows."""
    whole = request.problem(request.data, request.validation, settings)
    whole = finely_binned(request, whole, settings, like)
    return whole, sampled(_validated(request, whole, settings, _TRIAL_FRACTION))


def _validated(
    request: Request, whole: Problem, settings: Settings, fraction: float, fold: float = 0
) -> Problem:
    """`whole` with validation rows. Under the user's own split, they teach no feature or edge."""
    if whole.validation:
        return whole
    rows = hold_out(whole.training, request.validation_split, fraction, settings.random_state, fold)
    if request.in_order:
        split = request.problem(request.data.take(rows[0]), request.data.take(rows[1]), settings)
        return finely_binned(request, split, settings)
    training, validation = map(whole.training.take, rows)
    numbers = whole.training.global_rows.numbers()[rows[1]]
    return replace(whole, training=training, validation=replace(validation, numbers=numbers))


def _pace(request: Request, best: Trial, settings: Settings) -> dict[str, Any]:
    """A rate that grows with the distance to go, so that the rounds grow only as its root."""
    n_rows = request.data.n_distinct
    reach = best.reach * math.sqrt(max(n_rows / TRIAL_ROWS, 1))
    rate = min(max(0.027 * math.sqrt(reach), 0.02), 0.2)
    most_rounds = min(max(3000 * math.sqrt(100_000 / n_rows), 1000), 3000)
    if crowding(request) > 1:
        most_rounds = min(most_rounds, affordable_rounds(request))
        rate = min(max(rate * math.sqrt(crowding(request)), 2 * reach / most_rounds), 0.5)
    if not request.is_free("learning_rate"):
        most_rounds, rate = (
            min(most_rounds * max(rate / settings.learning_rate, 1), 50_000),
            settings.learning_rate,
        )
    patience = max(round(max(2, settings.least_reach / 2) / rate), 20)
    tol = 0.0005 * (best.loss - best.wild_loss) * min(rate * patience, 3)
    if request.combinations:  # so many means of the target go on gaining a trace for long
        tol *= 3
    if request.objective.is_likelihood:
        tol /= best.loss * likelihood_factor(request.objective, request.data)
    if request.data.has_classes:
        tol = max(tol, _LEAST_PROGRESS * best.first_loss)
    return {
        "learning_rate": rate,
        "n_estimators": round(most_rounds),
        "n_iter_no_change": patience,
        "tol": tol if request.make_scorer(settings) is None and best.loss > best.wild_loss else 0.0,
    }
