"""A few targets far beyond all others, which the columns do not foretell.

Such a value, often a slip or a code for "unknown", outweighs the rest of the table in the loss. Any
tree that comes near it harms its neighbours, so early stopping would leave a constant.
"""

import operator
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.holdout import random_places
from stagewise.data.targets import Numbers
from stagewise.defaults.request import Request
from stagewise.defaults.trials import TRIAL_ROWS, Trial, short_run, try_out
from stagewise.objectives.spread import find_wild
from stagewise.runtime.arrays import Array

_GAP = 5  # times as far from the median as the farthest other target
_FEW, _ROWS_PER_OUTLIER, _MOST_OUTLIERS = 3, 200, 1000
_FEWEST_OTHERS = 50
_FORETOLD = 0.9  # outliers are foretold if training on some cuts the loss to this share
_PROBE: dict[str, Any] = {
    "max_features": 1.0,
    "max_bins": 255,
    "subsample": 1.0,
    "max_depth": 2,
    "cuts": "centred",
}


def without_outliers(request: Request, settings: Settings) -> Request:
    """Without their rows; or, of several targets, with those cells missing."""
    data, validation, objective = request.data, request.validation, request.objective
    if objective.task != "regression" or objective.models_the_tail:
        return request
    sample, names = data.sample(TRIAL_ROWS), data.target.names
    alone: dict[str, Any] = {"target_names": (), "score_units": ()}
    for at in range(len(names) or 1):
        one = replace(
            request, data=_of_target(data, at), given=request.given | {"target_names": ()}
        )
        is_far = _far_rule(one, _of_target(sample, at), replace(settings, **alone))
        if is_far is None:
            continue
        _warn(one.data, is_far(one.data), f"y[{names[at]!r}]" if names else "y")
        data = _without(data, is_far(one.data), at)
        if validation:
            far = is_far(_of_target(validation, at))
            if data.network.allreduce_any(not far.all()):
                validation = _without(validation, far, at)
    return replace(request, data=data, validation=validation)


def _far_rule(
    request: Request, sample: Dataset, settings: Settings
) -> Callable[[Dataset], Array] | None:
    """What marks the outliers of a single target, if it has any."""
    data, log_link = request.data, request.objective.log_link
    ruler = data.network.broadcast(lambda: _Ruler.of(sample, log_link))
    distances = ruler.distances(data)
    fence = _find_fence(distances, ruler.usual_distance, data)
    if fence == np.inf:
        return None
    known = np.flatnonzero(~np.isnan(data.target.values))
    if _are_foretold(distances[known] > fence, replace(request, data=data.take(known)), settings):
        return None
    return lambda rows: ruler.distances(rows) > fence


def _of_target(data: Dataset, at: int) -> Dataset:
    if not data.target.names:
        return data
    offset = None if data.offset is None else data.offset[:, [at % data.offset.shape[1]]]
    return replace(data, target=Numbers(data.target.by_score[at].copy()), offset=offset)


def _without(data: Dataset, far: Array, at: int) -> Dataset:
    if not data.target.names:
        return data.take(np.flatnonzero(~far))
    values = data.target.values.copy()
    values[far, at] = np.nan
    return replace(data, target=data.target.with_values(values))


def _warn(data: Dataset, far: Array, name: str) -> None:
    count = data.network.allreduce_sum(far.sum())
    value = data.network.allreduce(
        data.target.values[far].tolist(), operator.add, lambda values: max(sorted(values), key=abs)
    )
    what = "row(s)" if name == "y" else "cell(s)"
    warnings.warn(
        f"{count:,} {what} were left out: their {name}, such as {value:g}, is over {_GAP} times as "
        "far from the median as any other, and X does not foretell it. To fit them, give "
        "n_estimators a number.",
        stacklevel=9,
    )


