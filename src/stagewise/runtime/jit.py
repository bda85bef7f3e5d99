"""The decorators that compile Python, and their disk cache.

Compiled code allocates nothing, so reference counting is off. It releases the GIL, and divides
by zero as NumPy does.
"""

import contextlib
import functools
import gc
import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, codegen, compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` at its first call from Python, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _PackageCache(function)
    dispatcher.compile = _without_garbage_collection()(dispatcher.compile)
    return dispatcher


def helper(function: Function) -> Function:
    """Compile `function` into the compiled code that calls it. Python cannot call it."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "pipeline_class": _HelperCompiler}
    return numba.njit(**_OPTIONS, **options)(function)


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


class _HelperLibrary(codegen.JITCodeLibrary):
    """A helper is optimised and made into machine code where it is inlined, and only there."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _PackageCache(caching.FunctionCache):
    """Numba's cache, made safe for a package of kernels that call each other.

    Entries go stale when any file of the package changes, since callees are inlined. Each
    signature has its own index, since processes that share one can mix up its entries.
    """

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        key = (signature, codegen.magic_tuple())
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path, f"{self._impl.filename_base}.{digest}", _package_digest()
        )
        return key

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk must not fail the fit
            super().save_overload(signature, compiled)


@functools.cache
def _package_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("Stagewise is compiling for this machine; later runs start fast.", file=sys.stderr)
