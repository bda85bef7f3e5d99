"""The decorators that compile Python, and their disk cache.

Compiled code allocates nothing, so reference counting is off. It releases the GIL, and divides
by zero as NumPy does.
"""

import contextlib
import functools
import gc
import hashlib
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numba
import numpy as np
from numba.core import caching, codegen, compiler

from stagewise.runtime import release

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")
_TOOLS = (numba.__version__, llvmlite.__version__, np.__version__)

if numba.config.DISABLE_JIT:
    raise ImportError("Stagewise cannot run without its compiler: unset NUMBA_DISABLE_JIT.")


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` at its first call from Python, and keep the result on disk."""
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(OSError):  # without the source, nothing tells when code is stale
        dispatcher._cache = _Cache(function)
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


class _Cache(caching.NullCache):
    """A kernel's machine code on disk, with an entry for each signature, processor and setting.

    Entries go stale when any file of the package changes, since callees are inlined. Whatever
    is wrong with an entry or a folder, the only consequence is that the kernel is compiled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, Path(function.__code__.co_filename)
        own_digest = hashlib.sha256(self._source.read_bytes()).hexdigest()
        self._stamp = repr((release.IMPORTED, own_digest, _TOOLS))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        read_only = [folder for folder in self._folders() if not os.access(folder, os.W_OK)]
        for folder in filter(None, [self._writable_folder(), *read_only]):
            stored = self._entry(folder, signature, context.codegen()).read()
            if stored and stored[0] == signature:  # two types can have one name
                return compiler.CompileResult._rebuild(context, *stored[1])
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            message = f"{self._function.__name__} holds an address, so it cannot be cached."
            warnings.warn(message, numba.NumbaWarning, stacklevel=1)
        elif (folder := self._writable_folder()) and not release.replaced():
            self._entry(folder, signature, compiled.codegen).write((signature, compiled._reduce()))

    def _folders(self) -> list[str]:
        """Numba's usual places, in its order of preference."""
        locators = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if numba.config.CACHE_DIR:
            locators.insert(0, caching.UserProvidedCacheLocator)
        return [locator(self._function, self._source).get_cache_path() for locator in locators]

    def _writable_folder(self) -> str | None:
        for folder in self._folders():
            with contextlib.suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def _entry(self, folder: str, signature: Any, codegen: Any) -> "_Entry":
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        variant = (signature, codegen.magic_tuple(), settings, sys.implementation.cache_tag)
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        name = f"{self._source.stem}.{self._function.__qualname__}.{digest}"
        return _Entry(folder, name, self._stamp)


class _Entry(caching.IndexDataCacheFile):
    """One file, replaced at a stroke: a seal, and then a pickle.

    The seal is a digest of the stamp and the pickle together, so it exposes both a stale entry
    and a damaged one. Numba's separate index would vouch for data that was never written.
    """

    def read(self) -> Any:
        with contextlib.suppress(OSError), open(self._index_path, "rb") as file:
            seal, pickled = file.read(hashlib.sha256().digest_size), file.read()
            if seal == self._seal(pickled):
                return pickle.loads(pickled)
        return None

    def write(self, contents: Any) -> None:
        pickled = self._dump(contents)
        with contextlib.suppress(OSError), self._open_for_write(self._index_path) as file:
            file.write(self._seal(pickled) + pickled)

    def _seal(self, pickled: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp.encode() + pickled).digest()


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("Stagewise is compiling for this machine; later runs start fast.", file=sys.stderr)
