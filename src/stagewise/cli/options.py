"""Groups of options that commands share, or that mirror the estimators' parameters."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.declaring import Parameter
from stagewise.estimators.parameters.domains import Domain, either

Command = Callable[..., None]


@dataclass(frozen=True)
class Reading:
    """How to read a file, where the file cannot say."""

    header: Annotated[bool, typer.Option(help="Without one, columns are column_1, column_2, …")] = (
        True
    )
    separator: Annotated[str | None, typer.Option(help="One character, tab or space.")] = None
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="Of dates like 01/02/2024.")
    ] = None
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, such as cp1252.")] = None
    sheet: Annotated[str | None, typer.Option(help="The name of a workbook's sheet.")] = None
    index_base: Annotated[
        int | None, typer.Option(min=0, max=1, help="The number of a libsvm file's first feature.")
    ] = None
    na_values: Annotated[
        list[str] | None, typer.Option(help="What means missing, in place of NA, ? and the like.")
    ] = None
    skip_unlabelled: Annotated[
        bool, typer.Option("--skip-unlabelled", help="Leave out rows without a target.")
    ] = False

    @property
    def markers(self) -> list[str]:
        """Each of `na_values`, which may hold several with commas between."""
        given = self.na_values or []
        return [part.strip() for each in given for part in (each, *each.split(","))]


def parameter_options() -> list[inspect.Parameter]:
    """An option for each of the estimators' parameters, whose value stays as text."""
    by_name: dict[str, dict[str, Parameter]] = defaultdict(dict)
    for group in GROUPS:
        for name, declared in group.parameters.items():
            if declared.option and not declared.inherited:
                by_name[name][group.title] = declared
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=_help(groups), metavar="VALUE")],
        )
        for name, groups in by_name.items()
    ]


def _help(groups: dict[str, Parameter]) -> str:
    """From a parameter's declarations, by their group's title. Their values may differ."""
    summaries = [each.description.split(". ")[0].rstrip(".") + "." for each in groups.values()]
    notes = [each.option_note for each in groups.values() if each.option_note]
    if len(groups) == 1:
        values = [_values(each) for each in groups.values()]
    else:
        values = [f"{title}: {_values(each)}" for title, each in groups.items()]
    sentences = dict.fromkeys([*summaries, *notes])
    return f"{' '.join(sentences)} [{'; '.join(values)}]".replace("`", "")


def _values(declared: Parameter) -> str:
    words = []
    for choice in declared.allowed:
        if not isinstance(choice, Domain):
            words.append(str(choice))
        elif not choice.python_only:
            words.append(choice.type_name)
    return either(words).lower()


def for_typer(command: Command) -> Command:
    """The command, with an option for each part of its arguments `parameters` and `reading`."""
    arguments = inspect.signature(command).parameters
    if "parameters" in arguments:
        command = _spread(command, "parameters", parameter_options(), dict)
    if "reading" in arguments:
        options = inspect.signature(Reading).parameters.values()
        command = _spread(command, "reading", options, Reading)
    return command


def _spread(
    command: Command, name: str, options: Iterable[inspect.Parameter], gather: Callable[..., Any]
) -> Command:
    """Show the argument `name` to Typer as `options`, whose values are gathered into it."""
    added = [option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in options]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        gathered = gather(**{option.name: values.pop(option.name) for option in added})
        command(**values, **{name: gathered})

    own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return wrapper
