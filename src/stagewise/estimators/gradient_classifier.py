"""Gradient boosting for classification."""

from typing import Any

from stagewise.data.dataset import Dataset
from stagewise.estimators import parameters as allowed
from stagewise.estimators.adaboost import real_criterion
from stagewise.estimators.classifier import Classifier
from stagewise.estimators.parameters import refuse_ignored


class GradientBoostingClassifier(Classifier):
    """Gradient-boosted trees for two or more classes. `docs/parameters.md` lists every parameter.

    Parameters left at "auto" are chosen from the data, and `params_` shows what they became.

    Parameters
    ----------
    loss : {"log_loss", "exponential"} or Loss
        Exponential loss is real AdaBoost, with its exact leaves and splits.
    multiclass : {"auto", "shared", "per_class"}
        One tree per round for all classes, or one for each.
    n_estimators : int or "auto"
        A number makes the fit one plain run of that many rounds.
    """

    _allowed = allowed.CLASSIFIER

    def __init__(
        self,
        *,
        loss: Any = "log_loss",
        multiclass: str = "auto",
        class_weight: Any = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        init: str = "prior",
        criterion: str = "newton",
        l2_regularization: float | str = "auto",
        min_child_weight: float | str = "auto",
        max_delta_step: float | str | None = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int = 1,
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        categorical_features: Any = "auto",
        feature_pairs: bool | str = "auto",
        offset_column: Any = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        validation_split: Any = "auto",
        scoring: Any = "loss",
        n_iter_no_change: int | None = None,
        tol: float | str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.init = init
        self.criterion = criterion
        self.l2_regularization = l2_regularization
        self.min_child_weight = min_child_weight
        self.max_delta_step = max_delta_step
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.feature_pairs = feature_pairs
        self.offset_column = offset_column
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.validation_split = validation_split
        self.scoring = scoring
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, parameters: dict[str, Any], data: Dataset, n_classes: int) -> dict[str, Any]:
        if n_classes > 2 and self.monotonic_cst is not None:
            raise ValueError("monotonic_cst is not supported for more than two classes.")
        if self.loss != "exponential":
            return {}
        refuse_ignored(
            parameters,
            "by loss='exponential', whose splits and leaves are exact",
            criterion=("newton",),
            monotonic_cst=(None,),
            multiclass=("auto", "shared") if n_classes > 2 else ("auto", "shared", "per_class"),
            l2_regularization=("auto", 0),
            min_child_weight=("auto", 0),
            max_delta_step=("auto", None),
        )
        exact = {"l2_regularization": 0.0, "min_child_weight": 0.0, "max_delta_step": None}
        return exact | {"criterion": real_criterion(n_classes), "multiclass": "shared"}
