"""What the two classifiers share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import ClassifierMixin

from stagewise.boosting.run import Fitted
from stagewise.data.dataset import Dataset
from stagewise.estimators import inputs, weights
from stagewise.estimators.base import Booster
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.scoring import decision_scores, likeliest
from stagewise.model.softmax import probabilities
from stagewise.runtime.arrays import Array


class Classifier(ClassifierMixin, Booster):
    @by_partition
    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The likeliest class of each row."""
        return likeliest(self._server.predict(X, offset, self.n_jobs), self.classes_)

    @by_partition
    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        """The probability of each of `classes_`, for each row."""
        server = self._server
        return server.predict(X, offset, self.n_jobs, server.softmax_scale)

    @by_partition
    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """The scores f: one per row for two classes, otherwise one per class, summing to zero."""
        return decision_scores(self._server.predict(X, offset, self.n_jobs), self._server.settings)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round."""
        stages = self._server.staged_scores(X, offset, self.n_jobs)
        return (likeliest(scores, self.classes_) for scores in stages)

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict_proba` after each round."""
        stages = self._server.staged_scores(X, offset, self.n_jobs)
        return (probabilities(scores, self._server.softmax_scale) for scores in stages)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`decision_function` after each round."""
        stages = self._server.staged_scores(X, offset, self.n_jobs)
        return (decision_scores(scores, self._server.settings) for scores in stages)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy."""
        from sklearn.metrics import accuracy_score

        predicted, y, sample_weight = in_memory(self.predict(X, offset=offset), y, sample_weight)
        labels = inputs.read_labels(y, "y", len(predicted))
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Array:
        return inputs.read_labels(y, argument, n_rows)

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None, Array]:
        classes = earlier.classes if earlier else inputs.find_classes(data)
        known = "the fit that warm_start continues" if earlier else "y"
        data = replace(data, target=inputs.number_classes(data.target, classes, "y", known))
        factors = weights.class_factors(self.class_weight, classes, data)
        if validation is not None:
            labels = inputs.number_classes(validation.target, classes, "y_val", known)
            validation = weights.weigh_classes(replace(validation, target=labels), factors)
        return weights.weigh_classes(data, factors), validation, classes

    def _adopt(self, fitted: Fitted, parameters: dict[str, Any]) -> None:
        super()._adopt(fitted, parameters)
        self.classes_, self.n_classes_ = fitted.classes, len(fitted.classes)
