"""The settings of one plain run of boosting, with nothing left to "auto"."""

from dataclasses import dataclass
from typing import Any

from stagewise.tree.rules import Criterion, TreeRules

_CRITERIA = {"error": Criterion.ERROR, "exponential": Criterion.EXPONENTIAL}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Fields mean what the estimators' parameters of the same name do."""

    loss: str
    n_classes: int  # 0 in regression
    n_estimators: int
    learning_rate: float
    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: int
    subsample: float
    max_features: int
    max_bins: int
    n_iter_no_change: int | None  # None runs every round, and keeps the last
    tol: float
    random_state: int
    init: str = "zero"
    multiclass: str = "shared"
    l2_regularization: float = 0.0
    min_child_weight: float = 0.0
    max_delta_step: float | None = None
    algorithm: str = "real"
    smoothing: float | str = "auto"
    estimator: Any = None
    stop_when_perfect: bool = False

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def trees_per_round(self) -> int:
        return self.n_scores if self.multiclass == "per_class" else 1

    @property
    def softmax_scale(self) -> float:
        """Probabilities are softmax(scale · f): the minimiser of the loss in the population."""
        if self.loss != "exponential":
            return 1.0
        return 2.0 if self.n_classes == 2 else 1 / (self.n_classes - 1)

    @property
    def tree_rules(self) -> TreeRules:
        return TreeRules(
            criterion=_CRITERIA.get(self.criterion, Criterion.SQUARES),
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            min_hessian=self.min_child_weight,
            l2=self.l2_regularization if self.criterion == "newton" else 0.0,
            subsample=self.subsample,
            max_features=self.max_features,
            seed=self.random_state,
        )
