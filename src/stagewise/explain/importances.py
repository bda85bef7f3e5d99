"""The gain of the splits, by column."""

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.explain.pairs import measured_pairs
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


def column_importances(fitted: Fitted) -> Array:
    """Each column's share of all gain. A pair's is divided by the part that each has in it.

    That of a combination of categories is divided equally. A trend takes the share of the
    variance that it explains.
    """
    features, model = fitted.features, fitted.result.model
    gains = model.importances(len(features.sources)).copy()
    totals = np.zeros(features.n_columns)
    for extractor, own in zip(features.extractors, features.extracted, strict=True):
        own_gains = gains[features.n_columns :][own]
        totals[list(extractor.columns)] += own_gains.sum() / len(extractor.columns)
        own_gains[:] = 0
    to_first = gains / 2
    if isinstance(model, Forest):
        for pair in measured_pairs(features, model):
            to_first[pair.feature] = gains[pair.feature] * pair.first_part
    amounts = np.c_[to_first, gains - to_first]
    totals += np.bincount(features.sources.ravel(), amounts.ravel(), features.n_columns)
    if trend := features.trend:
        totals *= (1 - trend.shares.sum()) / (totals.sum() or 1)
        totals[list(trend.sources)] += trend.shares
    return totals / totals.sum() if totals.any() else totals
