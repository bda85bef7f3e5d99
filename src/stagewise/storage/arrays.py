"""A file's arrays by name, and a forest as such arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stagewise.model.forest import SPLIT, Forest
from stagewise.runtime.arrays import Array
from stagewise.storage.container import require

_FOREST_FLOATS = {"baseline": 1, "gains": 1, "values": 2, "covers": 1}  # with their dimensions


def by_field(prefix: str, records: Array) -> dict[str, Array]:
    return {f"{prefix}.{name}": records[name] for name in records.dtype.names or ()}


def encode_forest(forest: Forest, prefix: str = "") -> dict[str, Array]:
    arrays = {"starts": forest.starts.astype(np.int64), "level_sets": forest.level_sets}
    arrays |= {name: getattr(forest, name) for name in _FOREST_FLOATS}
    return {
        prefix + name: each for name, each in (arrays | by_field("split", forest.splits)).items()
    }


@dataclass(frozen=True)
class ArrayReader:
    """Checks the type of each array that it gives."""

    arrays: dict[str, Array]

    def __call__(self, name: str, dtype: Any, ndim: int = 1) -> Array:
        array = self.arrays[name]
        require(array.dtype == dtype and array.ndim == ndim, f"the array {name!r}")
        return array

    def records(self, prefix: str, dtype: Any) -> Array:
        joined = np.zeros(len(self.arrays[f"{prefix}.{dtype.names[0]}"]), dtype)
        for name in dtype.names:
            column = self(f"{prefix}.{name}", dtype[name])
            require(len(column) == len(joined), f"the length of {prefix}.{name}")
            joined[name] = column.view(np.uint8) > 0 if column.dtype == bool else column
        return joined

    def forest(self, trees_per_round: int, prefix: str = "") -> Forest:
        floats = {
            name: self(prefix + name, np.float64, ndim) for name, ndim in _FOREST_FLOATS.items()
        }
        return Forest(
            trees_per_round=trees_per_round,
            starts=self(f"{prefix}starts", np.int64),
            splits=self.records(f"{prefix}split", SPLIT),
            level_sets=self(f"{prefix}level_sets", np.uint8, 2),
            **floats,
        )
