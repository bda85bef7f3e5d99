"""The decorators that compile Python.

Compiled code allocates nothing, so reference counting is off. It releases the GIL, and divides
by zero as NumPy does. The plain function of a kernel or a helper is its `py_func`.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba

from stagewise.runtime import numba_internals
from stagewise.runtime.cache import KernelCache
from stagewise.runtime.checking import CHECKED

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", **numba_internals.NO_ALLOCATION}
if CHECKED:
    _OPTIONS |= {"boundscheck": True, "pipeline_class": numba_internals.LocatingCompiler}

if numba.config.DISABLE_JIT:
    raise ImportError("Stagewise cannot run without its compiler: unset NUMBA_DISABLE_JIT.")


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` at its first call from Python, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(OSError):  # without the source, nothing tells when code is stale
        numba_internals.use_cache(dispatcher, KernelCache(function))
    numba_internals.wrap_compilation(dispatcher, _without_garbage_collection())
    return dispatcher


def helper(function: Function) -> Function:
    """Compile `function` into the compiled code that calls it. Python cannot call it."""
    return numba.njit(**(_OPTIONS | numba_internals.ONLY_INLINED))(function)


def inlined(function: Function) -> Function:
    """A helper whose source is put in its caller's, so that it can return records in a tuple."""
    return numba.njit(inline="always")(function)


def choose(chooser: Callable[..., Any]) -> Callable[..., Any]:
    """Define a helper by the types of its arguments: `chooser` maps them to the function."""
    options = {"strict": False, "jit_options": _OPTIONS | {"forceinline": True}}
    return numba.extending.overload(chooser, **options)(chooser)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation in LLVM IR: `function` maps types to a signature and a generator."""
    return numba.extending.intrinsic(prefer_literal=True)(function)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Compiling makes so many lasting objects that collections would take an eighth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
