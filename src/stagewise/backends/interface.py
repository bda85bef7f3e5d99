"""What boosting needs of a back end. Nothing else above this package touches a value by row."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

from stagewise.data.binning import Binning
from stagewise.data.bins import BinStore
from stagewise.data.dataset import Dataset
from stagewise.data.table import Table
from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step
from stagewise.runtime.team import Team
from stagewise.runtime.vectors import Vector
from stagewise.tree.grower import Grower, Moments
from stagewise.tree.grown import GrownTree
from stagewise.tree.spec import TreeSpec

# From y, the score and a parameter to a row's loss, gradient and Hessian. It may use arithmetic,
# comparisons, and `exp`, `log`, `magnitude`, `square_root` and `where` from `runtime`.
Formula = Callable[[Vector, Vector, float], tuple[Vector, Vector, Vector | float]]
# Brings every row's gradients and Hessians up to date, and returns Σ weight · loss.
Evaluate = Callable[[], float]
Leaves: TypeAlias = Any  # each row's leaf, as in `Grower.leaves`

DIGIT_BITS = 8  # of an error, that `bind_digit_counts` counts at a time


class HostArrays(NamedTuple):
    """What a loss that is no `Formula` works on. Rows are padded, and the padding must stay 0.

    The loss reads the scores, and fills the rest with values that carry the rows' weights.
    """

    scores: Array  # (score, padded rows)
    losses: Array  # (padded rows); only their sum counts
    gradients: Array  # (score, padded rows)
    hessians: Array  # (score, padded rows)


class NotFinite(ValueError):
    """A loss on the host gave a derivative that is NaN or infinite."""


class ExponentialSums(NamedTuple):
    """AdaBoost's weights underflow, so they are divided by the largest."""

    log_largest: float
    weight: float  # of all rows, after that division
    wrong: float  # the sample weight of the rows that the scores get wrong


class DigitSearch(NamedTuple):
    """The search for an order statistic of each leaf's errors y - f, digit by digit.

    An error's key is an unsigned integer that is ordered as the floats are.
    """

    shift: Array  # of one element: the bits below the digit that is counted
    prefixes: Array  # (leaf): the digits above it, as found so far
    counts: Array  # (share, at least the leaves, digit): the weight of the keys with that prefix
    scale: float  # quanta per unit of weight


class Growers(Protocol):
    """Grows the trees of a round, one for each first score."""

    by_score: dict[int, Grower]

    def grow_round(self, number: int, narrow: bool, moments: Moments) -> Iterator[int]:
        """Yield each first score in order, while its grower holds its tree.

        A tree's number is `number` plus its first score.
        """


class Rows(Protocol):
    """Training or validation rows: their bins, targets, running scores and gradients.

    Sums are over all processes, and exact. A `bind` method prepares a step to run in every round.
    """

    data: Dataset
    team: Team

    def read_scores(self) -> Array:
        """(rows, scores). It may be a view, and must not be changed."""

    def write_scores(self, scores: Array) -> None:
        """From anything that broadcasts to (rows, scores)."""

    def bind_add_tree(self, tree: GrownTree, first_score: int, leaves: Leaves = None) -> Step:
        """Add the tree's values to the scores. The rows are routed, unless `leaves` are given."""

    def bind_pointwise_loss(self, formula: Formula, parameters: Array) -> Evaluate:
        """`parameters` has a value for each score. Where a target is NaN, its weight is 0."""

    def bind_softmax_loss(self) -> Evaluate:
        """loss = -ln p_y, gradient = p_k - [y = k], Hessian = p_k (1 - p_k); p = softmax(f)."""

    def bind_host_loss(self, bind: Callable[[HostArrays], Step]) -> Evaluate:
        """For a loss that ties rows or scores together, or is the user's. Not on a GPU."""

    def bind_exponential_loss(self) -> Callable[[], ExponentialSums]:
        """Set AdaBoost's weights: exp(-y f) for two classes, and exp(-f_y / (K - 1)) for more."""

    def read_weights(self) -> Array:
        """(rows): those weights, of which the largest is 1."""

    def bind_moments(self, by_weight: bool) -> Callable[[], tuple[float, float]]:
        """Σ gradient², and Σ Hessian or else Σ weight, as means over the scores."""

    def bind_digit_counts(self, leaves: Leaves, score: int, search: DigitSearch) -> Step:
        """Add this process's rows to `search.counts`."""

    def sum_pulls(self, leaves: Leaves, centres: Array, delta: float, scale: float) -> Array:
        """(leaf, 2), in quanta: Σ w·clip((y - f - centre) / δ, ±1), and Σ w of the unclipped."""

    def find_missing(self) -> Array:
        """For each binned feature, whether any row lacks it."""

    def growers(self, spec: TreeSpec) -> Growers:
        """For trees that fit the gradients, or AdaBoost's weights, as they are at the time."""


class Backend(Protocol):
    """A kind of device."""

    runs_side_by_side: bool  # several runs may use it at once, from threads of their own

    def bin(self, binning: Binning, table: Table, team: Team) -> BinStore:
        """The table's bins, kept where this back end reads them."""

    def load(self, data: Dataset, n_scores: int, team: Team) -> Rows:
        """For rows that this back end has binned."""
