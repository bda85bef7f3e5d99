"""What rows that the trees never saw tell about a finished model's errors."""

from dataclasses import replace

import numpy as np

from stagewise.backends.cpu.backend import CpuBackend
from stagewise.boosting.averaging import AveragedRuns
from stagewise.boosting.loop import Booster, boost
from stagewise.boosting.pooling import pooled
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import Calibration, Result
from stagewise.boosting.run import Run
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.features import Features
from stagewise.data.holdout import places_in_order, random_places
from stagewise.data.table import DenseTable
from stagewise.data.targets import Numbers
from stagewise.defaults.request import Request
from stagewise.model.forest import Forest
from stagewise.model.intervals import Intervals, spread_inputs
from stagewise.objectives.metrics import weighted_quantile
from stagewise.objectives.regression import Regression
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp
from stagewise.runtime.team import Team

_MOST_ROWS, _MOST_FEATURES, _MOST_RANKS = 10_000, 64, 1999
_FEWEST_ROWS = 60  # with fewer, every row's interval is as wide
_FEWEST_PAIRS, _MOST_OWN_SHARE = 30, 0.5
_LEAST_SIZE, _GREATEST_SIZE = 1e-3, 30  # of an error, over their mean
_SPREAD = Settings(
    loss="gamma",
    n_classes=0,
    n_estimators=100,
    learning_rate=0.25,
    init="prior",
    criterion="newton",
    max_depth=3,
    max_leaf_nodes=None,
    min_samples_leaf=1,
    min_child_weight=20.0,
    l2_regularization=10.0,
    max_delta_step=3.0,
    subsample=1.0,
    max_features=1.0,
    max_bins=255,
    cuts="random",
    n_iter_no_change=10,
    tol=1e-3,
    random_state=0,
    validation_fraction=0.5,
)


