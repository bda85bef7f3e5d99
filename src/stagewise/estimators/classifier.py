"""What the two classifiers share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import ClassifierMixin

from stagewise.boosting.results import Fitted
from stagewise.data.dataset import Dataset
from stagewise.data.targets import Classes, Target
from stagewise.estimators import inputs, weights
from stagewise.estimators.base import BaseBoosting
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.lazy import by_partition, in_memory
from stagewise.estimators.parameters.common import ClassParameters
from stagewise.estimators.scoring import classes_attribute, decision_scores, likeliest
from stagewise.objectives.several import exact_match
from stagewise.runtime.arrays import Array


class Classifier(ClassParameters, ClassifierMixin, BaseBoosting):
    """An estimator whose targets are labels.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted. For a `y` of several columns, a row of [0, 1] for each.
    n_classes_ : int
        How many there are.
    """

    @by_partition
    def predict(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Array:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        ndarray of shape (rows,) or (rows, labels)

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> model.predict([[0], [3]]).tolist()
        ['no', 'yes']
        """
        model = self._model_of(n_rounds)
        return likeliest(model.predict(X, offset, self.n_jobs, self.device), model.fitted.classes)

    @by_partition
    def predict_proba(self, X: Any, *, offset: Any = None, n_rounds: int | None = None) -> Array:
        """The probability of each of `classes_`, for each row.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        ndarray of shape (rows, classes)
            For a `y` of several columns, (rows, labels): the probability that each is 1.

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> model.predict_proba([[3]]).round(2)
        array([[0.36, 0.64]])
        """
        model = self._model_of(n_rounds)
        if scale := model.objective.softmax_scale:
            return model.predict(X, offset, self.n_jobs, self.device, scale)
        return model.objective.predict(model.predict(X, offset, self.n_jobs, self.device))

    @by_partition
    def decision_function(
        self, X: Any, *, offset: Any = None, n_rounds: int | None = None
    ) -> Array:
        """The scores of each row.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            For two classes one score, which is positive for the second. Otherwise one for each
            class, summing to zero. For a `y` of several columns, the log-odds of each.

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> model.decision_function([[0], [3]]).round(1)
        array([-0.6,  0.6])
        """
        model = self._model_of(n_rounds)
        scores = model.predict(X, offset, self.n_jobs, self.device)
        return decision_scores(scores, model.needs_centring)

    @explains_keywords
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        ndarray of shape (rows,)

        Examples
        --------
        >>> from stagewise import AdaBoostClassifier
        >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
        >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
        >>> [float((labels == y).mean()) for labels in model.staged_predict(X)]
        [0.8, 0.8, 1.0]
        """
        stages = self._model.staged_scores(X, offset, self.n_jobs)
        return (likeliest(scores, self._fitted.classes) for scores in stages)

    @explains_keywords
    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`predict_proba` after each round.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        ndarray of shape (rows, classes)

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> next(model.staged_predict_proba([[3]])).round(2)
        array([[0.48, 0.52]])
        """
        stages = self._model.staged_scores(X, offset, self.n_jobs)
        return map(self._model.objective.predict, stages)

    @explains_keywords
    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """`decision_function` after each round.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

        Yields
        ------
        ndarray of shape (rows,) or (rows, classes)

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> next(model.staged_decision_function([[0], [3]])).round(2)
        array([-0.07,  0.07])
        """
        stages = self._model.staged_scores(X, offset, self.n_jobs)
        return (decision_scores(scores, self._model.needs_centring) for scores in stages)

    @explains_keywords
    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        n_rounds: int | None = None,
    ) -> float:
        """The accuracy; for several labels, the share of the rows that have all of them right.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, with the same columns.
        y : array-like of shape (rows,)
            The true labels.
        sample_weight : array-like of shape (rows,), optional
            Each row's weight.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_rounds : int, optional
            Use only the first so many rounds, up to `n_estimators_`.

        Returns
        -------
        float

        Examples
        --------
        >>> from stagewise import GradientBoostingClassifier
        >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
        >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
        >>> model.score(X, ["no", "yes", "yes", "yes"])
        0.75
        """
        predicted = self._predict_to_score(X, offset=offset, n_rounds=n_rounds)
        return self._score(*in_memory(predicted, y, sample_weight))

    def _score(self, predicted: Array, y: Any, sample_weight: Any, groups: Any = None) -> float:
        from sklearn.metrics import accuracy_score

        if predicted.ndim == 2:
            wrong = self._known_target(y, None, len(predicted)).values == 1 - predicted
            return exact_match(wrong, inputs.read_weights(sample_weight, len(predicted)))
        labels = inputs.read_labels(y, "y", len(predicted))
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))

    def _known_target(self, y: Any, groups: Any, n_rows: int) -> Target:
        target, classes = super()._known_target(y, groups, n_rows), self._fitted.classes
        if target.names:
            return target
        numbers = inputs.number_classes(target.values, classes, "y", "the fitted model")
        return Classes(numbers, classes)

    def _read_target(self, y: Any, argument: str, n_rows: int) -> Target:
        return Target(inputs.read_labels(y, argument, n_rows))

    def _encode(
        self, data: Dataset, validation: Dataset | None, earlier: Fitted | None
    ) -> tuple[Dataset, Dataset | None]:
        if data.target.names:
            return data, validation
        classes = earlier.classes if earlier else inputs.find_classes(data)
        before = "the fit that warm_start continues" if self.warm_start else "the fitted model"
        known = before if earlier else "y"

        def numbered(rows: Dataset, argument: str) -> Dataset:
            numbers = inputs.number_classes(rows.target.values, classes, argument, known)
            return replace(rows, target=Classes(numbers, classes))

        data = numbered(data, "y")
        factors = weights.class_factors(self.class_weight, data)
        if validation is not None:
            validation = weights.weigh_classes(numbered(validation, "y_val"), factors)
        return weights.weigh_classes(data, factors), validation

    def _adopt(self, model: FittedModel) -> None:
        super()._adopt(model)
        self.classes_ = classes_attribute(model.settings, model.fitted.classes)
        self.n_classes_ = len(self.classes_)
