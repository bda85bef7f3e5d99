"""One plain run: no trials, feature pairs or averaging."""

from typing import Any

from stagewise.boosting.run import Run
from stagewise.data.holdout import hold_out
from stagewise.defaults.request import Request
from stagewise.objectives import REGISTRY


def usual_choices(request: Request) -> dict[str, Any]:
    """What "auto" means when nothing is tried out."""
    of_losses = {each.parameter for each in REGISTRY.values()}
    unused = {name: None for name in request.given if name in of_losses}
    usual = {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "max_depth": None if request.given["max_leaf_nodes"] else 6,
        "subsample": 1.0,
        "max_features": 1.0,
        "max_bins": 255,
        "multiclass": "shared",
        "min_child_weight": 0.0,
        "n_iter_no_change": 20,
        "tol": 0.0,
        "validation_fraction": 0.1,
    }
    return unused | usual | request.objective.automatic_settings(request.data)


def start_plain(request: Request, **changes: Any) -> Run:
    earlier, choices = request.earlier, usual_choices(request) | changes
    if earlier:
        request = request.starting_from(earlier.features.trend)
        kept = vars(earlier.result.settings)
        choices |= {
            name: kept[name]
            for name in choices
            if name not in ("n_estimators", "n_iter_no_change", "tol")
        }
        choices |= {
            name: kept[name] for name in ("target_sign", "rounds_leaves")
        }  # prediction reads them
        if request.is_free("subsample"):
            choices["samples_by_gradient"] = kept["samples_by_gradient"]
        if request.is_free("max_features") and request.is_free("max_bins"):
            choices |= {name: kept[name] for name in kept if name.startswith("favoured")}
    settings = request.settings(**choices)
    data, validation = request.data, request.validation
    if validation is None and (settings.n_iter_no_change or request.reports):
        fraction = settings.validation_fraction
        data, validation = map(
            data.take, hold_out(data, request.validation_split, fraction, settings.random_state)
        )
    problem = request.problem(data, validation, settings, earlier).binned(settings, request.team)
    return Run(problem, settings, request.team, earlier and earlier.result)
