"""A small builder of ONNX graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"


class Builder:
    def __init__(self, reserved: Sequence[str]) -> None:
        """No name that the builder makes up is among `reserved`."""
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in reserved))
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, width: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def __call__(self, operator: str, *inputs: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and return its first output. An input that is not a name is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{self._prefix}{len(self._nodes)}.{at}" for at in range(n_outputs)]
        attributes = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    def model(self) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes, "stagewise", self._inputs, self._outputs, self._constants
        )
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)]
        return helper.make_model(
            graph, opset_imports=versions, ir_version=10, producer_name="stagewise"
        )

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
