"""The bytes of a model file: a JSON header and named arrays, under a checksum.

`docs/model-file.md` is the specification.
"""

import hashlib
import json
import math
import os
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from stagewise.runtime.arrays import Array
from stagewise.storage.compression import compress, decompress

FORMAT_VERSION = 2
MAX_BYTES, MAX_HEADER_BYTES = 2**33, 2**28

_MAGIC = b"STAGEWISE\r\n\x00"
_PREAMBLE = struct.Struct("<12sIQQ")  # the magic, the version, the sizes of the file and the header
_CHECKSUM_BYTES = 32
_LEAST_COMPRESSED = 256  # bytes
_PLAIN_DTYPE = re.compile(r"[<|][biufUS][1-9]\d{0,5}|<[Mm]8\[\w{1,2}\]")


def pack(header: dict[str, Any], arrays: dict[str, Array]) -> bytes:
    arrays = {
        name: each.astype(each.dtype.newbyteorder("<"), copy=False) for name, each in arrays.items()
    }
    _check_size(sum(each.nbytes for each in arrays.values()), 0)
    directory, contents = list[list[Any]](), []
    for name, array in arrays.items():
        directory.append([name, array.dtype.str, array.shape])
        if array.nbytes < _LEAST_COMPRESSED:
            contents.append(array.tobytes())
        else:
            n_distinct, content = compress(array)
            directory[-1] += [n_distinct, len(content)]
            contents.append(content)
    text = json.dumps(header | {"arrays": directory}, allow_nan=False).encode()
    size = _PREAMBLE.size + len(text) + sum(map(len, contents)) + _CHECKSUM_BYTES
    _check_size(size, len(text))
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, size, len(text))
    body = b"".join([preamble, text, *contents])
    return body + hashlib.sha256(body).digest()


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    """A header that is malformed in spite of its checksum may raise anything in `MALFORMED`."""
    at, end = _PREAMBLE.size + _read_preamble(data, len(data)), len(data) - _CHECKSUM_BYTES
    if hashlib.sha256(memoryview(data)[:end]).digest() != data[end:]:
        raise ValueError("its checksum does not match, so it was damaged or edited")
    header, arrays = json.loads(data[_PREAMBLE.size : at]), {}
    unpacked_bytes = 0
    for name, dtype, shape, *compression in header["arrays"]:
        require(
            bool(_PLAIN_DTYPE.fullmatch(dtype)) and len(shape) <= 2 and min(shape) >= 0,
            "an array's type or shape",
        )
        count, kind = math.prod(map(int, shape)), np.dtype(dtype)
        n_distinct, size = compression or (0, count * kind.itemsize)
        unpacked_bytes += count * kind.itemsize
        require(0 <= size <= end - at and 0 <= n_distinct <= count, "an array's size")
        _check_size(unpacked_bytes, 0)
        own, at = memoryview(data)[at : at + size], at + size
        if compression:
            arrays[name] = decompress(own, kind, count, n_distinct).reshape(shape)
        else:
            arrays[name] = np.frombuffer(own, kind).reshape(shape).copy()
    require(at == end, "the arrays' total size")
    return header, arrays


MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is invalid")


def read_file(path: Path) -> bytes:
    """Refuse a file by its first bytes, before reading the rest."""
    with path.open("rb") as file:
        preamble = file.read(_PREAMBLE.size)
        _read_preamble(preamble, os.fstat(file.fileno()).st_size)
        return preamble + file.read()


def _read_preamble(data: bytes, actual_size: int) -> int:
    if len(data) < _PREAMBLE.size or not data.startswith(_MAGIC):
        raise ValueError("it is not a Stagewise model file")
    _, version, size, header_size = _PREAMBLE.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ValueError(f"it has the newer format version {version}; upgrade Stagewise to open it")
    require(version >= 1, "its format version")
    if size != actual_size:
        raise ValueError(
            f"it has {actual_size:,} bytes and should have {size:,}: it is truncated or damaged"
        )
    _check_size(size, header_size)
    return header_size


def _check_size(size: int, header_size: int) -> None:
    if size > MAX_BYTES or header_size > MAX_HEADER_BYTES:
        raise ValueError(
            "the model is past the limit of 8 GiB in all, or 256 MiB of names and levels"
        )
