"""The checked mode, in which compiled code verifies the bounds of every load and store.

Set `STAGEWISE_CHECKED=1` before the package is imported. An access outside its array then raises
an IndexError that names the function and the line, whichever thread it happens on. Checked code
has cache entries of its own. Without the variable, no check is compiled.

Plain indexing is checked by Numba, axis by axis. Vector loads and stores, gathers, scatters,
packed loads, `peek`, atomics and bit sets are checked here, over all the elements that they touch.
Only prefetches, which cannot fault, and the raw addresses of a task's frame go unchecked.

An access must lie within the very view that it is given. A kernel that means to run past the end
of a view, into padding or into the rows that follow, says how far with `views.with_padding`:

    ahead = with_padding(rows, ROWS_AHEAD)
    for position in range(len(rows)):
        prefetch(bins, ahead[position + ROWS_AHEAD])

That claim is checked in turn against the allocation that the view is a part of, so a padding that
was allocated too short is caught even if no access happens to reach its end.

It cannot see an overrun that stays inside the array given or, for padding, inside one allocation.
If a thread's row of a scratch array lacks its padding, the next thread's row passes for it. If the
gap between two panels of a histogram is too short, one writes into the other unnoticed.
"""

import os
from typing import Any

import numba

from stagewise.runtime.llvm import INT64
from stagewise.runtime.numba_internals import array_fields, raise_index_error

CHECKED = os.environ.get("STAGEWISE_CHECKED", "") not in ("", "0")

if CHECKED and numba.config.BOUNDSCHECK == 0:
    raise ImportError("NUMBA_BOUNDSCHECK=0 would switch off the checks of STAGEWISE_CHECKED.")

# Where NumPy's C interface puts the fields of an array object, in words.
_HEADER = object.__basicsize__ // 8
_TYPE, _DATA, _SHAPE, _STRIDES, _BASE = (_HEADER + offset for offset in (-1, 0, 2, 3, 4))


def element_pointer(
    context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int = 1
) -> Any:
    """The address of `array.flat[index]`, for an access to `count` elements from there on."""
    fields = array_fields(context, builder, kind, array)
    if CHECKED:
        before = builder.icmp_signed("<", index, INT64(0))
        beyond = builder.icmp_signed(">", index, builder.sub(fields.nitems, INT64(count)))
        with builder.if_then(builder.or_(before, beyond), likely=False):
            raise_index_error(context, builder, f"an access of width {count} is out of bounds")
    return builder.gep(fields.data, [index], inbounds=True)


def check_allocated(context: Any, builder: Any, fields: Any, size: Any) -> None:
    """Check that `size` elements from the start of a view lie within the array that owns it."""

    def word(address: Any, position: int) -> Any:
        words = builder.inttoptr(address, INT64.as_pointer())
        return builder.load(builder.gep(words, [INT64(position)]))

    def refuse_if(condition: Any) -> None:
        with builder.if_then(condition, likely=False):
            raise_index_error(context, builder, "the padding is not allocated")

    array = builder.ptrtoint(fields.parent, INT64)
    refuse_if(builder.icmp_unsigned("==", array, INT64(0)))  # a constant, or on the stack
    # The base of a view is its owner. The base of an owner is null, or is not an array.
    base = word(array, _BASE)
    base = builder.select(builder.icmp_unsigned("==", base, INT64(0)), array, base)
    is_array = builder.icmp_unsigned("==", word(base, _TYPE), word(array, _TYPE))
    owner = builder.select(is_array, base, array)
    n_bytes = builder.mul(word(word(owner, _SHAPE), 0), word(word(owner, _STRIDES), 0))
    end = builder.ptrtoint(builder.gep(fields.data, [size]), INT64)
    refuse_if(builder.icmp_unsigned(">", end, builder.add(word(owner, _DATA), n_bytes)))
