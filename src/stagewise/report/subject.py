"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stagewise.diagnostics.intervals import attainable, interval_methods
from stagewise.diagnostics.metrics import Scored
from stagewise.diagnostics.targets import metrics_by_target
from stagewise.diagnostics.thresholds import by_class
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import fitted_model
from stagewise.runtime.arrays import Array


@dataclass(frozen=True)
class Subject:
    """The arguments of `write_report`, and what several parts of the page need of them."""

    model: Any
    X: Any
    y: Any
    groups: Any
    offset: Any
    keys: Any
    rows: Scored
    positive: int | None  # the position of the class to find

    @property
    def trained(self) -> FittedModel:
        return fitted_model(self.model)

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.model.classes_.tolist()[self.positive]

    @cached_property
    def by_class(self) -> pl.DataFrame:
        return by_class(self.model, self.rows)

    @cached_property
    def importances(self) -> Array:
        """(columns). They are 0 for an `estimator=` that has none."""
        return getattr(self.model, "feature_importances_", np.zeros(self.model.n_features_in_))

    def strongest_columns(self, count: int) -> Array:
        return np.argsort(-self.importances, kind="stable")[:count]

    @cached_property
    def target_metrics(self) -> list[dict[str, float]]:
        return metrics_by_target(self.rows)

    @cached_property
    def merits(self) -> Array:
        """(targets): each one's R² or ROC AUC. It is NaN for one that does not vary in the rows."""
        if self.trained.objective.task == "classification":
            return self.by_class["roc_auc"].to_numpy()
        return np.array([own.get("r2", np.nan) for own in self.target_metrics])

    @cached_property
    def ranked_targets(self) -> Array:
        """Those that the rows have, from the worst predicted to the best, and then any constant."""
        order = np.argsort(self.merits, kind="stable")
        return order[(self.rows.counts @ ~np.isnan(self.rows.y))[order] > 0]

    @cached_property
    def usual_coverage(self) -> float | None:
        """90%, or less if the model held out too few rows for it. None without intervals."""
        methods = interval_methods(self.model)
        return attainable(self.model, methods[0], (0.9, 0.8, 0.5))[0] if methods else None
