"""What predicts the latest rows of a table with dates from the earlier ones.

Trees that split on the date carry the level of its last few days on for ever, and may take a change
of level for a season. Three things may do better:

- A linear start follows a trend.
- Where the seasons say more than the latest level, most runs take a date after the last as the same
  season of an earlier year. That changes nothing within the span of the training rows.
- Where the level moves and the seasons say nothing, no run sees the day of the year.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stagewise.boosting.problem import Problem, RunSpec
from stagewise.boosting.settings import Settings
from stagewise.data.cells import Kind
from stagewise.data.dataset import Dataset
from stagewise.data.recipes import DAY, Operation, join_recipes, recipe
from stagewise.data.trend import Trend
from stagewise.defaults.contest import Contest
from stagewise.defaults.linear_start import (
    column_of,
    find_series_key,
    fit_trend,
    usual_times,
    without_strays,
)
from stagewise.runtime.arrays import Array

_FEWEST_MOMENTS, _FEWEST_ROWS = 16, 24
_TREND_ROWS, _MOST_COLUMNS = 200_000, 32
_TRIAL_ROUNDS = 60
_PERIODS, _MOST_REWINDS = (364 * DAY, 28 * DAY, 7 * DAY, DAY), 3  # whole weeks keep the weekday

# A stretch of time, by quantile. Its trials train on all that is earlier. None stands for rows held
# out at random.
Stretch = tuple[float, float] | None
Rival = Callable[[Problem], Problem | None]
Bars = tuple[tuple[Stretch, float], ...]  # the most that a rival's loss may be of the usual one
_LAST_FIFTH, _FIFTH_BEFORE, _LAST_TWENTIETH = (0.8, 1), (0.6, 0.8), (0.95, 1)
_FOR_TREND: Bars = ((_LAST_FIFTH, 0.5), (_FIFTH_BEFORE, 0.6), (_LAST_TWENTIETH, 1.15), (None, 1.05))
_FOR_SEASONS: Bars = ((_LAST_FIFTH, 0.95), (_FIFTH_BEFORE, 1.5))
_NEEDLESS_SEASONS: Bars = ((_LAST_FIFTH, 1.1), (_FIFTH_BEFORE, 1.1), (None, 1.1))
_FALSE_SEASONS: Bars = ((_LAST_FIFTH, 0.9), (_FIFTH_BEFORE, 0.9), (None, 1.4))
_STEADY: Bars = ((None, 1.3),)  # for trees without the date


class Outlook(NamedTuple):
    trend: Trend | None = None
    rewinds: Array = join_recipes([])
    unseasonal: int | None = None  # a column of times whose day of the year misleads


def look_ahead(whole: Problem, contest: Contest) -> Outlook:
    """`contest` has a sample of the `whole` problem."""
    times = [at for at, each in enumerate(whole.schema.fields) if each.kind == Kind.TIME]
    if not times or whole.training.n_distinct < _FEWEST_ROWS:
        return Outlook()
    network, sample = whole.training.network, whole.training.sample(_TREND_ROWS)
    time, bounds = network.broadcast(lambda: _main_time(contest.problem.training, times))
    rewinds = _rewinds(time, *_span(whole.training, time, bounds))
    return network.broadcast(lambda: _Backtest(contest, time).outlook(sample, rewinds))


def with_own_date(problem: Problem, settings: Settings, rewinds: Array, number: int) -> RunSpec:
    """The runs take turns to see the date itself, and each of its `rewinds`, which are features."""
    if not len(rewinds):
        return RunSpec(problem, settings)
    time = problem.features.sources[rewinds[0], 0]
    dates = np.r_[time, rewinds]
    own = dates[number % len(dates)]
    offered = np.union1d(np.setdiff1d(problem.offered, dates), [own])
    favoured = tuple(int(own) if each == time else each for each in settings.favoured)
    return RunSpec(replace(problem, offered=offered), replace(settings, favoured=favoured))


def without_seasons(problem: Problem, time: int | None) -> Problem:
    made = problem.features.recipes
    yearly = (made["operation"] == Operation.CALENDAR) & (made["b"] != 0) & (made["first"] == time)
    return _without(problem, problem.features.n_columns + np.flatnonzero(yearly))


def _started(problem: Problem, fit: Callable[[Dataset], Trend | None]) -> Problem | None:
    trend = fit(problem.training)
    if trend is None or problem.validation is None:
        return None
    training, held = (each.starting_from(trend) for each in (problem.training, problem.validation))
    return replace(problem, training=training, validation=held)


def _without(problem: Problem, features: ArrayLike) -> Problem:
    return replace(problem, offered=np.setdiff1d(problem.offered, features))


def _as_it_is(problem: Problem) -> Problem:
    return problem


class _Backtest:
    def __init__(self, contest: Contest, time: int) -> None:
        self._contest, self._rows, self._time = contest, contest.problem.training, time
        self._moments = without_strays(column_of(self._rows, time))
        self._splits: dict[Stretch, Problem | None] = {None: contest.problem}
        self._losses: dict[tuple[Stretch, Rival], float] = {}

    def outlook(self, sample: Dataset, rewinds: Array) -> Outlook:
        time, directions = self._time, self._contest.request.given["monotonic_cst"]
        if len(np.unique(self._moments)) < _FEWEST_MOMENTS or (directions and directions[time]):
            return Outlook()
        undated = partial(_without, features=[time])
        unseasonal, fit = partial(without_seasons, time=time), self._trend_fitter(sample)
        started = partial(_started, fit=fit)

        def started_undated(problem: Problem) -> Problem | None:
            return started(undated(problem))

        if len(rewinds):  # all three are usually needed, and so go side by side
            self._try(_LAST_FIFTH, started, started_undated, undated)
        if self._clears(_FOR_TREND, started):
            return Outlook(fit(sample))
        if len(rewinds) and self._clears(_FOR_TREND, started_undated):
            return Outlook(fit(sample), rewinds)
        if len(rewinds) and self._clears(_FOR_SEASONS, undated):
            return Outlook(rewinds=rewinds)
        if not self._clears(_STEADY, undated) and (
            self._clears(_NEEDLESS_SEASONS, unseasonal) or self._clears(_FALSE_SEASONS, unseasonal)
        ):
            return Outlook(unseasonal=time)
        return Outlook()

    def _trend_fitter(self, sample: Dataset) -> Callable[[Dataset], Trend | None]:
        request, time = self._contest.request, self._time
        if not request.objective.takes_trend or sample.offset is not None:
            return lambda _: None
        fields, directions = request.schema.fields, request.given["monotonic_cst"]
        free = [at for at in range(len(fields)) if not (directions and directions[at])]
        categories, numbers = (
            [at for at in free if fields[at].kind == kind][:_MOST_COLUMNS]
            for kind in (Kind.CATEGORY, Kind.NUMBER)
        )
        may_interact = request.given["interaction_cst"] is None
        key = find_series_key(sample, time, categories, numbers) if may_interact else None
        numbers = [at for at in numbers if at != key]
        return partial(fit_trend, time=time, numbers=numbers, key=key)

    def _clears(self, bars: Bars, rival: Rival) -> bool:
        for stretch, most in bars:
            self._try(stretch, rival)
            if not self._losses[stretch, rival] < most * self._losses[stretch, _as_it_is]:
                return False
        return True

    def _try(self, stretch: Stretch, *rivals: Rival) -> None:
        """Find the losses of the usual trees and of these rivals side by side, or else NaN."""
        if stretch and stretch not in self._splits:
            self._splits[stretch] = self._split(stretch)
        split, specs = self._splits[stretch], {}
        for rival in (_as_it_is, *rivals):
            if (stretch, rival) not in self._losses:
                self._losses[stretch, rival] = np.nan
                if problem := split and rival(split):
                    specs[stretch, rival] = self._contest.spec({}, problem, _TRIAL_ROUNDS)
        for key, trial in zip(specs, self._contest.run(*specs.values()), strict=True):
            self._losses[key] = trial.loss

    def _split(self, stretch: tuple[float, float]) -> Problem | None:
        start, stop = np.nanquantile(self._moments, stretch, method="lower")
        earlier = self._rows.take(np.flatnonzero(self._moments <= start))
        later = self._rows.take(np.flatnonzero((self._moments > start) & (self._moments <= stop)))
        if not later.n_rows or (earlier.has_classes and not earlier.class_sums(None).all()):
            return None
        return replace(self._contest.problem, training=earlier, validation=later)


def _main_time(data: Dataset, times: list[int]) -> tuple[int, tuple[float, float]]:
    """The column that tells when a row happened, and the bounds beyond which it has strays.

    It is later than such dates as a birth, and has no gaps to speak of.
    """
    values = data.table.gathered().block(np.array(times), slice(None))
    latest = np.median(np.nan_to_num(values, nan=-1e300), axis=1).argmax()
    return times[latest], usual_times(values[latest])


def _span(data: Dataset, time: int, bounds: tuple[float, float]) -> tuple[float, float]:
    """The first and the last time within the bounds."""
    ends = np.full(2, -np.inf)
    for _, piece in data.table.pieces():
        (values,) = piece.block(np.array([time]), slice(None))
        values = values[(values >= bounds[0]) & (values <= bounds[1])]
        ends = np.maximum(ends, np.max([-values, values], axis=1, initial=-np.inf))
    before, last = data.network.allreduce_max(ends).tolist()
    return -before, last


def _rewinds(time: int, first: float, last: float) -> Array:
    """By the longest period that the span holds, once and more often."""
    period = next((each for each in _PERIODS if each <= last - first), np.inf)
    counts = range(min(round((last - first) / period), _MOST_REWINDS))
    return join_recipes(recipe(Operation.REWIND, time, a=last, b=period, c=each) for each in counts)
