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
    elif objective.task == "classification":
        add.output(
            "label", add("Greater", scores, 0.0).astype(np.int64), np.int64, objective.n_scores
        )
        add.output("probabilities", objective.export(add, scores), np.float64, objective.n_scores)
    else:
        shape = objective.predict(np.zeros((1, objective.n_scores))).shape[1:]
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
    objective = fitted.result.settings.objective
    reserved = [*_OUTPUTS, *objective.further_outputs, *([_OFFSET] if fitted.needs_offset else [])]
    (columns, embeddings), features = read_columns(add, fitted.schema, reserved), fitted.features
    scores = scores_of(extend(columns, embeddings, features), features, forest)
    if features.offset_column is not None:
        scores += columns.columns([features.offset_column]) * objective.offset_shares
    if features.trend:
        scores += trend_of(columns, features.trend)
    if fitted.needs_offset:
        width = None if objective.score_names else len(forest.baseline)  # None: one, or one each
        offset = add.input(_OFFSET, np.float64, width if objective.offset_shares == 1 else 1)
        scores += offset * objective.offset_shares
    return scores


def _classify(add: Builder, scores: Tensor, classes: Array, objective: Objective) -> None:
    if len(classes) == 2:
        scores *= [0, 1]
    wide = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    labels = classes.astype(wide) if wide else np.array([*map(str, classes)], object)
    label = add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0))
    add.output("label", label, labels.dtype)
    add.output("probabilities", objective.export(add, scores), np.float64, len(classes))
