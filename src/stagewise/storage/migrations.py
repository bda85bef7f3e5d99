"""Bring the files and pickles of earlier releases up to date."""

import functools
import importlib
import pkgutil
import sys
import types
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import RECIPE
from stagewise.model.forest import NO_SETS, SPLIT, Forest
from stagewise.runtime.arrays import Array

# A model that holds code is pickled as its objects, each under its class's name at the time.
# Here is where each such class was, and where it is. No other class may take an old name.
MOVED_NAMES = {
    "stagewise.boosting.custom:Loss": "stagewise.objectives.user_loss:Loss",
    "stagewise.boosting.run:Fitted": "stagewise.boosting.results:Fitted",
    "stagewise.boosting.run:Result": "stagewise.boosting.results:Result",
    "stagewise.boosting.run:RoundState": "stagewise.boosting.results:RoundState",
    "stagewise.boosting.run:Stop": "stagewise.boosting.results:Stop",
    "stagewise.estimators.serving:Server": "stagewise.estimators.fitted_model:FittedModel",
    "stagewise.model.committee:Committee": "stagewise.model.weak_classifiers:ClassifierEnsemble",
    "stagewise.model.committee:Member": "stagewise.model.weak_classifiers:WeakClassifier",
}


def fill_in(
    header: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Format 2 only adds keys and arrays. Where one is absent, the model has no such part."""
    absent = {
        "split.by_levels": np.zeros(len(arrays["split.feature"]), bool),
        "recipe.role": np.zeros(len(arrays["recipe.operation"]), np.int64),
        "level_sets": NO_SETS,
        "quantiles": np.empty((0, N_QUANTILES)),
    }
    return {"offset_column": None, "extractors": []} | header, absent | arrays


def with_present_arrays(fitted: Fitted) -> Fitted:
    """A model that holds code is pickled as its objects, whose arrays may lack later fields."""
    schema, old, classes, result = fitted
    if old.recipes.dtype == RECIPE:
        return fitted
    features = Features(old.n_columns, old.categories, _widened(old.recipes, RECIPE), old.lookups)
    if isinstance(forest := result.model, Forest):
        arrays = (
            _widened(forest.splits, SPLIT),
            forest.gains,
            vars(forest)["values"],
            forest.covers,
        )
        forest = Forest(forest.baseline, forest.trees_per_round, forest.starts, *arrays, NO_SETS)
    return Fitted(
        schema, features, classes, replace(result, model=forest, settings=replace(result.settings))
    )


def _widened(records: Array, dtype: np.dtype[np.void]) -> Array:
    widened = np.zeros(len(records), dtype)
    for name in records.dtype.names or ():
        widened[name] = records[name]
    return widened


def _forward_moved_names() -> None:
    """Make each old module answer for its moved classes, with a stand-in if it is gone."""
    for name in {old.partition(":")[0] for old in MOVED_NAMES}:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = types.ModuleType(name)
        vars(module)["__getattr__"] = functools.partial(_moved_class, name)


def _moved_class(module: str, name: str) -> Any:
    if f"{module}:{name}" not in MOVED_NAMES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return pkgutil.resolve_name(MOVED_NAMES[f"{module}:{name}"])


# A pickle names its estimator first, whose module imports this one.
_forward_moved_names()
