"""Why boosting works on your data: error bounds, margins, and the rows that it finds hardest."""

from stagewise.diagnostics.bounds import ErrorBounds, error_bounds, rounds_needed
from stagewise.diagnostics.rows import (
    MarginDistribution,
    hardest_rows,
    margin_distribution,
    margins,
)

__all__ = [
    "ErrorBounds",
    "MarginDistribution",
    "error_bounds",
    "hardest_rows",
    "margin_distribution",
    "margins",
    "rounds_needed",
]
