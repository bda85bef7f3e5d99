"""Pictures of a fitted model. Each function draws on `ax`, or on new axes, and returns them."""

from stagewise.runtime.extras import require_extra

require_extra("plot", "matplotlib")

from stagewise.plot.features import effect, importances  # noqa: E402
from stagewise.plot.predictions import calibration, confusion, predicted_against_actual  # noqa: E402
from stagewise.plot.rounds import error_bounds, learning_curves, margins  # noqa: E402
from stagewise.plot.trees import tree  # noqa: E402

__all__ = [
    "calibration",
    "confusion",
    "effect",
    "error_bounds",
    "importances",
    "learning_curves",
    "margins",
    "predicted_against_actual",
    "tree",
]
