"""Set up the runs whose mean is the default model."""

from dataclasses import replace

from stagewise.boosting.averaging import AveragedRuns, runs_of
from stagewise.boosting.problem import RunSpec
from stagewise.boosting.results import Fitted, Stop
from stagewise.boosting.run import Run
from stagewise.data.features import Features
from stagewise.defaults.request import Request
from stagewise.runtime.team import Team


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


def average(
    request: Request, features: Features, specs: list[RunSpec], probe: RunSpec | None = None
) -> AveragedRuns:
    """Start each run with a seed and threads of its own. A `probe` only tells them when to stop."""
    earlier, n_averaged = request.earlier.result if request.earlier else None, len(specs)
    pasts = dict(enumerate(runs_of(earlier))) if earlier and earlier.is_average else {}
    resumes = len(pasts) == n_averaged
    if request.earlier and not (resumes and features.same_as(request.earlier.features)):
        raise other_fit(request.earlier)
    specs = [*specs, probe] if probe else specs
    # On a cluster the runs take turns, so that every process meets the others in one order.
    # So do any that read streamed rows, whose features are derived by the request's one team.
    network = request.data.network
    can_share = request.backend.runs_side_by_side
    side_by_side = (
        request.team if can_share and network.is_local and request.data.table.in_memory else Team(1)
    )
    size = max(request.team.size // len(specs), 1) if network.is_leader else request.team.size
    if network.is_local and not request.data.table.in_memory:
        size = request.team.size
    teams = [
        request.resources.enter_context(Team(size)) if can_share else request.team for _ in specs
    ]

    def start(number: int) -> Run:
        problem, settings = specs[number]
        settings = replace(settings, random_state=settings.random_state + (number << 32))
        return Run(problem, settings, teams[number], pasts.get(number))

    runs = side_by_side.map(start, range(len(specs)))
    same_rows = request.validation is not None
    return AveragedRuns(runs, n_averaged, features, side_by_side, earlier, same_rows)
