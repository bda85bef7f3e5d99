"""Sequentially consistent operations on an element of an int64 array, by flat index."""

from typing import Any

from numba import types

from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import intrinsic
from stagewise.runtime.llvm import INT64


@intrinsic
def read(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments[0], arguments[1])
        return builder.load_atomic(address, "seq_cst", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def read_at(_: Any, address: Any) -> Any:
    """The word at a raw address, which no mode can check."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(arguments[0], INT64.as_pointer()), "seq_cst", 8)

    return types.int64(types.int64), generate


@intrinsic
def write(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = element_pointer(context, builder, array, arguments[0], arguments[1])
        builder.store_atomic(arguments[2], address, "seq_cst", 8)

    return types.void(array, types.intp, types.int64), generate


@intrinsic
def add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add `amount`, and return the value from before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments[0], arguments[1])
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate
