"""The losses. Each is one class, which is all that the rest of the package knows of it."""

from collections.abc import Mapping
from typing import Any

from stagewise.objectives import classification, log_link, regression  # they fill the registry
from stagewise.objectives.base import REGISTRY, Objective
from stagewise.objectives.custom import CustomClassification, CustomRegression

__all__ = [
    "REGISTRY",
    "Objective",
    "classification",
    "log_link",
    "names_for",
    "objective_for",
    "regression",
]


def objective_for(parameters: Mapping[str, Any], n_classes: int) -> Objective:
    """The objective that `parameters["loss"]` names or holds. `n_classes` is 0 in regression."""
    if isinstance(loss := parameters["loss"], str):
        return REGISTRY[loss](parameters, n_classes)
    return (CustomClassification if n_classes else CustomRegression)(parameters, n_classes)


def names_for(task: str) -> list[str]:
    return [name for name, each in REGISTRY.items() if each.task == task]
