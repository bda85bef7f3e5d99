"""Lossless compression for arrays of numbers, most of which have few distinct values.

Such an array becomes a table of its values, and each element's place in it. Either way, the first
bytes of all elements come first, then the second, and so on, since each has its own statistics.
"""

import zlib

import numpy as np

from stagewise.runtime.arrays import Array

_MOST_DISTINCT, _PLACE = 2**16, np.dtype("<u2")


def compress(array: Array) -> tuple[int, bytes]:
    """The size of the table, which is 0 without one, and the compressed bytes."""
    parts, n_distinct = [array.reshape(-1)], 0
    if array.dtype.kind in "iuf" and array.itemsize > _PLACE.itemsize:
        table, places = np.unique(parts[0].view(f"<u{array.itemsize}"), return_inverse=True)
        if len(table) <= min(_MOST_DISTINCT, array.size // 2):
            parts, n_distinct = [table, places.astype(_PLACE)], len(table)
    # Searching for repeated strings would take many times as long, and find few.
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = (np.ascontiguousarray(part).view(np.uint8).reshape(len(part), -1).T for part in parts)
    return n_distinct, b"".join(
        [*(deflate.compress(each.tobytes()) for each in planes), deflate.flush()]
    )


def decompress(data: memoryview, dtype: np.dtype[np.generic], size: int, n_distinct: int) -> Array:
    """The flat array of `size` elements. No more than it needs is ever unpacked."""
    table_bytes = n_distinct * dtype.itemsize
    n_bytes = table_bytes + size * (_PLACE if n_distinct else dtype).itemsize
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(data, n_bytes + 1), np.uint8)
    except zlib.error:
        raise ValueError("an array cannot be unpacked") from None
    if len(planes) != n_bytes:
        raise ValueError("an array's size is invalid")
    if not n_distinct:
        return _joined(planes, dtype)
    return _joined(planes[:table_bytes], dtype)[_joined(planes[table_bytes:], _PLACE)]


def _joined(planes: Array, dtype: np.dtype[np.generic]) -> Array:
    return planes.reshape(dtype.itemsize, -1).T.copy().view(dtype)[:, 0]
