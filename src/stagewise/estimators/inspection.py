"""The methods that look inside a fitted model, or export it."""

from typing import TYPE_CHECKING, Any

from stagewise.data.sources import Arguments, is_dask
from stagewise.data.table import Piece
from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.importances import importances
from stagewise.estimators.lazy import by_partition
from stagewise.estimators.state import FittedState
from stagewise.explain.importances import column_importances
from stagewise.explain.shap import Explainer, expected_value
from stagewise.runtime.arrays import Array
from stagewise.runtime.extras import require_extra

if TYPE_CHECKING:
    import onnx
    import polars as pl
    import shap


class Inspectable(FittedState):
    """What can be asked of any fitted estimator, whatever it predicts.

    Attributes
    ----------
    columns_ : polars.DataFrame
        How each column of `X` was read, and what was made from it.
    feature_importances_ : ndarray of shape (columns,)
        Each column's share of the gain of all splits.
    expected_value_ : float or ndarray of shape (scores,)
        The mean score of the training rows, to which `shap_values` add.
    """

    @property
    def columns_(self) -> "pl.DataFrame":
        """How each column of `X` was read, and what was made from it."""
        from stagewise.explain.columns import describe_columns

        return describe_columns(self._fitted)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain of all splits."""
        return column_importances(self._fitted)

    @property
    def expected_value_(self) -> Any:
        """The mean score of the training rows, to which `shap_values` add."""
        return expected_value(self._fitted)

    @explains_keywords
    def importances(
        self,
        kind: str,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        n_repeats: int | None = None,
    ) -> Array:
        """How much each column of `X` matters. A derived feature counts for its source columns.

        Parameters
        ----------
        kind : {"gain", "split", "permutation"}
            The column's share of all gain, as in `feature_importances_`; the number of splits on
            it; or how much the model's mean loss rises when it is shuffled. Only the last takes
            the other arguments.
        X : table of shape (rows, columns), optional
            Held-out rows, of any kind that `fit` takes, but in memory.
        y : array-like, optional
            Their targets, as in `fit`.
        sample_weight : array-like of shape (rows,), optional
            Their weights. Any `class_weight` counts too, as in `fit`.
        groups : array-like of shape (rows,), optional
            For a ranker, each row's query.
        offset : float or array-like, optional
            As in `fit`. A model that was fitted with one needs one; 0 leaves it out.
        n_repeats : int, optional
            The shuffles to average, by default 5. They follow the model's `random_state`.

        Returns
        -------
        ndarray of shape (columns,)

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0, 7], [1, 7], [2, 7], [3, 7]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=20).fit(X, y)
        >>> model.importances("split")
        array([20.,  0.])
        >>> model.importances("permutation", X, y) > 0
        array([ True, False])
        """
        return importances(self, kind, Arguments(X, y, sample_weight, offset, groups), n_repeats)

    @by_partition
    def apply(self, X: Any) -> Array:
        """The leaf of each row in each tree, numbered from left to right.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (rows, rounds)
            With a last axis if a round has several trees.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.apply(X)[:, 0].tolist()
        [0, 0, 1, 1]
        """
        return self._model.leaves(X, self.n_jobs)

    @by_partition
    def shap_values(self, X: Any) -> Array:
        """Exact path-dependent TreeSHAP, by the columns of `X`.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (rows, columns)
            With a last axis if there are several scores. With `expected_value_` the values sum to
            the scores, which come before any link or `offset=`.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> (model.expected_value_ + model.shap_values(X).sum(axis=1)).round(1)
        array([1., 1., 5., 5.])
        """
        explainer = self._explainer("shap_values")
        return explainer.of_all_columns(self._model.features_of(X, self.n_jobs), self.n_jobs)

    @explains_keywords
    def shap_interaction_values(self, X: Any) -> Array:
        """Each row's `shap_values`, divided into main effects and interactions of two columns.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.

        Returns
        -------
        ndarray of shape (rows, columns, columns)
            With a last axis if there are several scores. Each matrix is symmetric, with half of an
            interaction in each of its cells, and its rows sum to `shap_values`.

        Raises
        ------
        ValueError
            If the result would hold more than 2²⁸ values, which take 2 GiB.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 8]
        >>> model = GradientBoostingRegressor(n_estimators=200).fit(X, y)
        >>> model.shap_interaction_values(X)[3].round(1)
        array([[2., 1.],
               [1., 2.]])
        """
        from stagewise.explain.interactions import check_size, interaction_values

        model = self._model
        columns = self._columns_in_memory(X, "shap_interaction_values")
        check_size(model.fitted, columns.n_rows)
        explainer = self._explainer("shap_interaction_values")
        return interaction_values(explainer, model.extended(columns, self.n_jobs), self.n_jobs)

    @explains_keywords
    def explain(self, X: Any) -> "shap.Explanation":
        """`shap_values` with all that the `shap` package's plots need. This needs the `shap` extra.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Of any kind that `fit` takes, but in memory.

        Returns
        -------
        shap.Explanation
            Of the shape of `shap_values`. With several classes or targets, pick one by its name
            as text, as in `explanation[:, :, "setosa"]`.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.explain(X)[:, "x0"].values.round(1)
        array([-2., -2.,  2.,  2.])
        """
        require_extra("shap", "shap")
        from stagewise.explain.explanation import explanation

        model, explainer = self._model, self._explainer("explain")
        columns = self._columns_in_memory(X, "explain")
        values = explainer.of_all_columns(model.extended(columns, self.n_jobs), self.n_jobs)
        return explanation(model.fitted, columns, values)

    def dump_trees(self) -> "pl.DataFrame":
        """Every node of every tree.

        Returns
        -------
        polars.DataFrame
            A row per node: `tree`, `round`, `node`, `depth` and `cover`; for a leaf, `leaf` and
            `value`; for a split, `left`, `right`, `feature`, `condition` (of the rows that go
            left), `right_condition`, `threshold` or `categories`, `missing_left` and `gain`.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> model.dump_trees()["condition"][0]
        'x0 ≤ 1.5'
        """
        from stagewise.explain.dump import dump_trees

        return dump_trees(self._fitted, self._model.forest("dump_trees"))

    def to_onnx(self) -> "onnx.ModelProto":
        """The model as an ONNX graph. This needs the `onnx` extra.

        Returns
        -------
        onnx.ModelProto
            Its outputs are `label` and `probabilities`, or `prediction`.

        Examples
        --------
        >>> from stagewise import GradientBoostingRegressor
        >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
        >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
        >>> [output.name for output in model.to_onnx().graph.output]
        ['prediction']
        """
        require_extra("onnx", "onnx")
        from stagewise.export.graph import to_onnx

        return to_onnx(self._fitted, self._model.forest("to_onnx"))

    def _explainer(self, purpose: str) -> Explainer:
        self._model.forest(purpose)
        return Explainer(self._fitted, self._model.trees)

    def _columns_in_memory(self, X: Any, purpose: str) -> Piece:
        if is_dask(X):
            raise ValueError(f"{purpose} needs X in memory: pass X.compute(), or a sample.")
        return self._model.columns_of(X)
