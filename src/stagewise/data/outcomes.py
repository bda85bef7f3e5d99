"""Each kind of target as a few columns of numbers, whose means tell levels and words apart."""

from collections.abc import Iterator

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.hazards import breslow
from stagewise.data.targets import Lifetimes, Several
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_exp, array_log

MOST_CLASS_MEANS, _MOST_TARGET_MEANS = 8, 16
_STEPS_TO_THE_PRIOR = 12
_HAZARD_ROWS, _LEAST_EXPOSURE = 50_000, 1e-9


def outcome_columns(data: Dataset, log_link: bool) -> tuple[Iterator[Array], Array | None]:
    """The columns, net of any offset; and each row's exposure, if they are rates."""
    target = data.target
    if data.has_classes:
        return _class_targets(data), None
    if isinstance(target, Several):
        return _standardised(data), None
    if isinstance(target, Lifetimes):
        exposures = _expected_events(data)
        return iter([target.values[:, 1] / exposures]), exposures
    if (queries := target.queries) is not None:  # only differences within a query count
        grades = target.values[:, 0]
        means = np.bincount(queries, grades)[queries] / np.bincount(queries)[queries]
        return iter([grades - means]), None
    if data.offset is None:
        return iter([target.values]), None
    if log_link:
        top = data.network.allreduce_max(data.offset.max(initial=-np.inf))
        exposures = array_exp(np.maximum(data.offset[:, 0] - top, -200))
        return iter([target.values / exposures]), exposures
    return iter([target.values - data.offset[:, 0]]), None


def classes_of_columns(data: Dataset) -> list[int]:
    """The class that each of `outcome_columns` marks; empty unless every class has its own."""
    if not (data.has_classes and 2 < data.target.n_classes <= MOST_CLASS_MEANS):
        return []
    return np.argsort(-data.class_sums(data.counts), kind="stable").tolist()


def _standardised(data: Dataset) -> Iterator[Array]:
    """Each of several targets, with 0 where it is missing. Of very many, sums of a few."""
    values = data.target.values if data.offset is None else data.target.values - data.offset
    centred = values - data.target_means(values)
    spreads = np.sqrt(data.target_means(centred**2))
    standard = np.nan_to_num(centred) / np.where(spreads > 0, spreads, 1)
    for first in range(min(len(spreads), _MOST_TARGET_MEANS)):
        yield standard[:, first::_MOST_TARGET_MEANS].sum(axis=1)


def _expected_events(data: Dataset) -> Array:
    """(rows): the cumulative hazard at each row's time, if all had the same risk."""
    sample = data.sample(_HAZARD_ROWS)
    hazard = data.network.broadcast(
        lambda: breslow(sample.target.values, np.zeros(sample.n_rows), sample.counts)
    )
    return np.maximum(hazard.at(data.target.values[:, 0]), _LEAST_EXPOSURE)


def _class_targets(data: Dataset) -> Iterator[Array]:
    """Whether a row is of each of the commonest classes.

    Where more classes are left, the bits of a class's rank tell all of them apart.
    """
    sizes = data.class_sums(data.counts)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    members = [ranks == rank for rank in range(min(len(sizes), MOST_CLASS_MEANS))]
    if len(sizes) > MOST_CLASS_MEANS:
        members += [ranks >> bit & 1 == 1 for bit in range((len(sizes) - 1).bit_length())]
    expected = None if data.offset is None else _expected_shares(data, data.offset, sizes)
    for classes in members[: 1 if len(sizes) == 2 else None]:
        own = classes[data.target.values].astype(np.float64)
        yield own if expected is None else own - expected[:, classes].sum(axis=1)


def _expected_shares(data: Dataset, offset: Array, sizes: Array) -> Array:
    """(rows, classes): the probabilities under the offset, and constants that fit the sizes."""
    scores = np.c_[np.zeros(data.n_rows), offset] if len(sizes) == 2 else offset.copy()
    for _ in range(_STEPS_TO_THE_PRIOR):
        shares = _softmax(scores)
        found = [data.global_rows.mean(each, data.counts) for each in shares.T]
        scores += array_log(np.maximum(sizes / sizes.sum(), 1e-12) / np.maximum(found, 1e-12))
    return _softmax(scores)


def _softmax(scores: Array) -> Array:
    powers = array_exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
