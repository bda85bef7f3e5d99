"""Set up the runs that give a fitted model's leaves new values, from other rows."""

from dataclasses import replace

from stagewise.boosting.averaging import AveragedRuns, runs_of
from stagewise.boosting.loop import Booster
from stagewise.boosting.old_trees import OldTrees
from stagewise.boosting.problem import Problem
from stagewise.boosting.results import Result
from stagewise.boosting.run import Run
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import TooFewRows, hold_out
from stagewise.defaults.auto import FEWEST_ROWS
from stagewise.defaults.request import Request
from stagewise.model.forest import Forest
from stagewise.runtime.team import Team

LEAF_PARAMETERS = ("learning_rate", "l1_regularization", "l2_regularization", "max_delta_step")
_HELD_OUT = 0.25


def start_refit(request: Request, decay_rate: float) -> Booster:
    """Each run of `request.earlier` goes through its trees again, on all the rows.

    If the model is calibrated, the first also does so once more, with some rows held out.
    """
    assert request.earlier is not None
    schema, features, _, earlier = request.earlier
    given = {
        name: request.given[name]
        for name in (*LEAF_PARAMETERS, "needs_offset")
        if not request.is_free(name)
    }
    settings = replace(
        earlier.settings, **given, n_estimators=earlier.model.n_rounds, n_iter_no_change=None
    )
    data, team = request.starting_from(features.trend).data, request.team
    data = replace(data, table=features.extend(data.table, team))
    whole = Problem(data, None, schema, features, features.usable, request.backend)
    whole = replace(whole, reports=request.calibrates, metrics=request.make_metrics(settings))

    def start(problem: Problem, run: Result) -> Run:
        assert isinstance(run.model, Forest)
        return Run(problem.for_refit(OldTrees(run.model, decay_rate), team), settings, team)

    if not earlier.is_average:
        return start(whole, earlier)
    olds = list(runs_of(earlier))
    runs = [start(whole, old) for old in olds]
    if request.calibrates:
        training, validation = _split(request, data, settings.random_state)
        runs.append(start(replace(whole, training=training, validation=validation), olds[0]))
    return AveragedRuns(runs, len(olds), features, Team(1), None, same_rows=False)


def _split(request: Request, data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    if data.n_distinct < FEWEST_ROWS:
        raise TooFewRows(
            f"refit needs {FEWEST_ROWS} distinct rows to calibrate this model again; got "
            f"{data.n_distinct}."
        )
    is_free = request.is_free("validation_fraction")
    fraction = _HELD_OUT if is_free else request.given["validation_fraction"]
    training, validation = hold_out(data, request.validation_split, fraction, seed)
    return data.take(training), data.take(validation)
