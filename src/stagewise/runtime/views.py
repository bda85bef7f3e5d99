"""Arrays that compiled code makes without allocating."""

from typing import Any

from numba import types

from stagewise.runtime.checking import CHECKED, check_allocated
from stagewise.runtime.jit import intrinsic
from stagewise.runtime.llvm import INT32, INT64
from stagewise.runtime.numba_internals import array_fields, flat_array


@intrinsic
def with_padding(_: Any, view: Any, count: Any) -> Any:
    """A contiguous `view`, flattened and lengthened by the `count` elements that follow it."""
    if view.layout != "C":
        raise TypeError("Only a contiguous view has elements that follow it.")
    kind = view.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = array_fields(context, builder, view, arguments[0])
        size = builder.add(fields.nitems, arguments[1])
        if CHECKED:
            check_allocated(context, builder, fields, size)
        return flat_array(context, builder, kind, fields.data, size, fields.parent)

    return kind(view, types.intp), generate


@intrinsic
def stack_words(_: Any, count: Any) -> Any:
    """A literal `count` of uint32 on the stack, uninitialised, for as long as the caller runs."""
    kind = types.uint32[::1]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(INT32, count.literal_value)
        return flat_array(context, builder, kind, data, INT64(count.literal_value), None)

    return kind(count), generate
