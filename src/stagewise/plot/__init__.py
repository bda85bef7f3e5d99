"""Pictures of a fitted model. Each function draws on `ax`, or on new axes, and returns them."""

from stagewise.runtime.extras import require_extra

require_extra("plot", "matplotlib")

from stagewise.plot.contributions import shap_summary  # noqa: E402
from stagewise.plot.features import effect, importances  # noqa: E402
from stagewise.plot.lifetimes import survival_curves  # noqa: E402
from stagewise.plot.plane import decision_regions, round_by_round  # noqa: E402
from stagewise.plot.predictions import calibration, confusion, predicted_against_actual  # noqa: E402
from stagewise.plot.queries import ndcg_by_cutoff, ndcg_by_query  # noqa: E402
from stagewise.plot.rates import actual_against_expected, lorenz_curve  # noqa: E402
from stagewise.plot.rounds import error_bounds, learning_curves, margins  # noqa: E402
from stagewise.plot.thresholds import lift_curve, precision_recall_curve, roc_curve  # noqa: E402
from stagewise.plot.trees import tree  # noqa: E402
from stagewise.plot.uncertainty import coverage, intervals  # noqa: E402

__all__ = [
    "actual_against_expected",
    "calibration",
    "confusion",
    "coverage",
    "decision_regions",
    "effect",
    "error_bounds",
    "importances",
    "intervals",
    "learning_curves",
    "lift_curve",
    "lorenz_curve",
    "margins",
    "ndcg_by_cutoff",
    "ndcg_by_query",
    "precision_recall_curve",
    "predicted_against_actual",
    "roc_curve",
    "round_by_round",
    "shap_summary",
    "survival_curves",
    "tree",
]
