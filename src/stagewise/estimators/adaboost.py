"""AdaBoost and SAMME, discrete and real."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from stagewise.boosting.results import Result, Stop
from stagewise.data.dataset import Dataset
from stagewise.estimators.classifier import Classifier
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.fitting import refuse_ignored
from stagewise.estimators.parameters.adaboost import AdaBoostParameters
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.model.weak_classifiers import ClassifierEnsemble
from stagewise.objectives.classification import Exponential


@with_parameters
class AdaBoostClassifier(AdaBoostParameters, Classifier):
    """AdaBoost for two classes, and SAMME for more.

    A value that you set is obeyed exactly, and one that would be ignored raises a ValueError.

    Attributes
    ----------
    estimator_errors_ : ndarray of shape (rounds,)
        The weighted error of each round's tree.
    estimator_weights_ : ndarray of shape (rounds,)
        Each round's α: twice the textbook's β. Real trees have the weight 1.
    estimators_ : list of classifiers
        The fitted copies of `estimator`. It exists only if one was given.

    Examples
    --------
    >>> from stagewise import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> model.predict(X)
    array([0, 0, 1, 1, 0])
    >>> model.estimator_errors_.round(2)
    array([0.2 , 0.25, 0.17])
    """

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies of `estimator`, if one was given."""
        model = self._fitted.result.model
        if not isinstance(model, ClassifierEnsemble):
            raise AttributeError("estimators_ exists only when an estimator= is given.")
        return [weak.estimator for weak in model.classifiers]

    def _own_settings(self, parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
        n_classes = data.target.n_classes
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
            warnings.warn(message, stacklevel=7)
        depth = self.max_depth
        if depth == "auto":
            depth = None if self.max_leaf_nodes else 1
        criterion = self.criterion
        if criterion == "auto" and self.algorithm == "real":
            criterion = Exponential(parameters, n_classes).fixed_settings()["criterion"]
        elif criterion == "auto":
            criterion = "error" if depth == 1 or self.max_leaf_nodes == 2 else "gini"
        method: dict[str, Any] = {"loss": Exponential.name, "stop_when_perfect": True}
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
        is_share = isinstance(self.max_features, float)  # the integer 1 is one feature
        refuse_ignored(
            parameters,
            "with estimator=; set it on the estimator itself",
            criterion=("auto",),
            smoothing=("auto",),
            max_depth=("auto",),
            max_leaf_nodes=(None,),
            min_samples_leaf=(1,),
            subsample=(1, "auto"),
            max_features=(None, "auto", 1.0) if is_share else (None, "auto"),
            max_bins=(255, "auto"),
        )

    def _review(self, result: Result) -> None:
        if result.stop == Stop.NO_EDGE and not result.model.n_rounds:
            message = "No weak classifier does better than chance, so the model is the class prior."
            warnings.warn(message, stacklevel=6)

    def _adopt(self, model: FittedModel) -> None:
        super()._adopt(model)
        self.estimator_errors_ = model.fitted.result.records.get("error", np.empty(0))
        self.estimator_weights_ = model.fitted.result.records.get("alpha", np.empty(0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # One check expects class weights of 10⁷ to 1 to win 87% of the test rows. The stump of
        # least error still gives a pure tail to the light class, so exact AdaBoost wins 82%.
        tags.classifier_tags.poor_score = True
        if self.estimator is not None:
            own = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = own.allow_nan, own.sparse
        return tags
