"""Short loops whose length is known only at run time, compiled without counting or branching."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from stagewise.runtime.arrays import Array
from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import BYTE, INT32, INT64, call, members
from stagewise.runtime.numba_internals import has_avx2

_SIXTEEN = ir.VectorType(BYTE, 16)


@intrinsic
def call_unrolled(typing: Any, function: Any, count: Any, most: Any, arguments: Any) -> Any:
    """`function(count, *arguments)`, inlined for each count from 1 to the literal `most`."""
    callee = function.get_call_type(typing, (types.int64, *arguments), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rest = members(builder, values[3])
        done = builder.append_basic_block()
        cases = builder.switch(values[1], done)
        for constant in map(INT64, range(1, most.literal_value + 1)):
            cases.add_case(constant, block := builder.append_basic_block())
            builder.position_at_end(block)
            context.get_function(function, callee)(builder, [constant, *rest])
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(function, types.int64, most, arguments), generate


@intrinsic
def load_packed(_: Any, array: Any, index: Any, count: Any) -> Any:
    """A literal `count` of unsigned integers, side by side in a tuple of 64-bit words."""
    kind = types.UniTuple(types.uint64, count.literal_value * array.dtype.bitwidth // 64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(
            context, builder, array, arguments[0], arguments[1], count.literal_value
        )
        first = builder.bitcast(address, INT64.as_pointer())
        words = [builder.load(builder.gep(first, [INT64(at)]), align=1) for at in range(len(kind))]
        return context.make_tuple(builder, kind, words)

    return kind(array, types.intp, count), generate


@intrinsic
def load_picked(_: Any, array: Any, index: Any, positions: Any) -> Any:
    """`load_packed` of the integers at a vector of `positions`, in the 16 bytes from `index`."""
    size = array.dtype.bitwidth // 8
    kind = types.UniTuple(types.uint64, positions.width * size // 8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments[0], arguments[1], 16 // size)
        source = builder.load(builder.bitcast(address, _SIXTEEN.as_pointer()), align=1)
        order = picked = _SIXTEEN(None)
        for lane in range(positions.width * size):
            at = builder.trunc(builder.extract_element(arguments[2], INT32(lane // size)), BYTE)
            at = builder.and_(builder.add(builder.mul(at, BYTE(size)), BYTE(lane % size)), BYTE(15))
            order = builder.insert_element(order, at, INT32(lane))
            picked = builder.insert_element(
                picked, builder.extract_element(source, at), INT32(lane)
            )
        if has_avx2(context):  # the same, in one instruction
            picked = call(builder, "llvm.x86.ssse3.pshuf.b.128", _SIXTEEN, [source, order])
        pair = builder.bitcast(picked, ir.VectorType(INT64, 2))
        words = [builder.extract_element(pair, INT32(at)) for at in range(len(kind))]
        return context.make_tuple(builder, kind, words)

    return kind(array, types.intp, positions), generate


@helper
def unpack(array: Array, words: tuple[int, ...], position: int) -> np.int64:
    """One of the integers, of one byte or two, that `load_packed` took from `array`."""
    bits = 8 if isinstance(array[0], np.uint8) else 16
    word = np.int64(words[position * bits >> 6])
    return word >> (position * bits & 63) & (1 << bits) - 1
