"""The default model: a few trials, and then the mean of several runs."""

import math
from dataclasses import replace
from typing import Any

from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Problem
from stagewise.data.holdout import TooFewRows, hold_out
from stagewise.defaults.findings import TRIAL_ROWS, Findings, investigate
from stagewise.defaults.members import Recruit, average
from stagewise.defaults.pairs import pair_quantiles, with_pairs
from stagewise.defaults.plain import plan_plain, usual_choices
from stagewise.defaults.request import Plan, Request
from stagewise.defaults.trials import Trial

FEWEST_ROWS = 100  # with fewer, nothing is sampled or held out
_TRIAL_FRACTION = 0.2
_RARE_CLASS_ROWS = 32  # with fewer, a small hold-out has too few of them to tell when to stop
# Averaging gains less as rows grow.
_MEMBERS_BY_ROWS = ((2500, 8), (200_000, 4), (800_000, 2), (math.inf, 1))


def plan_auto(request: Request) -> Plan:
    if request.data.total_rows < FEWEST_ROWS or request.given["n_iter_no_change"] is None:
        return _plan_without_trials(request)
    choices = _first_choices(request)
    settings = request.settings(**choices)
    schema, whole = request.problem(request.data, request.validation, settings)
    try:
        findings = investigate(
            request, _validated(request, whole, settings, _TRIAL_FRACTION), choices
        )
        choices |= _pace(request, findings.best, settings)
        paired = with_pairs(whole, findings.pairs, request.team)
        recruits = _recruit(request, paired, whole, choices, findings)
    except TooFewRows:
        if request.in_order:
            raise
        given = request.given | {"n_iter_no_change": None}
        return _plan_without_trials(replace(request, given=given, reports=False))
    features = pair_quantiles(paired.features, whole.training)
    return Plan(schema, features, average(request, features, recruits))


def _plan_without_trials(request: Request) -> Plan:
    n_rounds = round(min(max(20 * math.sqrt(request.data.total_count), 200), 1000))
    return plan_plain(request, n_estimators=n_rounds, learning_rate=0.05, cuts="centred")


def _first_choices(request: Request) -> dict[str, Any]:
    data, n_columns = request.data, request.data.table.n_features
    most_bins = 255 if n_columns * max(len(request.classes) - 1, 1) < 1000 else 32
    rare = data.has_classes and data.class_sums(None).min() < _RARE_CLASS_ROWS
    return usual_choices(request) | {
        "cuts": "centred",
        "subsample": 0.7,
        "max_features": min(3 / n_columns**0.65, 0.7) if n_columns > 2 else 1.0,
        "max_bins": int(min(max(data.total_count / 32, 32), most_bins)),
        "validation_fraction": min(12 / math.sqrt(data.total_rows), 1 / 8 if rare else 1 / 16),
    }


def _validated(
    request: Request, whole: Problem, settings: Settings, fraction: float, fold: int = 0
) -> Problem:
    """`whole` with validation rows. Under the user's own split, they teach no feature either."""
    if whole.validation:
        return whole
    rows = hold_out(whole.training, request.validation_split, fraction, settings.random_state, fold)
    if request.in_order:
        return request.problem(request.data.take(rows[0]), request.data.take(rows[1]), settings)[1]
    training, validation = map(whole.training.take, rows)
    return replace(whole, training=training, validation=validation)


def _pace(request: Request, best: Trial, settings: Settings) -> dict[str, Any]:
    """A rate that grows with the distance to go, so that the rounds grow only as its root."""
    n_rows = request.data.total_rows
    reach = best.reach * math.sqrt(max(n_rows / TRIAL_ROWS, 1))
    rate = min(max(0.027 * math.sqrt(reach), 0.02), 0.2)
    most_rounds = min(max(3000 * math.sqrt(100_000 / n_rows), 1000), 3000)
    if not request.is_free("learning_rate"):
        most_rounds, rate = (
            min(most_rounds * max(rate / settings.learning_rate, 1), 50_000),
            settings.learning_rate,
        )
    by_loss = request.make_scorer(settings) is None and best.loss > 0
    return {
        "learning_rate": rate,
        "n_estimators": round(most_rounds),
        "n_iter_no_change": max(round(3 / rate), 20),
        "tol": 0.0015 * best.loss if by_loss else 0.0,
    }


def _recruit(
    request: Request, paired: Problem, plain: Problem, choices: dict[str, Any], findings: Findings
) -> list[Recruit]:
    """Members hold out different rows. Under the user's own split they train on every row, so as
    to include the latest, and one more run on the split tells them when to stop."""
    fraction = request.settings(**choices).validation_fraction
    count = next(count for most, count in _MEMBERS_BY_ROWS if request.data.total_rows <= most)
    while count > 1 and (request.validation or (count * fraction > 1 and not request.in_order)):
        count //= 2
    recruits = []
    for number in range(count):
        changes, takes_pairs = findings.traits(number, count)
        settings, problem = request.settings(**choices | changes), paired if takes_pairs else plain
        recruits.append(
            Recruit(
                problem
                if request.in_order
                else _validated(request, problem, settings, fraction, number),
                settings,
            )
        )
    if request.in_order and not request.validation:
        changes, takes_pairs = findings.traits(0, 1)
        settings = request.settings(**choices | changes)
        probe = _validated(request, plain, settings, fraction)
        recruits.append(
            Recruit(
                with_pairs(probe, findings.pairs, request.team) if takes_pairs else probe,
                settings,
                in_model=False,
            )
        )
    return recruits
