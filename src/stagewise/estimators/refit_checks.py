"""What `refit` needs of the fitted model, and of the parameters."""

from typing import Any

from stagewise.defaults.refitting import LEAF_PARAMETERS
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.parameters.domains import check_values, reals

_DECAY_RATE = reals("float in [0, 1)", "a number in [0, 1)", lambda v: 0 <= v < 1)
_MAY_CHANGE = {
    *LEAF_PARAMETERS,
    *("class_weight", "validation_fraction", "validation_split", "metrics"),
    *("warm_start", "max_time", "n_jobs", "device", "verbose"),
}


def check_refit(
    model: FittedModel, parameters: dict[str, Any], decay_rate: Any, offset: Any
) -> None:
    check_values({"decay_rate": decay_rate}, {"decay_rate": (_DECAY_RATE,)})
    forest, result, settings = model.forest("refit"), model.fitted.result, model.settings
    if not forest.n_rounds:
        raise ValueError("This model has no trees to refit: call fit.")
    if not result.is_average and forest.trees_per_round > settings.n_scores // settings.width:
        raise ValueError(
            "refit cannot tell apart the runs of a default model to which warm_start has added "
            "rounds. Refit it before adding them, or call fit."
        )
    if decay_rate and settings.algorithm == "discrete":
        raise ValueError("A discrete tree's votes cannot be blended: leave decay_rate at 0.")
    if settings.needs_offset and offset is None:
        raise ValueError("This model was fitted with an offset, so refit needs offset= too.")
    for name, before in model.parameters.items():
        if (
            name not in _MAY_CHANGE
            and name not in model.unsaved
            and _differ(before, parameters[name])
        ):
            raise ValueError(
                f"{name} has changed since fit, and refit would ignore that. Of the trees' "
                f"parameters it obeys {', '.join(LEAF_PARAMETERS)}."
            )


def _differ(before: Any, now: Any) -> bool:
    """Lists and objects pass, since a model file may have changed their type."""
    are_plain = [each is None or isinstance(each, int | float | str) for each in (before, now)]
    return bool(before != now) if all(are_plain) else any(are_plain)
