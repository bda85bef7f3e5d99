"""The values that each parameter may take."""

import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.user_loss import Loss
from stagewise.tree.rules import MAX_LEAVES


class Domain(NamedTuple):
    description: str
    contains: Callable[[Any], bool]


def _is_a(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _integers(least: int, most: float = math.inf) -> Domain:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return Domain(f"an integer {span}", lambda v: _is_a(numbers.Integral, v) and least <= v <= most)


def _reals(description: str, test: Callable[[float], bool]) -> Domain:
    return Domain(description, lambda v: _is_a(numbers.Real, v) and math.isfinite(v) and test(v))


def _having(description: str, *attributes: str) -> Domain:
    return Domain(description, lambda v: all(hasattr(v, name) for name in attributes))


_POSITIVE = _reals("a positive number", lambda v: v > 0)
_NON_NEGATIVE = _reals("a number of at least 0", lambda v: v >= 0)
_SHARE = _reals("a number in (0, 1]", lambda v: 0 < v <= 1)
_PROPER_SHARE = _reals("a number in (0, 1)", lambda v: 0 < v < 1)
_BOOLEAN = Domain("True, False", lambda v: isinstance(v, bool | np.bool_))
_LIST = Domain("a list", lambda v: isinstance(v, Iterable) and not isinstance(v, str))
_MAPPING = Domain("a dict", lambda v: isinstance(v, Mapping))
_LOSS = Domain(
    "an instance of stagewise.Loss", lambda v: isinstance(v, Loss) and not isinstance(v, type)
)


def _ascending_shares(values: Any) -> bool:
    if not _LIST.contains(values) or not all(map(_PROPER_SHARE.contains, values)):
        return False
    return len(values) > 0 and list(values) == sorted(set(values))


Choices = tuple[Domain | str | None, ...]

COMMON: dict[str, Choices] = {
    "max_depth": (_integers(1), None, "auto"),
    "max_leaf_nodes": (_integers(2, MAX_LEAVES), None),
    "min_samples_leaf": (_integers(1),),
    "subsample": (_SHARE, "auto"),
    "max_features": (_integers(1), _SHARE, "sqrt", "log2", None, "auto"),
    "max_bins": (_integers(2, 65_535), "auto"),
    "categorical_features": (_LIST, None, "auto"),
    "early_stopping": (_BOOLEAN, "auto"),
    "validation_fraction": (_PROPER_SHARE, "auto"),
    "validation_split": (
        "auto",
        "last",
        _having("a scikit-learn splitter", "split", "get_n_splits"),
    ),
    "scoring": (
        Domain("'loss', a scorer's name", lambda v: isinstance(v, str)),
        _having("a function", "__call__"),
    ),
    "n_iter_no_change": (_integers(1), None),
    "tol": (_NON_NEGATIVE, "auto"),
    "max_time": (_POSITIVE, None),
    "warm_start": (_BOOLEAN,),
    "n_jobs": (
        Domain(
            "a non-zero integer up to 1,024",
            lambda v: _is_a(numbers.Integral, v) and 0 != v <= 1024,
        ),
        None,
    ),
    "random_state": (_integers(0, 2**32 - 1), _having("a RandomState", "randint"), None),
    "verbose": (_BOOLEAN, _integers(0)),
    "class_weight": (_MAPPING, "balanced", None),
}
ADABOOST: dict[str, Choices] = COMMON | {
    "estimator": (_having("a scikit-learn classifier", "fit", "predict", "get_params"), None),
    "n_estimators": (_integers(1),),
    "learning_rate": (_POSITIVE,),
    "algorithm": ("discrete", "real"),
    "criterion": ("auto", "error", "gini", "exponential"),
    "smoothing": (_NON_NEGATIVE, "auto"),
}
GRADIENT: dict[str, Choices] = COMMON | {
    "n_estimators": (_integers(1), "auto"),
    "learning_rate": (_POSITIVE, "auto"),
    "init": ("prior", "zero"),
    "criterion": ("newton", "squared_error"),
    "l2_regularization": (_NON_NEGATIVE, "auto"),
    "min_child_weight": (_NON_NEGATIVE, "auto"),
    "max_delta_step": (_POSITIVE, None, "auto"),
    "monotonic_cst": (_LIST, _MAPPING, None),
    "interaction_cst": (_LIST, "pairwise", "no_interactions", None),
    "feature_pairs": ("auto", Domain("False", lambda v: _BOOLEAN.contains(v) and not v)),
    "offset_column": (Domain("a column's name or position", lambda v: _is_a(Hashable, v)), None),
}
CLASSIFIER: dict[str, Choices] = GRADIENT | {
    "loss": ("log_loss", "exponential", _LOSS),
    "multiclass": ("auto", "shared", "per_class"),
}
REGRESSOR: dict[str, Choices] = GRADIENT | {
    "loss": (
        "squared_error",
        "absolute_error",
        "huber",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
        _LOSS,
    ),
    "quantile": (_PROPER_SHARE, Domain("an ascending list of them", _ascending_shares), None),
    "huber_delta": (_POSITIVE, "auto"),
    "tweedie_power": (_reals("a number from 1 to 2", lambda v: 1 <= v <= 2), None),
}

_TUPLE = Domain("a tuple", lambda v: isinstance(v, tuple))
# The fields of `Settings`, as a model file may hold them.
SETTINGS: dict[str, Choices] = (
    ADABOOST
    | CLASSIFIER
    | REGRESSOR
    | {
        "loss": (Domain("a name", lambda v: isinstance(v, str)),),
        "n_classes": (_integers(0),),
        "criterion": ("newton", "squared_error", "error", "gini", "exponential"),
        "multiclass": ("shared", "per_class"),
        "huber_delta": (_POSITIVE, None),
        "monotonic_cst": (_TUPLE, None),
        "estimator": (None,),
        "stop_when_perfect": (_BOOLEAN,),
        "favoured": (_TUPLE,),
        "favoured_share": (_SHARE, None),
        "favoured_bins": (_integers(2, 65_535), None),
        "needs_offset": (_BOOLEAN,),
        "unitless_weights": (_BOOLEAN,),
        "cuts": ("lowest", "centred", "random"),
    }
)


def check_parameters(parameters: Mapping[str, Any], allowed: Mapping[str, Choices]) -> None:
    for name, value in parameters.items():
        if not any(_matches(value, choice) for choice in allowed[name]):
            *others, last = (
                choice.description if isinstance(choice, Domain) else repr(choice)
                for choice in allowed[name]
            )
            listed = f"{', '.join(others)} or {last}" if others else last
            raise ValueError(f"{name} must be {listed}; got {value!r}.")


def refuse_ignored(parameters: Mapping[str, Any], reason: str, **harmless: tuple[Any, ...]) -> None:
    """Raise for a parameter that would have no effect, unless it has one of its harmless values."""
    for name, values in harmless.items():
        if not any(np.ndim(parameters[name]) == 0 and parameters[name] == each for each in values):
            raise ValueError(f"{name}={parameters[name]!r} would be ignored {reason}.")


def feature_count(max_features: Any, n_columns: int) -> float | str:
    """`max_features` as scikit-learn reads it: a count, a share or "auto"."""
    if isinstance(max_features, numbers.Integral):
        if int(max_features) > n_columns:
            raise ValueError(f"max_features={max_features}, but X has {n_columns} feature(s).")
        return 1.0 if max_features == n_columns else int(max_features)
    if max_features in ("sqrt", "log2"):
        return max(int(getattr(math, max_features)(n_columns)), 1)
    return "auto" if max_features == "auto" else float(max_features or 1)


def _matches(value: Any, choice: Domain | str | None) -> bool:
    if isinstance(choice, Domain):
        return choice.contains(value)
    return value is None if choice is None else isinstance(value, str) and value == choice
