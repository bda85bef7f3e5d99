"""What a fit must have in common with the one that it continues."""

import math
import warnings
from typing import Any

from stagewise.boosting.loop import Booster
from stagewise.boosting.results import Fitted, Stop
from stagewise.defaults.runs import other_fit
from stagewise.estimators.fitted_model import FittedModel


def check_settings(earlier: Fitted, given: dict[str, Any], offset_column: int | None) -> None:
    """Refuse a warm start whose new trees could not be added to the earlier ones."""
    before, n_rounds = earlier.result.settings, earlier.result.model.n_rounds
    if given["n_estimators"] != "auto" and given["n_estimators"] < n_rounds:
        raise ValueError(
            f"n_estimators={given['n_estimators']} must be at least the {n_rounds} rounds "
            "already fitted when warm_start is on."
        )
    if before.needs_offset and not given["needs_offset"]:
        raise ValueError("The fit that warm_start continues had an offset, so this needs one too.")
    if offset_column != earlier.features.offset_column:
        raise ValueError("offset_column cannot change between fits when warm_start is on.")
    for name in ("loss", "algorithm", "multiclass", "estimator"):
        old, new = getattr(before, name), given.get(name, "auto")
        plain = isinstance(new, str | float | tuple)
        if (old != new and new != "auto") if plain else type(old) is not type(new):
            raise ValueError(f"{name} cannot change between fits when warm_start is on.")
    _check_loss_parameter(earlier, given)


def _check_loss_parameter(earlier: Fitted, given: dict[str, Any]) -> None:
    objective = earlier.result.settings.objective
    if not (name := objective.parameter) or given[name] in ("auto", objective.value):
        return
    if objective.parameter_must_stay or earlier.result.stop == Stop.CHECKPOINT:
        raise ValueError(f"{name} cannot change between fits when warm_start is on.")
    warnings.warn(
        f"{name} has changed from {objective.value:g} to {given[name]:g}. The earlier trees stay "
        "as they are, and their losses in history_ cannot be compared with the new ones.",
        stacklevel=8,
    )


def check_unsaved(earlier: FittedModel, now: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Refuse a checkpoint whose file left out a parameter that has not been set again."""
    if earlier.fitted.result.stop != Stop.CHECKPOINT:
        return
    for name in earlier.unsaved:
        if now[name] == defaults[name]:
            raise ValueError(
                f"The checkpoint's file could not hold {name}. Pass it to set_params before fit."
            )


def check_rows(earlier: Fitted, booster: Booster, automatic: bool) -> None:
    """Refuse other rows where they would be ignored. The earlier trees' loss tells them apart."""
    result = earlier.result
    if not (n_rounds := result.model.n_rounds):
        return
    if math.isclose(booster.train_loss, result.history["train_loss"][n_rounds - 1], rel_tol=1e-9):
        return
    if automatic or result.stop == Stop.CHECKPOINT:
        raise other_fit(earlier)
    if booster.settings.n_estimators == n_rounds:
        raise ValueError(
            f"The model has its {n_rounds} rounds already, so it would learn nothing from these "
            "new rows. Raise n_estimators, or set warm_start=False."
        )
