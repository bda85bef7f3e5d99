"""The gain and the number of the splits, by column."""

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.explain.pairs import measured_pairs
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array


def column_importances(fitted: Fitted) -> Array:
    """Each column's share of all gain. A trend takes the share of the variance that it explains."""
    features = fitted.features
    totals = _by_column(fitted, fitted.result.model.importances(len(features.sources)))
    if trend := features.trend:
        totals *= (1 - trend.shares.sum()) / (totals.sum() or 1)
        totals[list(trend.sources)] += trend.shares
    return totals / totals.sum() if totals.any() else totals


def split_counts(fitted: Fitted, forest: Forest) -> Array:
    n_features = len(fitted.features.sources)
    return _by_column(fitted, np.bincount(forest.splits["feature"], minlength=n_features))


def _by_column(fitted: Fitted, by_feature: Array) -> Array:
    """A pair's amount is divided by the part that each column has in it.

    That of a combination of categories is divided equally.
    """
    features, model, amounts = fitted.features, fitted.result.model, by_feature.astype(float)
    totals = np.zeros(features.n_columns)
    for extractor, own in zip(features.extractors, features.extracted, strict=True):
        own_amounts = amounts[features.n_columns :][own]
        totals[list(extractor.columns)] += own_amounts.sum() / len(extractor.columns)
        own_amounts[:] = 0
    to_first = amounts / 2
    if isinstance(model, Forest):
        for pair in measured_pairs(features, model):
            to_first[pair.feature] = amounts[pair.feature] * pair.first_part
    both = np.c_[to_first, amounts - to_first]
    return totals + np.bincount(features.sources.ravel(), both.ravel(), features.n_columns)
