"""AdaBoost and SAMME, discrete and real."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from stagewise.boosting.run import Fitted, Result, Stop
from stagewise.data.dataset import Dataset
from stagewise.estimators import parameters as allowed
from stagewise.estimators.classifier import Classifier
from stagewise.estimators.parameters import refuse_ignored
from stagewise.model.committee import Committee


class AdaBoostClassifier(Classifier):
    """AdaBoost for two classes, and SAMME for more. `docs/parameters.md` lists every parameter.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn classifier whose `fit` takes `sample_weight`, in place of the fast
        built-in tree.
    algorithm : {"discrete", "real"}
        Whether a tree votes for a class, or gives each leaf the exact minimiser of the loss.
    criterion : {"auto", "error", "gini", "exponential"}
        "auto" is "error" for discrete stumps, "exponential" for real trees on two classes, and
        "gini" otherwise.
    smoothing : float or "auto"
        Added to each class's weight in a real leaf. "auto" is half a row's share.

    Attributes
    ----------
    estimator_errors_, estimator_weights_ : arrays with a value per round
        The weighted error, and α: twice the textbook's β. Real trees have the weight 1.
    """

    _allowed = allowed.ADABOOST

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "discrete",
        criterion: str = "auto",
        smoothing: float | str = "auto",
        class_weight: Any = None,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int = 1,
        subsample: float | str = 1.0,
        max_features: int | float | str | None = 1.0,
        max_bins: int | str = 255,
        categorical_features: Any = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        validation_split: Any = "auto",
        scoring: Any = "loss",
        n_iter_no_change: int | None = None,
        tol: float = 0.0,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.algorithm = algorithm
        self.criterion = criterion
        self.smoothing = smoothing
        self.class_weight = class_weight
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.subsample = subsample
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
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

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies of `estimator`, if one was given."""
        model = self._server.fitted.result.model
        if not isinstance(model, Committee):
            raise AttributeError("estimators_ exists only when an estimator= is given.")
        return [member.estimator for member in model.members]

    def _method(self, parameters: dict[str, Any], data: Dataset, n_classes: int) -> dict[str, Any]:
        if data.offset is not None:
            raise ValueError("AdaBoost starts from zero: for an offset, use loss='exponential'.")
        if self.algorithm == "discrete":
            refuse_ignored(parameters, "by algorithm='discrete'", smoothing=("auto",))
        if self.estimator is not None:
            self._check_estimator(parameters)
        if self.criterion == "exponential" and n_classes > 2:
            raise ValueError("criterion='exponential' needs two classes; use 'gini' for more.")
        if self.learning_rate >= 2:
            message = "At a learning_rate of 2 or more, a step no longer lowers the loss."
            warnings.warn(message, stacklevel=4)
        depth = self.max_depth
        if depth == "auto":
            depth = None if self.max_leaf_nodes else 1
        criterion = self.criterion
        if criterion == "auto" and self.algorithm == "real":
            criterion = real_criterion(n_classes)
        elif criterion == "auto":
            criterion = "error" if depth == 1 or self.max_leaf_nodes == 2 else "gini"
        method: dict[str, Any] = {"loss": "exponential", "stop_when_perfect": True}
        if self.algorithm == "real" and self.estimator is None and self.smoothing == "auto":
            method["smoothing"] = 0.5 / data.total_count
        return method | {"max_depth": depth, "criterion": criterion}

    def _check_estimator(self, parameters: dict[str, Any]) -> None:
        name = type(self.estimator).__name__
        if not is_classifier(self.estimator) or not has_fit_parameter(
            self.estimator, "sample_weight"
        ):
            raise ValueError(
                f"estimator must be a classifier that takes sample_weight; {name} is not."
            )
        if self.algorithm == "real" and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"algorithm='real' needs predict_proba, which the estimator {name} lacks."
            )
        refuse_ignored(
            parameters,
            "with estimator=; set it on the estimator itself",
            criterion=("auto",),
            smoothing=("auto",),
            max_depth=("auto",),
            max_leaf_nodes=(None,),
            min_samples_leaf=(1,),
            subsample=(1, "auto"),
            max_features=(None, "auto", *[1.0] * isinstance(self.max_features, float)),
            max_bins=(255, "auto"),
        )

    def _review(self, result: Result) -> None:
        if result.stop == Stop.NO_EDGE and not result.model.n_rounds:
            message = "No weak classifier does better than chance, so the model is the class prior."
            warnings.warn(message, stacklevel=3)

    def _adopt(self, fitted: Fitted, parameters: dict[str, Any]) -> None:
        super()._adopt(fitted, parameters)
        self.estimator_errors_ = fitted.result.records.get("error", np.empty(0))
        self.estimator_weights_ = fitted.result.records.get("alpha", np.empty(0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # One check expects class weights of 10⁷ to 1 to win 87% of the test rows. The stump of
        # least error still gives a pure tail to the light class, so exact AdaBoost wins 82%.
        tags.classifier_tags.poor_score = True
        if self.estimator is not None:
            own = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = own.allow_nan, own.sparse
        return tags


def real_criterion(n_classes: int) -> str:
    """With more than two classes the exact loss is zero whenever a child lacks one."""
    return "exponential" if n_classes == 2 else "gini"
