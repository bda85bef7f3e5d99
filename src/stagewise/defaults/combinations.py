"""Which pairs and triples of categories have an effect of their own.

Trees find the combinations of a few common levels by themselves. They cannot list thousands.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from stagewise.boosting.problem import Problem
from stagewise.data.combination_learning import JOINT_PRIOR_ROWS
from stagewise.data.combinations import fits_a_key, keys_of
from stagewise.data.dataset import Dataset
from stagewise.data.level_means import outcomes
from stagewise.data.levels import read_slots
from stagewise.data.net_outcomes import net_of, read_steps
from stagewise.data.row_keys import row_keys
from stagewise.defaults.contest import Contest
from stagewise.defaults.request import Request
from stagewise.runtime.arrays import Array
from stagewise.runtime.jit import kernel
from stagewise.runtime.scalars import mix

_SAMPLE_ROWS, _MOST_OUTCOMES = 100_000, 2
_MOST_COLUMNS = {2: 32, 3: 12}  # by the size of a combination
_MOST_CHOSEN = {2: 16, 3: 4}
_MOST_VALUES = 2 * 10**8  # of all their features, which bounds their memory
_FEWEST_LEVELS, _FINER = 128, 1.1  # in a combination; times those of any of its parts
_BEYOND_CHANCE, _LIKELY = 4.0, 2.0  # standard errors: of the best, and then of the others
_WORTH_THEIR_SIZE = 0.99  # of the loss without them
_FINE_TARGET = 0.02  # the share of the rows that have its commonest value
_BUCKETS_PER_ROW = 2

Columns = tuple[int, ...]


def with_combinations(request: Request, problem: Problem) -> Request | None:
    """The request with the combinations that may be worth a trial, if there are any."""
    given, schema = request.given, problem.schema
    directions = given["monotonic_cst"] or [0] * len(schema.fields)
    sizes = {
        at: len(schema.fields[at].levels) + 1 for at in schema.categories if not directions[at]
    }
    allowed = request.feature_pairs and given["interaction_cst"] is None
    if not allowed or request.objective.reweighs or len(sizes) < 2:
        return None
    if np.prod(sorted(sizes.values())[-3:], dtype=float) < _FEWEST_LEVELS:
        return None
    sample = problem.training.sample(_SAMPLE_ROWS)
    chosen = request.data.network.broadcast(lambda: _screen(request, sample, sizes))
    n_features = 1 + min(max(request.data.target.n_classes - 1, 1), 16)
    chosen = chosen[: _MOST_VALUES // (request.data.total_rows * n_features)]
    return replace(request, combinations=tuple(chosen)) if chosen else None


def combinations_win(contest: Contest, rival: Problem) -> bool:
    challenger, holder = contest.run(contest.spec({}, rival), contest.spec({}))
    return contest.share(challenger, holder, margin=_WORTH_THEIR_SIZE) > 0.5


def _screen(request: Request, data: Dataset, sizes: dict[int, int]) -> list[Columns]:
    """Pairs first. A triple must add to the pairs that were chosen."""
    data = _without_copies(data, len(request.schema.fields))
    columns = range(len(request.schema.fields))
    others = [at for at in columns if at not in (*sizes, request.offset_column)]
    first = list(itertools.islice(outcomes(data, request.objective.log_link), _MOST_OUTCOMES))
    order = np.random.default_rng(0).permutation(data.n_rows)
    steps = read_steps(others, data).values()
    residuals = np.stack([net_of(each, steps, data).residuals[order] for each in first], axis=1)
    slots = {at: own[order] for at, own in read_slots(data.table, list(sizes)).items()}

    @functools.cache
    def n_levels(combination: Columns) -> int:
        return forecast(combination).n_keys

    def forecast(combination: Columns) -> _Forecast:
        keys = keys_of([slots[at] for at in combination], [sizes[at] for at in combination])
        return _Forecast.of(keys, residuals)

    def is_finer(combination: Columns) -> bool:
        parts = itertools.combinations(combination, len(combination) - 1)
        return n_levels(combination) >= max(_FEWEST_LEVELS, _FINER * max(map(n_levels, parts)))

    varied = sorted((at for at in sizes if n_levels((at,)) > 1), key=lambda at: -n_levels((at,)))
    chosen: list[Columns] = []
    explained: Sequence[Columns] = [(at,) for at in reversed(varied)] * 2
    for size, most_columns in _MOST_COLUMNS.items():
        for combination in explained:
            residuals = forecast(combination).rest
        # Keyed by the evidence, which is the same only where a column repeats another.
        by_evidence = {
            forecast(each).agreement: each
            for each in itertools.combinations(sorted(varied[:most_columns]), size)
            if fits_a_key([sizes[at] for at in each])
        }
        ranked = sorted(by_evidence.items(), reverse=True)
        if not (chosen or any(evidence > _BEYOND_CHANCE for evidence, _ in ranked)):
            explained = []
            continue
        # How often two long lists of levels meet may tell much, even where the means do not.
        telling = (
            each
            for evidence, each in ranked
            if (evidence > _LIKELY or all(n_levels((at,)) >= _FEWEST_LEVELS for at in each))
            and is_finer(each)
        )
        explained = list(itertools.islice(telling, _MOST_CHOSEN[size]))
        chosen += explained
    # A column's own count and mean are the baseline against which trees read its combinations'.
    members = sorted({at for each in chosen for at in each if n_levels((at,)) >= _FEWEST_LEVELS})
    return chosen + [(at,) for at in members]


def _without_copies(data: Dataset, n_columns: int) -> Dataset:
    """They would agree in every combination. Rows that agree in a fine target count as such too."""
    originals, target = data.originals, data.target.keys
    if np.unique(target, return_counts=True)[1].max() < _FINE_TARGET * data.n_rows:
        keys = row_keys(data.table, np.arange(data.table.n_features) < n_columns)
        originals = keys ^ target.view(np.int64)
    if originals is None:
        return data
    return data.take(np.sort(np.unique(originals, return_index=True)[1]))


class _Forecast(NamedTuple):
    """The rows' residuals, and the means of their keys' earlier rows. Both are (rows, outcomes)."""

    residuals: Array
    means: Array
    n_keys: int

    @classmethod
    def of(cls, keys: Array, residuals: Array) -> Self:
        owners, means = np.full(_BUCKETS_PER_ROW * len(keys), -1), np.empty_like(residuals)
        buckets = np.zeros((len(owners), 1 + residuals.shape[1]), np.float32)
        _earlier_means(keys, residuals, owners, buckets, means)
        return cls(residuals, means, int(np.count_nonzero(owners >= 0)))

    @property
    def agreement(self) -> float:
        """In standard errors. Since no row is foretold by itself, chance leaves it near 0."""
        products = (self.residuals * self.means).sum(axis=1)
        return float(products.sum() / (np.sqrt(np.square(products).sum()) or 1))

    @property
    def rest(self) -> Array:
        """The residuals, less their least-squares fit to the means."""
        slope = (self.residuals * self.means).sum() / (np.square(self.means).sum() or 1)
        return self.residuals - max(slope, 0) * self.means


@kernel
def _earlier_means(
    keys: Array, residuals: Array, owners: Array, buckets: Array, means: Array
) -> None:
    """A hash table has each bucket's key in `owners`; and in `buckets`, its rows and their sums."""
    for row in range(len(keys)):
        at = mix(keys[row], 0) % len(owners)
        while owners[at] >= 0 and owners[at] != keys[row]:
            at = (at + 1) % len(owners)
        owners[at] = keys[row]
        for outcome in range(residuals.shape[1]):
            means[row, outcome] = buckets[at, 1 + outcome] / (buckets[at, 0] + JOINT_PRIOR_ROWS)
            buckets[at, 1 + outcome] += residuals[row, outcome]
        buckets[at, 0] += 1
