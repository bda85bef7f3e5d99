"""The GPU's memory, and launching kernels. All happens in order, unless it is given a stream."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import cuda
from numba.cuda.cudadrv import driver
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


class Memory(NamedTuple):
    """In MiB, of the whole GPU."""

    free: float
    total: float


def memory() -> Memory:
    return Memory(*(each / 2**20 for each in cuda.current_context().get_memory_info()))


def empty(size: int, dtype: DTypeLike) -> DeviceArray:
    """It has at least one element."""
    try:
        return cuda.device_array(max(int(size), 1), dtype)
    except Exception as error:  # of a class that varies with the release of numba-cuda
        if "OUT_OF_MEMORY" not in str(error):
            raise
        free, total = memory()
        raise MemoryError(
            f"The GPU lacks memory for another {size * np.dtype(dtype).itemsize / 2**20:,.0f} MiB: "
            f"{free:,.0f} of its {total:,.0f} are free. Use fewer rows or columns, or device='cpu'."
        ) from None


def zeros(size: int, dtype: DTypeLike) -> DeviceArray:
    array = empty(size, dtype)
    clear(array, size)
    return array


def clear(array: DeviceArray, size: int) -> None:
    """Zero the first `size` elements."""
    _call_driver(driver.device_memset, array, 0, n_bytes=size * array.dtype.itemsize)


def fill(array: DeviceArray, size: int, value: float) -> None:
    """The first `size` elements."""
    _fill(blocks_for(size), array, int(size), float(value))


def upload(values: Array, into: DeviceArray | None = None) -> DeviceArray:
    """Copy `values`, flattened, to a new array or to the start of `into`."""
    into = empty(values.size, values.dtype) if into is None else into
    flat = np.ascontiguousarray(values, into.dtype).reshape(-1)
    assert flat.size <= into.size
    _call_driver(driver.host_to_device, into, flat, n_bytes=flat.nbytes)
    return into


def download(array: DeviceArray, *shape: int, into: Array | None = None) -> Array:
    """The start of `array` in that shape: in a new array, or at the start of the flat `into`."""
    size = math.prod(shape)
    flat = np.empty(size, array.dtype) if into is None else into[:size]
    assert size <= array.size
    _call_driver(driver.device_to_host, flat, array, n_bytes=flat.nbytes)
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


def _call_driver(function: Callable[..., None], target: Any, source: Any, n_bytes: int) -> None:
    """Slicing a device array, or launching a kernel, takes several times as long."""
    if n_bytes:
        cuda.current_context()  # makes it this thread's
        function(target, source, int(n_bytes))


class Mailbox:
    """Room on the device for a small array that is sent anew in every step."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._room = dtype, empty(0, dtype)

    def room_for(self, size: int) -> DeviceArray:
        if size > self._room.size:
            self._room = empty(2 * size, self._dtype)
        return self._room

    def send(self, values: Array) -> DeviceArray:
        return upload(values, self.room_for(values.size))

    def zeros(self, size: int) -> DeviceArray:
        clear(self.room_for(size), size)
        return self._room


@Kernel
def _fill(array: DeviceArray, size: int, value: float) -> None:
    first = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    for at in range(first, size, cuda.gridDim.x * cuda.blockDim.x):
        array[at] = value
