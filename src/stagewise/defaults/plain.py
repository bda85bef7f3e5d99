"""One plain run: no trials, feature pairs or averaging."""

from typing import Any

import numpy as np

from stagewise.boosting.training import Training
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import hold_out
from stagewise.defaults.request import Plan, Request
from stagewise.runtime.elementary import scalar_exp, scalar_log

_HUBER_DEVIATIONS = 1.345 / 0.6745  # in median absolute deviations: 95% efficient on normal noise
_HUBER_ROWS = 50_000


def usual_choices(request: Request) -> dict[str, Any]:
    """What "auto" means when nothing is tried out."""
    given, loss = request.given, request.given["loss"]
    in_target_units = loss in ("squared_error", "absolute_error", "huber", "quantile")
    bounds_steps = given["n_classes"] or (isinstance(loss, str) and not in_target_units)
    return {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "max_depth": None if given["max_leaf_nodes"] else 6,
        "subsample": 1.0,
        "max_features": 1.0,
        "max_bins": 255,
        "multiclass": "shared",
        "l2_regularization": _one_rows_hessian(request),
        "min_child_weight": 0.0,
        "max_delta_step": 3.0 if bounds_steps else None,
        "huber_delta": _huber_delta(request) if loss == "huber" else None,
        "n_iter_no_change": 20,
        "tol": 0.0,
        "validation_fraction": 0.1,
    }


def plan_plain(request: Request, **changes: Any) -> Plan:
    earlier, choices = request.earlier, usual_choices(request) | changes
    if earlier:
        kept = vars(earlier.result.settings)
        choices |= {
            name: kept[name]
            for name in choices
            if name not in ("n_estimators", "n_iter_no_change", "tol")
        }
        if request.is_free("max_features") and request.is_free("max_bins"):
            choices |= {name: kept[name] for name in kept if name.startswith("favoured")}
    settings = request.settings(**choices)
    data, validation = request.data, request.validation
    if validation is None and (settings.n_iter_no_change or request.reports):
        fraction = settings.validation_fraction
        data, validation = map(
            data.take, hold_out(data, request.validation_split, fraction, settings.random_state)
        )
    schema, problem = request.problem(data, validation, settings, earlier)
    binned = problem.binned(settings, request.team)
    training = Training(binned, settings, request.team, earlier and earlier.result)
    return Plan(schema, problem.features, training)


def _one_rows_hessian(request: Request) -> float:
    """1, except under a log link: there, that of a typical positive target, whatever its units."""
    data, loss = request.data, request.given["loss"]
    if loss not in ("poisson", "tweedie"):
        return 1.0
    weights = (data.target > 0) * (1.0 if data.counts is None else data.counts)
    typical, power = data.global_rows.mean(data.target, weights), request.given["tweedie_power"]
    return scalar_exp((2 - power) * scalar_log(typical)) if power else typical


def _huber_delta(request: Request) -> float:
    sample = request.data.sample(_HUBER_ROWS)
    return request.data.network.broadcast(lambda: _HUBER_DEVIATIONS * _usual_deviation(sample))


def _usual_deviation(data: Dataset) -> float:
    errors = data.target if data.offset is None else data.target - data.offset[:, 0]

    def median(values: Any) -> Any:
        return np.quantile(values, 0.5, weights=data.counts, method="inverted_cdf")

    deviations = np.abs(errors - median(errors))
    return float(median(deviations) or np.average(deviations, weights=data.counts) or 1.0)
