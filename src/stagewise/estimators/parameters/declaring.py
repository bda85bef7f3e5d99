"""How parameters are declared: as the fields of a group, from which estimators inherit.

Type checkers read a group as a dataclass. At run time it must not be one, since Dask would then
hash and copy a fitted estimator by its parameters alone.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, dataclass_transform

from stagewise.estimators.parameters.domains import Choices

Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Parameter:
    description: str
    default: Any
    allowed: Choices
    plain: Any
    option: bool
    option_note: str
    kw_only: bool
    annotation: Any = Any
    inherited: bool = False  # its group only gives it another default


class Group(NamedTuple):
    title: str
    parameters: dict[str, Parameter]


_GROUPS: dict[type, Group] = {}


def parameter(
    description: str,
    *,
    default: Any,
    allowed: Choices,
    plain: Any = None,
    option: bool = True,
    option_note: str = "",
    kw_only: bool = True,
) -> Any:
    """Declare a field of a `parameter_group`.

    Parameters
    ----------
    description : str
        In Markdown, without links. The command line shows its first sentence.
    default : object
    allowed : tuple of Domain, str or None
    plain : object, optional
        What "auto" becomes when `n_estimators` is a number.
    option : bool
        Whether `stagewise train` has an option of this name.
    option_note : str
        What the option's help adds, such as how to spell a value.
    kw_only : bool
    """
    return Parameter(description, default, allowed, plain, option, option_note, kw_only)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter,))
def parameter_group(title: str) -> Callable[[Class], Class]:
    """Collect a class's fields. One with a bare value is an inherited one with another default."""

    def collect(group: Class) -> Class:
        inherited, own = parameters_of(group), {}
        for name, annotation in inspect.get_annotations(group).items():
            declared = vars(group)[name]
            if not isinstance(declared, Parameter):
                declared = replace(inherited[name], default=declared, inherited=True)
            own[name] = replace(declared, annotation=annotation)
            delattr(group, name)
        _GROUPS[group] = Group(title, own)
        return group

    return collect


def groups_of(*classes: type) -> list[Group]:
    return [_GROUPS[each] for each in classes if each in _GROUPS]


def parameters_of(kind: type) -> dict[str, Parameter]:
    """The parameters of an estimator's class or of a group, the most specific first."""
    found: dict[str, Parameter] = {}
    for group in groups_of(*kind.__mro__):
        for name, declared in group.parameters.items():
            found.setdefault(name, declared)
    return found


def values_of(estimator: object) -> dict[str, Any]:
    """Its values of our parameters. In a user's subclass, `get_params` may list others."""
    return {name: getattr(estimator, name) for name in sorted(parameters_of(type(estimator)))}


def allowed_values(kind: type) -> dict[str, Choices]:
    return {name: declared.allowed for name, declared in parameters_of(kind).items()}


def default_values(kind: type) -> dict[str, Any]:
    """The signature of a user's subclass may change some, and leave others out."""
    arguments = inspect.signature(kind).parameters.values()
    declared = {name: each.default for name, each in parameters_of(kind).items()}
    return declared | {
        each.name: each.default for each in arguments if each.default is not each.empty
    }
