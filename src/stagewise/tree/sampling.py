"""Which rows choose a tree's splits: bagging, and sampling by gradient.

By gradient, a row whose gradient is `e` times the usual is `e` times as likely to be sampled, up
to certainty, and has its statistics divided by `e`. On average the sums are then those of bagging,
but they vary far less where a few rows hold most of the error.
"""

from stagewise.runtime.jit import helper
from stagewise.runtime.scalars import mix, nearest_integer

_HASHES = 2.0**63  # that `mix` can give


@helper
def emphasis_of(gradient: float, per_usual_gradient: float, subsample: float) -> float:
    """The `e` of a row whose largest gradient has this size. In bagging, the factor is 0."""
    return min(max(gradient * per_usual_gradient, 1.0), 1.0 / subsample)


@helper
def is_sampled(key: int, row: int, chance: float) -> bool:
    """Whether the tree of this key chooses its splits on the row of this number."""
    return mix(key, row) < chance * _HASHES or chance >= 1.0


@helper
def muted(quanta: float, emphasis: float, is_hessian: bool) -> int:
    """A gradient of a sampled row, or its Hessian, which stays at least one quantum."""
    result = nearest_integer(quanta / emphasis)
    return max(result, 1) if is_hessian else result
