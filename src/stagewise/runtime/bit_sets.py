"""Sets of the numbers below 256, as 32 bytes: `n` is bit `n % 8` of byte `n // 8`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from stagewise.runtime.arrays import Array
from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import helper, intrinsic
from stagewise.runtime.llvm import BYTE, INT32, call
from stagewise.runtime.numba_internals import has_avx2

SET_BYTES = 32
_REGISTER = ir.VectorType(BYTE, 32)


@helper
def contains(members: Array, number: int) -> bool:
    return (members[np.uint8(number) >> 3] >> (number & 7)) & 1 == 1


@helper
def flip(members: Array, number: int) -> None:
    members[number >> 3] ^= 1 << (number & 7)


@helper
def copy_set(members: Array, into: Array) -> None:
    for byte in range(SET_BYTES):
        into[byte] = members[byte]


@intrinsic
def lanes_outside(_: Any, sets: Any, start: Any, numbers: Any) -> Any:
    """The mask of the lanes that are not in the set at `sets.flat[start:]`.

    The number of lanes is a multiple of 32.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        members = element_pointer(context, builder, sets, arguments[0], arguments[1], SET_BYTES)
        kind = ir.VectorType(BYTE, numbers.width)
        lanes = arguments[2] if arguments[2].type == kind else builder.trunc(arguments[2], kind)
        look_up = _by_shuffles if has_avx2(context) else _lane_by_lane
        return builder.icmp_unsigned("==", look_up(builder, members, lanes), kind(None))

    return type(numbers)(types.boolean, numbers.width)(sets, types.intp, numbers), generate


def _lane_by_lane(builder: Any, members: Any, lanes: Any) -> Any:
    """Each lane's bit of the set."""
    found = lanes.type(ir.Undefined)
    for lane in map(INT32, range(lanes.type.count)):
        number = builder.extract_element(lanes, lane)
        byte = builder.load(builder.gep(members, [builder.lshr(number, BYTE(3))]))
        bit = builder.shl(BYTE(1), builder.and_(number, BYTE(7)))
        found = builder.insert_element(found, builder.and_(byte, bit), lane)
    return found


def _by_shuffles(builder: Any, members: Any, lanes: Any) -> Any:
    """The same, 32 lanes at a time. A shuffle looks lanes up in a table of 16 bytes."""

    def pick(first: Any, second: Any, positions: list[int]) -> Any:
        order = ir.VectorType(INT32, len(positions))(positions)
        return builder.shuffle_vector(first, second, order)

    def look_up(table: Any, positions: Any) -> Any:
        return call(builder, "llvm.x86.avx2.pshuf.b", _REGISTER, [table, positions])

    if (count := lanes.type.count) > 32:
        halves = (range(count // 2), range(count // 2, count))
        low, high = (_by_shuffles(builder, members, pick(lanes, lanes, [*at])) for at in halves)
        return pick(low, high, [*range(count)])
    whole = builder.load(builder.bitcast(members, _REGISTER.as_pointer()), align=1)
    places = builder.and_(builder.lshr(lanes, _REGISTER([3] * 32)), _REGISTER([15] * 32))
    low, high = (look_up(pick(whole, whole, [*range(at, at + 16)] * 2), places) for at in (0, 16))
    byte = builder.select(builder.icmp_signed("<", lanes, _REGISTER(None)), high, low)
    powers = _REGISTER([1 << (position % 8) for position in range(32)])
    return builder.and_(byte, look_up(powers, builder.and_(lanes, _REGISTER([7] * 32))))
