"""Short vectors for compiled code, which LLVM maps to the host's registers.

A vector has `+ - * /`, `< <= > >= ==`, `& | ^ << >>`, negation and indexing, and no other operator;
a scalar operand is repeated across the lanes. Loads and stores address a contiguous array by flat
index, which only the checked mode verifies. A width is an integer literal, or a tuple of that many
zeros when it is chosen at run time: the length is part of the tuple's type, so each width compiles
and caches on its own.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import intrinsic
from stagewise.runtime.llvm import BYTE, INT32, INT64, call, members
from stagewise.runtime.numba_internals import array_fields, has_avx2

Vector: TypeAlias = Any
Width: TypeAlias = tuple[int, ...]

# For each byte, the positions of its set bits and then of the others.
_SET_BITS_FIRST = (
    np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")
    .astype(np.int32)
    .tobytes()
)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.width))


def _vector_type(dtype: Any, width: Any) -> _VectorType:
    lanes = width.literal_value if isinstance(width, types.IntegerLiteral) else len(width)
    return _VectorType(types.unliteral(dtype), lanes)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: _VectorType) -> Any:
    """`value`, a scalar or a vector, as a vector of type `target`."""
    vector = context.get_value_type(target)
    if source == target:
        return value
    if isinstance(source, _VectorType):
        if source.dtype == types.float64:
            return builder.fptosi(value, vector)
        widen = builder.sext if source.dtype == types.int8 else builder.zext
        return (builder.sitofp if target.dtype == types.float64 else widen)(value, vector)
    lane = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(vector(ir.Undefined), lane, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, target.width)(None))


@intrinsic
def splat(_: Any, value: Any, width: Any) -> Any:
    """A vector with `value` in every lane."""
    kind = _vector_type(value, width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _convert(context, builder, arguments[0], value, kind)

    return kind(value, width), generate


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`array.flat[index : index + width]`."""
    kind = _vector_type(array.dtype, width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, array, arguments[0], arguments[1], kind.width)
        vector = context.get_value_type(kind)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

    return kind(array, types.intp, width), generate


def _writer(accumulate: bool) -> Callable[..., Any]:
    def write(_: Any, array: Any, index: Any, vector: Any) -> Any:
        kind = _VectorType(array.dtype, vector.width)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            into, at, value = arguments
            value = _convert(context, builder, value, vector, kind)
            if kind == _VectorType(types.int32, 2):
                value = builder.bitcast(value, INT64)
            address = element_pointer(context, builder, array, into, at, kind.width)
            address = builder.bitcast(address, value.type.as_pointer())
            if accumulate:
                add = builder.fadd if kind.dtype == types.float64 else builder.add
                value = add(builder.load(address, align=1), value)
            builder.store(value, address, align=1)

        return types.void(array, types.intp, vector), generate

    return intrinsic(write)


# `array.flat[index : index + width] = vector`, converted to the array's type.
store = _writer(accumulate=False)
# The same with `+=`. Two int32 lanes add as one int64, so the first must stay non-negative.
add_to = _writer(accumulate=True)