def bind_calibration(booster: Booster, request: Request) -> Calibration:
    """It moves a default regressor's baseline as its loss asks, and gives it intervals."""
    objective, data = booster.settings.objective, request.data
    assert isinstance(objective, Regression)
    limits = np.where(objective.possible_signs(data), [[-np.inf], [np.inf]], 0.0)

    def calibrate(result: Result) -> Result:
        forest = result.model
        assert isinstance(forest, Forest)
        if not (parts := booster.held_out(forest.n_rounds)):
            return result
        features = _telling_features(booster.problem, forest, request)
        rows, scores = pooled(parts, _MOST_ROWS, features)
        y, (once, twice) = rows.target.values, _sightings(rows)
        shrink = _shrinkage(objective.errors(y, scores), twice, result.n_runs)
        shift = objective.calibration(y, scores, rows.weights, shrink)

        errors = rows.target.by_score.T - objective.centres(scores + shift)
        shrink = _shrinkage(errors, twice, result.n_runs)
        inputs = spread_inputs(
            rows.table.gathered(), np.arange(len(features)), scores + shift, slice(None)
        )
        telling = once[~np.isnan(errors[once]).all(axis=1)]
        rows, errors = replace(rows, table=DenseTable((inputs,))).take(telling), errors[telling]
        spread, sizes = _fit_spread(rows, errors, booster.problem, request)
        ranked = _ranked(errors / sizes[:, None], rows)
        middles = ranked[len(ranked) // 2 :][:1]
        intervals = Intervals(features, spread, middles + shrink * (ranked - middles), limits)
        model = replace(forest, baseline=forest.baseline + shift)
        return replace(result, model=model, intervals=intervals)

    return calibrate


def _telling_features(problem: Problem, forest: Forest, request: Request) -> Array:
    """Those that the trees used most. A column may also affect nothing but the noise."""
    offered = problem.offered
    if request.in_order and not request.validation:  # the held-out rows learnt their own features
        offered = offered[offered < problem.features.n_columns]
    gains = forest.importances(len(problem.features.sources))[offered]
    return np.sort(offered[np.argsort(-gains, kind="stable")[:_MOST_FEATURES]])


def _sightings(rows: Dataset) -> tuple[Array, Array]:
    """The first place of each distinct row; and (2, rows), both places of those held out twice."""
    numbers = np.arange(rows.n_rows) if rows.numbers is None else rows.numbers
    order = np.argsort(numbers, kind="stable")
    again = np.flatnonzero(np.diff(numbers[order]) == 0)
    return np.sort(np.delete(order, again + 1)), order[[again, again + 1]]


def _shrinkage(errors: Array, twice: Array, n_runs: int) -> Array:
    """By column: how much the mean of the runs errs, over how much one run does.

    A row's error is one run's, and averaging removes part of it. If a share v of its variance is
    the run's own, the mean of n runs keeps 1 - v·(1 - 1/n). Rows that two runs held out tell v.
    """
    factors = np.ones(errors.shape[1])
    for at, column in enumerate(errors.T):
        both = column[twice[:, ~np.isnan(column[twice[0]])]]
        if both.shape[1] >= _FEWEST_PAIRS and np.ptp(both):
            both -= np.median(both)
            own_share = 2 * (1 - np.square(np.abs(both.mean(axis=0)).mean() / np.abs(both).mean()))
            factors[at] = np.sqrt(1 - min(own_share, _MOST_OWN_SHARE) * (1 - 1 / n_runs))
    return factors


def _fit_spread(
    rows: Dataset, errors: Array, like: Problem, request: Request
) -> tuple[Forest, Array]:
    """A model of the size of a row's errors; and (rows), each one's size from the other half."""
    usual = rows.target_means(np.abs(errors))
    sizes = np.nansum(np.abs(errors) / np.where(usual > 0, usual, 1), axis=1)
    sizes /= np.count_nonzero(~np.isnan(errors), axis=1)
    # Neighbours in time, and the rows of a group, err alike. The user's own rows may be either.
    in_order = rows.groups is None and (request.in_order or request.validation is not None)
    in_first = (places_in_order(rows) if in_order else random_places(rows, 0)) < 0.5
    halves, team = (np.flatnonzero(in_first), np.flatnonzero(~in_first)), request.team
    if rows.n_distinct < _FEWEST_ROWS or not all(map(len, halves)):
        return Forest.of(np.zeros(1), 1, []), np.ones(rows.n_rows)
    data = replace(rows, target=Numbers(sizes.clip(_LEAST_SIZE, _GREATEST_SIZE)))
    features = Features(data.table.n_features)
    whole = Problem(data, None, like.schema, features, features.usable, CpuBackend())
    whole, runs = whole.binned(_SPREAD, team), []
    for fold in range(2):
        training, validation = map(whole.training.take, (halves[1 - fold], halves[fold]))
        problem = replace(whole, training=training, validation=validation).for_run(_SPREAD, team)
        runs.append(Run(problem, replace(_SPREAD, random_state=fold), Team(1)))
    booster = AveragedRuns(runs, 2, features, team, None, same_rows=False)
    forest = boost(booster).model
    assert isinstance(forest, Forest)
    for own, (_, logs) in zip(halves, booster.held_out(forest.n_rounds), strict=True):
        sizes[own] = array_exp(logs[:, 0])
    return forest, sizes


def _ranked(errors: Array, rows: Dataset) -> Array:
    """(ranks, targets): each target's errors in order; or, of many or uneven rows, quantiles."""
    known = ~np.isnan(errors)
    evidence = np.ones(rows.n_rows) if rows.evidence is None else rows.evidence
    n_ranks = min(round((evidence @ known).min()), _MOST_RANKS)
    ranked = np.empty((n_ranks, errors.shape[1]))
    if not n_ranks:
        return ranked
    shares = np.arange(1, n_ranks + 1) / (n_ranks + 1)
    for column, own, out in zip(errors.T, known.T, ranked.T, strict=True):
        weights = None if rows.weights is None else rows.weights[own]
        out[:] = weighted_quantile(column[own], shares, weights)
    return ranked
