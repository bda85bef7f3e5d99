"""The losses. Each is one class, which is all that the rest of the package knows of it."""

from collections.abc import Mapping
from typing import Any

# These fill the registry.
from stagewise.objectives import classification, log_link, normal, ranking, regression, survival
from stagewise.objectives.base import REGISTRY, Objective
from stagewise.objectives.custom import CustomClassification, CustomRegression
from stagewise.objectives.several import several_targets

__all__ = [
    "REGISTRY",
    "Objective",
    "classification",
    "log_link",
    "names_for",
    "normal",
    "objective_for",
    "ranking",
    "regression",
    "survival",
]


def objective_for(parameters: Mapping[str, Any], n_classes: int) -> Objective:
    """The objective that `parameters["loss"]` names or holds. `n_classes` is as in `Settings`."""
    if parameters.get("target_names"):
        return several_targets(parameters)
    if isinstance(loss := parameters["loss"], str):
        return REGISTRY[loss](parameters, n_classes)
    return (CustomClassification if n_classes else CustomRegression)(parameters, n_classes)


def names_for(task: str) -> list[str]:
    return [name for name, each in REGISTRY.items() if each.task == task]
