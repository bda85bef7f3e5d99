"""A fitted model as an ONNX graph, in double precision throughout."""

import numpy as np
import onnx

from stagewise.boosting.results import Fitted
from stagewise.data.fields import column_name
from stagewise.data.text_model import TextModel
from stagewise.export.builder import Builder, Tensor
from stagewise.export.features import extend, trend_of
from stagewise.export.inputs import read_columns
from stagewise.export.trees import file_bytes, scores_of
from stagewise.model.forest import Forest
from stagewise.objectives import Objective
from stagewise.runtime.arrays import Array

_OUTPUTS, _OFFSET = ("label", "probabilities", "prediction"), "offset"
_MAX_BYTES = 2**31  # of a protocol buffer


def to_onnx(fitted: Fitted, forest: Forest) -> onnx.ModelProto:
    if file_bytes(forest, fitted.features) > _MAX_BYTES:
        raise ValueError("The model is past ONNX's limit of 2 GiB.")
    _refuse_texts(fitted, forest)
    add, objective = Builder(fitted.schema.labels), fitted.result.settings.objective
    scores = _scores(add, fitted, forest)
    if objective.n_classes:
        _classify(add, scores, fitted.classes, objective)
    else:
        shape = [objective.n_scores] if objective.has_score_axis else []
        add.output("prediction", objective.export(add, scores), np.float64, *shape)
    return add.model()


def _refuse_texts(fitted: Fitted, forest: Forest) -> None:
    for feature in np.unique(forest.splits["feature"]).tolist():
        if isinstance(text := fitted.features.extractor_of(feature), TextModel):
            raise ValueError(
                f"{column_name(fitted.schema.names, text.columns[0])} is text, and ONNX has no "
                "standard operators for its features. Fit with text_features=None to read it "
                "only as a category."
            )


def _scores(add: Builder, fitted: Fitted, forest: Forest) -> Tensor:
    """Of the trees, with any offsets."""
    reserved = (*_OUTPUTS, _OFFSET) if fitted.needs_offset else _OUTPUTS
    (columns, embeddings), features = read_columns(add, fitted.schema, reserved), fitted.features
    scores = scores_of(extend(columns, embeddings, features), features, forest)
    if features.offset_column is not None:
        scores += columns.columns([features.offset_column])
    if features.trend:
        scores += trend_of(columns, features.trend)
    if fitted.needs_offset:
        one_or_each = bool(fitted.result.settings.objective.score_names)
        scores += add.input(_OFFSET, np.float64, None if one_or_each else len(forest.baseline))
    return scores


def _classify(add: Builder, scores: Tensor, classes: Array, objective: Objective) -> None:
    if len(classes) == 2:
        scores *= [0, 1]
    wide = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    labels = classes.astype(wide) if wide else np.array([*map(str, classes)], object)
    label = add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0))
    add.output("label", label, labels.dtype)
    add.output("probabilities", objective.export(add, scores), np.float64, len(classes))
