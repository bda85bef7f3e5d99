"""From the declarations to an estimator's `__init__` and docstring."""

import dataclasses
import inspect
import textwrap
from typing import Any

from stagewise.estimators.foreign.guards import explains_keywords
from stagewise.estimators.parameters.declaring import Class, Parameter, parameters_of
from stagewise.estimators.parameters.domains import Choices, Domain, either, spelt_out

_ATTRIBUTES, _EXAMPLES = "Attributes\n----------\n", "Examples\n--------\n"


def with_parameters(estimator: Class) -> Class:
    """Write the `__init__` of a class whose first base is a group, and complete its docstring.

    Type checkers take the signature from that group.
    The docstring gains each parameter, and the attributes that its base classes document.
    """
    parameters = parameters_of(estimator)
    fields = [
        (name, each.annotation, dataclasses.field(default=each.default, kw_only=each.kw_only))
        for name, each in parameters.items()
    ]
    template = dataclasses.make_dataclass(estimator.__name__, fields)
    estimator.__init__ = explains_keywords(vars(template)["__init__"])  # type: ignore[misc]
    if estimator.__doc__:  # python -OO drops docstrings
        estimator.__doc__ = _docstring(estimator, parameters)
    return estimator


def literal(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value)


def choice_names(choices: Choices) -> list[str]:
    return [each.type_name if isinstance(each, Domain) else literal(each) for each in choices]


def meaning(declared: Parameter) -> str:
    if declared.plain is None:
        return declared.description
    return f'{declared.description} In a plain run, `"auto"` is `{literal(declared.plain)}`.'


def _docstring(estimator: type, parameters: dict[str, Parameter]) -> str:
    own = _sections(estimator)
    entries = [_entry(name, declared) for name, declared in parameters.items()]
    ours = [base for base in estimator.__mro__ if base.__module__.startswith("stagewise.")]
    attributes = [_sections(base)["attributes"] for base in ours]
    return "\n\n".join(
        [
            own["summary"],
            "Parameters\n----------\n" + "\n".join(entries),
            _ATTRIBUTES + "\n".join(filter(None, attributes)),
            _EXAMPLES + own["examples"],
        ]
    )


def _sections(kind: type) -> dict[str, str]:
    text, _, examples = inspect.cleandoc(kind.__doc__ or "").partition(_EXAMPLES)
    summary, _, attributes = text.partition(_ATTRIBUTES)
    return {"summary": summary.strip(), "attributes": attributes.strip(), "examples": examples}


def _entry(name: str, declared: Parameter) -> str:
    choices = choice_names(spelt_out(declared.allowed))
    heading = f"{name} : {either(choices)}, default={literal(declared.default)}"
    return heading + "\n" + textwrap.indent(textwrap.fill(meaning(declared), 84), "    ")
