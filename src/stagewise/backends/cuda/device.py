"""The GPU's memory, and launching kernels. All happens in order, unless it is given a stream."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from stagewise.backends.cuda.porting import THREADS, port
from stagewise.runtime.arrays import Array

DeviceArray: TypeAlias = Any

# Every kernel strides over its work, so any grid does it all. These fill the largest GPUs.
FEWEST_BLOCKS, MOST_BLOCKS = 128, 1056


def is_available() -> bool:
    return bool(cuda.is_available())


def require_gpu() -> None:
    if not is_available():
        reason = cuda.cuda_error() or "CUDA's compiler is not installed"
        raise OSError(
            f"device='cuda' needs an NVIDIA GPU and its driver: {' '.join(str(reason).split())}"
        )


class Kernel:
    """Decorates a kernel. `kernel(n_blocks, *arguments)` launches it, for that much work."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function

    def __call__(self, n_blocks: int, *arguments: Any, stream: Any = 0) -> None:
        if n_blocks:
            grid = min(max(int(n_blocks), FEWEST_BLOCKS), MOST_BLOCKS)
            port(self.function, is_kernel=True)[grid, THREADS, stream](*arguments)


def blocks_for(n_items: int) -> int:
    """For a thread each."""
    return -(-n_items // THREADS)


def empty(size: int, dtype: DTypeLike) -> DeviceArray:
    """It has at least one element."""
    try:
        return cuda.device_array(max(int(size), 1), dtype)
    except Exception as error:  # of a class that varies with the release of numba-cuda
        if "OUT_OF_MEMORY" not in str(error):
            raise
        free, total = (each / 2**20 for each in cuda.current_context().get_memory_info())
        raise MemoryError(
            f"The GPU lacks memory for another {size * np.dtype(dtype).itemsize / 2**20:,.0f} MiB: "
            f"{free:,.0f} of its {total:,.0f} are free. Use fewer rows or columns, or device='cpu'."
        ) from None


def full(size: int, value: float, dtype: DTypeLike) -> DeviceArray:
    array = empty(size, dtype)
    fill(array, size, value)
    return array


def fill(array: DeviceArray, size: int, value: float) -> None:
    """The first `size` elements."""
    _fill(blocks_for(size), array, int(size), float(value))


def upload(values: Array, into: DeviceArray | None = None) -> DeviceArray:
    """Copy `values`, flattened, to a new array or to the start of `into`."""
    flat = np.ascontiguousarray(values).reshape(-1)
    into = empty(len(flat), flat.dtype) if into is None else into
    if len(flat):
        _start_of(into, len(flat)).copy_to_device(flat)
    return into


def download(array: DeviceArray, *shape: int, into: Array | None = None) -> Array:
    """The start of `array` in that shape: in a new array, or at the start of the flat `into`."""
    size = int(np.prod(shape))
    flat = np.empty(size, array.dtype) if into is None else into[:size]
    if size:
        _start_of(array, size).copy_to_host(flat)
    return flat.reshape(shape)


def pinned(size: int, dtype: DTypeLike) -> Array:
    """Host memory that the GPU copies to and from at full speed."""
    return cuda.pinned_array(max(int(size), 1), dtype)


def borrow(described: dict[str, Any], owner: object) -> DeviceArray:
    """Another library's array, by its CUDA array interface, once the work on it is done."""
    return cuda.from_cuda_array_interface(described, owner)


def stream() -> Any:
    return cuda.stream()


def synchronize() -> None:
    cuda.synchronize()


def _start_of(array: DeviceArray, size: int) -> DeviceArray:
    return array if size == array.size else array[:size]


class Mailbox:
    """Room on the device for a small array that is sent anew in every step."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._room = dtype, empty(0, dtype)

    def room_for(self, size: int) -> DeviceArray:
        if size > self._room.size:
            self._room = empty(2 * size, self._dtype)
        return self._room

    def send(self, values: Array) -> DeviceArray:
        return upload(values.astype(self._dtype, copy=False), self.room_for(values.size))

    def zeros(self, size: int) -> DeviceArray:
        fill(self.room_for(size), size, 0)
        return self._room


@Kernel
def _fill(array: DeviceArray, size: int, value: float) -> None:
    first = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    for at in range(first, size, cuda.gridDim.x * cuda.blockDim.x):
        array[at] = value