def with_small_leaves(request: Request, settings: Settings) -> Request:
    """Lift the automatic bound on leaves, if the columns foretell the targets that caused it."""
    if not (request.is_free("min_child_weight") and settings.min_child_weight):
        return request
    is_wild = find_wild(request.data, request.data.sample(TRIAL_ROWS))
    if not _are_foretold(is_wild, request, settings):
        return request
    return replace(request, given=request.given | {"min_child_weight": 0.0})


class _Ruler(NamedTuple):
    """Measures how far targets are from their median, net of any offset."""

    log_link: bool
    usual_offset: float = 0.0
    median: float = 0.0
    usual_distance: float = 0.0  # the upper quartile of those that are not 0

    @classmethod
    def of(cls, sample: Dataset, log_link: bool) -> Self:
        ruler = cls(log_link, 0.0 if sample.offset is None else float(np.median(sample.offset)))
        targets = ruler._net_targets(sample)
        known = targets[~np.isnan(targets)]
        ruler = ruler._replace(median=float(np.median(known)) if len(known) else 0.0)
        distances = ruler.distances(sample)
        varied = distances[distances > 0]
        return ruler._replace(usual_distance=np.quantile(varied, 0.75) if len(varied) else np.inf)

    def distances(self, data: Dataset) -> Array:
        """0 for a missing target."""
        return np.fmax(np.abs(self._net_targets(data) - self.median), 0)

    def _net_targets(self, data: Dataset) -> Array:
        if data.offset is None:
            return data.target.values
        offset = data.offset[:, 0] - self.usual_offset
        # An event in a short exposure has a huge rate, but weighs little in the loss.
        return (
            data.target.values / np.exp(np.clip(offset, 0, 700))
            if self.log_link
            else data.target.values - offset
        )


def _find_fence(distances: Array, usual_distance: float, data: Dataset) -> float:
    """The distance that only the outliers pass, or ∞. A long tail has wide gaps of its own."""
    n_varied = int(data.network.allreduce_sum(np.count_nonzero(distances)))
    most = min(max(n_varied // _ROWS_PER_OUTLIER, _FEW), _MOST_OUTLIERS)

    def conclude(candidates: list[float]) -> float:
        top = np.sort(candidates)[-(most + 1) :]
        fences = top[:-1] * np.maximum((top[:-1] / usual_distance) ** 2 / 2, _GAP)
        passed = fences[top[1:] > fences]
        return passed[0] if len(passed) and n_varied > _FEWEST_OTHERS else np.inf

    own = np.sort(distances)[-(most + 1) :].tolist()
    return data.network.allreduce(own, operator.add, conclude)


def _are_foretold(far: Array, request: Request, settings: Settings) -> bool:
    """Whether a trial that sees half of the far rows does better on the other half."""
    data = request.data
    places = random_places(replace(data, groups=None), settings.random_state)
    far_places = data.network.allreduce(places[far].tolist(), operator.add, np.unique)
    if len(far_places) < 2:
        return False
    whole = request.problem(data, None, settings)
    held = np.where(far, np.isin(places, far_places[::2]), places < 0.2)
    # A sample alone has enough of them, if they are many.
    wanted = far.copy() if len(far_places) <= TRIAL_ROWS else np.zeros_like(far)
    wanted[data.global_rows.sample(min(TRIAL_ROWS, data.total_rows))] = True

    def rows(chosen: Array) -> Dataset:
        return whole.training.take(np.flatnonzero(chosen & wanted)).sample(data.total_rows)

    validation, probe = rows(held), replace(settings, **_PROBE)
    if request.is_free("min_child_weight"):
        probe = replace(probe, min_child_weight=0.0)
    problems = [
        replace(whole, training=rows(chosen), validation=validation)
        for chosen in (~held, ~held & ~far)
    ]

    def try_both() -> list[Trial]:
        specs = [short_run(each.binned(probe, request.team), probe) for each in problems]
        return try_out(specs, request)

    seeing, blind = data.network.broadcast(try_both)
    return seeing.loss < _FORETOLD * blind.loss
