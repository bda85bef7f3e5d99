"""How good a model is and why: metrics, thresholds, error bounds, margins and the hardest rows."""

from stagewise.diagnostics.bounds import ErrorBounds, error_bounds, rounds_needed
from stagewise.diagnostics.deciles import decile_table
from stagewise.diagnostics.metrics import evaluate
from stagewise.diagnostics.rows import (
    MarginDistribution,
    hardest_rows,
    margin_distribution,
    margins,
)
from stagewise.diagnostics.thresholds import class_table, threshold_table
from stagewise.diagnostics.weights import row_weights

__all__ = [
    "ErrorBounds",
    "MarginDistribution",
    "class_table",
    "decile_table",
    "error_bounds",
    "evaluate",
    "hardest_rows",
    "margin_distribution",
    "margins",
    "rounds_needed",
    "row_weights",
    "threshold_table",
]
