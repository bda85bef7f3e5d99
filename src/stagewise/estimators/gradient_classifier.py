"""Gradient boosting for classification."""

from typing import Any

from stagewise.data.dataset import Dataset
from stagewise.data.targets import Target
from stagewise.estimators.classifier import Classifier
from stagewise.estimators.fitting import settings_for_loss
from stagewise.estimators.parameters.declaring import parameters_of
from stagewise.estimators.parameters.describing import with_parameters
from stagewise.estimators.parameters.gradient import GradientClassifierParameters
from stagewise.estimators.targets import check_labels, read_several


@with_parameters
class GradientBoostingClassifier(GradientClassifierParameters, Classifier):
    """Gradient-boosted trees for two or more classes, or for several labels at once.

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

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        several = read_several(y, argument, n_rows)
        return (
            check_labels(several, argument)
            if several
            else super()._read_target(y, argument, n_rows)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.loss == "log_loss"
        return tags

    def _own_settings(self, parameters: dict[str, Any], data: Dataset) -> dict[str, Any]:
        return settings_for_loss(parameters, data, parameters_of(type(self)))
