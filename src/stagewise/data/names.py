"""Columns' labels as text, and the columns that a parameter names."""

import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stagewise.data.cells import level_name


class Header(NamedTuple):
    """A table's labels. An array has no names, and nor has a frame labelled 0, 1, 2, …"""

    names: tuple[str, ...] | None = None
    string_labels: bool = True  # false if any label was something else, such as 2023 or a tuple


def label_name(label: Any) -> str:
    """A label as text, which is how it comes back from a CSV or JSON file."""
    if isinstance(label, tuple):
        parts = (repr(str(each)) if isinstance(each, str) else label_name(each) for each in label)
        return f"({', '.join(parts)})"
    return level_name(label)


def header_of(labels: Sequence[Any], argument: str) -> Header:
    if all(_is_integer(label) and label == at for at, label in enumerate(labels)):
        return Header(None, string_labels=False)
    names = tuple(map(label_name, labels))
    if len(set(names)) < len(names):
        ((name, count),) = Counter(names).most_common(1)
        raise ValueError(f"{argument} has {count} columns named {name!r}.")
    return Header(names, all(isinstance(label, str) for label in labels))


def feature_positions(features: Any, header: Header, n_features: int, argument: str) -> list[int]:
    """Columns given by label, by position or as a mask. A number that is a label is no position."""
    if features is None or isinstance(features, str):
        return []
    features = list(features)
    if features and all(isinstance(each, bool | np.bool_) for each in features):
        if len(features) != n_features:
            raise ValueError(f"{argument} is a mask of {len(features)} for {n_features} columns.")
        return np.flatnonzero(features).tolist()
    position_of = {name: position for position, name in enumerate(header.names or ())}
    by_position = header.string_labels or not any(
        _is_integer(each) and label_name(each) in position_of for each in features
    )

    def find(feature: Any) -> int:
        if by_position and isinstance(feature, numbers.Real):
            if 0 <= float(feature) < n_features and float(feature).is_integer():
                return int(float(feature))
        elif label_name(feature) in position_of:
            return position_of[label_name(feature)]
        raise ValueError(f"{argument} names {feature!r}, which is not a column of X.")

    return list(map(find, features))


def _is_integer(label: Any) -> bool:
    return isinstance(label, int | np.integer) and not isinstance(label, bool)
