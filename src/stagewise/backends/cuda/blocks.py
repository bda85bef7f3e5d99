"""How threads share out work, and add it up.

All threads of a block must reach each reduction. Its `room` is a shared array of `THREADS` int64,
which the kernel declares: those that device functions declare fail to link.
"""

import math

import numpy as np
from numba import cuda

from stagewise.backends.cuda import device
from stagewise.backends.cuda.device import DeviceArray, Mailbox
from stagewise.backends.cuda.porting import device_function, int64, multiply
from stagewise.runtime.arrays import Array
from stagewise.runtime.network import LOCAL
from stagewise.runtime.summation import (
    NOT_FINITE,
    REACHED,
    SUM,
    allocate_places,
    digits_of,
    place_of,
    take_sum,
)
from stagewise.runtime.vectors import as_bits, from_bits

TILE_ROWS = 2048  # that a block takes at a time
_SPREAD_WORDS, _MOST_COPIES = 2**15, 256


def count_tiles(n_rows: int) -> int:
    return -(-n_rows // TILE_ROWS)


@device_function
def grid_items(count: int) -> range:
    """This thread's, where all threads share them."""
    first = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
    return range(first, count, int64(cuda.gridDim.x) * cuda.blockDim.x)


@device_function
def block_items(count: int) -> range:
    """This block's, where each item takes a whole block."""
    return range(int64(cuda.blockIdx.x), count, int64(cuda.gridDim.x))


@device_function
def tile_starts(n_rows: int) -> range:
    """The first row of each of this block's tiles."""
    return range(int64(cuda.blockIdx.x) * TILE_ROWS, n_rows, int64(cuda.gridDim.x) * TILE_ROWS)


@device_function
def thread_items(start: int, stop: int) -> range:
    """This thread's, where the block's threads share them."""
    return range(start + cuda.threadIdx.x, stop, int64(cuda.blockDim.x))


@device_function
def _reduce(value: int, room: DeviceArray, is_maximum: bool) -> int:
    thread, half = cuda.threadIdx.x, int64(cuda.blockDim.x) // 2
    cuda.syncthreads()  # the last result has been read
    room[thread] = value
    cuda.syncthreads()
    while half:
        if thread < half:
            own, other = room[thread], room[thread + half]
            room[thread] = max(own, other) if is_maximum else own + other
        cuda.syncthreads()
        half //= 2
    return room[0]


@device_function
def _in_order(bits: int) -> int:
    """A float's bits as an integer that is ordered as the floats are, and back again."""
    return bits ^ (2**63 - 1) if bits < 0 else bits


@device_function
def block_maximum(value: float, room: DeviceArray) -> float:
    return from_bits(_in_order(_reduce(_in_order(as_bits(value)), room, True)))


@device_function
def raise_to_maximum(array: DeviceArray, at: int, value: float, room: DeviceArray) -> None:
    """array[at] = the largest of itself and every thread's value."""
    largest = block_maximum(value, room)
    if cuda.threadIdx.x == 0 and largest > array[at]:
        cuda.atomic.max(array, at, largest)


@device_function
def add_total(array: DeviceArray, at: int, value: int, room: DeviceArray) -> None:
    """array[at] += the sum of every thread's value."""
    total = _reduce(value, room, False)
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(array, at, total)


@device_function
def add_terms(terms: DeviceArray, count: int, places: DeviceArray, room: DeviceArray) -> None:
    """As in `runtime.summation`. Each thread must have written its own `thread_items` of terms."""
    top = 0.0
    for at in thread_items(0, count):
        if math.isfinite(terms[at]):
            top = max(top, abs(terms[at]))
        else:
            terms[at], places[2 * NOT_FINITE + REACHED] = 0.0, 1
    place, scale = place_of(block_maximum(top, room))
    high = middle = low = 0
    for at in thread_items(0, count):
        first, second, third = digits_of(multiply(terms[at], scale))
        high, middle, low = high + int(first), middle + int(second), low + int(third)
    places[2 * place + REACHED] = 1
    add_total(places, 2 * place + SUM, high, room)
    add_total(places, 2 * (place - 1) + SUM, middle, room)
    add_total(places, 2 * (place - 2) + SUM, low, room)


class ExactSum:
    """The `places` of a sum that kernels add to by `add_terms`."""

    def __init__(self) -> None:
        self._shape = allocate_places(1).shape
        self.places = device.zeros(math.prod(self._shape), np.int64)

    def take(self) -> float:
        """Read it, and start again from zero."""
        places = device.download(self.places, *self._shape)
        device.clear(self.places, places.size)
        return take_sum(places, LOCAL)


class Tallies:
    """A few integers that all rows add to. Threads add to different copies, so as not to queue."""

    def __init__(self) -> None:
        self._room = Mailbox(np.int64)

    def start(self, *shape: int) -> tuple[DeviceArray, int]:
        """Zeros as (copy, *shape), and the number of copies, for a kernel that calls `own_copy`."""
        n_copies = min(max(_SPREAD_WORDS // math.prod(shape), 1), _MOST_COPIES)
        self._shape = (n_copies, *shape)
        self._zeros = self._room.zeros(math.prod(self._shape))
        return self._zeros, n_copies

    def read(self) -> Array:
        return device.download(self._zeros, *self._shape).sum(axis=0)


@device_function
def own_copy(n_copies: int) -> int:
    return (int64(cuda.blockIdx.x) * 32 + cuda.threadIdx.x) % n_copies
