"""How gradients and Hessians are rounded. All of this shapes the model, on every back end alike.

A row's statistics are whole multiples of a quantum, so that their sums are exact in any order.
Narrow lanes have 19 bits, and can be summed in int32 over `BLOCK_ROWS` rows. Wide lanes have as
many bits as float64 can sum over the table. Leaves are summed separately, in 62 bits.

Trees grow in narrow lanes, which are faster, unless the table is small or its weights are very
uneven. If rounding hid the gain from many rows, as beside an outlier, the tree is grown again in
wide lanes, and so are the next rounds' trees.
"""

import math

import numpy as np

from stagewise.data.dataset import Dataset
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import nearest_integer
from stagewise.tree.rules import Cuts
from stagewise.tree.spec import TreeSpec

BLOCK_ROWS = 4095
NARROW_BITS = 19  # BLOCK_ROWS · 2¹⁹ < 2³¹
_WIDE_SUM_BITS, _LEAF_SUM_BITS = 52, 62

# Up to these many rows, wide lanes cost little. With the lowest cuts, they keep a plain run exact.
_WIDE_ROWS, _WIDE_ROWS_IF_EXACT = 256, 4095
_UNEVEN_WEIGHTS = 256  # largest over median, from which narrow lanes lose the light rows

# In units of the gain that rounding alone can produce in a node:
LEAST_GAIN = 4.0  # a split needs more
CLEAR_GAIN = 256.0  # with less, the node's rows count as imprecise
_IMPRECISE_SHARE = 1 / 16  # of the rows, above which a tree is grown again
ROUNDS_TO_STAY_WIDE = 16

# One tree's quanta per unit. Each is a power of two.
SCALES = record_type(
    gradient=np.float64,
    hessian=np.float64,
    leaf_gradient=np.float64,
    leaf_hessian=np.float64,
    leaf_count=np.float64,
    min_hessian=np.float64,  # these five are the rules' and the state's, in quanta
    l1=np.float64,  # a whole number of them, so that shrunk sums are exact too
    l2=np.float64,
    min_gain=np.float64,
    dispersion=np.float64,
    per_usual_gradient=np.float64,  # 1 over the state's, in quanta; or 0
)


def allows_narrow_lanes(spec: TreeSpec, data: Dataset) -> bool:
    if spec.n_rows <= (_WIDE_ROWS_IF_EXACT if spec.rules.cuts == Cuts.LOWEST else _WIDE_ROWS):
        return False
    if data.weights is None:
        return True
    heaviest = spec.network.allreduce_max(data.weights.max(initial=0))
    n_light = np.count_nonzero(data.weights * _UNEVEN_WEIGHTS < heaviest)
    return 2 * int(spec.network.allreduce_sum(n_light)) <= spec.n_rows


def bits_of_lanes(rules: Record, narrow: bool) -> int:
    return NARROW_BITS if narrow else _WIDE_SUM_BITS - int(rules["sum_bits"])


def most_imprecise_rows(spec: TreeSpec) -> float:
    return _IMPRECISE_SHARE * spec.rules.subsample * spec.n_rows


@helper
def set_scales(largest: Array, state: Record, bits: int, rules: Record, scales: Record) -> None:
    """`largest` is (score, 2, any): bounds on the magnitudes of gradients, and of Hessians."""
    gradient = hessian = 0.0
    for score in range(len(largest)):
        for part in range(largest.shape[2]):
            gradient = max(gradient, largest[score, 0, part])
            hessian = max(hessian, largest[score, 1, part])
    scales.gradient = _scale_for(gradient, bits)
    scales.hessian = _scale_for(rules.split_weight if rules.split_weight else hessian, bits)
    leaf_bits = _LEAF_SUM_BITS - rules.sum_bits
    scales.leaf_gradient = _scale_for(gradient, leaf_bits)
    scales.leaf_hessian = _scale_for(hessian, leaf_bits)
    scales.leaf_count = _scale_for(rules.largest_count, leaf_bits)
    scales.min_hessian = max(rules.min_hessian * scales.hessian, 1.0)
    scales.l1 = np.rint(min(rules.l1 * scales.gradient, 1e100))
    scales.l2 = min(rules.l2 * scales.hessian, 1e100)
    scales.min_gain = rules.min_gain * scales.gradient / scales.hessian * scales.gradient
    scales.dispersion = state.dispersion * scales.gradient / scales.hessian * scales.gradient
    usual = state.usual_gradient * scales.gradient
    scales.per_usual_gradient = 1 / usual if usual > 0 else 0.0


@helper
def _scale_for(largest: float, bits: int) -> float:
    """The power of two that takes `largest` to just under 2^bits."""
    return math.ldexp(1.0, min(bits - math.frexp(largest)[1], 1000))


@helper
def to_quanta(weight: float, scale: float) -> int:
    """A positive weight is worth at least one quantum, so a sum of zero means no rows."""
    return max(nearest_integer(weight * scale), 1)
