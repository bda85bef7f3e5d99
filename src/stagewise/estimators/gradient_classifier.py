"""Gradient boosting for classification."""

from typing import Any

from stagewise.data.dataset import Dataset
from stagewise.estimators.adaboost import real_criterion
from stagewise.estimators.classifier import Classifier
from stagewise.estimators.fitting import refuse_ignored
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import GradientClassifierParameters


@with_parameters
class GradientBoostingClassifier(GradientClassifierParameters, Classifier):
    """Gradient-boosted trees for two or more classes.

    Parameters left at "auto" are chosen from the data, and `params_` shows what they became. A
    number for `n_estimators` makes one plain run instead. A value that you set is obeyed exactly,
    and one that would be ignored raises a ValueError.

    Examples
    --------
    >>> from stagewise import GradientBoostingClassifier
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
    >>> model.predict([[0.2], [2.8]]).tolist()
    ['no', 'yes']
    """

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
