"""The interface of a loss that a user writes."""

from typing import Protocol, runtime_checkable

from stagewise.runtime.arrays import Array


@runtime_checkable
class Loss(Protocol):
    """A twice differentiable loss, for `loss=`: any object with these two methods.

    Leaves take Newton steps, and weights are applied afterwards. A regressor predicts the scores,
    through the loss's `inverse_link(scores)` if it has one; a classifier takes their softmax.

    Examples
    --------
    >>> import numpy as np
    >>> from stagewise import GradientBoostingRegressor
    >>> class HalfSquare:
    ...     def loss(self, y, scores):
    ...         return (scores - y) ** 2 / 2
    ...
    ...     def derivatives(self, y, scores):
    ...         return scores - y, np.ones_like(scores)
    >>> model = GradientBoostingRegressor(loss=HalfSquare(), n_estimators=100)
    >>> model.fit([[0], [1], [2], [3]], [1, 1, 5, 5]).predict([[0], [3]]).round(1)
    array([1., 5.])
    """

    def loss(self, y: Array, scores: Array) -> Array:
        """The loss of each row.

        Parameters
        ----------
        y : ndarray of shape (rows,)
            The targets; for a classifier, the index of each row's class.
        scores : ndarray of shape (rows,) or (rows, classes)
            The log-odds for two classes, and a column per class for more.

        Returns
        -------
        ndarray of shape (rows,)
        """

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """The first two derivatives of each row's loss by its scores.

        Parameters
        ----------
        y : ndarray of shape (rows,)
            As for `loss`.
        scores : ndarray of shape (rows,) or (rows, classes)
            As for `loss`.

        Returns
        -------
        gradient : ndarray with the shape of `scores`
        hessian : ndarray with the shape of `scores`
            Not negative.
        """
