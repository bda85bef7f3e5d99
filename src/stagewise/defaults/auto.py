"""The default model: a few trials, and then the mean of several runs.

Trials ask three questions. Do random thresholds beat the best ones, as they do where the truth is
smooth? Do pairs of features help? Should trees be deeper, or shallower? Each answer is a share
of the members, so that a close call is hedged instead of guessed.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Problem
from stagewise.data.holdout import TooFewRows, hold_out
from stagewise.defaults.members import Recruit, average
from stagewise.defaults.pairs import choose_pairs, with_pairs
from stagewise.defaults.plain import plan_plain, usual_choices
from stagewise.defaults.request import Plan, Request
from stagewise.defaults.trials import Trial, thinned, try_out
from stagewise.runtime.arrays import Array

KN = dict(M=4, rate=0.02, tau=0.5, NP=32, bins=48, mf=2.0, l2=1.0, deep=10, sub=0.7, tol=5e-4, big=255, frac=1/8, pat=3, shallow=4)
_TRIAL_FRACTION, _TRIAL_ROWS = 0.2, 50_000
_MOST_VALIDATION_ROWS = 50_000
_MOST_ROUNDS = 3000
LOG = []


class _Findings(NamedTuple):
    """What share of the members gets each trait."""

    random_cuts: float
    with_pairs: float
    other_depth: float
    pairs: Array
    depth_changes: dict[str, Any]
    best: Trial


def plan_auto(request: Request) -> Plan:
    if request.data.total_count < FEWEST_ROWS or request.given["n_iter_no_change"] is None:
        return _plan_without_trials(request)
    choices = _first_choices(request)
    settings = request.settings(**choices)
    schema, whole = request.problem(request.data, request.validation, settings)
    try:
        trial_problem = _validated(request, whole, settings, _TRIAL_FRACTION)
    except TooFewRows:
        return _plan_without_trials(request)
    findings = _investigate(request, trial_problem, choices)
    choices |= _pace(request, findings.best)
    whole = with_pairs(whole, findings.pairs, request.team)
    recruits = _recruit(request, whole, choices, findings)
    if request.earlier and not whole.features.same_as(request.earlier.features):
        raise ValueError("warm_start needs a number for n_estimators, unless the data are the same.")
    return Plan(schema, whole.features, average(request, recruits, recruits[0].settings))


FEWEST_ROWS = 100


def _plan_without_trials(request: Request) -> Plan:
    n_rounds = round(min(max(20 * math.sqrt(request.data.total_count), 200), 1000))
    return plan_plain(request, n_estimators=n_rounds, learning_rate=0.05, cuts="centred")


def _first_choices(request: Request) -> dict[str, Any]:
    data, n_lanes = request.data, max(len(request.classes) - 1, 1)
    n_features = data.table.n_features
    most_bins = 255 if n_features * n_lanes < 1000 else 32
    return usual_choices(request) | {
        "cuts": "centred",
        "subsample": KN["sub"],
        "l2_regularization": KN["l2"],
        "max_features": min(KN["mf"] / math.sqrt(n_features), 0.7),
        "max_bins": int(min(max(data.total_count / KN["bins"], 32), most_bins)),
    }


def _validated(request: Request, whole: Problem, settings: Settings, fraction: float, fold: int = 0) -> Problem:
    """`whole` with validation rows. Under the user's own split, they teach no feature either."""
    if whole.validation:
        return whole
    rows = hold_out(whole.training, request.validation_split, fraction, settings.random_state, fold)
    if request.in_order:
        return request.problem(*map(request.data.take, rows), settings)[1]
    training, validation = map(whole.training.take, rows)
    return replace(whole, training=training, validation=validation)


