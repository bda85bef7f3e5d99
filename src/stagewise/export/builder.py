"""A small builder of ONNX graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import AttributeProto, helper, numpy_helper

ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 19, ML: 4}, 9  # onnxruntime 1.18 runs all of these


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Arithmetic on it adds nodes, and takes constants as doubles."""

    add: "Builder"
    name: str

    def __add__(self, other: Any) -> "Tensor":
        return self.add("Add", self, _operand(other))

    def __sub__(self, other: Any) -> "Tensor":
        return self.add("Sub", self, _operand(other))

    def __mul__(self, other: Any) -> "Tensor":
        return self.add("Mul", self, _operand(other))

    def __truediv__(self, other: Any) -> "Tensor":
        return self.add("Div", self, _operand(other))

    def __floordiv__(self, other: Any) -> "Tensor":
        return self.add("Floor", self / other)

    def __mod__(self, other: Any) -> "Tensor":
        return self - self // other * other

    def clip(self, lowest: float, highest: float) -> "Tensor":
        return self.add("Clip", self, float(lowest), float(highest))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        return self.add("Cast", self, to=_element_type(dtype))

    def columns(self, positions: Any) -> "Tensor":
        return self.add("Gather", self, positions, axis=1)


class Builder:
    def __init__(self, reserved: Sequence[str]) -> None:
        """No name that the builder makes up is among `reserved`."""
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in reserved))
        self._model = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="stagewise")
        self._model.opset_import.extend(helper.make_opsetid(*each) for each in _OPSETS.items())
        self._graph = self._model.graph
        self._graph.name = "stagewise"

    def input(self, name: str, dtype: DTypeLike, width: int | None) -> Tensor:
        described = helper.make_tensor_value_info(name, _element_type(dtype), ["rows", width])
        self._graph.input.append(described)
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: DTypeLike, *shape: int) -> None:
        self._graph.node.add(op_type="Identity", input=[value.name], output=[name])
        described = helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape])
        self._graph.output.append(described)

    def __call__(
        self, operator: str, *inputs: Any, domain: str = "", n_outputs: int = 1, **attributes: Any
    ) -> Tensor:
        """Add a node, and return its first output. An input that is no `Tensor` is a constant."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        outputs = [f"{self._prefix}{len(self._graph.node)}.{at}" for at in range(n_outputs)]
        node = self._graph.node.add(op_type=operator, domain=domain, input=names, output=outputs)
        for name, value in attributes.items():
            _set_attribute(node.attribute.add(name=name), value)
        return Tensor(self, outputs[0])

    def side_by_side(self, parts: Sequence[Tensor]) -> Tensor:
        return self("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]

    def model(self) -> onnx.ModelProto:
        return self._model

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _operand(value: Any) -> Any:
    return value if isinstance(value, Tensor) else np.asarray(value, np.float64)


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _set_attribute(attribute: AttributeProto, value: Any) -> None:
    """An array is a tensor if the name says so, as it does in the ML operators, or else a list.

    `helper.make_attribute` checks each element of a list, which would be most of an export's time.
    """
    if not isinstance(value, np.ndarray):
        attribute.CopyFrom(helper.make_attribute(attribute.name, value))
    elif attribute.name.endswith("_tensor"):
        attribute.type = AttributeProto.TENSOR
        attribute.t.CopyFrom(numpy_helper.from_array(value))
    else:
        kind = {"f": "floats", "O": "strings"}.get(value.dtype.kind, "ints")
        attribute.type = getattr(AttributeProto, kind.upper())
        getattr(attribute, kind).extend(value.tolist())
