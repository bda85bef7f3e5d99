"""Why boosting works on your data: error bounds."""

from stagewise.diagnostics.bounds import ErrorBounds, error_bounds, rounds_needed

__all__ = ["ErrorBounds", "error_bounds", "rounds_needed"]
