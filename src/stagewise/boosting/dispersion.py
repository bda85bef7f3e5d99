"""How noisy the gradients are, which tells how much a split can gain by chance."""

from collections.abc import Callable
from functools import cached_property

from stagewise.backends.interface import Rows


class Dispersion:
    def __init__(self, rows: Rows, by_weight: bool) -> None:
        self._rows, self._by_weight = rows, by_weight
        self._known: float | None = None
        data = rows.data  # the gradients of copies add up instead of cancelling
        self._copies = (
            1.0 if data.evidence is None else data.global_rows.mean(1 / data.evidence, None)
        )

    def measure(self) -> float:
        """The mean gradient² over the mean Hessian."""
        if self._known is None:
            square, hessian = self._moments()
            self._known = self._copies * square / hessian if hessian > 0 else 0.0
        return self._known

    def forget(self) -> None:
        """The gradients have changed."""
        self._known = None

    @cached_property
    def _moments(self) -> Callable[[], tuple[float, float]]:
        return self._rows.bind_moments(self._by_weight)
