"""A regressor's intervals and a survival model's curves, as header keys and arrays."""

from typing import Any

import numpy as np

from stagewise.boosting.results import Result
from stagewise.model.intervals import Intervals
from stagewise.model.survival_curves import CoxCurves, Curves, LogLogisticCurves
from stagewise.runtime.arrays import Array
from stagewise.storage.arrays import ArrayReader, encode_forest
from stagewise.storage.container import require


def encode_calibration(result: Result) -> tuple[dict[str, Any], dict[str, Array]]:
    if own := result.intervals:
        arrays = {f"intervals.{name}": getattr(own, name) for name in ("errors", "limits")}
        arrays |= {"intervals.features": own.features.astype(np.int64)}
        header = {"intervals": {"trees_per_round": own.spread.trees_per_round}}
        return header, arrays | encode_forest(own.spread, "spread.")
    if isinstance(curves := result.curves, CoxCurves):
        steps = {"curves.times": curves.times, "curves.totals": curves.totals}
        return {"curves": {"centre": curves.centre}}, steps
    return {"curves": curves._asdict()} if curves else {}, {}


def decode_intervals(header: dict[str, Any], array: ArrayReader) -> Intervals | None:
    if "intervals" not in header:
        return None
    return Intervals(
        array("intervals.features", np.int64),
        array.forest(header["intervals"]["trees_per_round"], "spread."),
        array("intervals.errors", np.float64, 2),
        array("intervals.limits", np.float64, 2),
    )


def decode_curves(header: dict[str, Any], array: ArrayReader) -> Curves | None:
    if "curves" not in header:
        return None
    numbers = {name: float(value) for name, value in header["curves"].items()}
    require(np.isfinite([*numbers.values()]).all() and numbers.get("scale", 1) > 0, "a curve")
    if "centre" not in numbers:
        return LogLogisticCurves(**numbers)
    times, totals = array("curves.times", np.float64), array("curves.totals", np.float64)
    require(
        len(times) == len(totals) and (np.diff([times, totals]) >= 0).all(), "the baseline hazard"
    )
    return CoxCurves(numbers["centre"], times, totals)
