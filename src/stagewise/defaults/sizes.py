"""What a default fit chooses without a trial. Rows are counted as distinct rows."""

import math
from dataclasses import replace
from typing import Any

from stagewise.defaults.plain import usual_choices
from stagewise.defaults.request import Request
from stagewise.defaults.shared_bins import FEWEST_BINS

# Averaging gains less as rows grow.
_RUNS_BY_ROWS = ((2500, 8), (200_000, 4), (800_000, 2), (math.inf, 1))
_LONG, _SAMPLE_PER_ROOT = 800_000, 300  # beyond so many rows, a tree samples so many times √rows
_WIDE = 12  # with fewer columns, sampling by gradient costs what it saves in histograms
# Every leaf has a value for each class. With more classes than this, runs are fewer and faster.
_USUAL_CLASSES = 32
_LEAVES, _VALUES_PER_ROW = 20_000, 1000
_RARE_CLASS_ROWS = 32  # with fewer, a small hold-out has too few of them to tell when to stop
_OUTCOMES_TO_STOP_BY = (
    100  # as `Objective.count_outcomes` counts them, in all the hold-outs together
)


def first_choices(request: Request) -> dict[str, Any]:
    """Where the trials start from."""
    data, n_columns = request.data, _count_columns(request)
    most_bins = 255 if n_columns * data.target.n_outputs < 1000 else FEWEST_BINS
    usual = usual_choices(request)
    return usual | {
        "cuts": "centred",
        "subsample": 0.7,
        "l2_regularization": usual["l2_regularization"] * data.usual_weight,
        "max_features": min(3 / n_columns**0.65, 0.7) if n_columns > 2 else 1.0,
        "max_bins": int(min(max(data.n_distinct / 32, FEWEST_BINS), most_bins)),
        "validation_fraction": _held_out_share(request),
    }


def sampling_of_long_table(request: Request) -> dict[str, Any]:
    """A smaller sample, by gradient; but not of queries, or where the user bounds a leaf's size."""
    data, given = request.data, request.given
    is_bounded = given["min_samples_leaf"] != 1 or given["min_child_weight"] not in ("auto", 0)
    by_rows = data.target.queries is None and not request.objective.reweighs
    pays = data.n_distinct > _LONG and _count_columns(request) >= _WIDE
    if is_bounded or not (pays and by_rows and request.is_free("subsample")):
        return {}
    share = _SAMPLE_PER_ROOT / math.sqrt(data.n_distinct)
    return {"subsample": share, "samples_by_gradient": True}


def with_settled(request: Request) -> Request:
    """With what the loss settles without a trial, wherever the user left the choice to us."""
    settled = request.objective.default_settings(request.data)
    patience = request.given["n_iter_no_change"]
    if patience is not None and (request.validation or patience != "auto"):  # the user's own rule
        settled.pop("least_reach", None)
    if request.given["max_leaf_nodes"]:
        settled.pop("max_depth", None)
    n_runs = settled.pop("n_runs", None)
    free = {name: value for name, value in settled.items() if request.is_free(name)}
    return replace(request, given=request.given | free, n_runs=request.n_runs or n_runs)


def count_runs(request: Request) -> int:
    """The user's, or a power of two."""
    if request.n_runs:
        return request.n_runs
    count = next(count for most, count in _RUNS_BY_ROWS if request.data.n_distinct <= most)
    return max(count >> math.ceil(math.log2(crowding(request))), 1)


def crowding(request: Request) -> float:
    """How many times the usual number of classes or targets there are; at least 1."""
    return max(request.objective.n_scores / _USUAL_CLASSES, 1)


def affordable_rounds(request: Request) -> int:
    """With many classes, those that keep the model in proportion to the classes and the rows."""
    n_leaves = max(_LEAVES, _VALUES_PER_ROW * request.data.n_distinct / request.objective.n_scores)
    return round(n_leaves / 2**6 / count_runs(request))


def _held_out_share(request: Request) -> float:
    data, count = request.data, count_runs(request)
    rare = data.has_classes and data.class_sums(data.evidence).min() < _RARE_CLASS_ROWS
    usual = min(12 / math.sqrt(data.n_distinct), 1 / 8 if rare else 1 / 16)
    needed = _OUTCOMES_TO_STOP_BY / max(request.objective.count_outcomes(data), 1) / count
    return max(usual, min(needed, 1 / max(count, 4)))


def _count_columns(request: Request) -> int:
    """Those that hold anything but zeros, which in a sparse table may be few."""
    return max(len(request.data.filled_columns), 1)
