"""The gain of the splits, by column."""

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.explain.pairs import measured_pairs
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


def column_importances(fitted: Fitted) -> Array:
    """Each column's share of all gain. A pair's is divided by the part that each has in it."""
    features, model = fitted.features, fitted.result.model
    gains = model.importances(len(features.sources))
    to_first = gains / 2
    if isinstance(model, Forest):
        for pair in measured_pairs(features, model):
            to_first[pair.feature] = gains[pair.feature] * pair.first_part
    amounts = np.c_[to_first, gains - to_first]
    totals = np.bincount(features.sources.ravel(), amounts.ravel(), features.n_columns)
    return totals / totals.sum() if totals.any() else totals
