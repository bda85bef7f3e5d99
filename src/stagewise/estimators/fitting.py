"""From an estimator's parameters and the arguments of `fit` to a model in training."""

import numbers
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from stagewise.boosting.run import Fitted
from stagewise.boosting.settings import Settings
from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.schema import Schema
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.estimators.parameters import feature_count

_SETTINGS = {each.name for each in fields(Settings)}
_IN_UNITS_OF_WEIGHT = ("l2_regularization", "min_child_weight")


def given_settings(
    parameters: dict[str, Any],
    schema: Schema,
    data: Dataset,
    n_classes: int,
    has_validation: bool,
    earlier: Fitted | None,
) -> dict[str, Any]:
    """The parameters as fields of `Settings`, with "auto" left in place."""
    stops, patience = parameters["early_stopping"], parameters["n_iter_no_change"]
    automatic = parameters["n_estimators"] == "auto"
    if isinstance(stops, str):
        spare_rows = automatic and data.n_distinct >= FEWEST_ROWS
        stops = has_validation or patience is not None or spare_rows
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
        "n_classes": n_classes,
        "max_features": feature_count(parameters["max_features"], len(schema.fields)),
        "n_iter_no_change": int(patience) if stops and patience else "auto" if stops else None,
        "random_state": int(seed),
        "monotonic_cst": _directions(parameters.get("monotonic_cst"), schema),
        "interaction_cst": _groups(parameters.get("interaction_cst"), schema),
    }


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
        "early_stopping": settings.n_iter_no_change is not None,
        "categorical_features": list(map(fitted.schema.reference, fitted.schema.categories)),
    }
    automatic = {
        name for name, value in parameters.items() if isinstance(value, str) and value == "auto"
    }
    automatic -= {"feature_pairs"} if len(fitted.features.paired_columns) else set()
    automatic -= {"huber_delta"} if settings.huber_delta is None else set()
    automatic -= {"smoothing"} if isinstance(settings.smoothing, str) else set()
    return parameters | {
        name: chosen[name] for name in automatic | {"n_iter_no_change"} if name in chosen
    }