@intrinsic
def scatter(_: Any, array: Any, index: Any, step: Any, vector: Any) -> Any:
    """`array.flat[index::step][:width] = vector`, converted to the array's type."""
    kind = _VectorType(array.dtype, vector.width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = _convert(context, builder, arguments[3], vector, kind)
        index, step = arguments[1:3]
        for lane in range(kind.width):
            address = element_pointer(context, builder, array, arguments[0], index)
            builder.store(builder.extract_element(value, INT32(lane)), address)
            index = builder.add(index, step)

    return types.void(array, types.intp, types.intp, vector), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any, start: Any) -> Any:
    """`array[indices[start : start + 8]]`, for uint32 indices, which are loaded in pairs."""
    kind = _VectorType(array.dtype, 8)
    assert indices.dtype == types.uint32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = element_pointer(context, builder, indices, arguments[1], arguments[2], 8)
        pairs = builder.bitcast(first, INT64.as_pointer())
        result = context.get_value_type(kind)(ir.Undefined)
        for lane in range(0, 8, 2):
            pair = builder.load(builder.gep(pairs, [INT64(lane // 2)]), align=1)
            halves = (builder.and_(pair, INT64(2**32 - 1)), builder.lshr(pair, INT64(32)))
            for at, index in enumerate(halves, lane):
                value = builder.load(element_pointer(context, builder, array, arguments[0], index))
                result = builder.insert_element(result, value, INT32(at))
        return result

    return kind(array, indices, types.intp), generate


@intrinsic
def store_selected(_: Any, array: Any, index: Any, vector: Any, bits: Any) -> Any:
    """Store the lanes whose bits are set side by side, out of eight lanes of 32 bits.

    The rest of the eight places from `index` are overwritten with anything.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = element_pointer(context, builder, array, arguments[0], arguments[1], 8)
        lanes, mask = arguments[2:]
        if has_avx2(context):
            table = context.insert_const_bytes(builder.module, _SET_BITS_FIRST)
            orders = builder.bitcast(table, lanes.type.as_pointer())
            order = builder.load(builder.gep(orders, [mask]), align=1)
            packed = call(builder, "llvm.x86.avx2.permd", lanes.type, [lanes, order])
            builder.store(packed, builder.bitcast(address, lanes.type.as_pointer()), align=1)
            return
        for lane in range(8):
            builder.store(builder.extract_element(lanes, INT32(lane)), address)
            bit = builder.and_(builder.lshr(mask, INT64(lane)), INT64(1))
            address = builder.gep(address, [bit])

    return types.void(array, types.intp, vector, types.int64), generate


@intrinsic
def transposed(_: Any, four: Any) -> Any:
    """From a tuple of four vectors, a tuple that has a vector of four for each of their lanes."""
    width = four.dtype.width
    kind = types.UniTuple(_VectorType(four.dtype.dtype, 4), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pick(pair: Any, lanes: range) -> Any:
            return builder.shuffle_vector(*pair, ir.VectorType(INT32, len(lanes))(list(lanes)))

        rows = members(builder, arguments[0])
        halves = [pick(pair, range(2 * width)) for pair in (rows[:2], rows[2:])]
        columns = [pick(halves, range(lane, 4 * width, width)) for lane in range(width)]
        return context.make_tuple(builder, kind, columns)

    return kind(four), generate


@intrinsic
def as_signed(_: Any, vector: Any) -> Any:
    """The same bits, read as signed integers."""
    kind = _VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.width)
    return kind(vector), lambda context, builder, signature, arguments: arguments[0]


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `other` elsewhere. Two numbers give floats."""
    vectors = (each for each in (other, chosen) if isinstance(each, _VectorType))
    kind = next(vectors, _VectorType(types.float64, mask.width))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _convert(context, builder, arguments[1], chosen, kind)
        second = _convert(context, builder, arguments[2], other, kind)
        return builder.select(arguments[0], first, second)

    return kind(mask, chosen, other), generate


def _unary(name: str) -> Callable[..., Any]:
    def operation(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call(builder, f"llvm.{name}.v{vector.width}f64", arguments[0].type, arguments)

        return vector(vector), generate

    return intrinsic(operation)


square_root, rounded, magnitude = _unary("sqrt"), _unary("rint"), _unary("fabs")


@intrinsic
def fused_multiply_add(_: Any, vector: Any, factor: Any, term: Any) -> Any:
    """vector · factor + term, rounded once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            _convert(context, builder, value, source, vector)
            for value, source in zip(arguments, signature.args, strict=True)
        ]
        return call(builder, f"llvm.fma.v{vector.width}f64", arguments[0].type, operands)

    return vector(vector, factor, term), generate


def _reinterpreter(dtype: Any) -> Callable[..., Any]:
    def reinterpret(_: Any, vector: Any) -> Any:
        kind = _VectorType(dtype, vector.width)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(kind))

        return kind(vector), generate

    return intrinsic(reinterpret)


as_bits, from_bits = _reinterpreter(types.int64), _reinterpreter(types.float64)


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """The mask as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.width)), INT64)

    return types.uint64(mask), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the cache. The index may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = array_fields(context, builder, array, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), BYTE.as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.intp), generate


def _define(symbol: Callable[..., Any], on_floats: str, on_integers: str, *comparison: str) -> None:
    """Make a lane-wise operator from the names of the builder's methods.

    `overload` would compile a function for each pair of types, which slows the first run.
    """

    def common_type(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, _VectorType)), None)

    def result_type(left: Any, right: Any) -> Any:
        kind = common_type(left, right)
        return _VectorType(types.boolean, kind.width) if kind is not None and comparison else kind

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = common_type(*signature.args)
        instruction = on_floats if kind.dtype == types.float64 else on_integers
        if instruction == "icmp":
            instruction += "_signed" if kind.dtype.signed else "_unsigned"
        first = _convert(context, builder, arguments[0], signature.args[0], kind)
        second = _convert(context, builder, arguments[1], signature.args[1], kind)
        return getattr(builder, instruction)(*comparison, first, second)

    type_callable(symbol)(lambda context: result_type)
    for other in (_VectorType, types.Number):
        lower_builtin(symbol, _VectorType, other)(generate)
    lower_builtin(symbol, types.Number, _VectorType)(generate)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", "sdiv")
_define(operator.lshift, "shl", "shl")
_define(operator.rshift, "ashr", "ashr")
_define(operator.or_, "or_", "or_")
_define(operator.xor, "xor", "xor")
_define(operator.and_, "and_", "and_")
_define(operator.eq, "fcmp_ordered", "icmp", "==")
_define(operator.gt, "fcmp_ordered", "icmp", ">")
_define(operator.ge, "fcmp_ordered", "icmp", ">=")
_define(operator.lt, "fcmp_ordered", "icmp", "<")
_define(operator.le, "fcmp_ordered", "icmp", "<=")


@type_callable(operator.neg)
def _type_negation(context: Any) -> Any:
    return lambda vector: vector if isinstance(vector, _VectorType) else None


@lower_builtin(operator.neg, _VectorType)
def _negate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fneg(*arguments)


@type_callable(operator.getitem)
def _type_lane(context: Any) -> Any:
    return lambda vector, index: vector.dtype if isinstance(vector, _VectorType) else None


@lower_builtin(operator.getitem, _VectorType, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)
