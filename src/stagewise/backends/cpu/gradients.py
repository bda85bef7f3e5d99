"""Evaluate a smooth loss over all rows: its sum, and each row's gradient and Hessian."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.backends.cpu.blocks import BLOCK, ByRow, count_blocks, padded, weights_at
from stagewise.backends.formulas import softmax_derivatives
from stagewise.backends.interface import Evaluate, Formula, HostArrays
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array, aligned_zeros
from stagewise.runtime.elementary import exp, log
from stagewise.runtime.jit import helper
from stagewise.runtime.jobs import Step, in_turn
from stagewise.runtime.reductions import LANES, larger, largest
from stagewise.runtime.summation import add_terms, allocate_places, take_sum
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team
from stagewise.runtime.vectors import Vector, load, magnitude, splat, store, where


class Derivatives(NamedTuple):
    """All carry the rows' weights."""

    gradients: Array  # (score, padded rows)
    hessians: Array  # (score, padded rows)
    largest: Array  # (score, 2, block): the largest |gradient|, and Hessian
    losses: Array  # the places of their sum, as in `runtime.summation`
    scratch: Array  # (thread, 2, BLOCK)


class Gradients:
    """Binds the passes that fill `arrays`, and read them."""

    def __init__(self, by_row: ByRow, data: Dataset, team: Team) -> None:
        self._by_row, self._data, self._team = by_row, data, team
        self._n_blocks = count_blocks(by_row.n_rows)
        self.arrays = Derivatives(
            gradients=aligned_zeros(by_row.scores.shape, np.float64),
            hessians=aligned_zeros(by_row.scores.shape, np.float64),
            largest=np.zeros((len(by_row.scores), 2, self._n_blocks)),
            losses=allocate_places(team.size),
            scratch=aligned_zeros((team.size, 2, BLOCK), np.float64),
        )

    def bind(self, task: Task, *parameters: Array) -> Evaluate:
        job = self._team.bind(task, self._n_blocks, self._by_row, self.arrays, *parameters)

        def evaluate() -> float:
            job()
            return take_sum(self.arrays.losses, self._data.network)

        return evaluate

    def bind_host(self, bind: Callable[[HostArrays], Step]) -> Evaluate:
        network, into, losses = self._data.network, self.arrays, padded(np.zeros(self._data.n_rows))
        step = in_turn(
            bind(HostArrays(self._by_row.scores, losses, into.gradients, into.hessians)),
            self._team.bind(_take_in, self._n_blocks, losses, into),
        )

        def evaluate() -> float:
            step()
            return take_sum(into.losses, network)

        return evaluate

    def bind_moments(self, hessians: Array) -> Callable[[], tuple[float, float]]:
        team, network, own = self._team, self._data.network, self.arrays
        squares, totals = allocate_places(team.size), allocate_places(team.size)
        job = team.bind(_add_squares, self._n_blocks, own.gradients, own.scratch, squares)
        job += team.bind(add_blocks, self._n_blocks, hessians, totals)

        def measure() -> tuple[float, float]:
            job()
            square = take_sum(squares, network) / len(own.gradients)
            return square, take_sum(totals, network) / len(hessians)

        return measure


@functools.cache
def pointwise(formula: Formula) -> Task:
    """The task that applies `formula` to one block of rows."""
    compiled = helper(formula)

    def evaluate(
        block: int, worker: int, by_row: ByRow, into: Derivatives, parameters: Array
    ) -> None:
        start, zero = block * BLOCK, splat(0.0, LANES)
        losses = into.scratch[worker, 0, : len(by_row.target) - start]
        for k in range(len(by_row.scores)):
            tops, target = (zero, zero), by_row.targets[k if len(by_row.targets) > 1 else 0]
            for row in range(start, start + len(losses), LANES):
                at, y = k * by_row.scores.shape[1] + row, zero + load(target, row, LANES)
                weight, y = where(y == y, weights_at(by_row, row), 0.0), where(y == y, y, 0.0)
                loss, gradient, hessian = compiled(y, load(by_row.scores, at, LANES), parameters[k])
                store(losses, row - start, weight * loss)
                tops = _keep(into, at, weight * gradient, weight * hessian, tops)
            _note_largest(into, k, block, tops)
            add_terms(losses, into.losses[worker])

    # A cache entry and a symbol are named after the function, so each closure needs its own name.
    evaluate.__qualname__ = f"pointwise.{formula.__qualname__}"
    return Task(evaluate)


