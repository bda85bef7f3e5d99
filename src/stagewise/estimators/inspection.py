"""The methods that look inside a fitted model, or export it."""

from typing import TYPE_CHECKING, Any

from stagewise.estimators.lazy import by_partition
from stagewise.estimators.state import FittedState
from stagewise.explain.importances import column_importances
from stagewise.explain.shap import expected_value, shap_values
from stagewise.runtime.arrays import Array
from stagewise.runtime.extras import require_extra

if TYPE_CHECKING:
    import onnx
    import polars as pl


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
        model = self._model
        model.forest("shap_values")
        table = model.features_of(X, self.n_jobs)
        return shap_values(model.fitted, model.trees, table, self.n_jobs)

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
