"""A fitted model as a header and arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stagewise.boosting.results import HISTORY_KEYS, Fitted, Result, Stop
from stagewise.boosting.settings import Settings
from stagewise.data.features import Features
from stagewise.data.recipes import RECIPE
from stagewise.data.trend import Trend
from stagewise.model.forest import SPLIT, Forest
from stagewise.runtime.arrays import Array
from stagewise.storage.columns import decode_schema, distinct_texts, encode_schema
from stagewise.storage.container import require
from stagewise.storage.extractors import decode_extractors, encode_extractors
from stagewise.storage.migrations import fill_in

_FOREST_FLOATS = ("baseline", "gains", "values", "covers")
_TREND_ARRAYS = {
    "lines": 2,
    "series": 1,
    "by_series": 2,
    "limits": 1,
    "shares": 1,
}  # with their dimensions


def why_not_savable(fitted: Fitted) -> str | None:
    if not isinstance(fitted.result.model, Forest):
        return "it holds an estimator="
    if not isinstance(fitted.result.settings.loss, str):
        return "it holds a custom loss"
    if fitted.classes.dtype == object and not all(isinstance(each, str) for each in fitted.classes):
        return "its labels are neither numbers nor strings"
    return None


def to_json(value: Any) -> Any:
    """Tuples and dicts are tagged, to come back as they were. Raises TypeError for an object."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {"dict": [to_json(list(item)) for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": to_json(list(value))}
    if isinstance(value, list | set | frozenset | range):
        return [to_json(each) for each in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"{type(value).__name__} is not plain data")


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, items),) = value.items()
        return {"dict": dict, "tuple": tuple}[tag](from_json(items))
    return [from_json(each) for each in value] if isinstance(value, list) else value


def encode(fitted: Fitted) -> tuple[dict[str, Any], dict[str, Array]]:
    schema, features, classes, result = fitted
    forest = result.model
    assert isinstance(forest, Forest)
    extractors, arrays = encode_extractors(features.extractors)
    header = encode_schema(schema) | {
        "extractors": extractors,
        "labels": classes.tolist() if classes.dtype == object else None,
        "settings": {name: to_json(value) for name, value in vars(result.settings).items()},
        "trees_per_round": forest.trees_per_round,
        "stop": result.stop,
        "offset_column": features.offset_column,
    }
    arrays |= {"starts": forest.starts.astype(np.int64), "lookups": features.lookups}
    if trend := features.trend:
        header["trend"] = {"columns": trend.columns, "key": trend.key}
        arrays |= {f"trend.{name}": getattr(trend, name) for name in _TREND_ARRAYS}
    arrays |= {"level_sets": forest.level_sets, "quantiles": features.quantiles}
    arrays |= {name: getattr(forest, name) for name in _FOREST_FLOATS}
    if classes.dtype != object:
        arrays["classes"] = classes
    for prefix, columns in (("split", forest.splits), ("recipe", features.recipes)):
        arrays |= {f"{prefix}.{name}": columns[name] for name in columns.dtype.names or ()}
    for prefix, named in (("history", result.history), ("record", result.records)):
        arrays |= {f"{prefix}.{name}": values for name, values in named.items()}
    return header, arrays


def decode(header: dict[str, Any], arrays: dict[str, Array]) -> Fitted:
    """Types are checked here, and everything that compiled code relies on in `checks`."""
    header, arrays = fill_in(header, arrays)

    def array(name: str, dtype: Any, ndim: int = 1) -> Array:
        require(arrays[name].dtype == dtype and arrays[name].ndim == ndim, f"the array {name!r}")
        return arrays[name]

    def records(prefix: str, dtype: Any) -> Array:
        joined = np.zeros(len(arrays[f"{prefix}.{dtype.names[0]}"]), dtype)
        for name in dtype.names:
            column = array(f"{prefix}.{name}", dtype[name])
            require(len(column) == len(joined), f"the length of {prefix}.{name}")
            joined[name] = column.view(np.uint8) > 0 if column.dtype == bool else column
        return joined

    schema = decode_schema(header)
    trend = None
    if listed := header.get("trend"):
        parts = {
            name: array(f"trend.{name}", np.float64, ndim) for name, ndim in _TREND_ARRAYS.items()
        }
        trend = Trend(tuple(listed["columns"]), key=listed["key"], **parts)
    features = Features(
        len(schema.fields),
        schema.categories,
        records("recipe", RECIPE),
        array("lookups", np.float32),
        header["offset_column"],
        array("quantiles", np.float64, 2),
        decode_extractors(header["extractors"], array),
        trend,
    )
    labels = header["labels"]
    classes = (
        arrays["classes"] if labels is None else np.array(distinct_texts(labels), dtype=object)
    )

    floats = {
        name: array(name, np.float64, 2 if name == "values" else 1) for name in _FOREST_FLOATS
    }
    forest = Forest(
        trees_per_round=header["trees_per_round"],
        starts=array("starts", np.int64),
        splits=records("split", SPLIT),
        level_sets=array("level_sets", np.uint8, 2),
        **floats,
    )
    settings = Settings(**{name: from_json(value) for name, value in header["settings"].items()})
    history = {
        key: array(f"history.{key}", np.int64 if key == "round" else np.float64)
        for key in HISTORY_KEYS
    }
    noted = {
        name.removeprefix("record."): array(name, np.float64)
        for name in arrays
        if name.startswith("record.")
    }
    return Fitted(
        schema, features, classes, Result(settings, forest, history, noted, Stop(header["stop"]))
    )
