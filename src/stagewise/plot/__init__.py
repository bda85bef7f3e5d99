"""Pictures of a fitted model. Each function draws on `ax`, or on new axes, and returns them."""

from stagewise.runtime.extras import require_extra

require_extra("plot", "matplotlib")

from stagewise.plot.features import effect, importances  # noqa: E402
from stagewise.plot.lifetimes import survival_curves  # noqa: E402
from stagewise.plot.predictions import calibration, confusion, predicted_against_actual  # noqa: E402
from stagewise.plot.queries import ndcg_by_cutoff, ndcg_by_query  # noqa: E402
from stagewise.plot.rounds import error_bounds, learning_curves, margins  # noqa: E402
from stagewise.plot.trees import tree  # noqa: E402
from stagewise.plot.uncertainty import coverage, intervals  # noqa: E402

__all__ = [
    "calibration",
    "confusion",
    "coverage",
    "effect",
    "error_bounds",
    "importances",
    "intervals",
    "learning_curves",
    "margins",
    "ndcg_by_cutoff",
    "ndcg_by_query",
    "predicted_against_actual",
    "survival_curves",
    "tree",
]
