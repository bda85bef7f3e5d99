"""Compiled functions that any thread can call through a frame of frozen arguments.

A frame is an int64 array: the address of a small adapter, the address of the function, and then
the arguments as compiled code holds them. Arguments are converted once, so that a call costs no
more than a C call however many arrays it takes.

A call returns an error word, which is 0 if all went well. Any thread can raise it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVarTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types

from stagewise.runtime import numba_internals
from stagewise.runtime.arrays import Array
from stagewise.runtime.checking import element_pointer
from stagewise.runtime.jit import intrinsic, kernel
from stagewise.runtime.llvm import INT64, members

if TYPE_CHECKING:  # a bare `Task` takes any arguments, which `typing` can say only from 3.13
    import typing_extensions

    Arguments = typing_extensions.TypeVarTuple(
        "Arguments", default=typing_extensions.Unpack[tuple[Any, ...]]
    )
else:
    Arguments = TypeVarTuple("Arguments")

_ADAPTER, _FUNCTION, _ARGUMENTS = 0, 1, 2  # places in a frame
_FRAME_WORDS = 448
_ADAPTER_TYPE = ir.FunctionType(INT64, [INT64.as_pointer(), INT64, INT64])  # frame, index, worker


class Task(Generic[*Arguments]):
    """Decorates `function(index, worker, *arguments)`, which does one share of a job.

    `worker` numbers the thread that runs it, and so selects scratch space. An exception may only
    have constant arguments, since compiled code allocates nothing.
    """

    def __init__(self, function: Callable[[int, int, *Arguments], None]) -> None:
        self.name, self.py_func, self.__doc__ = function.__name__, function, function.__doc__
        self._dispatcher = kernel(function, **numba_internals.NOT_FROM_PYTHON)
        self._addresses: dict[int, int] = {}  # of the function, by that of its adapter

    def frame(self, arguments: tuple[*Arguments]) -> Array:
        """The caller keeps `arguments` alive for as long as it uses the frame."""
        frame = np.empty(_FRAME_WORDS, np.int64)
        adapter = _freeze(frame, arguments)  # each tuple of types has an adapter of its own
        if adapter not in self._addresses:
            kinds = (types.intp, types.intp, *numba.typeof(arguments))
            self._addresses[adapter] = numba_internals.machine_code_address(self._dispatcher, kinds)
        frame[_FUNCTION] = self._addresses[adapter]
        return frame


@kernel
def _freeze(frame: Array, arguments: tuple[Any, ...]) -> int:
    """Fill in all of the frame but its function, and return the adapter's address."""
    frame[_ADAPTER] = _store_arguments(frame, arguments)
    return frame[_ADAPTER]


@intrinsic
def _store_arguments(_: Any, frame: Any, arguments: Any) -> Any:
    """Copy the arguments into the frame, and return the adapter that reads them back."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        layout = values[1].type
        if context.get_abi_sizeof(layout) > 8 * (_FRAME_WORDS - _ARGUMENTS):
            raise TypeError("The arguments do not fit in a frame.")

        def stored(builder: Any, words: Any) -> Any:
            return builder.bitcast(builder.gep(words, [INT64(_ARGUMENTS)]), layout.as_pointer())

        adapter = ir.Function(builder.module, _ADAPTER_TYPE, f"{builder.function.name}.adapter")
        adapter.linkage = "internal"
        body = ir.IRBuilder(adapter.append_basic_block())
        words, index, worker = adapter.args
        function = body.load(body.gep(words, [INT64(_FUNCTION)]))
        kinds = (types.intp, types.intp, *arguments)
        passed = [index, worker, *members(body, body.load(stored(body, words)))]
        body.ret(numba_internals.call_address(context, body, function, kinds, passed))

        words = element_pointer(context, builder, frame, values[0], INT64(0), _FRAME_WORDS)
        builder.store(values[1], stored(builder, words))
        return builder.ptrtoint(adapter, INT64)

    return types.int64(frame, arguments), generate


@intrinsic
def raise_any(_: Any, error: Any) -> Any:
    """Raise the exception that an error word stands for, if it stands for one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (word,) = values
        with builder.if_then(builder.icmp_signed("!=", word, INT64(0)), likely=False):
            numba_internals.raise_error_word(context, builder, word)

    return types.void(types.int64), generate


@intrinsic
def call_frame(_: Any, address: Any, index: Any, worker: Any) -> Any:
    """Run one task of the frame at `address`, and return its error word."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], INT64.as_pointer())
        adapter = builder.inttoptr(builder.load(words), _ADAPTER_TYPE.as_pointer())
        return builder.call(adapter, [words, values[1], values[2]])

    return types.int64(types.int64, types.intp, types.intp), generate