@Task
def softmax(block: int, worker: int, by_row: ByRow, into: Derivatives) -> None:
    """The loss of `Rows.bind_softmax_loss`, for one block of rows."""
    start, (n_classes, stride), scores = block * BLOCK, by_row.scores.shape, by_row.scores
    n_rows = min(BLOCK, by_row.n_rows - start)
    offsets, zero = range(0, n_rows, LANES), splat(0.0, LANES)
    highest, sums = into.scratch[worker, 0], into.scratch[worker, 1]
    for k in range(n_classes):
        for row in offsets:
            own = load(scores, k * stride + start + row, LANES)
            store(highest, row, larger(own, load(highest, row, LANES)) if k else own)
    for k in range(n_classes):
        for row in offsets:
            at = k * stride + start + row
            power = exp(load(scores, at, LANES) - load(highest, row, LANES))
            store(into.gradients, at, power)
            store(sums, row, power + load(sums, row, LANES) if k else power)
    losses, inverses = highest, sums  # in the same room
    for row in range(n_rows):
        losses[row] -= scores[by_row.target[start + row], start + row]
    for row in offsets:
        loss = load(losses, row, LANES) + log(load(sums, row, LANES))
        store(losses, row, weights_at(by_row, start + row) * loss)
        store(inverses, row, 1.0 / load(sums, row, LANES))
    add_terms(losses[: len(offsets) * LANES], into.losses[worker])
    for k in range(n_classes):
        tops = (zero, zero)
        for row in offsets:
            at, weight = k * stride + start + row, weights_at(by_row, start + row)
            p = load(into.gradients, at, LANES) * load(inverses, row, LANES)
            is_own = load(by_row.target, start + row, LANES) == k
            gradient, hessian = softmax_derivatives(p, is_own, weight)
            tops = _keep(into, at, gradient, hessian, tops)
        _note_largest(into, k, block, tops)


@helper
def _keep(
    into: Derivatives, at: int, gradient: Vector, hessian: Vector, tops: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    store(into.gradients, at, gradient)
    store(into.hessians, at, hessian)
    return larger(magnitude(gradient), tops[0]), larger(hessian, tops[1])


@helper
def _note_largest(into: Derivatives, score: int, block: int, tops: tuple[Vector, Vector]) -> None:
    into.largest[score, 0, block] = largest(tops[0])
    into.largest[score, 1, block] = largest(tops[1])


@Task
def _take_in(block: int, worker: int, losses: Array, into: Derivatives) -> None:
    """Sum one block of losses that were evaluated elsewhere, and note its largest derivatives."""
    start, stop, zero = block * BLOCK, min((block + 1) * BLOCK, len(losses)), splat(0.0, LANES)
    add_terms(losses[start:stop], into.losses[worker])
    for k in range(len(into.gradients)):
        gradients, hessians = zero, zero
        for row in range(start, stop, LANES):
            gradients = larger(magnitude(load(into.gradients[k], row, LANES)), gradients)
            hessians = larger(load(into.hessians[k], row, LANES), hessians)
        _note_largest(into, k, block, (gradients, hessians))


@Task
def add_blocks(block: int, worker: int, terms: Array, places: Array) -> None:
    """Add one block of each row of `terms`, which is (any, padded rows)."""
    for k in range(len(terms)):
        add_terms(terms[k, block * BLOCK : (block + 1) * BLOCK], places[worker])


@Task
def _add_squares(block: int, worker: int, terms: Array, scratch: Array, places: Array) -> None:
    """The same for their squares."""
    squares = scratch[worker, 0]
    for k in range(len(terms)):
        own = terms[k, block * BLOCK : (block + 1) * BLOCK]
        for row in range(0, len(own), LANES):
            store(squares, row, load(own, row, LANES) * load(own, row, LANES))
        add_terms(squares[: len(own)], places[worker])
