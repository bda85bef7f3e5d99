"""From an estimator's parameters and the arguments of `fit` to a model in training."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from stagewise.boosting.results import Fitted
from stagewise.boosting.settings import Settings
from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.schema import Schema
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.estimators.datasets import Datasets
from stagewise.estimators.parameters.declaring import Parameter
from stagewise.objectives import REGISTRY, objective_for

_SETTINGS = {each.name for each in fields(Settings)}
_IN_UNITS_OF_WEIGHT = (
    "l1_regularization",
    "l2_regularization",
    "min_child_weight",
    "min_split_gain",
)
_CELLS_PER_THREAD = 8000
_LEADERS_ROWS = 64  # it has none, but searching a histogram is about as much work
_RUNS_SIDE_BY_SIDE = 8  # in a default fit


def given_settings(
    parameters: dict[str, Any], datasets: Datasets, earlier: Fitted | None
) -> dict[str, Any]:
    """The parameters as fields of `Settings`, with "auto" left in place."""
    schema, data = datasets.schema, datasets.training
    stops, patience = parameters["early_stopping"], parameters["n_iter_no_change"]
    automatic = parameters["n_estimators"] == "auto"
    if isinstance(stops, str):
        spare_rows = automatic and data.n_distinct >= FEWEST_ROWS
        stops = datasets.validation is not None or patience is not None or spare_rows
    patience = "auto" if patience is None else int(patience)
    seed = parameters["random_state"]
    if not isinstance(seed, numbers.Integral):
        seed = (
            earlier.result.settings.random_state
            if earlier
            else data.network.broadcast(
                lambda: check_random_state(parameters["random_state"]).randint(2**31)
            )
        )
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in parameters.items()
        if name in _SETTINGS
    }
    # A penalty or a bound that the user sets is in the unit of the user's weights.
    in_any_unit = all(given.get(name) in ("auto", 0) for name in _IN_UNITS_OF_WEIGHT)
    unitless = earlier.result.settings.unitless_weights if earlier else automatic
    return given | {
        "needs_offset": data.offset is not None,
        "unitless_weights": unitless and in_any_unit,
        "n_classes": data.target.n_classes,
        "target_names": data.target.names,
        "max_features": _feature_count(parameters, "max_features", len(schema.fields)),
        "max_features_per_tree": _feature_count(
            parameters, "max_features_per_tree", len(schema.fields)
        ),
        "n_iter_no_change": patience if stops else None,
        "random_state": int(seed),
        "monotonic_cst": _directions(parameters.get("monotonic_cst"), schema),
        "interaction_cst": _groups(parameters.get("interaction_cst"), schema),
    }


def settings_for_loss(
    parameters: dict[str, Any], data: Dataset, declared: dict[str, Parameter]
) -> dict[str, Any]:
    """The settings that a gradient booster's loss fixes. Refuses what does not go with it."""
    names = data.target.names
    objective = objective_for(parameters | {"target_names": names}, data.target.n_classes)
    reason = "with several targets" if names else f"by loss={parameters['loss']!r}"
    if objective.has_score_axis and parameters["monotonic_cst"] is not None:
        raise ValueError(f"monotonic_cst is not supported for {objective.why_several_scores}.")
    of_others = {
        other.parameter: (declared[other.parameter].default,)
        for other in REGISTRY.values()
        if other.parameter in declared and other.parameter != objective.parameter
    }
    ignored = of_others | objective.ignored_parameters()
    refuse_ignored(parameters, reason, **ignored)
    if objective.leaves_ignore_gradients and parameters["criterion"] != "newton":
        refuse_ignored(parameters, f"{reason} with this criterion", l1_regularization=(0,))
    if parameters["n_estimators"] != "auto":
        refuse_ignored(parameters, "by a plain run: set n_estimators='auto'", n_runs=("auto", 1))
    objective.check_training(data)
    return objective.fixed_settings()


def refuse_ignored(parameters: Mapping[str, Any], reason: str, **harmless: tuple[Any, ...]) -> None:
    """Raise for a parameter that would have no effect, unless it has one of its harmless values."""
    for name, values in harmless.items():
        if not any(np.ndim(parameters[name]) == 0 and parameters[name] == each for each in values):
            raise ValueError(f"{name}={parameters[name]!r} would be ignored {reason}.")


