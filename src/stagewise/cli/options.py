"""Groups of options that commands share, or that mirror the estimators' parameters."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

Command = Callable[..., None]

PARAMETERS = {
    "loss": (
        "log_loss, exponential; squared_error, absolute_error, huber, quantile, poisson, gamma, "
        "tweedie"
    ),
    "n_estimators": "Rounds. A number makes one plain run.",
    "learning_rate": "The share of each step that is taken.",
    "max_depth": "A number, or none.",
    "max_leaf_nodes": "Grow best-first to this many leaves.",
    "min_samples_leaf": "The fewest rows in a leaf.",
    "subsample": "The share of rows that chooses each tree's splits.",
    "max_features": "Features per node: a count, a share, sqrt or log2.",
    "max_bins": "From 2 to 65535.",
    "criterion": "newton, squared_error; for AdaBoost error, gini, exponential",
    "init": "prior or zero",
    "multiclass": "shared or per_class",
    "l2_regularization": "λ, added to each leaf's Hessian.",
    "min_child_weight": "The least Hessian in a leaf.",
    "max_delta_step": "The largest step in a leaf, or none.",
    "quantile": "One, or several such as 0.1,0.5,0.9",
    "huber_delta": "In the target's units.",
    "tweedie_power": "From 1 to 2.",
    "smoothing": "For real AdaBoost.",
    "class_weight": 'balanced, or JSON such as {"yes": 5}',
    "monotonic_cst": 'JSON such as {"age": 1, "price": -1}',
    "interaction_cst": 'pairwise, no_interactions, or JSON such as [["a", "b"]]',
    "feature_pairs": "auto, or false for no features made from two columns.",
    "early_stopping": "true or false",
    "validation_fraction": "The share of rows held out. With 0, every row is trained on.",
    "validation_split": "auto, or last for rows in time order.",
    "scoring": "loss, or a scorer such as roc_auc.",
    "n_iter_no_change": "Stop after this many rounds without progress.",
    "tol": "The least improvement that counts.",
    "max_time": "In seconds.",
    "n_jobs": "Threads.",
    "random_state": "The seed.",
}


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
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=meaning, metavar="VALUE")],
        )
        for name, meaning in PARAMETERS.items()
    ]


def spread(
    name: str, options: Iterable[inspect.Parameter], gather: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Show the argument `name` to Typer as `options`, whose values are gathered into it."""
    added = [option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in options]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            gathered = gather(**{option.name: values.pop(option.name) for option in added})
            command(**values, **{name: gathered})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return wrapper

    return decorate
