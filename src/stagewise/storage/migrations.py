"""Bring the models of earlier formats up to date."""

from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.boosting.run import Fitted
from stagewise.data.features import N_QUANTILES, RECIPE, Features
from stagewise.model.forest import NO_SETS, SPLIT, Forest
from stagewise.runtime.arrays import Array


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
    return {"offset_column": None} | header, absent | arrays


def with_present_arrays(fitted: Fitted) -> Fitted:
    """A model that holds code is pickled as its objects, whose arrays may lack later fields."""
    schema, old, classes, result = fitted
    if old.recipes.dtype == RECIPE:
        return fitted
    features = Features(old.n_columns, old.categories, _widened(old.recipes, RECIPE), old.lookups)
    if isinstance(forest := result.model, Forest):
        arrays = (_widened(forest.splits, SPLIT), forest.gains, forest.values, forest.covers)
        forest = Forest(forest.baseline, forest.trees_per_round, forest.starts, *arrays, NO_SETS)
    return Fitted(
        schema, features, classes, replace(result, model=forest, settings=replace(result.settings))
    )


def _widened(records: Array, dtype: np.dtype[np.void]) -> Array:
    widened = np.zeros(len(records), dtype)
    for name in records.dtype.names or ():
        widened[name] = records[name]
    return widened
