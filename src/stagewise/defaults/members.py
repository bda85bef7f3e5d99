"""Set up the runs whose mean is the default model."""

from dataclasses import replace
from typing import NamedTuple

from stagewise.boosting.averaging import Averaging, Member, members_of
from stagewise.boosting.problem import Problem
from stagewise.boosting.run import Fitted, Stop
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Training
from stagewise.data.features import Features
from stagewise.defaults.request import Request
from stagewise.runtime.team import Team


class Recruit(NamedTuple):
    problem: Problem
    settings: Settings
    in_model: bool = True  # if not, it is run only for its validation rows


def other_fit(earlier: Fitted) -> ValueError:
    """The error for a warm start that can only resume, and finds another table."""
    if earlier.result.stop == Stop.CHECKPOINT:
        return ValueError(
            "The checkpoint was made on other data, with other settings or by another release, "
            "so it cannot be resumed. Pass the same arguments, or set warm_start=False."
        )
    return ValueError(
        "With n_estimators='auto', warm_start can only resume the same fit on the same data. To "
        f"add rounds, raise n_estimators to a number above {earlier.result.model.n_rounds}."
    )


def average(request: Request, features: Features, recruits: list[Recruit]) -> Averaging:
    """Start each recruit with a seed and threads of its own. Those in the model come first."""
    earlier, settings = request.earlier.result if request.earlier else None, recruits[0].settings
    pasts = (
        dict(enumerate(members_of(earlier))) if earlier and "baselines" in earlier.records else {}
    )
    resumes = len(pasts) == sum(each.in_model for each in recruits)
    if request.earlier and not (resumes and features.same_as(request.earlier.features)):
        raise other_fit(request.earlier)
    # On a cluster the members take turns, so that every process meets the others in one order.
    # So do any that read streamed rows, whose features are derived by the request's one team.
    network = request.data.network
    side_by_side = request.team if network.is_local and request.data.table.in_memory else Team(1)
    size = max(request.team.size // len(recruits), 1) if network.is_leader else request.team.size
    teams = [request.resources.enter_context(Team(size)) for _ in recruits]

    def start(number: int) -> Member:
        problem, own, in_model = recruits[number]
        own = replace(own, random_state=own.random_state + (number << 32))
        weight = problem.validation.total_weight if problem.validation else 0.0
        return Member(Training(problem, own, teams[number], pasts.get(number)), weight, in_model)

    members = side_by_side.map(start, range(len(recruits)))
    return Averaging(members, settings, side_by_side, earlier, request.validation is not None)