def useful_threads(datasets: Datasets, is_default_fit: bool) -> int:
    """The most threads that a fit of these rows can keep busy."""
    data = datasets.training
    cells = (data.n_rows or _LEADERS_ROWS) * data.table.n_features * data.target.n_outputs
    for_one_run = 1 + cells // _CELLS_PER_THREAD
    return for_one_run * _RUNS_SIDE_BY_SIDE if is_default_fit else for_one_run


def _feature_count(parameters: dict[str, Any], name: str, n_columns: int) -> float | str:
    """As scikit-learn reads `max_features`: a count, a share or "auto"."""
    max_features = parameters.get(name)
    if isinstance(max_features, numbers.Integral):
        if int(max_features) > n_columns:
            raise ValueError(f"{name}={max_features}, but X has {n_columns} feature(s).")
        return 1.0 if max_features == n_columns else int(max_features)
    if max_features in ("sqrt", "log2"):
        return max(int(getattr(math, max_features)(n_columns)), 1)
    return "auto" if max_features == "auto" else float(max_features or 1)


def _directions(constraint: Any, schema: Schema) -> tuple[int, ...] | None:
    if constraint is None:
        return None
    if hasattr(constraint, "keys"):
        by_column = dict(
            zip(
                schema.positions(constraint.keys(), "monotonic_cst"),
                constraint.values(),
                strict=True,
            )
        )
        constraint = [by_column.get(column, 0) for column in range(len(schema.fields))]
    directions = list(constraint)
    if len(directions) != len(schema.fields) or any(
        np.ndim(each) or each not in (-1, 0, 1) for each in directions
    ):
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for each of {len(schema.fields)} columns."
        )
    for column, (direction, field) in enumerate(zip(directions, schema.fields, strict=True)):
        if direction and field.kind == Kind.EMBEDDING:
            raise ValueError(
                f"monotonic_cst cannot constrain the embedding {schema.labels[column]!r}."
            )
        if direction and field.kind == Kind.CATEGORY and not field.order:
            name = schema.names[column] if schema.names else column
            raise ValueError(
                f"monotonic_cst cannot constrain {name!r}: its categories have no order. Give it "
                "an ordered type."
            )
    return tuple(map(int, directions)) if any(directions) else None


def _groups(constraint: Any, schema: Schema) -> tuple[tuple[int, ...], ...] | str | None:
    if constraint is None or isinstance(constraint, str):
        return constraint
    groups = list(constraint)
    if not all(np.iterable(group) and not isinstance(group, str) for group in groups):
        raise ValueError("interaction_cst must be a list of lists of columns.")
    return tuple(tuple(schema.positions(group, "interaction_cst")) for group in groups) or None


def chosen_parameters(parameters: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    """The parameters, with what each "auto" became."""
    settings = fitted.result.settings
    chosen = vars(settings) | {
        "n_estimators": max(fitted.result.model.n_rounds, 1),
        "feature_pairs": False,
        "text_features": list(map(fitted.schema.reference, fitted.schema.texts)),
        "early_stopping": settings.n_iter_no_change is not None,
        "categorical_features": list(map(fitted.schema.reference, fitted.schema.categories)),
    }
    automatic = {
        name for name, value in parameters.items() if isinstance(value, str) and value == "auto"
    }
    combines = any(len(each.columns) > 1 for each in fitted.features.extractors)
    if combines or len(fitted.features.paired_columns):
        automatic.discard("feature_pairs")
    automatic -= {each.parameter for each in REGISTRY.values()} - {settings.objective.parameter}
    if isinstance(settings.smoothing, str):
        automatic.discard("smoothing")
    if "n_runs" in parameters:  # beside a number of rounds, any other value would be refused
        parameters = parameters | {"n_runs": 1 if fitted.result.n_runs == 1 else "auto"}
    return parameters | {
        name: chosen[name] for name in automatic | {"n_iter_no_change"} if name in chosen
    }
