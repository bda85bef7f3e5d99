"""Route a block of rows through a tree at once, with one bit for each row.

A set of the block's rows is a vector of 64 bytes, in which row `64 p + i` is bit `p` of byte `i`.
A split asks a question, whose answer is the set of rows that would go right. With `beyond[j]` for
the rows that end in leaf `j` or a later one, a split of the leaves from `first` to `stop` gives

    beyond[middle] = beyond[stop] | (beyond[first] & answer)

and bit `b` of a row's leaf is the parity of the sets `beyond[j]` that hold it, over the multiples
`j` of 2^b.
"""

from typing import NamedTuple

import numpy as np

from stagewise.data.bins import ROW_BLOCK
from stagewise.runtime.arrays import Array, aligned_zeros, record_type
from stagewise.runtime.bit_sets import SET_BYTES, lanes_outside
from stagewise.runtime.jit import helper
from stagewise.runtime.vectors import Vector, add_to, as_signed, load, prefetch, splat, store, where
from stagewise.runtime.views import with_padding

MOST_SIFTED_SPLITS = 3000  # with more, walking costs less
_GATES_AHEAD = 32  # how far ahead answers are prefetched, and so the padding after the gates
_BYTES = ROW_BLOCK // 8  # in a set of rows
_LEAF_BITS = 16

# A split, as the bytes at which its four sets start: one in `answers`, and three in `beyond`.
GATE = record_type(answer=np.uint32, first=np.uint32, middle=np.uint32, stop=np.uint32)


class Sieve(NamedTuple):
    """Each thread's sets of the rows of one block."""

    answers: Array  # (threads, questions, 64): the rows that go right
    beyond: Array  # (threads, leaves + 1, 64): the rows that end in that leaf or a later one
    leaf_bits: Array  # (threads, 16, 64): the rows whose leaf has that bit


def allocate_gates(count: int) -> Array:
    """(count,) of GATE, followed by the padding that `sift` looks ahead into."""
    return np.zeros(count + _GATES_AHEAD, GATE)[:count]


def allocate_sieve(n_questions: int, most_splits: int, n_threads: int) -> Sieve:
    most_leaves = min(most_splits, MOST_SIFTED_SPLITS) + 1
    return Sieve(
        answers=aligned_zeros((n_threads, n_questions, _BYTES), np.uint8),
        beyond=aligned_zeros((n_threads, most_leaves + 1, _BYTES), np.uint8),
        leaf_bits=aligned_zeros((n_threads, _LEAF_BITS, _BYTES), np.uint8),
    )


@helper
def lay_gates(routes: Array, gates: Array) -> None:
    """List a tree's splits level by level, so that none waits for the one before.

    Each one's answer has its place among the routes.
    """
    if len(routes) == 0:
        return
    gates[0].answer, count = 0, 1  # the gates are also the queue, which starts with the root
    for gate in gates[: len(routes)]:
        route = routes[gate.answer // _BYTES]
        gate.first, gate.middle = route.first * _BYTES, route.middle * _BYTES
        gate.stop = route.stop * _BYTES
        for side in range(2):
            if route.children[side] > 0:
                gates[count].answer, count = route.children[side] * _BYTES, count + 1


def share_answers(routes: Array, starts: Array, gates: Array) -> Array:
    """Point a forest's gates at one answer for each distinct question, and return those."""
    tests = np.where(routes["level_set"] < 0, routes["span"], routes["level_set"])
    asked = (routes["column"].astype(np.int64) << 32 | tests) << 1 | routes["lowest"]
    _, askers, questions = np.unique(asked, return_index=True, return_inverse=True)
    if len(askers) * _BYTES >= 2**32:
        raise ValueError(f"The model has over {2**32 // _BYTES:,} distinct splits.")
    own_routes = gates["answer"] // _BYTES + np.repeat(starts[:-1], np.diff(starts))
    gates["answer"] = questions[own_routes] * _BYTES
    return routes[askers]


@helper
def answer(columns: Array, start: int, questions: Array, level_sets: Array, answers: Array) -> None:
    """For each question, write the set of rows that go right, in the block from `start`."""
    cells = with_padding(columns, ROW_BLOCK)  # the last block runs past the end of its column
    half_range = 1 << (8 * columns.itemsize - 1)  # turns the comparison into a faster signed one
    for number in range(len(questions)):
        route, rows = questions[number], splat(np.uint8(0), _BYTES)
        first = route.column * columns.shape[1] + start
        for part in range(8):
            bins = load(cells, first + part * _BYTES, _BYTES) + (half_range - route.lowest)
            rows = where(as_signed(bins) > half_range + route.span, rows | (1 << part), rows)
        store(answers, number * _BYTES, rows)
    if len(level_sets) == 0:
        return
    # Sets have a loop of their own, since a branch in the one above halves its speed.
    for number in range(len(questions)):
        route, rows = questions[number], splat(np.uint8(0), _BYTES)
        if route.level_set >= 0:
            first = route.column * columns.shape[1] + start
            for part in range(8):
                bins = load(cells, first + part * _BYTES, _BYTES)
                right = lanes_outside(level_sets, route.level_set * SET_BYTES, bins)
                rows = where(right, rows | (1 << part), rows)
            store(answers, number * _BYTES, rows)


@helper
def sift(gates: Array, sieve: Sieve, worker: int, leaves: Array) -> None:
    """Write the leaves of the block whose answers the sieve holds."""
    answers, beyond, bits = sieve.answers[worker], sieve.beyond[worker], sieve.leaf_bits[worker]
    n_leaves, nobody = len(gates) + 1, splat(np.uint8(0), _BYTES)
    store(beyond, 0, splat(np.uint8(255), _BYTES))
    store(beyond, n_leaves * _BYTES, nobody)
    ahead = with_padding(gates, _GATES_AHEAD)[_GATES_AHEAD:]
    for index in range(len(gates)):
        gate = gates[index]
        prefetch(answers, ahead[index].answer)
        right = load(beyond, gate.first, _BYTES) & load(answers, gate.answer, _BYTES)
        store(beyond, gate.middle, load(beyond, gate.stop, _BYTES) | right)
    n_bits, parity = 0, nobody
    while 1 << n_bits < n_leaves:
        n_bits += 1
    for bit in range(n_bits - 1, -1, -1):
        leaf, step = 1 << bit, 2 << bit  # the odd multiples; the even ones were for higher bits
        while leaf + step < n_leaves:  # two at a time, which is one instruction on some processors
            parity = parity ^ (_rows(beyond, leaf) ^ _rows(beyond, leaf + step))
            leaf += 2 * step
        parity = parity ^ _rows(beyond, min(leaf, n_leaves))
        store(bits, bit * _BYTES, parity)
    for part in range(8):
        store(leaves, part * _BYTES, _assemble(bits, 0, min(n_bits, 8), part))
    if n_bits > 8:
        for part in range(8):
            high = splat(np.uint16(256), _BYTES) * _assemble(bits, 8, n_bits, part)
            add_to(leaves, part * _BYTES, high)


@helper
def _rows(sets: Array, index: int) -> Vector:
    """`sets[index]`."""
    return load(sets, index * _BYTES, _BYTES)


@helper
def _assemble(bits: Array, first: int, stop: int, part: int) -> Vector:
    """One byte of the leaves of 64 rows."""
    number = splat(np.uint8(0), _BYTES)
    for bit in range(first, stop):
        number = where(_rows(bits, bit) & (1 << part) == 0, number, number | (1 << (bit - first)))
    return number
