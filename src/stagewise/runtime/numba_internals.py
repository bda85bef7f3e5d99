"""Everything that the package takes from Numba beyond its public extension interface.

`tests/runtime/test_numba_internals.py` tests each assumption made here, and that no other file
makes one. Run it and `test_cache.py` before raising the cap on Numba in `pyproject.toml`.

Numba's own cache is never switched on. A release that ignored `use_cache` would therefore compile
every time, and could not bring back stale code.
"""

import contextlib
import hashlib
import pickle
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import caching, callconv, codegen, compiler, cpu, lowering

_WORD = ir.IntType(64)

# Compiling


class LocatingCompiler(compiler.Compiler):
    """Where bounds are checked, makes each IndexError name the line that raised it."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx  # a copy, which serves only this function
        if context.enable_boundscheck:
            context.__class__ = _LocatingContext
        return super().compile_extra(function)


class _LocatingContext(cpu.CPUContext):
    @property
    def call_conv(self) -> Any:
        return _LocatingConvention(self)


class _LocatingConvention(callconv.CPUCallConv):
    def return_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        if exc is IndexError and loc is None:
            # Numba does not tell an operation which line it is on, but a caller on the stack knows.
            callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
            lower = next(each for each in callers if isinstance(each, lowering.BaseLower))
            loc, func_name = lower.loc, lower.fndesc.qualname
            exc_args = (f"{exc_args[0]}, in {func_name} at {Path(loc.filename).name}:{loc.line}",)
        super().return_user_exc(builder, exc, exc_args, loc, func_name)


class _HelperCompiler(LocatingCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _HelperLibrary(codegen.JITCodeLibrary):
    """A helper is optimised and made into machine code where it is inlined, and only there."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


# Options for `numba.njit`.
NO_ALLOCATION = {"_nrt": False, "no_cfunc_wrapper": True}
NOT_FROM_PYTHON = {"no_cpython_wrapper": True}
ONLY_INLINED = NOT_FROM_PYTHON | {"forceinline": True, "pipeline_class": _HelperCompiler}


def wrap_compilation(dispatcher: Any, decorator: Callable[[Any], Any]) -> None:
    dispatcher.compile = decorator(dispatcher.compile)


def machine_code_address(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Compile for those argument types, and return the address for `call_address`."""
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


# Caching


def use_cache(dispatcher: Any, cache: Any) -> None:
    """Have the dispatcher ask a `cache.KernelCache` before it compiles, and tell it afterwards."""
    dispatcher._cache = _CacheAdapter(cache)


class _CacheAdapter(caching.NullCache):
    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        code = self._cache.load(signature, context.codegen().magic_tuple())
        return None if code is None else compiler.CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            self._cache.warn_of_address()
        else:
            self._cache.save(signature, compiled.codegen.magic_tuple(), compiled._reduce())


def cache_folders(function: Callable[..., Any], source: Path) -> list[str]:
    """Numba's usual places, in its order of preference."""
    locators = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    if numba.config.CACHE_DIR:
        locators.insert(0, caching.UserProvidedCacheLocator)
    return [locator(function, source).get_cache_path() for locator in locators]


class CacheEntry(caching.IndexDataCacheFile):
    """`CacheEntry(folder, name, stamp)` is one file, replaced at a stroke: a seal, then a pickle.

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


# Generating code


def has_avx2(context: Any) -> bool:
    _triple, _processor, features = context.codegen().magic_tuple()
    return "+avx2" in features


def array_fields(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Has `data`, `nitems`, and `parent`: the NumPy array that this one is or views, or null."""
    return context.make_array(kind)(context, builder, array)


def flat_array(context: Any, builder: Any, kind: Any, data: Any, size: Any, parent: Any) -> Any:
    """A one-dimensional array of `size` elements from the pointer `data` on."""
    array = context.make_array(kind)(context, builder)
    step = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    context.populate_array(
        array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None, parent=parent
    )
    return array._getvalue()


def call_function(
    context: Any, builder: Any, function: Any, signature: Any, arguments: Sequence[Any]
) -> Any:
    """Compile a plain Python function, and call it. Its exceptions pass on to our caller."""
    return context.compile_internal(builder, function, signature, arguments)


def raise_index_error(context: Any, builder: Any, message: str) -> None:
    context.call_conv.return_user_exc(builder, IndexError, (message,))


def call_address(
    context: Any, builder: Any, address: Any, kinds: Sequence[Any], arguments: Sequence[Any]
) -> Any:
    """Call a compiled function that returns None, and return an error word.

    That is 0 if all went well. Otherwise it is the address of Numba's constant description of
    the exception, or Numba's negative status for one that has none.
    """
    kind = context.call_conv.get_function_type(types.none, kinds)
    function = builder.inttoptr(address, kind.as_pointer())
    function.args = [ir.Constant(argument, None) for argument in kind.args]  # Numba reads these
    status, _ = context.call_conv.call_function(builder, function, types.none, kinds, arguments)
    description, code = builder.ptrtoint(status.excinfoptr, _WORD), builder.sext(status.code, _WORD)
    error = builder.select(status.is_user_exc, description, code)
    return builder.select(status.is_ok, _WORD(0), error)


def raise_error_word(context: Any, builder: Any, word: Any) -> None:
    """Raise what a nonzero result of `call_address` stands for."""
    described = builder.icmp_signed(">", word, _WORD(0))
    code = builder.select(described, callconv.RETCODE_USEREXC, builder.trunc(word, ir.IntType(32)))
    status = SimpleNamespace(code=code, excinfoptr=builder.inttoptr(word, callconv.excinfo_ptr_t))
    context.call_conv.return_status_propagate(builder, status)
