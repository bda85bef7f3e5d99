"""What the two classifiers share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import ClassifierMixin

from stagewise.boosting.run import Result
from stagewise.data.dataset import Dataset
from stagewise.data.schema import Schema
from stagewise.estimators import inputs
from stagewise.estimators.base import Booster
from stagewise.estimators.scoring import decision_scores, likeliest
from stagewise.model.softmax import probabilities
from stagewise.runtime.arrays import Array


class Classifier(ClassifierMixin, Booster):
    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        return likeliest(self._predict(X), self.classes_)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        self._require_fit()
        return self._predict(X, self._softmax_scale)

    def decision_function(self, X: Any) -> Array:
        """The scores f: one per row for two classes, otherwise one per class, summing to zero."""
        return decision_scores(self._predict(X), self._result.settings)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return (likeliest(scores, self.classes_) for scores in self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return (probabilities(scores, self._softmax_scale) for scores in self._staged_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return (decision_scores(scores, self._result.settings) for scores in self._staged_scores(X))

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Array:
        return inputs.read_labels(y, argument, n_rows)

    def _encode(
        self, data: Dataset, validation: Dataset | None
    ) -> tuple[Dataset, Dataset | None, Array]:
        classes = inputs.find_classes(data.target)
        data = replace(data, target=inputs.number_classes(data.target, classes, "y"))
        factors = inputs.class_factors(self.class_weight, classes, data)
        if validation is not None:
            labels = inputs.number_classes(validation.target, classes, "y_val")
            validation = inputs.weigh_classes(replace(validation, target=labels), factors)
        return inputs.weigh_classes(data, factors), validation, classes

    def _adopt(self, schema: Schema, classes: Array, result: Result) -> None:
        super()._adopt(schema, classes, result)
        self.classes_, self.n_classes_ = classes, len(classes)
        self._softmax_scale = result.settings.softmax_scale
