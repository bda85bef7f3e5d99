"""The disk cache of compiled kernels."""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from stagewise.runtime import release
from stagewise.runtime.checking import CHECKED
from stagewise.runtime.numba_internals import CacheEntry, cache_folders

_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")
_TOOLS = (numba.__version__, llvmlite.__version__, np.__version__)


class KernelCache:
    """A kernel's machine code on disk, with an entry for each signature, processor and setting.

    Entries go stale when any file of the package changes, since callees are inlined. Whatever
    is wrong with an entry or a folder, the only consequence is that the kernel is compiled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, Path(function.__code__.co_filename)
        own_digest = hashlib.sha256(self._source.read_bytes()).hexdigest()
        self._stamp = repr((release.IMPORTED, own_digest, _TOOLS))

    def load(self, signature: Any, processor: Any) -> Any:
        """The code that was saved, or None."""
        read_only = [folder for folder in self._folders() if not os.access(folder, os.W_OK)]
        for folder in filter(None, [self._writable_folder(), *read_only]):
            saved_signature, code = self._entry(folder, signature, processor).read() or (None, None)
            if saved_signature == signature:  # two types can have one name
                return code
        _announce_compilation()
        return None

    def save(self, signature: Any, processor: Any, code: Any) -> None:
        if (folder := self._writable_folder()) and not release.replaced():
            self._entry(folder, signature, processor).write((signature, code))

    def warn_of_address(self) -> None:
        message = f"{self._function.__name__} holds an address, so it cannot be cached."
        warnings.warn(message, numba.NumbaWarning, stacklevel=1)

    def _folders(self) -> list[str]:
        return cache_folders(self._function, self._source)

    def _writable_folder(self) -> str | None:
        for folder in self._folders():
            with contextlib.suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
        return None

    def _entry(self, folder: str, signature: Any, processor: Any) -> CacheEntry:
        settings = [CHECKED, *(getattr(numba.config, name) for name in _SETTINGS)]
        variant = (signature, processor, settings, sys.implementation.cache_tag)
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        name = f"{self._source.stem}.{self._function.__qualname__}.{digest}"
        return CacheEntry(folder, name, self._stamp)


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("Stagewise is compiling for this machine; later runs start fast.", file=sys.stderr)
