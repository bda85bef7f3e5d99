"""A fitted model as an ONNX graph, in double precision throughout."""

import itertools

import numpy as np
import onnx
from onnx import TensorProto

from stagewise.boosting.run import Fitted
from stagewise.data.cells import Kind
from stagewise.data.features import Features, Operation
from stagewise.data.schema import Field, Schema
from stagewise.export.builder import ML, Builder
from stagewise.model.forest import Forest
from stagewise.runtime.arrays import Array

_OUTPUTS = ("label", "probabilities", "prediction")
_TREES_PER_GATHER = 32  # bounds the (rows, trees, scores) tensor
_MAX_BYTES = 2**31  # of a protocol buffer


def to_onnx(fitted: Fitted, forest: Forest) -> onnx.ModelProto:
    schema, features, classes, result = fitted
    if not isinstance(result.settings.loss, str) and hasattr(result.settings.loss, "inverse_link"):
        raise ValueError("to_onnx cannot export the inverse_link of a custom loss.")
    if forest.values.nbytes + 64 * len(forest.splits) > _MAX_BYTES:
        raise ValueError("The model is past ONNX's limit of 2 GiB.")
    add = Builder(schema.labels)
    scores = _scores(add, _derive(add, _columns(add, schema), features), forest)
    if len(classes):
        _classify(add, scores, classes, result.settings.softmax_scale)
    elif isinstance(result.settings.quantile, tuple):
        ordered = add("TopK", scores, [len(forest.baseline)], n_outputs=2, largest=0)
        add.output("prediction", ordered, TensorProto.DOUBLE, len(forest.baseline))
    else:
        values = add("Exp", scores) if result.settings.log_link else scores
        add.output("prediction", add("Reshape", values, [-1]), TensorProto.DOUBLE)
    return add.model()


def _columns(add: Builder, schema: Schema) -> str:
    """The inputs as one matrix, with categories as their codes."""
    if schema.array_dtype is None:
        return add(
            "Concat",
            *(
                _column(add, name, field, schema)
                for name, field in zip(schema.labels, schema.fields, strict=True)
            ),
            axis=1,
        )
    kind = TensorProto.FLOAT if schema.array_dtype == "float32" else TensorProto.DOUBLE
    matrix = add("Cast", add.input("X", kind, len(schema.fields)), to=TensorProto.DOUBLE)
    if not schema.categories:
        return matrix
    columns = [add("Gather", matrix, [at], axis=1) for at in range(len(schema.fields))]
    for at in schema.categories:
        names = [
            {"True": "1", "False": "0"}.get(level, level) for level in schema.fields[at].levels
        ]
        columns[at] = _codes(
            add, columns[at], np.array([*names, "nan"]).astype(schema.array_dtype).astype(float)
        )
    return add("Concat", *columns, axis=1)


def _column(add: Builder, name: str, field: Field, schema: Schema) -> str:
    if name in _OUTPUTS or not name:  # a graph's names must differ
        while not name or name in schema.labels:
            name += "_"
    if field.kind != Kind.CATEGORY:
        return add.input(name, TensorProto.DOUBLE, 1)
    return _codes(
        add, add.input(name, TensorProto.STRING, 1), np.array([*field.levels, ""], dtype=object)
    )


def _codes(add: Builder, column: str, keys: Array) -> str:
    """The last key stands for a missing value. Like an unseen one, it gets the code -1."""
    codes = np.r_[np.arange(len(keys) - 1.0), -1.0]
    return add(
        "LabelEncoder",
        column,
        domain=ML,
        keys_tensor=keys,
        values_tensor=codes,
        default_tensor=np.array([-1.0]),
    )


def _derive(add: Builder, columns: str, features: Features) -> str:
    """The same operations in the same order as the library's, so that every bit agrees."""
    parts = [columns]
    for operation, group in itertools.groupby(features.recipes, lambda recipe: recipe["operation"]):
        recipes = np.array(list(group), features.recipes.dtype)
        x, y = (
            (add("Gather", columns, recipes[name], axis=1) for name in ("first", "second"))
            if operation > Operation.CYCLE
            else (add("Gather", columns, recipes["first"], axis=1), "")
        )
        if operation == Operation.LOOKUP:
            slots = add("Add", add("Cast", x, to=TensorProto.INT64), recipes["start"] + 1)
            values = add("Gather", features.lookups, slots)
        elif operation == Operation.CYCLE:
            x = add("Add", x, recipes["a"])
            values = add(
                "Sub", x, add("Mul", add("Floor", add("Div", x, recipes["b"])), recipes["b"])
            )
        else:
            x = add("Mul", add("Sub", x, recipes["a"]), recipes["c"])
            y = add("Mul", add("Sub", y, recipes["b"]), recipes["d"])
            values = add(
                {Operation.SUM: "Add", Operation.PRODUCT: "Mul", Operation.RATIO: "Div"}[operation],
                x,
                y,
            )
        parts.append(add("Cast", add("Cast", values, to=TensorProto.FLOAT), to=TensorProto.DOUBLE))
    return add("Concat", *parts, axis=1)


