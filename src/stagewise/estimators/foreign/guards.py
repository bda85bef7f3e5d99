"""Refuse the names and values of other libraries: all those of one call in one message."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar, cast

from stagewise.estimators.foreign import advice
from stagewise.estimators.foreign.table import PEERS, Row, all_rows, find
from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.declaring import allowed_values, parameters_of
from stagewise.estimators.parameters.domains import check_values

Method = TypeVar("Method", bound=Callable[..., Any])

_SECTIONS = {  # where a name is sought, by the method that was given it
    "__init__": ("parameter", "fit", "prediction"),
    "set_params": ("parameter", "fit", "prediction"),
    "fit": ("fit", "parameter", "prediction"),
    "refit": ("fit", "parameter", "prediction"),
}
_LIBRARIES = PEERS.keys() - {"sklearn"}  # whose objects are of no use here
_OTHERWISE = ("prediction", "fit", "parameter")
_EXPLAINING = ("shap_values", "shap_interaction_values", "explain")
_WITHOUT_ROUNDS = "It is for `predict`, `predict_proba`, `decision_function` and `score`."


def explains_keywords(method: Method) -> Method:
    """Decorates an estimator's method, so that a keyword which it lacks gets advice."""
    known = keywords_of(method)

    @functools.wraps(method)
    def checked(estimator: Any, /, *arguments: Any, **given: Any) -> Any:
        if not known.issuperset(given):
            raise TypeError(unknown_keywords(estimator, method.__name__, given, known))
        return method(estimator, *arguments, **given)

    return cast(Method, checked)


def keywords_of(method: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(method).parameters) - {"self"}


def unknown_keywords(
    estimator: Any, method: str, given: Mapping[str, Any], known: Collection[str]
) -> str:
    """The message for a call. It also covers the foreign values and callbacks beside them."""
    kind, unknown = type(estimator), [name for name in given if name not in known]
    lines = [f"{name}: {_for_keyword(kind, method, name, given[name], known)}" for name in unknown]
    for name, value in given.items():
        if name in known and (text := advice.for_value(name, value)):
            lines.append(f"{name}={value!r}: {text}")
    if "callbacks" in given:
        lines += _foreign_callbacks(given["callbacks"])
    called = kind.__name__ if method == "__init__" else f"{kind.__name__}.{method}"
    what = "Invalid parameter" if method == "set_params" else "Unexpected keyword argument"
    names = ", ".join(map(repr, unknown))
    return advice.listed(f"{what}{'s' if len(unknown) > 1 else ''} {names} for {called}:", lines)


def check_parameters(kind: type, parameters: Mapping[str, Any]) -> None:
    """Raise one ValueError for all the values that an estimator of this class does not take."""
    allowed, lines = allowed_values(kind), []
    for name, value in parameters.items():
        try:
            check_values({name: value}, allowed)
        except ValueError as error:
            lines.append(f"{error} {advice.for_value(name, value)}".strip())
        else:
            is_name = name in ("scoring", "metrics") and value is not None and not _is_loss(value)
            if is_name and (text := advice.for_value(name, value)):
                lines.append(f"{name}={value!r} has another library's name. {text}")
    if lines:
        several = advice.listed(f"{len(lines)} parameters are not valid:", lines)
        raise ValueError(several if len(lines) > 1 else lines[0])


def check_callbacks(callbacks: Any) -> None:
    if lines := _foreign_callbacks(callbacks):
        raise ValueError(advice.listed("callbacks holds those of another library:", lines))
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise ValueError("callbacks must be a list of callables.")


def check_table(X: Any, argument: str) -> None:
    kind = type(X)
    if kind.__module__.partition(".")[0] in _LIBRARIES:
        raise ValueError(
            f"{argument} is another library's {kind.__name__}. Pass the table that it was made of."
        )


def _is_loss(value: Any) -> bool:
    return isinstance(value, str) and value == "loss"


def _for_keyword(kind: type, method: str, name: str, value: Any, known: Collection[str]) -> str:
    own, sets_parameters = parameters_of(kind), method in ("__init__", "set_params")
    if name in own:
        return f"It is a parameter of the constructor. {advice.for_value(name, value)}".strip()
    if method in _EXPLAINING and name in ("offset", "base_margin"):
        return "Leave it out: SHAP values sum to the scores before any offset."
    if name in keywords_of(cast(Any, kind).fit):
        return "It is an argument of `fit`."
    if name == "n_rounds":
        return f"{_WITHOUT_ROUNDS} The parameter for the rounds to fit is `n_estimators`."
    if lacking := _who_has(kind, name):
        return lacking
    if rows := find(name, *_SECTIONS.get(method, _OTHERWISE)):
        rows = [row for row in rows if not _who_has(kind, row.parameter)] or rows
        text = advice.for_rows(name, rows, value)
        if not sets_parameters and rows[0].parameter:
            text = f"In the constructor: {text[0].lower()}{text[1:]}"
        return f"{text} {_who_has(kind, rows[0].parameter)}".strip()
    if close := difflib.get_close_matches(name, known, 1, 0.75):
        return f"Did you mean `{close[0]}`?"
    documented = kind.__name__ if sets_parameters else f"{kind.__name__}.{method}"
    return f"There is nothing of this name. `help({documented})` lists what there is."


def _who_has(kind: type, parameter: str | None) -> str:
    """Nothing, unless the parameter is only of our other estimators."""
    titles = [group.title for group in GROUPS if parameter in group.parameters]
    if not titles or parameter in parameters_of(kind):
        return ""
    return f"{kind.__name__} has no `{parameter}`, which is for: {', '.join(titles)}."


def _foreign_callbacks(callbacks: Any) -> list[str]:
    lines = []
    for callback in callbacks if isinstance(callbacks, Sequence) else ():
        homes = [
            getattr(each, "__module__", "") or "" for each in (callback, *type(callback).__mro__)
        ]
        is_foreign = any(home.partition(".")[0] in _LIBRARIES for home in homes)
        if is_foreign or hasattr(callback, "after_iteration"):
            name = getattr(callback, "__name__", type(callback).__name__)
            lines.append(f"{name.lstrip('_')}: {advice.for_row(_callback_row(name))}")
    return lines


def _callback_row(name: str) -> Row:
    """LightGBM's `early_stopping` makes an `_EarlyStoppingCallback`. The last row is for any."""

    def plain(text: str) -> str:
        return re.sub("_|callback$", "", text.lower())

    rows = [row for row in all_rows() if row.section == "callback"]
    for row in rows:
        if any(plain(each) == plain(name) for names in row.names.values() for each in names):
            return row
    return rows[-1]
