"""Check the settings that a model file holds."""

from stagewise.boosting.settings import Settings
from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.domains import (
    BIN_COUNT,
    BOOLEAN,
    NON_NEGATIVE,
    POSITIVE,
    SHARE,
    Choices,
    Domain,
    check_values,
    integers,
)
from stagewise.objectives import REGISTRY, names_for
from stagewise.storage.container import require

_TUPLE = Domain("tuple", "a tuple", lambda v: isinstance(v, tuple))
_AS_PARAMETERS = {name: each.allowed for group in GROUPS for name, each in group.parameters.items()}
# The fields of `Settings` that are no parameter, or that take other values than theirs.
_OTHERS: dict[str, Choices] = {
    "loss": (Domain("str", "a name", lambda v: isinstance(v, str)),),
    "n_classes": (integers(0),),
    "criterion": ("newton", "squared_error", "error", "gini", "exponential"),
    "multiclass": ("shared", "per_class"),
    "monotonic_cst": (_TUPLE, None),
    "estimator": (None,),
    "stop_when_perfect": (BOOLEAN,),
    "favoured": (_TUPLE,),
    "favoured_share": (SHARE, None),
    "favoured_bins": (BIN_COUNT, None),
    "target_names": (_TUPLE,),
    "score_units": (_TUPLE,),
    "known_shares": (_TUPLE,),
    "pointwise_weight": (NON_NEGATIVE,),
    "least_reach": (NON_NEGATIVE,),
    "relative_spread": (BOOLEAN,),
    "rounds_leaves": (BOOLEAN,),
    "samples_by_gradient": (BOOLEAN,),
    "target_sign": (integers(-1, 1),),
    "needs_offset": (BOOLEAN,),
    "unitless_weights": (BOOLEAN,),
    "cuts": ("lowest", "centred", "random"),
}


def check_settings(settings: Settings, task: str) -> None:
    of_losses = {
        name: (*(each for each in _AS_PARAMETERS[name] if each not in ("auto", None)), None)
        for objective in REGISTRY.values()
        if (name := objective.parameter)
    }
    check_values(vars(settings), _AS_PARAMETERS | of_losses | _OTHERS)
    has_classes = task == "classification" and not settings.target_names
    require(
        settings.loss in names_for(task) and (settings.n_classes > 0) == has_classes, "the loss"
    )
    require(all(isinstance(name, str) for name in settings.target_names), "a target's name")
    for by_score in (settings.score_units, settings.known_shares):
        is_whole = len(by_score) in (0, settings.n_scores)
        require(is_whole and all(map(POSITIVE.contains, by_score)), "a score's unit or share")
    unused = of_losses.keys() - {REGISTRY[settings.loss].parameter}
    require(all(getattr(settings, name) is None for name in unused), "the loss")
