"""Compiled functions that any thread can call through a frame of frozen arguments.

A frame is an int64 array: the address of a small adapter, the address of the function, and then
the arguments as compiled code holds them. Arguments are converted once, so that a call costs no
more than a C call however many arrays it takes.

A call returns an error word, which is 0 if all went well. Otherwise it is the address of Numba's
constant description of the exception, or Numba's negative status for one that has none. Any
thread can raise it.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import callconv

from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import intrinsic, kernel
from stagewise.runtime.llvm import INT32, INT64

_HEADER_WORDS, _FRAME_WORDS = 2, 384
_ADAPTER = ir.FunctionType(INT64, [INT64.as_pointer(), INT64, INT64])


class Task:
    """Decorates `function(index, worker, *arguments)`, which does one share of a job.

    `worker` numbers the thread that runs it, and so selects scratch space. An exception may only
    have constant arguments, since compiled code allocates nothing.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.name = function.__name__
        self._dispatcher: Any = kernel(function, no_cpython_wrapper=True)
        self._addresses: dict[int, int] = {}

    def frame(self, arguments: tuple[Any, ...]) -> Array:
        """The caller keeps `arguments` alive for as long as it uses the frame."""
        frame = np.empty(_FRAME_WORDS, np.int64)
        adapter = _freeze(frame, arguments)  # each tuple of types has an adapter of its own
        if adapter not in self._addresses:
            signature = (types.intp, types.intp, *numba.typeof(arguments))
            self._dispatcher.compile(signature)
            compiled = self._dispatcher.overloads[signature]
            name = compiled.fndesc.llvm_func_name
            self._addresses[adapter] = compiled.library.get_pointer_to_function(name)
        frame[1] = self._addresses[adapter]
        return frame


@kernel
def _freeze(frame: Array, arguments: tuple[Any, ...]) -> int:
    frame[0] = _store_arguments(frame, arguments)
    return frame[0]


@intrinsic
def _store_arguments(_: Any, frame: Any, arguments: Any) -> Any:
    """Copy the arguments into the frame, and return the adapter that reads them back."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        layout = values[1].type
        if context.get_abi_sizeof(layout) > 8 * (_FRAME_WORDS - _HEADER_WORDS):
            raise TypeError("The arguments do not fit in a frame.")

        def stored(builder: Any, words: Any) -> Any:
            return builder.bitcast(builder.gep(words, [INT64(_HEADER_WORDS)]), layout.as_pointer())

        adapter = ir.Function(builder.module, _ADAPTER, f"{builder.function.name}.adapter")
        adapter.linkage = "internal"
        body = ir.IRBuilder(adapter.append_basic_block())
        words, index, worker = adapter.args
        kinds = (types.intp, types.intp, *arguments)
        kind = context.call_conv.get_function_type(types.none, kinds)
        function = body.inttoptr(body.load(body.gep(words, [INT64(1)])), kind.as_pointer())
        function.args = [ir.Constant(argument, None) for argument in kind.args]  # Numba reads these
        frozen = body.load(stored(body, words))
        rest = [body.extract_value(frozen, position) for position in range(len(arguments))]
        status, _ = context.call_conv.call_function(
            body, function, types.none, kinds, [index, worker, *rest]
        )
        body.ret(_error_word(body, status))

        array = context.make_array(frame)(context, builder, values[0])
        builder.store(values[1], stored(builder, array.data))
        return builder.ptrtoint(adapter, INT64)

    return types.int64(frame, arguments), generate


def _error_word(builder: Any, status: Any) -> Any:
    address, code = builder.ptrtoint(status.excinfoptr, INT64), builder.sext(status.code, INT64)
    return builder.select(status.is_ok, INT64(0), builder.select(status.is_user_exc, address, code))


@intrinsic
def raise_any(_: Any, error: Any) -> Any:
    """Raise the exception that an error word stands for, if it stands for one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (word,) = values
        with builder.if_then(builder.icmp_signed("!=", word, INT64(0)), likely=False):
            described = builder.icmp_signed(">", word, INT64(0))
            status = SimpleNamespace(
                code=builder.select(
                    described, callconv.RETCODE_USEREXC, builder.trunc(word, INT32)
                ),
                excinfoptr=builder.inttoptr(word, callconv.excinfo_ptr_t),
            )
            context.call_conv.return_status_propagate(builder, status)

    return types.void(types.int64), generate


@intrinsic
def call_frame(_: Any, address: Any, index: Any, worker: Any) -> Any:
    """Run one task of the frame at `address`, and return its error word."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], INT64.as_pointer())
        adapter = builder.inttoptr(builder.load(words), _ADAPTER.as_pointer())
        return builder.call(adapter, [words, values[1], values[2]])

    return types.int64(types.int64, types.intp, types.intp), generate
