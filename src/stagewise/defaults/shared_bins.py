"""The fine bins of a default fit, of which its trials and runs all make theirs."""

from dataclasses import replace

from stagewise.boosting.problem import MIDDLE_PHASE, Problem
from stagewise.boosting.settings import Settings
from stagewise.data.table import SparseTable
from stagewise.defaults.request import Request

FEWEST_BINS = 32  # that a trial or a run has, unless the user asks for fewer
_BYTE_BINS, _FINEST_BINS, _ROWS_PER_FINEST_BIN = 255, 1000, 32
_MOST_TWO_BYTE_VALUES = 4 * 10**8  # a fit holds them two or three times over


def finest_bins(request: Request) -> int:
    """The most that any trial or run may give a feature."""
    if not request.is_free("max_bins"):
        return max(request.given["max_bins"], _BYTE_BINS)
    data = request.data
    is_long = data.n_distinct >= _ROWS_PER_FINEST_BIN * _FINEST_BINS
    n_values = 0 if isinstance(data.table, SparseTable) else data.total_rows * data.table.n_features
    return _FINEST_BINS if is_long and n_values <= _MOST_TWO_BYTE_VALUES else _BYTE_BINS


def finely_binned(
    request: Request, problem: Problem, settings: Settings, like: Problem | None = None
) -> Problem:
    """It takes over the bins of the columns from any problem `like` it."""
    fine = replace(settings, max_bins=finest_bins(request), favoured_bins=None)
    if like:
        problem = problem.with_columns_of(like, fine, request.team)
    return problem.binned(fine, request.team, min(settings.max_bins, FEWEST_BINS))


def phase_of_run(request: Request, number: int, count: int) -> float:
    """Runs interleave their edges, so that coarse steps average out.

    They do not where all their edges together might overflow a byte, and so slow prediction.
    """
    return MIDDLE_PHASE if finest_bins(request) > _BYTE_BINS else (number + MIDDLE_PHASE) / count
