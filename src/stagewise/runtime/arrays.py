"""Array types and allocation for compiled code."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; compiled code reads fields by name

CACHE_LINE = 64  # bytes
LINE_DOUBLES = CACHE_LINE // 8
THREAD_GAP = 2 * LINE_DOUBLES  # doubles between two threads' data, since lines are fetched in pairs


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two.

    Pages that are never written take no memory, so a generous capacity costs nothing.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    # Views stop at a buffer in their search for an owner, so the slack never counts as padding.
    owner = np.frombuffer(raw.data[start : start + size], np.uint8)
    return owner.view(dtype).reshape(shape)


def record_type(**fields: DTypeLike) -> np.dtype[np.void]:
    """A structured dtype, laid out like a C struct."""
    return np.dtype(list(fields.items()), align=True)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def odd_multiple(count: int, unit: int) -> int:
    """Round up to an odd multiple of a power of two. Rows so long fall in different cache sets."""
    return round_up(count, unit) | unit
