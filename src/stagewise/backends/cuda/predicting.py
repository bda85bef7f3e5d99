"""A forest's scores or probabilities for a batch of rows."""

import numpy as np

from stagewise.backends.cuda import device
from stagewise.backends.cuda.bins import bin_table
from stagewise.backends.cuda.blocks import grid_items
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.porting import multiply
from stagewise.backends.cuda.routing import find_leaf, pack_routes
from stagewise.data.table import DenseTable
from stagewise.model.forest import Forest
from stagewise.model.predictor import Predictor
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import exp
from stagewise.runtime.team import Team


def predict(
    forest: Forest, predictor: Predictor, table: DenseTable, team: Team, softmax_scale: float
) -> Array:
    """`Predictor.predict`, with every sum in the same order."""
    (binning, routes), n_rows, n_scores = predictor.binned, table.n_rows, len(forest.baseline)
    bins, scores = bin_table(binning, table, team), device.empty(n_scores * n_rows, np.float64)
    trees = (pack_routes(routes), predictor.level_sets, forest.starts.astype(np.int64))
    arrays = map(device.upload, (*trees, forest.values, forest.baseline))
    sizes = (n_rows, bins.n_columns, forest.n_trees, forest.width)
    _add_trees(device.blocks_for(n_rows), bins.bins, *arrays, *sizes, scores)
    n_results = max(n_scores, 2) if softmax_scale else n_scores
    result = device.empty(n_rows * n_results, np.float64)
    _finish(device.blocks_for(n_rows), scores, n_rows, n_scores, n_results, softmax_scale, result)
    return device.download(result, n_rows, n_results)


@Kernel
def _add_trees(
    bins: DeviceArray,
    routes: DeviceArray,
    sets: DeviceArray,
    starts: DeviceArray,
    values: DeviceArray,
    baseline: DeviceArray,
    n_rows: int,
    n_columns: int,
    n_trees: int,
    width: int,
    scores: DeviceArray,
) -> None:
    """`scores` is (score, row). Trees of width 1 serve the scores in turn."""
    n_scores = len(baseline)
    for row in grid_items(n_rows):
        for k in range(n_scores):
            scores[k * n_rows + row] = baseline[k]
        for first in range(n_scores // width):
            total = baseline[first]
            for tree in range(first, n_trees, n_scores // width):
                leaf = find_leaf(
                    bins, row * n_columns, routes, starts[tree], starts[tree + 1], sets
                )
                at = (starts[tree] + tree + leaf) * width
                total += values[at]
                for k in range(1, width):
                    scores[k * n_rows + row] += values[at + k]
            scores[first * n_rows + row] = total


@Kernel
def _finish(
    scores: DeviceArray,
    n_rows: int,
    n_scores: int,
    n_results: int,
    softmax_scale: float,
    result: DeviceArray,
) -> None:
    """`result` is (row, n_results). In a softmax a lone score stands against a 0 for class 0."""
    n_zeros = n_results - n_scores
    for row in grid_items(n_rows):
        out, top, total = result[row * n_results :], -np.inf, 0.0
        for k in range(n_results):
            out[k] = 0.0 if k < n_zeros else scores[(k - n_zeros) * n_rows + row]
            top = max(top, out[k])
        if softmax_scale:
            for k in range(n_results):
                out[k] = exp(multiply(out[k] - top, softmax_scale))
                total += out[k]
            for k in range(n_results):
                out[k] /= total
