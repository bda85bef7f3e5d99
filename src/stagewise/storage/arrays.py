"""A file's arrays by name, and a forest as such arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stagewise.model.forest import SPLIT, Forest
from stagewise.model.shapes import levels
from stagewise.runtime.arrays import Array
from stagewise.storage.container import require

_SHAPE = ("first", "middle", "stop")


def by_field(prefix: str, records: Array) -> dict[str, Array]:
    return {f"{prefix}.{name}": records[name] for name in records.dtype.names or ()}


def encode_forest(forest: Forest, prefix: str = "") -> dict[str, Array]:
    splits = forest.splits
    arrays = {name: getattr(forest, name) for name in ("baseline", "gains", "covers", "level_sets")}
    arrays |= {"starts": forest.starts.astype(np.int64), "values": forest.codes}
    arrays |= {} if forest.scales is None else {"scales": forest.scales}
    arrays |= by_field("split", splits) | {"left_sizes": splits["middle"] - splits["first"]}
    for name in _SHAPE:
        del arrays[f"split.{name}"]
    return {prefix + name: each for name, each in arrays.items()}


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
        starts, has_bytes = self(f"{prefix}starts", np.int64), f"{prefix}scales" in self.arrays
        return Forest(
            self(f"{prefix}baseline", np.float64),
            trees_per_round,
            starts,
            self._with_shapes(prefix, starts).records(f"{prefix}split", SPLIT),
            self(f"{prefix}gains", np.float64),
            self(f"{prefix}values", np.int8 if has_bytes else np.float64, 2),
            self(f"{prefix}covers", np.float64),
            self(f"{prefix}level_sets", np.uint8, 2),
            self(f"{prefix}scales", np.float64) if has_bytes else None,
        )

    def _with_shapes(self, prefix: str, starts: Array) -> "ArrayReader":
        """With each split's run of leaves, which format 1 spells out."""
        if f"{prefix}left_sizes" not in self.arrays:
            return self
        sizes = self(f"{prefix}left_sizes", np.uint32)
        require(
            len(starts)
            and starts[0] == 0
            and starts[-1] == len(sizes)
            and (starts[1:] >= starts[:-1]).all(),
            "the list of trees",
        )
        runs = np.zeros((len(_SHAPE), len(sizes)), np.uint32)
        for splits, *bounds in levels(starts, sizes):
            runs[:, splits] = bounds
        names = (f"{prefix}split.{name}" for name in _SHAPE)
        return ArrayReader(self.arrays | dict(zip(names, runs, strict=True)))