def _scores(add: Builder, features: str, forest: Forest) -> str:
    n_scores, width = len(forest.baseline), forest.values.shape[1]
    sizes = np.diff(forest.starts)
    trees, constant = np.flatnonzero(sizes), forest.baseline.copy()
    for tree in np.flatnonzero(sizes == 0).tolist():
        constant[tree * width % n_scores :][:width] += forest.tree(tree).values[0]
    shape = add("Concat", add("Shape", features, end=1), [n_scores], axis=0)
    scores = add("Expand", constant, shape)
    if width == 1 and len(trees):
        return add(
            "Add", scores, _ensemble(add, features, forest, trees, trees % n_scores, n_scores)
        )
    # TreeEnsemble has no vector leaves, so it yields each tree's leaf, to be looked up.
    for start in range(0, len(trees), _TREES_PER_GATHER):
        own = trees[start : start + _TREES_PER_GATHER]
        leaves = add(
            "Cast",
            _ensemble(add, features, forest, own, np.arange(len(own)), len(own)),
            to=TensorProto.INT64,
        )
        values = add("Gather", np.concatenate([forest.tree(tree).values for tree in own]), leaves)
        scores = add("Add", scores, add("ReduceSum", values, [1], keepdims=0))
    return scores


def _ensemble(
    add: Builder, features: str, forest: Forest, trees: Array, targets: Array, n_targets: int
) -> str:
    """Sums into each tree's target its leaf's value, or for vector leaves the leaf's number."""
    own = [forest.tree(tree) for tree in trees]
    splits, sizes = np.concatenate([tree.splits for tree in own]), np.diff(forest.starts)[trees]
    roots, index = np.cumsum(sizes) - sizes, np.arange(len(splits))
    first_leaves = np.repeat(roots + np.arange(len(own)), sizes)
    first, middle, stop = (splits[name].astype(np.int64) for name in ("first", "middle", "stop"))
    left_is_leaf, right_is_leaf = middle - first == 1, stop - middle == 1
    scalar = forest.values.shape[1] == 1
    return add(
        "TreeEnsemble",
        features,
        domain=ML,
        n_targets=n_targets,
        tree_roots=roots.tolist(),
        nodes_modes=np.zeros(len(splits), np.uint8),  # x ≤ threshold
        nodes_featureids=splits["feature"].tolist(),
        nodes_splits=splits["threshold"],
        nodes_missing_value_tracks_true=splits["missing_left"].astype(int).tolist(),
        nodes_trueleafs=left_is_leaf.astype(int).tolist(),
        nodes_truenodeids=np.where(left_is_leaf, first_leaves + first, index + 1).tolist(),
        nodes_falseleafs=right_is_leaf.astype(int).tolist(),
        nodes_falsenodeids=np.where(
            right_is_leaf, first_leaves + middle, index + middle - first
        ).tolist(),
        leaf_targetids=np.repeat(targets, sizes + 1).tolist(),
        leaf_weights=np.concatenate([tree.values[:, 0] for tree in own])
        if scalar
        else np.arange(float(len(splits) + len(own))),
    )


def _classify(add: Builder, scores: str, classes: Array, softmax_scale: float) -> None:
    if len(classes) == 2:
        scores = add("Mul", scores, [0.0, 1.0])
    wide = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    labels = classes.astype(wide) if wide else classes.astype(str).astype(object)
    label = add("Gather", labels, add("ArgMax", scores, axis=1, keepdims=0))
    add.output("label", label, onnx.helper.np_dtype_to_tensor_dtype(labels.dtype))
    probabilities = add("Softmax", add("Mul", scores, softmax_scale), axis=1)
    add.output("probabilities", probabilities, TensorProto.DOUBLE, len(classes))
