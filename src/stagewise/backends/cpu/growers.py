"""Share out the trees of a round, which do not depend on each other, among the threads.

Threads that grow one small tree together spend much of their time waiting for each other's cache.
So where they can, they take a tree each.
"""

from collections.abc import Iterator

from stagewise.backends.cpu.panels import lay_out
from stagewise.backends.cpu.quantising import Statistics
from stagewise.backends.cpu.tree_backend import CpuTreeBackend, TreeInputs
from stagewise.backends.cpu.tuning import count_values, is_brief
from stagewise.data.bins import Bins
from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Job
from stagewise.runtime.team import Team
from stagewise.tree.grower import Grower, Moments
from stagewise.tree.spec import TreeSpec

_VALUES_PER_THREAD = 2**18  # of one tree, from which a further thread on it is well used


class CpuGrowers:
    """The first trees grow side by side, a batch at a time. The whole team grows the rest."""

    def __init__(
        self, spec: TreeSpec, bins: Bins, statistics: Statistics, largest: Array, team: Team
    ) -> None:
        inputs = TreeInputs(bins, lay_out(bins, spec, team), statistics, largest)
        firsts = range(0, spec.n_scores, spec.width)
        threads_per_tree = min(count_values(spec) // _VALUES_PER_THREAD, team.size)
        batches = [firsts[at : at + team.size] for at in range(0, len(firsts), team.size)]
        self._batches = [
            batch
            for batch in batches
            if is_brief(spec, bins) and len(batch) >= max(threads_per_tree, 2)
        ]
        self._rest = firsts[sum(map(len, self._batches)) :]
        teams = [Team(1) for _ in range(max(map(len, self._batches), default=0))]
        teams += [team] if self._rest else []
        growers = [Grower(spec, CpuTreeBackend(spec, inputs, own, len(teams))) for own in teams]
        self.by_score = {
            first: growers[place] for batch in self._batches for place, first in enumerate(batch)
        } | dict.fromkeys(self._rest, growers[-1])
        self._team, self._jobs = team, dict[tuple[range, bool], Job]()

    def grow_round(self, number: int, narrow: bool, moments: Moments) -> Iterator[int]:
        for batch in self._batches:
            jobs = [self.by_score[at].as_job(number + at, at, narrow, moments) for at in batch]
            if (batch, narrow) not in self._jobs:
                self._jobs[batch, narrow] = self._team.side_by_side(jobs)
            self._jobs[batch, narrow]()
            yield from batch
        for first in self._rest:
            self.by_score[first].grow(number + first, first, narrow, moments)
            yield first
