"""Set some rows aside for validation."""

from typing import Any

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array


class TooFewRows(ValueError):
    pass


def hold_out(
    data: Dataset, split: Any, fraction: float, seed: int, fold: int = 0
) -> tuple[Array, Array]:
    """The rows to train on and to validate on. `split` is "auto", "last" or a splitter.

    Under "auto", different folds hold out different rows. Of a splitter, the last split is used.
    """
    if not isinstance(split, str):
        rows = np.zeros((data.n_rows, 1))
        *_, (training, validation) = split.split(rows, data.target, data.groups)
    else:
        if split == "last":
            held = np.arange(data.n_rows) >= data.n_rows - max(round(fraction * data.n_rows), 1)
        else:
            places = random_places(data, seed)
            held = np.floor(places / fraction) == fold
            if not held.any():  # too few rows or groups for the fraction
                held = places == places[np.abs(places - (fold + 0.5) * fraction).argmin()]
            _keep_every_class_in_training(data, held)
        training, validation = np.flatnonzero(~held), np.flatnonzero(held)
    if not len(training) or not len(validation):
        raise TooFewRows(
            f"Early stopping cannot hold out {fraction:.0%} of {data.n_rows} sample(s) and train "
            "on the rest. Pass X_val, or set early_stopping=False."
        )
    return training, validation


def random_places(data: Dataset, seed: int) -> Array:
    """A place in (0, 1) for each row, spread evenly within each class. A group shares one."""
    random = np.random.default_rng(seed)
    if data.groups is None:
        unit_of_row, first_rows = None, np.arange(data.n_rows)
    else:
        _, first_rows, unit_of_row = np.unique(data.groups, return_index=True, return_inverse=True)
    strata = data.target[first_rows] if data.has_classes else np.zeros(len(first_rows), np.uint16)
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    shifts = (np.arange(len(sizes)) + 0.5) / len(sizes)  # so that rounding evens out over classes
    places = np.empty(len(order))
    places[order] = (ranks + np.repeat(shifts, sizes)) / np.repeat(sizes, sizes)
    return places if unit_of_row is None else places[unit_of_row]


def _keep_every_class_in_training(data: Dataset, held: Array) -> None:
    if not data.has_classes:
        return
    in_training = np.bincount(data.target, ~held)
    for label in np.flatnonzero((in_training == 0) & (np.bincount(data.target) > 0)):
        row = np.argmax(data.target == label)
        held[row if data.groups is None else data.groups == data.groups[row]] = False
