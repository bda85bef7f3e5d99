"""A fitted model as a header and arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stagewise.boosting.results import HISTORY_KEYS, Fitted, Result, Stop
from stagewise.boosting.settings import Settings
from stagewise.data.features import Features
from stagewise.data.recipes import RECIPE
from stagewise.data.trend import Trend
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array
from stagewise.storage.arrays import ArrayReader, by_field, encode_forest
from stagewise.storage.calibration import decode_curves, decode_intervals, encode_calibration
from stagewise.storage.columns import decode_schema, distinct_texts, encode_schema
from stagewise.storage.extractors import decode_extractors, encode_extractors
from stagewise.storage.migrations import fill_in

# With their dimensions.
_TREND_ARRAYS = {"lines": 2, "series": 1, "by_series": 2, "limits": 1, "shares": 1}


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
    arrays |= {"lookups": features.lookups, "quantiles": features.quantiles}
    if trend := features.trend:
        header["trend"] = {"columns": trend.columns, "key": trend.key}
        arrays |= {f"trend.{name}": getattr(trend, name) for name in _TREND_ARRAYS}
    arrays |= encode_forest(forest) | by_field("recipe", features.recipes)
    if classes.dtype != object:
        arrays["classes"] = classes
    for prefix, named in (("history", result.history), ("record", result.records)):
        arrays |= {f"{prefix}.{name}": values for name, values in named.items()}
    keys, further = encode_calibration(result)
    return header | keys, arrays | further


def decode(header: dict[str, Any], arrays: dict[str, Array]) -> Fitted:
    """Types are checked here, and everything that compiled code relies on in `checks`."""
    header, arrays = fill_in(header, arrays)

    array = ArrayReader(arrays)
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
        array.records("recipe", RECIPE),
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

    forest = array.forest(header["trees_per_round"])
    settings = Settings(**{name: from_json(value) for name, value in header["settings"].items()})
    stored = [name.removeprefix("history.") for name in arrays if name.startswith("history.")]
    history = {
        key: array(f"history.{key}", np.int64 if key == "round" else np.float64)
        for key in (*HISTORY_KEYS, *stored)
    }
    noted = {
        name.removeprefix("record."): array(name, np.float64)
        for name in arrays
        if name.startswith("record.")
    }
    intervals, curves = decode_intervals(header, array), decode_curves(header, array)
    result = Result(settings, forest, history, noted, Stop(header["stop"]), intervals, curves)
    return Fitted(schema, features, classes, result)
