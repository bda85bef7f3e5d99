"""The parameters of the gradient boosters."""

from typing import Any

from stagewise.estimators.parameters.common import ClassParameters, CommonParameters
from stagewise.estimators.parameters.declaring import parameter, parameter_group
from stagewise.estimators.parameters.domains import (
    ASCENDING_SHARES,
    COLUMN,
    FALSE,
    LIST,
    MAPPING,
    NON_NEGATIVE,
    POSITIVE,
    PROPER_SHARE,
    SHARE,
    USER_LOSS,
    integers,
    loss_names,
    reals,
)


@parameter_group("Gradient boosters")
class GradientParameters(CommonParameters):
    n_estimators: int | str = parameter(
        'The most rounds. A number makes the fit one plain run; `"auto"` makes it a default fit, '
        'which chooses every `"auto"` from the data.',
        default="auto",
        allowed=(integers(1), "auto"),
        option_note="A number makes one plain run.",
    )
    n_runs: int | str = parameter(
        "How many runs a default fit averages. Fewer make a smaller and faster model, and a less "
        'accurate one. `"auto"` is 8 on small tables, and 1 on the largest. A table too '
        "small to hold rows out always gets one.",
        default="auto",
        allowed=(integers(1, 64), "auto"),
    )
    learning_rate: float | str = parameter(
        "The share of each step that is taken.",
        default="auto",
        allowed=(POSITIVE, "auto"),
        plain=0.1,
    )
    max_features_per_tree: int | float = parameter(
        "The features drawn for each tree, as a count or a share. Its nodes draw `max_features` of "
        "these.",
        default=1.0,
        allowed=(integers(1), SHARE),
    )
    init: str = parameter(
        "Whether the scores start from the best constant, or from zero.",
        default="prior",
        allowed=("prior", "zero"),
    )
    criterion: str = parameter(
        'How a split is scored. `"squared_error"` puts weights in place of the Hessians.',
        default="newton",
        allowed=("newton", "squared_error"),
    )
    l1_regularization: float = parameter(
        "`α`, by which each leaf's sum of gradients is moved towards zero. It has the units of "
        "LightGBM's and XGBoost's `reg_alpha`.",
        default=0.0,
        allowed=(NON_NEGATIVE,),
    )
    l2_regularization: float | str = parameter(
        '`λ`, added to the Hessian of each leaf. In a plain run, `"auto"` is 1; under Poisson and '
        "Tweedie loss it is the Hessian of a typical positive target, and under log-cosh that "
        "of a typical error.",
        default="auto",
        allowed=(NON_NEGATIVE, "auto"),
    )
    min_child_weight: float | str = parameter(
        'The least Hessian in a leaf. `"auto"` is 0, except under absolute, Huber and quantile '
        "loss where some targets are wild or most are equal: then it is up to 112 rows.",
        default="auto",
        allowed=(NON_NEGATIVE, "auto"),
    )
    min_split_gain: float = parameter(
        "A split must gain more than this. A gain is twice the fall in the summed loss, to second "
        "order and before the learning rate, as in LightGBM and XGBoost.",
        default=0.0,
        allowed=(NON_NEGATIVE,),
    )
    max_delta_step: float | str | None = parameter(
        'The largest step in a leaf, before the learning rate. `"auto"` is 3 for classes and '
        "under a log link, and otherwise `None`, for no limit.",
        default="auto",
        allowed=(POSITIVE, None, "auto"),
    )
    monotonic_cst: Any = parameter(
        "Whether the score must fall (-1) or rise (1) with a column, or is free (0). Give a value "
        "for each column, or a dict by column. Not for unordered categories, exponential loss, "
        "or more than one score: several classes, targets or quantiles, or normal loss.",
        default=None,
        allowed=(LIST, MAPPING, None),
        option_note='A dict is JSON, such as {"age": 1, "price": -1}.',
    )
    interaction_cst: Any = parameter(
        "Lists of columns that may share a branch. The unlisted ones form one more.",
        default=None,
        allowed=(LIST, "pairwise", "no_interactions", None),
        option_note='A list is JSON, such as [["a", "b"]].',
    )
    feature_pairs: bool | str = parameter(
        "Whether a default fit may try features made from two numeric columns, or from two or "
        "three categories.",
        default="auto",
        allowed=("auto", FALSE),
    )
    offset_column: Any = parameter(
        "A column of `X` that is added to the scores, and is no feature. Not for more than two "
        "classes.",
        default=None,
        allowed=(COLUMN, None),
        option=False,
    )


@parameter_group("Gradient classifier")
class GradientClassifierParameters(GradientParameters, ClassParameters):
    loss: Any = parameter(
        "The loss to minimise. Exponential loss is real AdaBoost, with its exact leaves and "
        "splits.",
        default="log_loss",
        allowed=(loss_names("classification"), USER_LOSS),
    )
    multiclass: str = parameter(
        "Whether a round has one tree for all classes or labels, or one for each.",
        default="auto",
        allowed=("auto", "shared", "per_class"),
        plain="shared",
    )


@parameter_group("Gradient regressor")
class GradientRegressorParameters(GradientParameters):
    loss: Any = parameter(
        'The loss to minimise. `"huber"`, `"log_cosh"` and `"absolute_error"` resist outliers. '
        '`"poisson"`, `"gamma"` and `"tweedie"` have a log link. `"normal"` fits a mean and a '
        'spread. Several targets take only `"squared_error"`.',
        option_note="Such as log_loss, huber, quantile or poisson; a wrong name lists them all.",
        default="squared_error",
        allowed=(loss_names("regression"), USER_LOSS),
    )
    quantile: Any = parameter(
        "The quantile to predict, under quantile loss. `None` is 0.5. With an ascending list, "
        "predictions have a column for each, and never cross. A warm start cannot change it.",
        default=None,
        allowed=(PROPER_SHARE, ASCENDING_SHARES, None),
        option_note="Give several as 0.1,0.5,0.9.",
    )
    huber_delta: float | str = parameter(
        "The error, in the target's units, from which Huber's loss is linear. "
        '`"auto"` is 1.345 robust standard deviations of the target, in up to 50,000 rows.',
        default="auto",
        allowed=(POSITIVE, "auto"),
    )
    tweedie_power: float | None = parameter(
        "The power of the mean to which the variance is proportional, under Tweedie loss. `None` "
        "is 1.5.",
        default=None,
        allowed=(reals("float in [1, 2]", "a number from 1 to 2", lambda v: 1 <= v <= 2), None),
    )


@parameter_group("Ranker")
class RankerParameters(GradientParameters):
    loss: str = parameter(
        "The loss to minimise.",
        default="lambdarank",
        allowed=(loss_names("ranking"),),
    )
    ndcg_at: int = parameter(
        "How many of a query's first rows count in NDCG. A warm start cannot change it.",
        default=10,
        allowed=(integers(1),),
    )


@parameter_group("Survival")
class SurvivalParameters(GradientParameters):
    loss: str = parameter(
        'The loss to minimise. Under `"cox"` the score is the logarithm of a hazard ratio. Under '
        '`"aft"`, for accelerated failure time, it is minus the logarithm of the median time.',
        default="cox",
        allowed=(loss_names("survival"),),
    )
    aft_scale: float | str = parameter(
        'The scale of the logistic noise in the logarithm of a time, under `"aft"`. With '
        '`"auto"`, trees are fitted at the likeliest scale for a model without them, and the '
        "curves are then fitted to the trees.",
        default="auto",
        allowed=(POSITIVE, "auto"),
    )
