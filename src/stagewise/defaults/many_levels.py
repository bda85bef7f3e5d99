"""Whether trees should know even the rarer levels of a category one by one.

A level's mean carries its own effect, and costs less. Only its identity carries a slope, or any
other way in which it changes the effect of another column, or its class among many.
"""

from dataclasses import replace

from stagewise.boosting.problem import Problem
from stagewise.data.binning import MOST_LEVELS
from stagewise.data.learner import USUAL_LEVELS, CommonLevels
from stagewise.data.level_means import MOST_CLASS_MEANS
from stagewise.data.levels import count_levels, read_slots
from stagewise.defaults.contest import WORTH_ITS_TIME, Contest
from stagewise.defaults.request import Request

_LEAST_ROWS = 5
_MOST_FEATURES, _MOST_VALUES = 64, 2 * 10**8  # of one column; of all, which bounds their memory
_TRIAL_DEPTH, _TRIAL_ROUNDS = 4, 30  # enough to show a slope by level
_TELLING_SHARE = 0.25  # of the rows, whose level would become known


def with_more_levels(request: Request, _: Problem) -> Request | None:
    """The request with more levels split into sets, if that would change much."""
    data, schema = request.data, request.schema
    many_classes = request.data.target.n_classes > MOST_CLASS_MEANS
    if request.objective.reweighs or not (many_classes or len(schema.fields) > 1):
        return None
    if not schema.categories:
        return None
    n_features = min(_MOST_VALUES // (data.total_rows * len(schema.categories)), _MOST_FEATURES)
    least_rows = 2 if many_classes else _LEAST_ROWS
    more, gained = CommonLevels(least_rows, max(n_features, 1) * MOST_LEVELS), 0.0
    for column, slots in read_slots(data.table, schema.categories).items():
        counts = count_levels(slots, len(schema.fields[column].levels) + 1, data)
        before, after = (counts[each.among(counts)].sum() for each in (USUAL_LEVELS, more))
        gained = max(gained, after - before)
    return (
        replace(request, common_levels=more) if gained > _TELLING_SHARE * data.n_distinct else None
    )


def more_levels_win(contest: Contest, rival: Problem) -> bool:
    """Whether the `rival`, which has more levels in sets, beats the usual features."""
    changes = {"max_features": max(contest.choices["max_features"], 0.5), "max_depth": _TRIAL_DEPTH}
    specs = (contest.spec(changes, each, _TRIAL_ROUNDS) for each in (rival, contest.problem))
    challenger, holder = contest.run(*specs)
    return contest.share(challenger, holder, margin=WORTH_ITS_TIME) > 0.5
