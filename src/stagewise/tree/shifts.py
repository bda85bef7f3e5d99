"""Share out the trees of a round, which do not depend on each other, among the threads.

Threads that grow one small tree together spend much of their time waiting for each other's cache.
So where they can, they take a tree each.
"""

from stagewise.runtime.team import Call, Team
from stagewise.tree.grower import Grower
from stagewise.tree.site import Site

_VALUES_PER_THREAD = 2**18  # of one tree, from which a further thread on it is well used


class Shift:
    """Trees that grow at the same time. `growers` has the one for each tree's first score."""

    def __init__(self, growers: dict[int, Grower], team: Team) -> None:
        self.growers, self._team, self._calls = growers, team, dict[bool, Call]()

    def grow(self, first_number: int, narrow: bool) -> None:
        """A tree's number in the fit is `first_number` plus its first score."""
        for first, grower in self.growers.items():
            grower.number[0] = first_number + first
        if narrow not in self._calls:
            calls = [grower.bind(first, narrow) for first, grower in self.growers.items()]
            self._calls[narrow] = self._team.side_by_side(calls)
        self._calls[narrow]()


def plan_shifts(site: Site, team: Team) -> list[Shift]:
    firsts = range(0, len(site.statistics.gradients), site.width)
    threads_per_tree = min(site.n_values // _VALUES_PER_THREAD, team.size)
    groups = [firsts[at : at + team.size] for at in range(0, len(firsts), team.size)]
    apart = [group for group in groups if site.brief and len(group) >= max(threads_per_tree, 2)]
    rest, n_lone = firsts[sum(map(len, apart)) :], max(map(len, apart), default=0)
    n_growers = n_lone + bool(rest)
    lone = [Grower(site, Team(1), n_growers) for _ in range(n_lone)]
    shifts = [Shift(dict(zip(group, lone, strict=False)), team) for group in apart]
    if rest:
        shared = Grower(site, team, n_growers)
        shifts += [Shift({first: shared}, team) for first in rest]
    return shifts
