"""Shorthands for writing intrinsics."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Sequence[Any]) -> Any:
    """The address of `array.flat[index]`, for an intrinsic whose first arguments are those two."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]], inbounds=True)


def call(builder: Any, name: str, result: Any, arguments: Sequence[Any], *flags: str) -> Any:
    """Call a function of LLVM or of the C library by name, with any fast-math flags."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=flags)
