"""The parameters of AdaBoost."""

from typing import Any

from stagewise.estimators.parameters.common import ClassParameters
from stagewise.estimators.parameters.declaring import parameter, parameter_group
from stagewise.estimators.parameters.domains import NON_NEGATIVE, POSITIVE, integers, objects

_CLASSIFIER = objects("classifier", "a scikit-learn classifier", "fit", "predict", "get_params")


@parameter_group("AdaBoost")
class AdaBoostParameters(ClassParameters):
    estimator: Any = parameter(
        "A scikit-learn classifier whose `fit` takes `sample_weight`, in place of the fast "
        "built-in tree. It gets a numeric matrix.",
        default=None,
        allowed=(_CLASSIFIER, None),
        option=False,
        kw_only=False,
    )
    n_estimators: int = parameter(
        "The most rounds.",
        default=50,
        allowed=(integers(1),),
    )
    learning_rate: float = parameter(
        "The share of each step that is taken.",
        default=1.0,
        allowed=(POSITIVE,),
    )
    algorithm: str = parameter(
        "Whether a tree votes for a class, or gives each leaf the exact minimiser of the loss. "
        "With more than two classes these are SAMME and SAMME.R.",
        default="discrete",
        allowed=("discrete", "real"),
        option=False,
    )
    criterion: str = parameter(
        'How a split is scored. `"auto"` is `"error"` for discrete stumps, `"exponential"` for '
        'real trees on two classes, and `"gini"` otherwise.',
        default="auto",
        allowed=("auto", "error", "gini", "exponential"),
    )
    smoothing: float | str = parameter(
        "Added to each class's weight in a leaf of real AdaBoost. `\"auto\"` is half a row's "
        "share, `0.5 / Σ sample_weight`.",
        default="auto",
        allowed=(NON_NEGATIVE, "auto"),
    )
    subsample: float | str = 1.0
    max_features: int | float | str | None = 1.0
    max_bins: int | str = 255
    tol: float | str = 0.0
