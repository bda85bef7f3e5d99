"""Tables that were learnt in training, of which each makes several features at once."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stagewise.data.combinations import Combination
from stagewise.data.embeddings import Projection
from stagewise.data.text_model import TextModel
from stagewise.runtime.arrays import Array

Extractor: TypeAlias = TextModel | Combination | Projection


class Learnt(NamedTuple):
    extractor: Extractor
    roles: list[int]  # the `Role` of each feature
    training: Array  # (rows, features): for the training rows, whose own labels are left out


def are_same(one: Extractor, other: Extractor) -> bool:
    parts: zip[tuple[Any, Any]] = zip(one, other, strict=False)
    return type(one) is type(other) and all(np.array_equal(*each) for each in parts)