def _investigate(request: Request, problem: Problem, choices: dict[str, Any]) -> _Findings:
    assert problem.validation is not None
    validation = thinned(problem.validation, _TRIAL_ROWS // 2)
    problem = replace(problem, training=thinned(problem.training, _TRIAL_ROWS), validation=validation)

    def trials(*entries: tuple[Problem, dict[str, Any]]) -> list[Trial]:
        full = [(own, request.settings(**choices | changes)) for own, changes in entries]
        return try_out(full, request.team, request.deadline)

    def share(challenger: Trial, holder: Trial) -> float:
        """From 0 to 1 as the challenger's lead grows beyond what chance would give."""
        if not 0 < min(challenger.loss, holder.loss) < math.inf:
            return 0.0
        telling_rows = validation.total_count * min(holder.loss / holder.first_loss, 1)
        lead = math.log(holder.loss / challenger.loss) * math.sqrt(telling_rows) / KN["tau"]
        return (1 + math.tanh(lead / 2)) / 2

    centred, random = trials((problem, {}), (problem, {"cuts": "random"}))
    holder, cuts = (random, "random") if random.loss < centred.loss else (centred, "centred")
    pairs = choose_pairs(request, problem, request.settings(**choices), holder.importances, KN["NP"])
    deeper = holder.n_rounds > 30
    depth = {"max_depth": KN["deep"] if deeper else KN["shallow"]} if choices["max_depth"] else {}
    if deeper and choices["max_bins"] == 255:
        depth["max_bins"] = KN["big"]
    entries = [(problem, {"cuts": cuts} | depth)]
    if len(pairs):
        entries.append((with_pairs(problem, pairs, request.team), {"cuts": cuts}))
    other, *paired = trials(*entries)
    with_them = share(paired[0], holder) if paired else 0.0
    best = min(holder, other, *paired, key=lambda trial: trial.loss)
    LOG.append((share(random, centred), with_them, share(other, holder), deeper, best.n_rounds))
    return _Findings(share(random, centred), with_them, share(other, holder), pairs[: len(pairs) * (with_them > 1 / 8)], depth, best)


def _pace(request: Request, best: Trial) -> dict[str, Any]:
    """A rate that grows with the distance to go, so that the rounds grow only as its root."""
    reach = best.reach * math.sqrt(max(request.data.n_rows / _TRIAL_ROWS, 1))
    rate = request.settings(**usual_choices(request) | {"learning_rate": min(max(KN["rate"] * math.sqrt(reach), 0.02), 0.2)}).learning_rate
    return {
        "learning_rate": rate,
        "n_estimators": max(_MOST_ROUNDS, round(3 * reach / rate)),
        "n_iter_no_change": max(round(KN["pat"] / rate), 20),
        "tol": KN["tol"] * best.loss if request.make_scorer(request.settings(**usual_choices(request))) is None and best.loss > 0 else 0.0,
    }


def _recruit(request: Request, whole: Problem, choices: dict[str, Any], findings: _Findings) -> list[Recruit]:
    n_rows = request.data.n_rows
    fraction = request.validation_fraction or min(KN["frac"], _MOST_VALIDATION_ROWS / n_rows)
    count = 1 if request.validation else KN["M"]
    while count > 1 and count * fraction > 1 and not request.in_order:
        count //= 2
    without_pairs = replace(whole.features, recipes=whole.features.recipes[: len(whole.features.recipes) - len(findings.pairs)])

    def traits(number: int) -> tuple[Settings, bool]:
        # Each trait ranks the members in another order, so that traits mix.
        places = [((number * step + shift) % count + 0.5) / count for step, shift in ((1, 0), (5, 2), (3, 1))]
        changes = {"cuts": "random"} if places[0] < findings.random_cuts else {}
        changes |= findings.depth_changes if places[1] < findings.other_depth else {}
        return request.settings(**choices | changes), places[2] < findings.with_pairs

    recruits = []
    for number in range(count):
        settings, paired = traits(number)
        problem = whole if paired else replace(whole, features=without_pairs)
        if not request.in_order:
            problem = _validated(request, problem, settings, fraction, number)
        recruits.append(Recruit(problem, settings))
    if request.in_order and not request.validation:
        settings, paired = traits(count // 2)
        probe = _validated(request, whole, settings, fraction)
        recruits.append(Recruit(with_pairs(probe, findings.pairs, request.team) if paired else probe, settings, False))
    return recruits
