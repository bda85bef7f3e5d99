"""The commands and their options. Each imports what it needs only when it runs."""

import gc
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from stagewise.cli import terminal
from stagewise.cli.foreign import about_options
from stagewise.cli.options import Command, Reading, for_typer

app = typer.Typer(
    help="Boosted trees, from a table to a saved model.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_FORMATS = "Delimited text, Parquet, Feather, a workbook, ARFF or libsvm."

Data = Annotated[Path, typer.Argument(help=_FORMATS)]
Model = Annotated[Path, typer.Argument(help="A file written by `train`, or by `save` in Python.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Columns = list[str] | None
KnownTarget = Annotated[
    Columns, typer.Option(help="The target's column, if not the one trained on. Once for each.")
]
KnownEvent = Annotated[
    str | None, typer.Option(help="For survival, the event's column, if not the one trained on.")
]
KnownGroup = Annotated[
    str | None, typer.Option(help="For ranking, the query's column, if not the one trained on.")
]
KnownOffset = Annotated[
    str | None, typer.Option(help="The offset's column, if not the one trained with.")
]
Positive = Annotated[
    str | None, typer.Option(help="The class to find, for precision, recall and lift.")
]
Function = TypeVar("Function", bound=Command)


def command(function: Function) -> Function:
    """Make the function a command of its name, and leave it as it is for Python."""
    app.command()(for_typer(function))
    return function


@command
def train(
    data: Annotated[
        str, typer.Argument(help=f"{_FORMATS} With --scheduler, a Parquet file, folder or glob.")
    ],
    model: Annotated[Path, typer.Option(help="Where to save the model.")],
    reading: Reading,
    parameters: dict[str, str | None],
    target: Annotated[
        Columns, typer.Option(help="The column to predict; repeat for several. libsvm needs none.")
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(help="For survival, a column: 1 if the target's time ended in the event."),
    ] = None,
    task: Literal["auto", "classification", "regression", "ranking", "survival"] = "auto",
    algorithm: Annotated[
        Literal["gradient", "discrete", "real"],
        typer.Option(help="Gradient boosting, or discrete or real AdaBoost (SAMME)."),
    ] = "gradient",
    weight: Annotated[str | None, typer.Option(help="A column of row weights.")] = None,
    group: Annotated[
        str | None, typer.Option(help="A column of groups to keep whole; for ranking, the queries.")
    ] = None,
    offset: Annotated[str | None, typer.Option(help="A column to add to the scores.")] = None,
    ignore: Annotated[Columns, typer.Option(help="Columns to leave out.")] = None,
    categorical: Annotated[Columns, typer.Option(help="Columns to read as categories.")] = None,
    numeric: Annotated[Columns, typer.Option(help="Columns to read as numbers.")] = None,
    validation: Annotated[Path | None, typer.Option(help="A file of validation rows.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to train on.")
    ] = None,
    json: Json = False,
) -> None:
    """Fit a model and save it. Ctrl-C saves the best model so far."""
    from stagewise.cli import training
    from stagewise.cli.choosing import Choice
    from stagewise.cli.roles import Roles

    roles = Roles(
        targets=target or [],
        event=event,
        weight=weight,
        offset=offset,
        group=group,
        ignore=ignore or [],
        categorical=categorical or [],
        numeric=numeric or [],
    )
    choice = Choice.of(task, algorithm, parameters, roles)
    training.train(data, scheduler, validation, model, reading, roles, choice, json)


@command
def predict(
    model: Model,
    data: Data,
    reading: Reading,
    output: Annotated[
        Path | None, typer.Option(help="CSV, TSV, Parquet or Feather. By default, standard output.")
    ] = None,
    keep: Annotated[Columns, typer.Option(help="Key columns to carry through.")] = None,
    times: Annotated[
        list[str] | None,
        typer.Option(help="For survival, add the chance to outlast these times, such as 30,365."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(help="For regression, add bounds with this coverage, such as 0.9."),
    ] = None,
    reasons: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Add each row's N strongest columns, by SHAP value."),
    ] = None,
    reasons_for: Annotated[
        str | None,
        typer.Option(help="Only columns that push towards this class; or towards high, or low."),
    ] = None,
    n_rounds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use only the first N rounds.")
    ] = None,
    offset: KnownOffset = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print JSON lines, or a summary with --output.")
    ] = False,
) -> None:
    """Score a file of any size, in its own row order."""
    from stagewise.cli import using
    from stagewise.cli.predictions import Asked

    asked = Asked(times or [], interval, reasons, reasons_for, n_rounds)
    using.predict(model, data, output, keep or [], asked, offset, reading, json)


@command
def evaluate(
    model: Model,
    data: Data,
    reading: Reading,
    target: KnownTarget = None,
    offset: KnownOffset = None,
    event: KnownEvent = None,
    group: KnownGroup = None,
    positive: Positive = None,
    thresholds: Annotated[
        list[str] | None,
        typer.Option(help="For a classifier, the probabilities to tabulate, such as 0.2,0.5."),
    ] = None,
    json: Json = False,
) -> None:
    """Measure a model on labelled rows, beside a baseline that has no columns."""
    from stagewise.cli import using

    named = using.Named(target, offset, event, group)
    using.evaluate(model, data, named, positive, thresholds or [], reading, json)


@command
def inspect(model: Model, json: Json = False) -> None:
    """Show a model's columns, parameters and most important features."""
    from stagewise.cli import using

    using.describe(model, json)


@command
def report(
    model: Model,
    data: Data,
    reading: Reading,
    output: Annotated[Path, typer.Option(help="The HTML file to write.")],
    target: KnownTarget = None,
    offset: KnownOffset = None,
    event: KnownEvent = None,
    group: KnownGroup = None,
    positive: Positive = None,
    keep: Annotated[Columns, typer.Option(help="Key columns to name the hardest rows by.")] = None,
) -> None:
    """Write a page of metrics, plots and the hardest rows."""
    from stagewise.cli import using

    named = using.Named(target, offset, event, group)
    using.report(model, data, output, named, positive, keep or [], reading)


@command
def export(
    model: Model, output: Annotated[Path, typer.Option(help="The ONNX file to write.")]
) -> None:
    """Convert a model to ONNX."""
    from stagewise.cli import using

    using.export(model, output)


@command
def warmup() -> None:
    """Compile the kernels ahead of use, for example in a container image."""
    from stagewise.cli.warmup import warm_up

    warm_up()


def main() -> None:
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
    terminal.show_each_warning_once()
    try:
        with terminal.checked_output():
            status = app(sys.argv[1:] or ["--help"], prog_name="stagewise", standalone_mode=False)
        sys.exit(status)
    except BrokenPipeError:
        sys.exit(141)
    except typer.TyperException as error:
        _fail(about_options(error, sys.argv[1:]), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except (ImportError, MemoryError, ValueError) as error:
        _fail(error, 1)


def _fail(message: Any, status: int) -> None:
    terminal.remark(f"Error: {' '.join(str(message).split()) or 'out of memory'}")
    sys.exit(status)
