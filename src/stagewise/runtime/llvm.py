"""Shorthands for writing intrinsics."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

BYTE, INT32, INT64, DOUBLE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()


def call(builder: Any, name: str, result: Any, arguments: Sequence[Any], *flags: str) -> Any:
    """Call a function of LLVM or of the C library by name, with any fast-math flags."""
    if name not in builder.module.globals:
        ir.Function(
            builder.module, ir.FunctionType(result, [each.type for each in arguments]), name
        )
    return builder.call(builder.module.globals[name], arguments, fastmath=flags)


def members(builder: Any, values: Any) -> list[Any]:
    """The values in a tuple."""
    return [builder.extract_value(values, position) for position in range(len(values.type))]
