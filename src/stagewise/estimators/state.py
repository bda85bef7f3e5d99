"""What an estimator holds once it is fitted, and how that is saved and pickled."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from stagewise.boosting.results import Fitted
from stagewise.estimators import persistence
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.fitting import chosen_parameters
from stagewise.estimators.foreign.advice import for_attribute
from stagewise.estimators.foreign.guards import unknown_keywords
from stagewise.estimators.parameters.common import CommonParameters
from stagewise.estimators.parameters.declaring import default_values
from stagewise.storage.codec import why_not_savable
from stagewise.storage.migrations import with_present_arrays

_IN_THE_MODEL_FILE = ("history_", "estimator_errors_", "estimator_weights_")


class FittedState(CommonParameters, BaseEstimator):
    """An estimator's model, and the attributes that are drawn from it.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (columns,)
        Their names. It exists only if all are strings.
    n_estimators_ : int
        The rounds kept.
    params_ : dict
        The parameters, with what each "auto" became.
    history_ : dict of ndarray
        For each field of `RoundState` and each of `metrics`, its value in each round, with NaN
        where there is none. It includes rounds past the best.
    stop_reason_ : str
        "n_estimators", "early_stopping", "callback", "max_time", "perfect_fit",
        "no_better_than_chance", "refit" or "checkpoint".
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `stagewise.load`. A failure leaves an earlier file whole.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Raises
        ------
        ValueError
            If the model holds code, such as a custom loss or an `estimator=`. Pickle it instead.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor, load
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.save("model.stagewise")
        >>> load("model.stagewise").n_estimators_
        100
        """
        persistence.save(self, path)

    def set_params(self, **params: Any) -> Self:
        """Change parameters. If a name is unknown, none is changed.

        Parameters
        ----------
        params : keywords
            As the constructor takes them. `estimator__name` reaches into AdaBoost's `estimator`.

        Returns
        -------
        self

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> GradientBoostingRegressor().set_params(max_depth=3).max_depth
        3
        """
        own = self.get_params(deep=False)
        known = {*own, *(name for name in params if name.partition("__")[0] in own)}
        if not known.issuperset(params):
            raise ValueError(unknown_keywords(self, "set_params", params, known))
        return super().set_params(**params)

    if not TYPE_CHECKING:  # or every misspelt attribute would pass

        def __getattr__(self, name):
            """Reached only for what is absent, or for a property that raised AttributeError."""
            if (
                name.startswith("_")
                or hasattr(type(self), name)
                or not (text := for_attribute(name))
            ):
                return object.__getattribute__(self, name)  # which raises the usual error
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}. {text}"
            )

    @property
    def _model(self) -> FittedModel:
        return self._model_of(None)

    def _model_of(self, n_rounds: int | None) -> FittedModel:
        """All of it, or its first rounds."""
        try:
            model = self._adopted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet: call fit first."
            ) from None
        return model if n_rounds is None else model.first_rounds(n_rounds)

    @property
    def _fitted(self) -> Fitted:
        return self._model.fitted

    def _adopt(self, model: FittedModel) -> None:
        """Become the fitted estimator."""
        schema, result = model.fitted.schema, model.fitted.result
        self._adopted = model
        self.n_features_in_ = len(schema.fields)
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None and schema.string_labels:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        self.n_estimators_ = result.model.n_rounds
        self.history_ = result.history
        self.stop_reason_ = result.stop.value
        self.params_ = chosen_parameters(model.parameters, model.fitted)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle carries the model file's bytes, and so outlives upgrades as the file does.

        A model that holds code has no file, and is pickled as its objects.
        """
        state = vars(self).copy()
        model = state.pop("_adopted", None)
        if model is None:
            return state
        if why_not_savable(model.fitted):
            return state | {"_fitted": model.fitted, "_fitted_parameters": model.parameters}
        kept = {name: value for name, value in state.items() if name not in _IN_THE_MODEL_FILE}
        return kept | {"_model_file": persistence.to_bytes(self, quietly=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state.copy()
        defaults = default_values(type(self))  # an earlier release may have had fewer
        self.__dict__.update(defaults)
        if "_model_file" in state:
            self.__dict__.update(vars(persistence.from_bytes(state.pop("_model_file"))))
        elif "_fitted" in state:
            fitted = with_present_arrays(state.pop("_fitted"))
            parameters = defaults | state.pop("_fitted_parameters")
            self._adopt(FittedModel(fitted, type(self).__name__, parameters))
            state.pop("_ready", None)  # release 0.1 kept a second reference to the model there
        self.__dict__.update(state)
