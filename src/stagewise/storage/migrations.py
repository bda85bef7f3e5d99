"""Bring the models of earlier formats up to date."""

from typing import Any

import numpy as np

from stagewise.data.features import N_QUANTILES
from stagewise.model.forest import NO_SETS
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
