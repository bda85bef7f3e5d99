"""Set up the runs whose mean is the default model."""

from dataclasses import replace
from typing import NamedTuple

from stagewise.boosting.averaging import Averaging, Member, members_of
from stagewise.boosting.run import Result
from stagewise.boosting.settings import Settings
from stagewise.boosting.training import Problem, Training
from stagewise.defaults.request import Request
from stagewise.runtime.team import Team


class Recruit(NamedTuple):
    problem: Problem
    settings: Settings
    in_model: bool = True  # if not, it is run only for its validation rows


def average(request: Request, recruits: list[Recruit], settings: Settings) -> Averaging:
    """Start each recruit with a seed and threads of its own. Those in the model come first."""
    earlier = request.earlier.result if request.earlier else None
    pasts: dict[int, Result] = dict(enumerate(members_of(earlier))) if earlier else {}
    size = max(request.team.size // len(recruits), 1)
    teams = [request.resources.enter_context(Team(size)) for _ in recruits]

    def start(number: int) -> Member:
        problem, own, in_model = recruits[number]
        own = replace(own, random_state=own.random_state + (number << 32))
        weight = problem.validation.total_weight if problem.validation else 0.0
        return Member(Training(problem, own, teams[number], pasts.get(number)), weight, in_model)

    return Averaging(request.team.map(start, range(len(recruits))), settings, request.team, earlier)
