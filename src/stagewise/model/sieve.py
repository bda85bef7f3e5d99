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
from stagewise.runtime.scalars import peek
from stagewise.runtime.vectors import Vector, add_to, as_signed, load, prefetch, splat, store, where

MOST_SIFTED_SPLITS = 3000  # with more, walking costs less
_GATES_AHEAD = 32
_BYTES = ROW_BLOCK // 8

# A split, as where its four sets start in the sieve.
GATE = record_type(answer=np.uint32, first=np.uint32, middle=np.uint32, stop=np.uint32)


class Sieve(NamedTuple):
    """Sets of rows. Each array's first axis is the thread."""

    answers: Array
    beyond: Array
    leaf_bits: Array


def allocate_gates(count: int) -> Array:
    """They can be read a little past their end."""
    return np.zeros(count + _GATES_AHEAD, GATE)[:count]


def allocate_sieve(n_questions: int, most_splits: int, n_threads: int) -> Sieve:
    sizes = (n_questions, min(most_splits, MOST_SIFTED_SPLITS) + 2, 16)
    return Sieve(*(aligned_zeros((n_threads, size, _BYTES), np.uint8) for size in sizes))


@helper
def lay_gates(routes: Array, gates: Array) -> None:
    """List a tree's splits level by level, so that none waits for the one before.

    Each one's answer has its place among the routes.
    """
    count = min(len(routes), 1)
    for gate in gates[:count]:
        gate.answer = 0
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
    half_range = 1 << (8 * columns.itemsize - 1)  # turns the comparison into a faster signed one
    for number in range(len(questions)):
        route, rows = questions[number], splat(np.uint8(0), _BYTES)
        first = route.column * columns.shape[1] + start
        for part in range(8):
            bins = load(columns, first + part * _BYTES, _BYTES) + (half_range - route.lowest)
            rows = where(as_signed(bins) > half_range + route.span, rows | (1 << part), rows)
        store(answers, number * _BYTES, rows)
    # Sets have a loop of their own, since a branch in the one above halves its speed.
    for number in range(len(questions) if len(level_sets) else 0):
        route, rows = questions[number], splat(np.uint8(0), _BYTES)
        if route.level_set >= 0:
            for part in range(8):
                bins = load(
                    columns, route.column * columns.shape[1] + start + part * _BYTES, _BYTES
                )
                right = lanes_outside(level_sets, route.level_set * SET_BYTES, bins)
                rows = where(right, rows | (1 << part), rows)
            store(answers, number * _BYTES, rows)


@helper
def sift(gates: Array, sieve: Sieve, worker: int, leaves: Array) -> None:
    """Write the leaves of the block whose answers the sieve holds."""
    answers, beyond, bits = sieve.answers[worker], sieve.beyond[worker], sieve.leaf_bits[worker]
    n_leaves, parity = len(gates) + 1, splat(np.uint8(0), _BYTES)
    store(beyond, 0, parity | 255)
    store(beyond, n_leaves * _BYTES, parity)
    for index in range(len(gates)):
        gate = gates[index]
        prefetch(answers, peek(gates, index + _GATES_AHEAD).answer)
        right = load(beyond, gate.first, _BYTES) & load(answers, gate.answer, _BYTES)
        store(beyond, gate.middle, load(beyond, gate.stop, _BYTES) | right)
    n_bits = 0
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
    for part in range(8 if n_bits > 8 else 0):
        high = splat(np.uint16(256), _BYTES) * _assemble(bits, 8, n_bits, part)
        add_to(leaves, part * _BYTES, high)


@helper
def _rows(sets: Array, index: int) -> Vector:
    return load(sets, index * _BYTES, _BYTES)


@helper
def _assemble(bits: Array, first: int, stop: int, part: int) -> Vector:
    """One byte of the leaves of 64 rows."""
    number = splat(np.uint8(0), _BYTES)
    for bit in range(first, stop):
        number = where(_rows(bits, bit) & (1 << part) == 0, number, number | (1 << (bit - first)))
    return number
