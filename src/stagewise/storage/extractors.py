"""A model's extractors as a list in the file's header and as arrays, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stagewise.data.combinations import Combination, fits_a_key
from stagewise.data.embeddings import Projection
from stagewise.data.extractors import Extractor
from stagewise.data.features import Features
from stagewise.data.recipes import Operation
from stagewise.data.schema import Schema
from stagewise.data.text_model import TextModel
from stagewise.runtime.arrays import Array
from stagewise.storage.container import require

_KINDS: dict[str, Any] = {"text": TextModel, "combination": Combination, "embedding": Projection}
_ARRAYS = {  # the type and the dimensions of each
    "terms": (np.int64, 1),
    "idf": (np.float32, 1),
    "weights": (np.float32, 2),
    "centre": (np.float32, 1),
    "keys": (np.int64, 1),
    "values": (np.float32, 2),
}


def encode_extractors(extractors: Sequence[Extractor]) -> tuple[list[Any], dict[str, Array]]:
    listed, arrays = [], dict[str, Array]()
    for number, extractor in enumerate(extractors):
        parts = extractor._asdict()
        (kind,) = (name for name, each in _KINDS.items() if isinstance(extractor, each))
        listed.append({"kind": kind} | {name: parts[name] for name in parts if name not in _ARRAYS})
        arrays |= {f"extractor.{number}.{name}": parts[name] for name in parts if name in _ARRAYS}
    return listed, arrays


def decode_extractors(
    listed: list[Any], array: Callable[[str, Any, int], Array]
) -> tuple[Extractor, ...]:
    """`array` reads one by its name, type and dimensions."""

    def part(number: int, name: str) -> Any:
        if name in _ARRAYS:
            return array(f"extractor.{number}.{name}", *_ARRAYS[name])
        integers = tuple(listed[number][name])
        require(integers and all(type(each) is int for each in integers), "an extractor's columns")
        return integers

    kinds = [_KINDS[each["kind"]] for each in listed]
    return tuple(
        kind(*(part(number, name) for name in kind._fields)) for number, kind in enumerate(kinds)
    )


def check_extractors(features: Features, schema: Schema) -> None:
    for each in features.extractors:
        if isinstance(each, TextModel):
            sized = 0 < len(each.terms) == len(each.idf) == len(each.weights)
            in_schema = len(each.columns) == 1 and each.columns[0] in schema.texts
            require(sized and in_schema, "a text's vocabulary")
        elif isinstance(each, Projection):
            in_schema = len(each.columns) == 1 and each.columns[0] in schema.embeddings
            require(in_schema, "an embedding's column")
            length = schema.fields[each.columns[0]].length
            require(len(each.centre) == len(each.weights) == length, "an embedding's weights")
        else:
            sized = 0 < len(each.keys) == len(each.values) - 1
            keyed = len(each.sizes) == len(each.columns) and min(each.sizes) > 0
            in_schema = set(each.columns) <= set(schema.categories)
            require(sized and keyed and fits_a_key(each.sizes) and in_schema, "a combination")
    expected = [
        (number, at, each.columns[0], each.columns[0])
        for number, each in enumerate(features.extractors)
        for at in range(each.n_features)
    ]
    own = np.flatnonzero(features.recipes["operation"] == Operation.EXTRACT)
    found = features.recipes[own][["start", "a", "first", "second"]].tolist()
    together = (np.diff(own) == 1) | (features.recipes["a"][own[1:]] == 0)
    require(found == expected and together.all(), "an extractor's features")
    require(all(each.n_features for each in features.extractors), "an extractor's features")
