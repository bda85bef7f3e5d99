"""The default model: a few trials, and then the mean of several runs."""

import time
from dataclasses import replace

from stagewise.boosting.loop import Booster, boost
from stagewise.boosting.problem import RunSpec
from stagewise.boosting.results import RoundState
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import TooFewRows
from stagewise.defaults.outliers import with_small_leaves, without_outliers
from stagewise.defaults.plain import start_plain
from stagewise.defaults.planning import Plan
from stagewise.defaults.request import Request
from stagewise.defaults.runs import average
from stagewise.defaults.sizes import (
    first_choices,
    with_settled,
)
from stagewise.runtime.arrays import Array

FEWEST_ROWS = 16  # with fewer, nothing is sampled or held out
_ROUNDS_UNTRIED, _ROUNDS_FOR_A_LONE_ROW, _RATE_UNTRIED = 200, 20, 0.05


def start_default(request: Request) -> Booster:
    data, stops = request.data, request.given["n_iter_no_change"] is not None
    if data.n_distinct < FEWEST_ROWS:
        reports = request.reports and request.validation is not None
        return _start_untried(replace(request, reports=reports), _ROUNDS_UNTRIED)
    if (
        round(request.objective.count_outcomes(data)) < 2 and not request.validation
    ):  # it cannot be held out
        return _start_untried(_never_stopping(request), _ROUNDS_FOR_A_LONE_ROW)
    try:
        request = without_outliers(request, request.settings(**first_choices(request)))
        request = with_small_leaves(request, request.settings(**first_choices(request)))
        return (_start_runs if stops else _start_final_fit)(with_settled(request))
    except TooFewRows:
        if request.in_order:
            raise
        return _start_untried(_never_stopping(request), _ROUNDS_UNTRIED)


def _never_stopping(request: Request) -> Request:
    return replace(request, given=request.given | {"n_iter_no_change": None}, reports=False)


def _start_untried(request: Request, n_rounds: int) -> Booster:
    l2 = first_choices(request)["l2_regularization"]
    return start_plain(
        request,
        n_estimators=n_rounds,
        learning_rate=_RATE_UNTRIED,
        cuts="centred",
        l2_regularization=l2,
    )


def _start_runs(request: Request) -> Booster:
    """Start runs that stop early.

    Under the user's own split they train on every row, so as to include the latest, and one more
    run, on the split, tells them when to stop.
    """
    plan = Plan(request)
    specs = plan.on_all_rows() if request.validation or request.in_order else plan.holding_out()
    probe = plan.probe() if request.in_order and not request.validation else None
    features = plan.features
    del plan  # frees the shared bins before the runs lay out their own
    return average(request, features, specs, probe)


def _start_final_fit(request: Request) -> Booster:
    """A rehearsal with early stopping finds the rounds for runs that train on every row."""
    given = request.given | {"n_iter_no_change": "auto"}
    rehearsal = replace(request, given=given, validation=None, earlier=None)
    plan = Plan(rehearsal)
    n_rounds, rehearsed = _rehearse(rehearsal, plan)
    plan.validate_on(request.validation)
    final = [
        RunSpec(problem, replace(settings, n_estimators=n_rounds, n_iter_no_change=None))
        for problem, settings in plan.on_all_rows()
    ]
    features = plan.features
    del plan  # frees the shared bins before the runs lay out their own
    runs = average(request, features, final)
    if not request.validation:
        runs.rehearsed = rehearsed
    return runs


def _rehearse(request: Request, plan: Plan) -> tuple[int, list[tuple[Dataset, Array]]]:
    """The rounds that early stopping keeps; and held-out rows with their scores, if wanted."""
    specs = [plan.probe()] if request.in_order else plan.holding_out()
    specs = [RunSpec(replace(problem, metrics=None), settings) for problem, settings in specs]
    runs = average(request, plan.features, specs)
    halfway = (time.monotonic() + request.deadline) / 2

    def is_late(_: RoundState) -> bool:
        return request.data.network.broadcast(lambda: time.monotonic() > halfway)

    n_rounds = max(boost(runs, [is_late]).model.n_rounds, 1)
    return n_rounds, runs.held_out(n_rounds) if runs.problem.reports else []
