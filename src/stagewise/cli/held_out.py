"""The rows that the runs of a fit held out, by which `train` judges it."""

from typing import Any

import numpy as np

from stagewise.boosting.results import Result, Stop
from stagewise.data.targets import Relevances, Target
from stagewise.diagnostics.metrics import Scored
from stagewise.estimators.internal import fitted_model
from stagewise.estimators.live import LiveFit
from stagewise.objectives.survival import Cox
from stagewise.runtime.arrays import Array


def held_out_rows(fit: LiveFit, estimator: Any) -> Scored | None:
    """Of all the runs together."""
    model = fitted_model(estimator)
    parts = fit.held_out(estimator.n_estimators_)
    if not parts:
        return None
    y = _joined([data.target for data, _ in parts])
    counts = [np.ones(data.n_rows) if data.counts is None else data.counts for data, _ in parts]
    shift = _calibration(fit, model.fitted.result)
    scores = [own + shift for _, own in parts]
    if isinstance(model.objective, Cox):  # whose loss leaves each run's scores a free constant
        scores = [own - own.mean() for own in scores]
    given = model.fitted.needs_offset  # any other offset is a trend, which the baseline lacks
    offsets = [
        np.broadcast_to(data.offset, own.shape)
        for data, own in parts
        if given and data.offset is not None
    ]
    offset = np.concatenate(offsets) if offsets else None
    return Scored(y, np.concatenate(scores), np.concatenate(counts), offset)


def _joined(targets: list[Target]) -> Array:
    """A query that two runs held out counts as two, since each put it in an order of its own."""
    y = np.concatenate([each.values for each in targets])
    if isinstance(targets[0], Relevances):
        runs = np.repeat(np.arange(len(targets)), [len(each.values) for each in targets])
        y[:, 1] = y[:, 1] * len(targets) + runs
    return y


def _calibration(fit: LiveFit, final: Result) -> Array | float:
    """(scores): how far the baseline was moved once the runs had ended."""
    if final.intervals is None:
        return 0.0
    uncalibrated = fit.booster.result(final.model.n_rounds, Stop.CHECKPOINT)
    return final.model.baseline - uncalibrated.model.baseline
