"""What a loss must tell: to the loop, the defaults, prediction, the metrics and the export."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from stagewise.backends.interface import Evaluate, Rows
from stagewise.data.dataset import Dataset
from stagewise.objectives.leaf_values import newton_steps
from stagewise.objectives.metrics import Metric
from stagewise.runtime.arrays import Array
from stagewise.runtime.jobs import Step
from stagewise.runtime.vectors import Vector
from stagewise.tree.grower import Grower

REGISTRY: dict[str, type["Objective"]] = {}


class Objective(ABC):
    """Subclass a task's class, such as `Regression`, and give that a `name` and a `formula`.

    The name enters it in `REGISTRY`. Everything else has a default that suits a smooth loss.
    Leaves take Newton steps, -G / H, which fly off where the Hessian vanishes. The `formula` of
    such a loss must give a positive stand-in for it, as `LogCosh` and `AbsoluteError` do.
    """

    name: ClassVar[str]  # as in `loss=`
    task: ClassVar[str]  # "regression", "classification", "ranking" or "survival"
    parameter: ClassVar[str | None] = None  # the estimator's parameter that only this loss reads
    parameter_must_stay = True  # in a warm start, since it changes what the scores estimate

    unit_hessian = False  # every Hessian is 1, so that their sums count rows
    bounded_gradient = False  # no gradient is far beyond the usual ones
    linear_tails = False  # far from the target, so a wild one adds only a constant to the loss
    exact_leaves = False  # a leaf's value is its minimiser, and not a step towards it
    leaves_ignore_gradients = False  # they come from the rows' errors, so no penalty moves them
    reweighs = False  # it is boosted as AdaBoost does, by reweighing rows
    log_link = False  # the prediction is exp(score)
    takes_trend = False  # every score is in the target's units, so a line may be added to it
    models_the_tail = False  # so a default fit must keep even the wildest targets

    is_likelihood = False  # the loss has no natural zero, so only its differences have a meaning
    runs_on_gpu = runs_on_cluster = True

    n_scores = 1  # of a row
    has_score_axis = False  # what users get by score has an axis for the scores
    why_several_scores = ""  # in a message, if so
    score_names: tuple[str, ...] = ()  # of each, where they are not classes
    further_outputs: tuple[str, ...] = ()  # that `export` adds to the graph
    sorts_scores = False  # predictions are a row's scores in ascending order
    softmax_scale = 0.0  # if predictions are softmax(scale · scores)
    sums_to_zero = False  # a row's scores do
    offset_shares: float | tuple[float, ...] = 1.0  # of a one-column offset, that each score takes

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            REGISTRY[cls.name] = cls

    def __init__(self, parameters: Mapping[str, Any], n_classes: int) -> None:
        """`parameters` are the estimator's, or a run's settings. Any may still be "auto"."""
        if self.parameter and self.parameter not in parameters:
            raise TypeError(
                f"{type(self).__name__} reads the parameter {self.parameter!r}. Add it to Settings "
                "in boosting/settings.py, with the default None, and declare it in "
                "estimators/parameters/gradient.py."
            )
        self.n_classes = n_classes
        # (scores): gradients and Hessians are by the scores over these, and so free of y's units.
        self.units: tuple[float, ...] = parameters.get("score_units", ())
        self.value: Any = parameters[self.parameter] if self.parameter else None

    # Before the fit

    def check_values(self, y: Array, argument: str) -> None:  # noqa: B027
        """Raise a ValueError for a target outside the loss's domain."""

    def check_training(self, data: Dataset) -> None:  # noqa: B027
        """Raise a ValueError if the loss has no minimum on these rows."""

    def ignored_parameters(self) -> dict[str, tuple[Any, ...]]:
        """The parameters that would have no effect, each with the values that ask for nothing."""
        return {}

    def fixed_settings(self) -> dict[str, Any]:
        """The settings that follow from the loss, in place of the parameters of those names."""
        return {}

    def automatic_settings(self, data: Dataset) -> dict[str, Any]:
        """What "auto" means. The penalty should be about one row's Hessian."""
        return {"l2_regularization": 1.0, "max_delta_step": None}

    def default_settings(self, data: Dataset) -> dict[str, Any]:
        """What a default fit takes for this loss, without a trial."""
        return {}

    def count_outcomes(self, data: Dataset) -> float:
        """How many independent pieces of evidence the rows hold."""
        return data.n_distinct

    def share_with_loss(self, data: Dataset) -> float:
        """Of the rows' weight, that which makes up a likelihood."""
        return 1.0

    # In the loop

    @staticmethod
    def formula(y: Vector, f: Vector, parameter: float, /) -> tuple[Vector, Vector, Vector | float]:
        """A row's loss at the score `f`, and its gradient and Hessian: see `interface.Formula`."""
        raise NotImplementedError

    def bind_gradients(self, rows: Rows) -> Evaluate:
        parameters = np.array(0 if self.value is None else self.value, float, ndmin=1)
        return rows.bind_pointwise_loss(self.formula, parameters)

    def bind_leaf_values(self, rows: Rows, grower: Grower, l2: float) -> Step:
        """A step that fills `grower.tree.values`."""
        return rows.team.bind(newton_steps, 1, grower.tree, np.full(self.n_scores, l2))

    def first_guess(self, data: Dataset) -> Array:
        """(scores): where the search for the best constant starts."""
        return np.zeros(self.n_scores)

    def guess_is_best(self, data: Dataset) -> bool:
        return False

    # After the fit. Scores are (rows, scores), and `y` is a `Target`'s values.

    def predict(self, scores: Array) -> Array:
        """Through the inverse link: values, or the probabilities of the classes."""
        return scores[:, 0]

    def export(self, add: Any, scores: Any) -> Any:
        """`predict` in ONNX, where `add(operator, *inputs)` adds a node to the graph."""
        return add("Reshape", scores, [-1])

    @abstractmethod
    def metrics(
        self, y: Array, scores: Array, weights: Array | None, offset: Array | None = None
    ) -> list[Metric]:
        """The figures by which such a model is judged, with its own first.

        `offset` is the part of the scores that the user gave, which the baseline knows too.
        """

    @abstractmethod
    def hardness(self, y: Array, scores: Array) -> Array:
        """(rows): in proportion to how much boosting attends to each."""
