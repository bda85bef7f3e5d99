"""Set some rows aside for validation."""

import operator
from typing import Any

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.data.global_rows import MOST_DISTINCT, GlobalRows
from stagewise.runtime.arrays import Array

_MOST_PLACES = 65_521  # a larger class repeats its shuffle; a prime keeps clear of any cycle


_MANY_ROWS = 500_000


class TooFewRows(ValueError):
    pass


def ask_splitter(data: Dataset, splitter: Any) -> Array:
    """The `sides` of its last split. Its indices count all rows, so ask before any is dropped."""
    if not data.network.is_local:
        raise ValueError(
            "A splitter needs every label in one process. On a cluster, set "
            "validation_split to 'auto' or 'last', or pass X_val."
        )
    *_, (training, validation) = splitter.split(
        np.zeros((data.n_rows, 1)), data.target.for_splitter, data.groups
    )
    sides = np.zeros(data.n_rows, np.uint8)
    sides[training] |= 1
    sides[validation] |= 2
    return sides


def hold_out(
    data: Dataset, split: Any, fraction: float, seed: int, fold: float = 0
) -> tuple[Array, Array]:
    """The rows to train on and to validate on. `split` is "auto", "last" or a splitter.

    Under "auto", folds that are 1 apart hold out different rows.
    """
    n_rows, network = data.total_rows, data.network
    if data.sides is not None:
        training, validation = (np.flatnonzero(data.sides & side) for side in (1, 2))
        queries = data.target.queries
        if queries is not None and np.isin(queries[training], queries[validation]).any():
            raise ValueError(
                "validation_split parts the rows of a query. Use a splitter that keeps groups "
                "whole, such as GroupKFold."
            )
    else:
        if split == "last":
            held = _hold_the_last(data, fraction)
        else:
            held = _hold_at_random(data, fraction, seed, fold)
        training, validation = np.flatnonzero(~held), np.flatnonzero(held)
    if not network.allreduce_sum(np.array([len(training), len(validation)])).all():
        raise TooFewRows(
            f"Early stopping cannot hold out {fraction:.0%} of {n_rows} sample(s) and train "
            "on the rest. Pass X_val, or set early_stopping=False."
        )
    return training, validation


def random_places(data: Dataset, seed: int) -> Array:
    """A place in (0, 1) for each row, spread evenly within each class. Groups and copies share."""
    strata = data.target.strata
    together = data.originals if data.groups is None else data.groups
    if together is None:
        return _shuffle(strata, data.global_rows, seed)
    if data.groups is None and data.total_rows > _MANY_ROWS:  # chance spreads so many evenly
        return np.random.default_rng(seed).random(_MOST_PLACES)[together % _MOST_PLACES]
    groups, firsts, group_of_row = np.unique(together, return_index=True, return_inverse=True)

    def check(names: Array) -> None:
        if len(names) > MOST_DISTINCT and not data.network.is_local:
            raise ValueError(f"groups has more than the limit of {MOST_DISTINCT:,} on a cluster.")

    def place_groups(parts: list[tuple[Array, Array, Array]]) -> tuple[Array, Array]:
        """A group is known by its first row, and is in that row's class."""
        names, numbers, classes = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(numbers)
        names, first = np.unique(names[order], return_index=True)
        check(names)
        in_order, places = np.argsort(first), np.empty(len(names))
        places[in_order] = _shuffle(
            classes[order[first[in_order]]], GlobalRows.whole(len(names)), seed
        )
        return names, places

    check(groups)
    own = [(groups, data.global_rows.numbers()[firsts], strata[firsts])] if len(groups) else []
    names, places = data.network.allreduce(own, operator.add, place_groups)
    return places[np.searchsorted(names, groups)][group_of_row]


def _shuffle(strata: Array, global_rows: GlobalRows, seed: int) -> Array:
    """Deal each stratum's places to its rows, by their rank within it."""
    n_strata = global_rows.network.allreduce_max(int(strata.max(initial=0))) + 1
    counts = np.zeros((len(global_rows.sizes), n_strata), np.int64)
    for partition, rows in global_rows.partitions():
        counts[partition] = np.bincount(strata[rows], minlength=n_strata)
    counts = global_rows.network.allreduce_sum(counts)
    before, sizes = np.cumsum(counts, axis=0) - counts, np.minimum(counts.sum(axis=0), _MOST_PLACES)
    random, places = np.random.default_rng(seed), np.empty(len(strata))
    shifts = (np.arange(n_strata) + 0.5) / n_strata  # so that rounding evens out over classes
    decks = np.concatenate(
        [(random.permutation(n) + shift) / n for n, shift in zip(sizes, shifts, strict=True)]
    )
    for partition, rows in global_rows.partitions():
        order, own = np.argsort(strata[rows], kind="stable"), counts[partition]
        ranks = np.arange(len(order)) + np.repeat(before[partition] - np.cumsum(own) + own, own)
        cards = np.repeat(np.cumsum(sizes) - sizes, own) + ranks % _MOST_PLACES
        places[rows][order] = decks[cards]
    return places


def places_in_order(data: Dataset) -> Array:
    """A place in [0, 1) for each row, which rises through the table. A copy has its original's.

    The rows of a query have that of its first.
    """
    firsts = data.originals if data.target.queries is None else data.target.queries
    if firsts is None:
        return data.global_rows.numbers() / data.total_rows
    last = data.network.allreduce_max(firsts.max(initial=0))
    stretches = firsts * _MOST_PLACES // (last + 1)
    sizes = data.global_rows.sums(stretches, data.evidence, _MOST_PLACES)
    return ((np.cumsum(sizes) - sizes) / sizes.sum())[stretches]


def _hold_the_last(data: Dataset, fraction: float) -> Array:
    n_held, places = max(round(fraction * data.n_distinct), 1), places_in_order(data)
    last = data.network.allreduce_max(places.max(initial=0))
    return (places > 1 - (n_held + 0.5) / data.n_distinct) | (places == last)


def _hold_at_random(data: Dataset, fraction: float, seed: int, fold: float) -> Array:
    places, network = random_places(data, seed), data.network
    held = np.floor(places / fraction - fold) == 0
    if not network.allreduce_any(held.any()):  # too few rows or groups for the fraction
        nearness = -np.abs(places - (fold + 0.5) * fraction)
        held = nearness == network.allreduce_max(nearness.max(initial=-np.inf))
    if data.has_classes:  # every class stays in training, with the whole group of one of its rows
        for label in np.flatnonzero(data.class_sums(1.0 - held) == 0):
            held &= places != network.allreduce_max(
                places[data.target.values == label].max(initial=-1)
            )
    return held
