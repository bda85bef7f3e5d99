"""Find the columns that a parameter names."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def feature_positions(
    features: Any, names: Sequence[str] | None, n_features: int, argument: str
) -> list[int]:
    """Columns given by name, by position or as a mask."""
    if features is None or isinstance(features, str):
        return []
    features = list(features)
    if features and all(isinstance(each, bool | np.bool_) for each in features):
        if len(features) != n_features:
            raise ValueError(f"{argument} is a mask of {len(features)} for {n_features} columns.")
        return np.flatnonzero(features).tolist()
    position_of: dict[Any, int] = {position: position for position in range(n_features)}
    position_of |= {name: position for position, name in enumerate(names or ())}
    for feature in features:
        if feature not in position_of:
            raise ValueError(f"{argument} names {feature!r}, which is not a column of X.")
    return [position_of[feature] for feature in features]
