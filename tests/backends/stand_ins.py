"""Two stand-ins for a GPU. Both use Numba's simulator for memory, and differ in how kernels run.

`simulated` runs them as Python, with a thread for each of the GPU's, and so can find a missing
barrier. It is very slow. `emulated` compiles them for the processor, and runs a grid of one thread.
That has Numba's types and checks every index, and is fast enough for whole models.
"""

import collections
import contextlib
import functools
import sys
import types
from fractions import Fraction
from unittest import mock

import numba
import numpy as np

from stagewise.backends.cuda import backend, device, porting, predicting  # noqa: F401
from stagewise.runtime.jit import intrinsic
from stagewise.runtime.llvm import DOUBLE, call

from numba.cuda import simulator  # isort: skip
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray  # isort: skip
from numba.cuda.simulator.kernel import FakeCUDAKernel, _get_kernel_context  # isort: skip

MODULES = [
    each for name, each in sys.modules.items() if name.startswith("stagewise.backends.cuda.")
]


class OnGpu:
    """A host array that poses as CuPy's or PyTorch's, and like them cannot be read by NumPy."""

    def __init__(self, array):
        self._array, self.__cuda_array_interface__ = array, array.__array_interface__


def _borrow(described, owner):
    return FakeCUDAArray(
        np.asarray(types.SimpleNamespace(__array_interface__=described, owner=owner))
    )


def _bytes_of(array):
    return (array._ary if isinstance(array, FakeCUDAArray) else array).view(np.uint8)


def _copy(target, source, n_bytes):
    _bytes_of(target)[:n_bytes] = _bytes_of(source)[:n_bytes]


def _memset(target, value, n_bytes):
    _bytes_of(target)[:n_bytes] = value


_DRIVER = types.SimpleNamespace(host_to_device=_copy, device_to_host=_copy, device_memset=_memset)


def _module(**members):
    module = types.ModuleType("stand_in")
    vars(module).update(members)
    return module


def _cuda(**members):
    host = ("device_array", "pinned_array", "stream", "synchronize", "current_context")
    known = {name: getattr(simulator, name) for name in host}
    return known | {"is_available": lambda: True, "from_cuda_array_interface": _borrow} | members


@contextlib.contextmanager
def _replacing(ported, **values):
    """Set those globals in every module of the back end that has them."""
    with contextlib.ExitStack() as stack:
        for module in MODULES:
            for name in values.keys() & vars(module).keys():
                stack.enter_context(mock.patch.object(module, name, values[name]))
        for module in (porting, device):
            stack.enter_context(mock.patch.object(module, "port", ported))
        stack.enter_context(mock.patch.object(device, "driver", _DRIVER))
        yield


def _own_port():
    return functools.cache(porting.port.__wrapped__)


# The emulator


@intrinsic
def _fma(_, x, y, z):
    def generate(context, builder, signature, arguments):
        return call(builder, "llvm.fma.f64", DOUBLE, arguments)

    return numba.float64(numba.float64, numba.float64, numba.float64), generate


@numba.njit
def _atomic_add(array, at, value):
    before = array[at]
    array[at] += value
    if array.itemsize == 4 and array[at] != np.int64(before) + value:
        raise OverflowError("a sum of 32 bits overflowed")
    return before


@numba.njit
def _atomic_max(array, at, value):
    array[at] = max(array[at], value)


class _OneThread:
    def __init__(self, function):
        self._function = numba.njit(function, boundscheck=True, error_model="numpy")

    def __getitem__(self, configuration):
        return self._launch

    def _launch(self, *arguments):
        plain = [each._ary if isinstance(each, FakeCUDAArray) else each for each in arguments]
        self._function(*plain)


def _compile(function, device=False, launch_bounds=None):
    return (
        numba.njit(function, boundscheck=True, error_model="numpy")
        if device
        else _OneThread(function)
    )


_EMULATOR = _module(
    **_cuda(jit=_compile),
    threadIdx=_module(x=np.int32(0)),
    blockIdx=_module(x=np.int32(0)),
    blockDim=_module(x=np.int32(1)),
    gridDim=_module(x=np.int32(1)),
    syncthreads=numba.njit(lambda: None),
    shared=_module(array=numba.njit(lambda size, dtype: np.full(size, 99, dtype))),
    atomic=_module(add=_atomic_add, max=_atomic_max),
)
_EMULATED_LIBRARY = _module(dmul_rn=np.multiply, rint=np.rint, fma=_fma)
_emulated_port, _launch = _own_port(), device.Kernel.__call__


def _kind(argument):
    """Something hashable that has the same type on a GPU."""
    if isinstance(argument, FakeCUDAArray):
        assert argument.ndim == 1
        assert argument.flags.c_contiguous
        return argument.dtype
    return tuple(map(_kind, argument)) if isinstance(argument, tuple) else type(argument)


@contextlib.contextmanager
def emulated():
    """Gives a record of the launches: by kernel's function, each tuple of its arguments' types."""
    launches = collections.defaultdict(set)

    def launch(kernel, n_blocks, *arguments, **options):
        launches[kernel.function].add(_kind(arguments))
        _launch(kernel, n_blocks, *arguments, **options)

    with (
        _replacing(_emulated_port, cuda=_EMULATOR, libdevice=_EMULATED_LIBRARY),
        mock.patch.object(device.Kernel, "__call__", launch),
    ):
        yield launches


# The simulator


class _InKernel(types.SimpleNamespace):
    """Numba's simulator swaps `cuda` in and out of each function, which its threads race for."""

    def __getattr__(self, name):
        return getattr(_get_kernel_context(), name)


def _simulate(function, device=False, launch_bounds=None):
    if device:
        return function

    @functools.wraps(function)
    def quietly(*arguments):
        with np.errstate(all="ignore"):  # hashes wrap around
            function(*arguments)

    return FakeCUDAKernel(quietly, device=False)


def _exact_fma(x, y, z):
    return np.float64(Fraction(x) * Fraction(y) + Fraction(z))


@contextlib.contextmanager
def simulated():
    """Two blocks of four threads, with tiles and windows so small that tiny tables need several."""
    library = _module(dmul_rn=np.multiply, rint=np.rint, fma=_exact_fma)
    sizes = {"THREADS": 4, "FEWEST_BLOCKS": 2, "MOST_BLOCKS": 2, "TILE_ROWS": 16}
    sizes |= {"SHARED_WORDS": 200, "_NEARLY_FULL": 2**19, "_SPREAD_WORDS": 40}
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # its barriers are polled
    try:
        with _replacing(
            _own_port(), cuda=_InKernel(**_cuda(jit=_simulate)), libdevice=library, **sizes
        ):
            yield
    finally:
        sys.setswitchinterval(interval)
