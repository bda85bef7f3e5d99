"""The sets of values that parameters may take, and the check against them."""

import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Domain(NamedTuple):
    type_name: str  # as a docstring gives it
    description: str  # as an error message gives it
    contains: Callable[[Any], bool]
    python_only: bool = False  # no text on a command line can spell such a value
    members: Callable[[], list[str]] | None = None  # lists them, where that needs the engine


Choices = tuple[Domain | str | None, ...]  # a string or None stands for itself


def _is_a(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integers(least: int, most: float = math.inf) -> Domain:
    def contains(value: Any) -> bool:
        return _is_a(numbers.Integral, value) and least <= value <= most

    if most == math.inf:
        return Domain(f"int >= {least}", f"an integer of at least {least}", contains)
    return Domain(f"int in [{least}, {most}]", f"an integer from {least} to {most:,}", contains)


def reals(type_name: str, description: str, test: Callable[[float], bool]) -> Domain:
    def contains(value: Any) -> bool:
        return _is_a(numbers.Real, value) and math.isfinite(value) and test(value)

    return Domain(type_name, description, contains)


def objects(type_name: str, description: str, *methods: str) -> Domain:
    def contains(value: Any) -> bool:
        return all(hasattr(value, name) for name in methods)

    return Domain(type_name, description, contains, python_only=True)


def loss_names(task: str) -> Domain:
    def members() -> list[str]:
        from stagewise.objectives import names_for

        return names_for(task)

    def contains(value: Any) -> bool:
        return isinstance(value, str) and value in members()

    return Domain(f"name of a {task} loss", "a loss's name", contains, members=members)


def spelt_out(choices: Choices) -> Choices:
    """With each name in place of a domain that can list them."""
    found: list[Domain | str | None] = []
    for choice in choices:
        found += choice.members() if isinstance(choice, Domain) and choice.members else [choice]
    return tuple(found)


def _is_boolean(value: Any) -> bool:
    import numpy as np

    return isinstance(value, bool | np.bool_)


def _is_loss(value: Any) -> bool:
    from stagewise.objectives.user_loss import Loss

    return isinstance(value, Loss) and not isinstance(value, type)


def _are_ascending_shares(values: Any) -> bool:
    if not LIST.contains(values) or not all(map(PROPER_SHARE.contains, values)):
        return False
    return len(values) > 0 and list(values) == sorted(set(values))


POSITIVE = reals("float > 0", "a positive number", lambda v: v > 0)
NON_NEGATIVE = reals("float >= 0", "a number of at least 0", lambda v: v >= 0)
SHARE = reals("float in (0, 1]", "a number in (0, 1]", lambda v: 0 < v <= 1)
PROPER_SHARE = reals("float in (0, 1)", "a number in (0, 1)", lambda v: 0 < v < 1)
ASCENDING_SHARES = Domain("list of float", "an ascending list of them", _are_ascending_shares)
BIN_COUNT = integers(2, 65_535)
THREAD_COUNT = Domain(
    "int", "a non-zero integer up to 1,024", lambda v: _is_a(numbers.Integral, v) and 0 != v <= 1024
)
BOOLEAN = Domain("bool", "True, False", _is_boolean)
FALSE = Domain("False", "False", lambda v: _is_boolean(v) and not v)
LIST = Domain("list", "a list", lambda v: isinstance(v, Iterable) and not isinstance(v, str))
MAPPING = Domain("dict", "a dict", lambda v: isinstance(v, Mapping))
COLUMN = Domain(
    "column name or position", "a column's name or position", lambda v: _is_a(Hashable, v)
)
USER_LOSS = Domain("Loss", "an instance of stagewise.Loss", _is_loss, python_only=True)


def check_values(values: Mapping[str, Any], allowed: Mapping[str, Choices]) -> None:
    for name, value in values.items():
        if not is_allowed(value, allowed[name]):
            words = [
                choice.description if isinstance(choice, Domain) else repr(choice)
                for choice in spelt_out(allowed[name])
            ]
            raise ValueError(f"{name} must be {either(words)}; got {value!r}.")


def is_allowed(value: Any, choices: Choices) -> bool:
    return any(_matches(value, choice) for choice in choices)


def either(words: Sequence[str]) -> str:
    """The words as "a, b or c"."""
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last


def _matches(value: Any, choice: Domain | str | None) -> bool:
    if isinstance(choice, Domain):
        return choice.contains(value)
    return value is None if choice is None else isinstance(value, str) and value == choice
