"""The `Rows` of `backends.interface`, on the GPU."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from stagewise.backends.cuda import device, gradients
from stagewise.backends.cuda import leaves as by_leaf
from stagewise.backends.cuda.bins import DeviceBins
from stagewise.backends.cuda.blocks import ExactSum, Tallies, count_tiles
from stagewise.backends.cuda.device import DeviceArray, Kernel, Mailbox
from stagewise.backends.cuda.quantising import Statistics
from stagewise.backends.cuda.routing import Router
from stagewise.backends.cuda.tree_backend import CudaTreeBackend
from stagewise.backends.interface import (
    DIGIT_BITS,
    DigitSearch,
    Evaluate,
    ExponentialSums,
    Formula,
    HostArrays,
)
from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log
from stagewise.runtime.jobs import Step
from stagewise.runtime.team import Team
from stagewise.tree.grower import Grower, Moments
from stagewise.tree.grown import GrownTree
from stagewise.tree.spec import TreeSpec


class CudaRows:
    def __init__(self, data: Dataset, bins: DeviceBins, n_scores: int, team: Team) -> None:
        self.data, self.team, self._bins, self._n_scores = data, team, bins, n_scores
        self._n_rows, self._n_blocks = data.n_rows, device.blocks_for(data.n_rows)
        self._targets = device.upload(data.target.by_score.ravel())  # (1 or score, row)
        self._target, self._weights = self._targets[: data.n_rows], _by_row(data.weights, 1)
        self._scores = device.empty(n_scores * data.n_rows, np.float64)  # (score, row)
        self._largest = np.zeros((n_scores, 2, 1))  # as in `Sums`
        self._values, self._prefixes, self._tallies = Mailbox(float), Mailbox(np.uint64), Tallies()

    def read_scores(self) -> Array:
        return device.download(self._scores, self._n_scores, self._n_rows).T

    def write_scores(self, scores: Array) -> None:
        if np.ndim(scores) == 2:
            device.upload(np.broadcast_to(scores, (self._n_rows, self._n_scores)).T, self._scores)
            return
        for k, constant in enumerate(np.broadcast_to(scores, self._n_scores)):
            device.fill(self._scores[k * self._n_rows :], self._n_rows, constant)

    def bind_add_tree(self, tree: GrownTree, first_score: int, leaves: DeviceArray = None) -> Step:
        own = self._leaves if leaves is None else leaves
        shape = (self._n_rows, first_score, tree.values.shape[1])

        def add_tree() -> None:
            if leaves is None:
                self._router.route(tree, own)
            values = self._values.send(tree.values[: tree.n_leaves.item()])
            by_leaf.add_values(self._n_blocks, own, values, *shape, self._scores)

        return add_tree

    def bind_pointwise_loss(self, formula: Formula, parameters: Array) -> Evaluate:
        return self._bind_loss(gradients.pointwise(formula), device.upload(parameters))

    def bind_softmax_loss(self) -> Evaluate:
        return self._bind_loss(gradients.softmax)

    def bind_host_loss(self, bind: Callable[[HostArrays], Step]) -> Evaluate:
        raise ValueError("device='cuda' cannot run a loss that is evaluated on the host.")

    def bind_exponential_loss(self) -> Callable[[], ExponentialSums]:
        weights, n_tiles, logs = self.data.weights, count_tiles(self._n_rows), self._class_weights
        log_weights = _by_row(None if weights is None else array_log(weights), 0)
        rows = (self._target, self._weights, log_weights, self._scores)
        top, total, wrong = device.empty(1, np.float64), ExactSum(), ExactSum()

        def refresh() -> ExponentialSums:
            device.fill(top, 1, -np.inf)
            gradients.take_logs(n_tiles, *rows, logs, top, wrong.places)
            gradients.exponentiate(n_tiles, logs, top, total.places)
            return ExponentialSums(device.download(top, 1).item(), total.take(), wrong.take())

        return refresh

    def read_weights(self) -> Array:
        return device.download(self._class_weights, self._n_rows)

    def bind_moments(self, by_weight: bool) -> Callable[[], tuple[float, float]]:
        total, (own_gradients, hessians) = ExactSum(), self._derivatives

        def mean(values: DeviceArray, n_scores: int, squared: bool) -> float:
            size = n_scores * self._n_rows
            gradients.add_powers(count_tiles(size), values, size, squared, total.places)
            return total.take() / n_scores

        split_hessians = (self._weights, 1) if by_weight else (hessians, self._n_scores)
        return lambda: (mean(own_gradients, self._n_scores, True), mean(*split_hessians, False))

    def bind_digit_counts(self, leaves: DeviceArray, score: int, search: DigitSearch) -> Step:
        n_leaves, rows = len(search.prefixes), (leaves, self._target, self._weights, self._scores)

        def count() -> None:
            digit = (self._prefixes.send(search.prefixes), n_leaves, search.shift.item())
            into = self._tallies.start(n_leaves, 2**DIGIT_BITS)
            by_leaf.count_digits(self._n_blocks, *rows, score, *digit, float(search.scale), *into)
            search.counts[0, :n_leaves] += self._tallies.read()

        return count

    def sum_pulls(self, leaves: DeviceArray, centres: Array, delta: float, scale: float) -> Array:
        rows = (leaves, self._target, self._weights, self._scores)
        pulling = (self._values.send(centres), len(centres), delta, float(scale))
        by_leaf.sum_pulls(self._n_blocks, *rows, *pulling, *self._tallies.start(len(centres), 2))
        return self._tallies.read()

    def find_missing(self) -> Array:
        return self._bins.find_missing()

    def growers(self, spec: TreeSpec) -> "_OneGrower":
        counts = (
            self._weights if self.data.counts is self.data.weights else _by_row(self.data.counts, 1)
        )
        if spec.class_weights:
            derivatives, largest = (self._class_weights,) * 2, np.ones((1, 2, 1))
        else:
            derivatives, largest = self._derivatives, self._largest
        statistics = Statistics(*derivatives, self._weights, counts, self._target)
        backend = CudaTreeBackend(spec, self._bins, statistics, largest, self.team)
        return _OneGrower(spec, Grower(spec, backend))

    def _bind_loss(self, kernel: Kernel, *parameters: DeviceArray) -> Evaluate:
        losses, largest = ExactSum(), device.empty(self._largest.size, np.float64)
        arrays = (self._targets, self._weights, self._scores, *self._derivatives, largest)

        def evaluate() -> float:
            device.clear(largest, self._largest.size)
            kernel(count_tiles(self._n_rows), *arrays, losses.places, *parameters)
            self._largest[:] = device.download(largest, *self._largest.shape)
            return losses.take()

        return evaluate

    @cached_property
    def _derivatives(self) -> tuple[DeviceArray, DeviceArray]:
        """The gradients and the Hessians, like the scores."""
        return device.empty(self._scores.size, float), device.empty(self._scores.size, float)

    @cached_property
    def _class_weights(self) -> DeviceArray:
        """(row): AdaBoost's."""
        return device.empty(self._n_rows, np.float64)

    @cached_property
    def _leaves(self) -> DeviceArray:
        return device.empty(self._n_rows, np.int32)

    @cached_property
    def _router(self) -> Router:
        return Router(self._bins)


class _OneGrower:
    """The `Growers` of a round: one tree fills the GPU, so they grow in turn."""

    def __init__(self, spec: TreeSpec, grower: Grower) -> None:
        self.by_score = dict.fromkeys(range(0, spec.n_scores, spec.width), grower)

    def grow_round(self, number: int, narrow: bool, moments: Moments) -> Iterator[int]:
        for first, grower in self.by_score.items():
            grower.grow(number + first, first, narrow, moments)
            yield first


def _by_row(values: Array | None, otherwise: float) -> DeviceArray:
    return device.upload(np.array([otherwise], float) if values is None else values)
