"""Weigh rows and classes."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.estimators.inputs import read_numbers
from stagewise.runtime.arrays import Array

MAX_ROWS = 2**31 - 1
_HEAVIEST = 2.0**100


def weigh_rows(data: Dataset, sample_weight: Any, argument: str) -> Dataset:
    """Drop the rows of weight zero, and scale weights whose mean is below 1 up to 1."""
    if data.total_rows > MAX_ROWS:
        raise ValueError(f"X has {data.total_rows:,} rows, past the limit of {MAX_ROWS:,}.")
    if sample_weight is None:
        return data
    if np.ndim(np.asarray(sample_weight)) == 0:
        sample_weight = np.full(data.n_rows, sample_weight)
    counts, network = read_numbers(sample_weight, argument, data.n_rows), data.network
    if counts.min(initial=0) < 0:
        raise ValueError(f"{argument} holds a negative weight.")
    if not (heaviest := network.allreduce_max(counts.max(initial=0))):
        raise ValueError(f"{argument} must contain at least one non-zero weight; all are zero.")
    if network.allreduce_any(not counts.all()):
        data, counts = data.take(np.flatnonzero(counts)), counts[counts > 0]
    relative = counts / heaviest
    mean = data.global_rows.mean(relative, None)
    if heaviest > _HEAVIEST or heaviest * mean < 1:
        scale = _HEAVIEST if heaviest > _HEAVIEST else 1 / mean
        counts = np.maximum(relative * scale, np.finfo(float).tiny)
    return (
        replace(data, counts=counts, weights=counts)
        if network.allreduce_any((counts != 1).any())
        else data
    )


def class_factors(class_weight: Any, data: Dataset) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        sizes = data.class_sums(data.counts)  # a warm start may lack some
        return data.total_count / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf)
    labels = data.target.classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not a class of y.")
    factors = [class_weight.get(label, 1.0) for label in labels]
    if not all(
        isinstance(f, numbers.Real) and 0 <= float(f) < math.inf for f in factors
    ) or not any(factors):
        raise ValueError("class_weight must hold finite numbers of at least 0, not all of them 0.")
    return np.array(factors, float)


def weigh_classes(data: Dataset, factors: Array | None) -> Dataset:
    if factors is None:
        return data
    weights = factors[data.target.values] * (1.0 if data.counts is None else data.counts)
    data = replace(data, weights=weights)
    return (
        data.take(np.flatnonzero(weights))
        if data.network.allreduce_any(not weights.all())
        else data
    )


def without_unit(data: Dataset) -> Dataset:
    """Scale the weights to a mean of 1. Equal weights become none."""

    def scaled(weights: Array | None) -> Array | None:
        if weights is None:
            return None
        relative = weights / data.network.allreduce_max(weights.max(initial=0))
        if not data.network.allreduce_any((relative != 1).any()):
            return None
        # Rounding hides the last bits, in which the same weights differ in another unit.
        fractions, exponents = np.frexp(relative / data.global_rows.mean(relative, None))
        return np.maximum(np.ldexp(fractions.astype(np.float32), exponents, dtype=float), 1e-300)

    counts = scaled(data.counts)
    weights = counts if data.weights is data.counts else scaled(data.weights)
    return replace(data, counts=counts, weights=weights)
